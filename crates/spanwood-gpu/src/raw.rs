//! A caller's array in kernels, whatever its type and layout.
//!
//! It is read as 32-bit words, which every device has, so one kernel serves every type.

use cubecl::prelude::*;
use spanwood_core::{ArrayAccess, Element, Error, Kind, Result};

use crate::device::{Buffer, Device};

pub const SIGN: u32 = 1 << 31;

/// A copy of an array's memory on the device.
pub struct Imported<'a> {
    /// Its type and layout in the copy.
    array: spanwood_core::Array<'a>,
    words: Buffer<u32>,
}

impl<'a> Imported<'a> {
    pub fn new<R: Runtime>(device: &Device<R>, array: &spanwood_core::Array<'a>) -> Result<Self> {
        let (runs, packed) = array.packed();
        if runs.count * runs.bytes / array.kind.bytes() > u32::MAX as usize {
            return Err(device.unavailable("an array has more than 2^32 - 1 values"));
        }
        Ok(Self { array: packed, words: device.import(array.memory, runs)? })
    }

    /// A table that a kernel has made.
    pub fn table<E: Element>(values: Buffer<E>, columns: usize) -> Self {
        let (shape, strides) = ([values.len() / columns, columns], [columns as isize, 1]);
        let array = spanwood_core::Array { shape, strides, ..spanwood_core::Array::list::<E>(&[]) };
        let words = values.len() * size_of::<E>() / 4;
        Self { array, words: values.cast(words) }
    }

    pub fn shape(&self) -> [usize; 2] {
        self.array.shape
    }

    pub fn arg<R: Runtime>(&self) -> RawLaunch<R> {
        // A negative stride wraps around, and so does the sum that it goes into.
        let [row_step, column_step] = self.array.strides.map(|stride| stride as u32);
        let (origin, format) = (self.array.origin as u32, format(self.array.kind));
        RawLaunch::new(self.words.arg(), origin, row_step, column_step, format)
    }

    /// The error that the host's check gives, for an array in which a kernel found a bad value.
    pub fn refusal<R: Runtime, T>(
        &self,
        device: &Device<R>,
        check: impl FnOnce(&spanwood_core::Array) -> Result<T>,
    ) -> Error {
        let words = device.read(&self.words);
        let checked = words.and_then(|words| check(&self.array.over(bytemuck::cast_slice(&words))));
        checked.err().unwrap_or_else(|| device.failed("it refused values that are valid"))
    }
}

pub fn format<R: Runtime>(kind: Kind) -> FormatLaunch<R> {
    FormatLaunch::new(kind.bytes() as u32, kind.is_signed().into(), kind.exponent_bits())
}

/// A [`Kind`].
#[derive(CubeType, CubeLaunch)]
pub struct Format {
    pub bytes: u32,
    pub signed: u32,
    pub exponent_bits: u32,
}

#[derive(CubeType, CubeLaunch)]
pub struct Raw {
    words: Array<u32>,
    origin: u32,
    row_step: u32,
    column_step: u32,
    pub format: Format,
}

/// A 64-bit number.
#[derive(CubeType, Clone, Copy)]
pub struct Wide {
    pub high: u32,
    pub low: u32,
}

/// A value's bits, at the high end.
#[cube]
pub fn bits(raw: &Raw, row: usize, column: usize) -> Wide {
    let at = raw.origin + row as u32 * raw.row_step + column as u32 * raw.column_step;
    let (width, each) = (8 * raw.format.bytes, 4 / min(raw.format.bytes, 4));
    let mut low = 0u32.runtime();
    let high = if width == 64 {
        low = raw.words[2 * at as usize];
        raw.words[2 * at as usize + 1]
    } else if width == 32 {
        raw.words[at as usize]
    } else {
        (raw.words[(at / each) as usize] >> (width * (at % each))) << (32 - width)
    };
    Wide { high, low }
}

#[cube]
fn negated(value: &Wide) -> Wide {
    Wide { high: !value.high + u32::cast_from(value.low == 0), low: !value.low + 1 }
}

/// [`Kind::key`].
#[cube]
pub fn key(format: &Format, bits: &Wide) -> Wide {
    let (negative, below) = (format.exponent_bits > 0 && bits.high >= SIGN, negated(bits));
    Wide {
        high: select(negative, below.high, bits.high ^ (format.signed << 31)),
        low: select(negative, below.low, bits.low),
    }
}

/// Whether a key's value is negative.
#[cube]
pub fn is_negative(format: &Format, key: &Wide) -> bool {
    format.signed == 1 && key.high < SIGN
}

/// The bits of the magnitude of a key's value, at the high end.
#[cube]
pub fn magnitude(format: &Format, key: &Wide) -> Wide {
    let (negative, opposite) = (is_negative(format, key), negated(key));
    Wide {
        high: select(negative, opposite.high, key.high) ^ (format.signed << 31),
        low: select(negative, opposite.low, key.low),
    }
}

/// Of a value's bits: 0 if it is finite, 1 if it is infinite, and 2 if it is NaN.
#[cube]
pub fn flaw(format: &Format, bits: &Wide) -> u32 {
    let (infinity, size) = (SIGN - (SIGN.runtime() >> format.exponent_bits), bits.high % SIGN);
    let nan = size > infinity || bits.low != 0;
    select(format.exponent_bits > 0 && size >= infinity, 1 + u32::cast_from(nan), 0)
}

/// [`Kind::real`] of a finite value. Only this needs 64-bit types.
#[cube]
pub fn real(format: &Format, bits: &Wide) -> f64 {
    let (width, negative) = (format.exponent_bits, format.signed == 1 && bits.high >= SIGN);
    if width == 11 {
        f64::reinterpret(u64::cast_from(bits.high) << 32 | u64::cast_from(bits.low))
    } else if width > 0 {
        let (implicit, size) = (SIGN.runtime() >> width, bits.high % SIGN);
        let field = size >> (31 - width);
        let whole = f64::cast_from((size & (implicit - 1)) + select(field > 0, implicit, 0u32));
        let bias = (1u32.runtime() << (width - 1)) - 1;
        select(negative, -whole, whole) * power(1023 + max(field, 1) - bias - (31 - width))
    } else {
        let word = power(1023u32.runtime() + 32);
        let high = f64::cast_from(bits.high) - f64::cast_from(negative) * word;
        (high * word + f64::cast_from(bits.low)) * power(1023 + 8 * format.bytes - 64)
    }
}

/// The power of two that has this exponent field.
#[cube]
fn power(field: u32) -> f64 {
    f64::reinterpret(u64::cast_from(field) << 52)
}
