//! NumPy's `.npy` arrays.

mod header;

use std::io::Read;

use half::f16;
use spanwood_core::{Growth, reserve};

use self::header::Header;
use crate::array::{Array, Values};
use crate::cells::Cells;
use crate::choice::Choice;
use crate::column::Column;
use crate::error::{Place, Result, quoted};
use crate::input::Input;
use crate::lines::Lines;
use crate::table::Table;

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
    Table::check_size([rows, if is_chosen { 0 } else { width }], &file)?;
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

    let mut array = Array { values, rows, width, by_columns: header.fortran_order };
    let chosen = choice.among(&Column::unnamed(width), &file)?;
    let cells = |column: &Column| {
        let values = array.column(column.index);
        if dtype == "f4" {
            let text = |value: f64| ryu::Buffer::new().format(value as f32).to_owned();
            return Ok(Cells::Verbatim(values.map(text).collect()));
        } else if dtype.starts_with('f') {
            return Ok(Cells::Real(values.collect()));
        }
        let exact = values.map(|value| (value.abs() < 2_f64.powi(53)).then_some(value as i64));
        let cause = "whole numbers beyond 2^53 cannot be kept from an array; use CSV or Parquet";
        exact
            .collect::<Option<_>>()
            .map(Cells::Whole)
            .ok_or_else(|| file.column(column).error(cause))
    };
    file.reserve(32 * rows * chosen.carried().count(), "the kept columns")?;
    let carried = chosen.carried().map(cells).collect::<Result<_>>()?;
    array.narrow(&chosen.candidates.iter().map(|column| column.index).collect::<Vec<_>>());
    let numbers = (array, chosen.candidates.clone());
    let mut table = Table::new(numbers, &chosen, carried, Lines::default(), file)?;
    table.skip(std::iter::repeat(None), &chosen);
    Ok(table)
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
            let purpose = format_args!("{rows} x {width} values");
            reserve(count * size_of::<T>(), purpose).map_err(|cause| file.error(cause))?;
            values.reserve_exact(count);
        }
        let (mut block, mut growth) = (Vec::with_capacity(BLOCK * N), Growth::default());
        while values.len() < count {
            if self.bytes_left.is_none() {
                growth.check(size_of_val(&values[..])).map_err(|cause| file.error(cause))?;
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
