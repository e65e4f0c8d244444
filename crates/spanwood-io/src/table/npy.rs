//! NumPy's `.npy` arrays. The crates for them take neither `float128` nor Python 2's headers.

pub mod header;

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, Float32Array, Float64Array};
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use half::f16;
use spanwood_core::Growth;

use self::header::Header;
use super::Table;
use super::array::{Array, Values};
use super::arrow::{display, leaf, period, write};
use super::categorical::Candidate;
use super::cells::Cells;
use super::choice::Choice;
use super::column::Column;
use super::lines::Lines;
use super::numeric::{Found, Numeric, check_size};
use crate::error::{Place, Result, quoted};
use crate::input::Input;

/// From here up, not every whole number is a float.
pub const EXACT: f64 = (1_u64 << 53) as f64;

/// The first bytes of every `.npy` file.
pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Values converted at a time: few enough to stay in cache between the read and the conversion.
const BLOCK: usize = 1 << 14;

/// Reads an array of one or two dimensions.
pub fn read(input: Input, choice: &Choice) -> Result<Table> {
    let Input { reader, size, file, .. } = input;
    let mut reader = reader.take(size.unwrap_or(u64::MAX));
    let header =
        Header::read(&mut reader).ok_or_else(|| file.error("the .npy header is damaged"))?;
    let (rows, width) = match header.shape[..] {
        ref shape if shape.contains(&0) => {
            return Err(file.error(format!("the array is empty: its shape is {shape:?}")));
        }
        [rows] => (rows, 1),
        [rows, width] => (rows, width),
        ref shape => {
            return Err(file.error(format!(
                "the array has shape {shape:?}; reshape it to one row for each point"
            )));
        }
    };
    let is_chosen =
        !choice.columns.is_empty() || choice.fitted.is_some() || !choice.exclude.is_empty();
    check_size([rows, if is_chosen { 0 } else { width }], &file)?;
    file.reserve(width.saturating_mul(128), format_args!("{width} columns"))?;
    let mut body = Body {
        bytes_left: size.map(|_| reader.limit()),
        reader,
        rows,
        width,
        big_endian: header.dtype.starts_with('>'),
        file: &file,
    };
    let dtype = header.dtype.trim_start_matches(['<', '>', '|']);
    let values = match dtype {
        "f4" => Values::F32(body.read(f32::from_le_bytes)?),
        other => Values::F64(match other {
            "f8" => body.read(f64::from_le_bytes),
            "f2" => body.read(|bytes| f16::from_le_bytes(bytes).into()),
            "f16" if cfg!(target_arch = "x86_64") => body.read(extended),
            "i1" => body.read(|bytes| i8::from_le_bytes(bytes).into()),
            "i2" => body.read(|bytes| i16::from_le_bytes(bytes).into()),
            "i4" => body.read(|bytes| i32::from_le_bytes(bytes).into()),
            "i8" => body.read(|bytes| i64::from_le_bytes(bytes) as f64),
            "u1" | "b1" => body.read(|[byte]| byte.into()),
            "u2" => body.read(|bytes| u16::from_le_bytes(bytes).into()),
            "u4" => body.read(|bytes| u32::from_le_bytes(bytes).into()),
            "u8" => body.read(|bytes| u64::from_le_bytes(bytes) as f64),
            _ => Err(file.error(format!(
                "an array of type {} cannot be read; save integers or floats",
                quoted(other)
            ))),
        }?),
    };

    let mut array = Array::by_rows(values, rows, width);
    array.by_columns = header.fortran_order;
    let chosen = choice.among(Column::unnamed(width), &file)?;
    file.reserve(
        16 * rows * (chosen.kept.len() + chosen.plotted.columns.len()),
        "copying columns",
    )?;
    let cells = |column: &Column| {
        let mut values = array.column(column.index);
        let cells = if dtype == "f4" {
            let singles = Float32Array::from_iter_values(values.map(|value| value as f32));
            Cells::Arrow(Field::new("", DataType::Float32, true).into(), Arc::new(singles))
        } else if dtype.starts_with('f') {
            Cells::Real(values.collect())
        } else if values.all(|value| value.abs() < EXACT) {
            Cells::Whole(array.column(column.index).map(|value| value as i64).collect())
        } else {
            let cause =
                "whole numbers beyond 2^53 cannot be kept from an array; use CSV or Parquet";
            return Err(file.column(column).error(cause));
        };
        Ok((column.clone(), cells))
    };
    let kept = chosen.kept.iter().map(cells).collect::<Result<_>>()?;
    let mut candidates = Candidate::all(&chosen, |_| false, |_| true);
    for one in &mut candidates {
        for value in array.column(one.column.index) {
            if one.wanted() == 0 {
                break;
            }
            one.push(value.to_string().as_bytes());
        }
    }
    let copy = |(at, column): (usize, &Column)| {
        let values = Values::F64(array.column(column.index).collect());
        (Array::by_rows(values, rows, 1), Found::Scalars(at, 0))
    };
    let plotted = chosen.plotted.columns.iter().enumerate().map(copy).unzip();
    let plotted = Numeric::new(plotted, rows, &chosen.plotted, &chosen, &file)?;
    let found = chosen.clustered.columns.iter().map(|column| Found::Scalars(0, column.index));
    let clustered =
        Numeric::new((vec![array], found.collect()), rows, &chosen.clustered, &chosen, &file)?;
    let table = Table::new([clustered, plotted], kept, &chosen, Lines::default(), file)?;
    table.with_categories(candidates)
}

