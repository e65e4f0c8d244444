//! NumPy's `.npy` arrays.

mod header;

use std::io::Read;

use half::f16;

use self::header::Header;
use crate::column::{self, Column};
use crate::error::{Place, Result, quoted};
use crate::input::Input;
use crate::lines::Lines;
use crate::table::{Table, Values, keep_columns};

/// The first bytes of every `.npy` file.
pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Values converted at a time: few enough to stay in cache between the read and the conversion.
const BLOCK: usize = 1 << 14;

/// Reads an array of one or two dimensions.
pub fn read(input: Input, wanted: &[String]) -> Result<Table> {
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
    let mut body = Body {
        bytes_left: size.map(|_| reader.limit()),
        reader,
        rows,
        width,
        big_endian: header.dtype.starts_with('>'),
        file: &file,
    };
    let mut values = match header.dtype.trim_start_matches(['<', '>', '|']) {
        "f4" => Values::F32(body.read(f32::from_le_bytes)?),
        other => Values::F64(match other {
            "f8" => body.read(f64::from_le_bytes),
            "f2" => body.read(|bytes| f16::from_le_bytes(bytes).into()),
            "i1" => body.read(|bytes| i8::from_le_bytes(bytes).into()),
            "i2" => body.read(|bytes| i16::from_le_bytes(bytes).into()),
            "i4" => body.read(|bytes| i32::from_le_bytes(bytes).into()),
            "i8" => body.read(|bytes| i64::from_le_bytes(bytes) as f64),
            "u1" | "b1" => body.read(|[byte]| byte.into()),
            "u2" => body.read(|bytes| u16::from_le_bytes(bytes).into()),
            "u4" => body.read(|bytes| u32::from_le_bytes(bytes).into()),
            "u8" => body.read(|bytes| u64::from_le_bytes(bytes) as f64),
            _ => Err(file.error(format!(
                "an array of type {} cannot be read; save integers, or floats of up to 64 bits",
                quoted(other)
            ))),
        }?),
    };

    let columns = column::choose(&Column::unnamed(width), wanted, &file)?;
    let kept: Vec<usize> = columns.iter().map(|column| column.index).collect();
    let strides = match &mut values {
        Values::F32(values) => narrow(values, [rows, width], header.fortran_order, &kept),
        Values::F64(values) => narrow(values, [rows, width], header.fortran_order, &kept),
    };
    Ok(Table {
        values,
        strides,
        rows,
        columns,
        skipped: Vec::new(),
        warnings: Vec::new(),
        file,
        lines: Lines::default(),
    })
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
            values.try_reserve_exact(count).map_err(|cause| file.error(cause))?;
        }
        let mut block = Vec::with_capacity(BLOCK * N);
        while values.len() < count {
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

/// Narrows the array to the columns `kept`, in place and in its own order, and returns its strides.
fn narrow<T: Copy>(
    values: &mut Vec<T>,
    [rows, width]: [usize; 2],
    fortran_order: bool,
    kept: &[usize],
) -> [usize; 2] {
    let strides = if fortran_order {
        for (to, mut from) in kept.iter().copied().enumerate() {
            // A column left of `to` has been swapped away, to where its replacement was.
            while from < to {
                from = kept[from];
            }
            if from != to {
                let (left, right) = values.split_at_mut(from * rows);
                left[to * rows..][..rows].swap_with_slice(&mut right[..rows]);
            }
        }
        values.truncate(rows * kept.len());
        [1, rows]
    } else {
        keep_columns(values, width, kept);
        [kept.len(), 1]
    };
    values.shrink_to_fit();
    strides
}