/// Writes the columns side by side, as 64-bit integers if they all are, and otherwise as floats.
pub fn write(columns: &[(String, Cells)], out: &mut dyn Write) -> io::Result<()> {
    let arrays = columns.iter().map(|(name, cells)| numbers(name, cells));
    let arrays = arrays.collect::<io::Result<Vec<_>>>()?.concat();
    let is_whole =
        arrays.iter().all(|array| array.data_type().is_integer() && array.null_count() == 0);
    let bits = arrays.iter().map(|array| match is_whole {
        true => Ok(bytemuck::cast_slice(
            cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().values(),
        )
        .to_vec()),
        false => leaf::floats::<Float64Type>(array)
            .map(|all| bytemuck::cast_slice(all.values()).to_vec()),
    });
    let bits: Vec<Vec<u64>> = bits.collect::<Result<_, _>>().map_err(io::Error::other)?;
    let rows = bits.first().map_or(0, Vec::len);
    header::write(out, if is_whole { "<i8" } else { "<f8" }, [rows, bits.len()])?;
    (0..rows).try_for_each(|row| {
        bits.iter().try_for_each(|bits| out.write_all(&bits[row].to_le_bytes()))
    })
}

/// The columns of an array that these cells become, if floats hold them without loss.
pub fn numbers(name: &str, cells: &Cells) -> io::Result<Vec<ArrayRef>> {
    let flat = display::flatten(name, Cow::Borrowed(cells)).map_err(io::Error::other)?;
    let arrays = flat.iter().map(|(name, cells)| {
        let array = write::array(cells).map_err(io::Error::other)?;
        let kind = array.data_type();
        let is_exact = |all: Float64Array| {
            !kind.is_integer() || !all.values().iter().any(|v| v.abs() >= EXACT)
        };
        let is_period = matches!(&**cells, Cells::Arrow(f, _) if period::frequency(f).is_some());
        if leaf::is_number(kind)
            && !is_period
            && leaf::floats::<Float64Type>(&array).is_ok_and(is_exact)
        {
            return Ok(array);
        }
        Err(io::Error::other(format!(
            "an array holds only numbers that fit a float, unlike column {}; use .csv or .parquet",
            quoted(name)
        )))
    });
    arrays.collect()
}

/// An x86 `long double`, which is what NumPy's `float128` means on that processor.
fn extended(bytes: [u8; 16]) -> f64 {
    let bits = u128::from_le_bytes(bytes);
    let (digits, exponent) = (bits as u64, (bits >> 64) as i32 & 0x7fff);
    let size = match (digits << 1, exponent) {
        (0, 0x7fff) => f64::INFINITY,
        (_, 0x7fff) => f64::NAN,
        // In two steps, since the factor alone may be out of range.
        _ => [(exponent - 16446) / 2, (exponent - 16446) - (exponent - 16446) / 2]
            .iter()
            .fold(digits as f64, |value, &power| value * 2_f64.powi(power.clamp(-1000, 1000))),
    };
    if bits >> 79 & 1 == 1 { -size } else { size }
}

/// The bytes after the header.
struct Body<'a, R> {
    reader: R,
    bytes_left: Option<u64>,
    rows: usize,
    width: usize,
    big_endian: bool,
    file: &'a Place,
}

impl<R: Read> Body<'_, R> {
    /// Converts every value, given how to convert its `N` little-endian bytes.
    fn read<T, const N: usize>(&mut self, convert: impl Fn([u8; N]) -> T) -> Result<Vec<T>> {
        let Self { rows, width, file, .. } = *self;
        let count = rows.saturating_mul(width);
        let cut_short = |held: usize| {
            file.error(format!(
                "the header promises {rows} x {width} values but the file ends after {held}"
            ))
        };
        let mut values = Vec::new();
        // A pipe has no length to check the header against, so there the array grows as it arrives.
        if let Some(bytes) = self.bytes_left {
            let held = bytes as usize / N;
            if held < count {
                return Err(cut_short(held));
            }
            file.reserve(count * size_of::<T>(), format_args!("{rows} x {width} values"))?;
            values.reserve_exact(count);
        }
        let (mut block, mut growth) = (Vec::with_capacity(BLOCK * N), Growth::default());
        while values.len() < count {
            if self.bytes_left.is_none() {
                file.check_growth(&mut growth, size_of_val(&values[..]))?;
            }
            let bytes = BLOCK.min(count - values.len()) * N;
            block.clear();
            let mut next = self.reader.by_ref().take(bytes as u64);
            next.read_to_end(&mut block).map_err(|cause| file.error(cause))?;
            let (items, _) = block.as_chunks_mut::<N>();
            if self.big_endian {
                items.iter_mut().for_each(|item| item.reverse());
            }
            values.extend(items.iter().map(|&item| convert(item)));
            if block.len() < bytes {
                return Err(cut_short(values.len()));
            }
        }
        Ok(values)
    }
}
