//! Writing columns as Parquet, compressed with Snappy.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, FloatType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use crate::array::Array;
use crate::cells::Cells;
use crate::text::cell::{Cell, digits, truth};
use crate::texts::Texts;

/// The values of the widest column in one row group.
const GROUP_VALUES: usize = 1 << 20;

/// The bytes of a file that holds these columns.
pub fn write(columns: &[(String, Cells)]) -> Result<Vec<u8>> {
    let types: Vec<Physical> = columns.iter().map(|(_, cells)| physical(cells)).collect();
    let fields = columns.iter().zip(&types).map(|((name, cells), &kind)| field(name, cells, kind));
    let schema = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_>>()?);
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.build()?.into(), properties.into())?;

    let width = |(_, cells): &(String, Cells)| match cells {
        Cells::Vectors(array) => array.width.max(1),
        _ => 1,
    };
    let step = GROUP_VALUES.div_ceil(columns.iter().map(width).max().unwrap_or(1));
    let rows = columns.first().map_or(0, |(_, cells)| cells.len());
    for start in (0..rows).step_by(step) {
        let mut group = writer.next_row_group()?;
        for ((_, cells), &kind) in columns.iter().zip(&types) {
            let Some(mut column) = group.next_column()? else { break };
            fill(&mut column, cells, kind, start..rows.min(start + step))?;
            column.close()?;
        }
        group.close()?;
    }
    writer.into_inner()
}

fn physical(cells: &Cells) -> Physical {
    match cells {
        Cells::Whole(_) => Physical::INT64,
        Cells::Vectors(array) if array.is_single() => Physical::FLOAT,
        Cells::Real(_) | Cells::Vectors(_) => Physical::DOUBLE,
        Cells::Text(_) => Physical::BYTE_ARRAY,
        Cells::Verbatim(texts) => infer(texts),
    }
}

/// The narrowest type that loses nothing. So `007`, and an id too long for a float, stay text.
fn infer(texts: &Texts) -> Physical {
    let is_missing =
        |text: &[u8]| matches!(Cell::parse(text), Cell::NonFinite(value) if value.is_nan());
    let present = texts.iter().filter(|text| !is_missing(text));
    let all =
        |test: fn(&[u8]) -> bool| present.clone().next().is_some() && present.clone().all(test);
    if all(|text| whole(text).is_some()) {
        Physical::INT64
    } else if all(|text| real(text).is_some()) {
        Physical::DOUBLE
    } else if all(|text| truth(text).is_some()) {
        Physical::BOOLEAN
    } else {
        Physical::BYTE_ARRAY
    }
}

fn whole(text: &[u8]) -> Option<i64> {
    let value: i64 = str::from_utf8(text).ok()?.parse().ok()?;
    (itoa::Buffer::new().format(value).as_bytes() == text).then_some(value)
}

fn real(text: &[u8]) -> Option<f64> {
    let size = text.strip_prefix(b"-").unwrap_or(text);
    let is_long =
        size.len() > 15 && digits(&size[size.len() - 16..]).is_some() && !size.contains(&b'.');
    match Cell::parse(text) {
        _ if is_long || matches!(size, [b'0', b'0'..=b'9', ..] | [b'+', ..]) => None,
        Cell::Number(value) | Cell::NonFinite(value) if !value.is_nan() => Some(value),
        _ => None,
    }
}

fn field(name: &str, cells: &Cells, kind: Physical) -> Result<Arc<Type>> {
    let is_utf8 = |texts: &Texts| texts.iter().all(|text| str::from_utf8(text).is_ok());
    let leaf =
        |name| Type::primitive_type_builder(name, kind).with_repetition(Repetition::OPTIONAL);
    let group = |name, repetition, only: Type| {
        Type::group_type_builder(name).with_repetition(repetition).with_fields(vec![only.into()])
    };
    let field = match cells {
        Cells::Vectors(_) => {
            let list = group("list", Repetition::REPEATED, leaf("element").build()?).build()?;
            group(name, Repetition::OPTIONAL, list)
                .with_logical_type(Some(LogicalType::List))
                .build()
        }
        Cells::Text(texts) | Cells::Verbatim(texts)
            if kind == Physical::BYTE_ARRAY && is_utf8(texts) =>
        {
            leaf(name).with_logical_type(Some(LogicalType::String)).build()
        }
        _ => leaf(name).build(),
    };
    field.map(Arc::new)
}

fn fill(
    out: &mut SerializedColumnWriter,
    cells: &Cells,
    kind: Physical,
    rows: Range<usize>,
) -> Result<()> {
    match cells {
        Cells::Whole(values) => put::<Int64Type>(out, values[rows].iter().copied().map(Some)),
        Cells::Real(values) => put::<DoubleType>(out, values[rows].iter().copied().map(Some)),
        Cells::Vectors(array) if array.is_single() => {
            put_lists::<FloatType>(out, array, rows, |value| value as f32)
        }
        Cells::Vectors(array) => put_lists::<DoubleType>(out, array, rows, |value| value),
        Cells::Text(texts) | Cells::Verbatim(texts) => {
            let texts = rows.map(|row| texts.get(row));
            match kind {
                Physical::INT64 => put::<Int64Type>(out, texts.map(whole)),
                Physical::DOUBLE => put::<DoubleType>(out, texts.map(real)),
                Physical::BOOLEAN => put::<BoolType>(out, texts.map(truth)),
                _ => put::<ByteArrayType>(
                    out,
                    texts.map(|text| (!text.is_empty()).then(|| text.into())),
                ),
            }
        }
    }
}

fn put<T: DataType>(
    out: &mut SerializedColumnWriter,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut defined = Vec::new();
    let values: Vec<T::T> =
        cells.inspect(|cell| defined.push(cell.is_some().into())).flatten().collect();
    out.typed::<T>().write_batch(&values, Some(&defined), None).map(drop)
}

/// A vector of nothing but NaN is written as the null that it was read from.
fn put_lists<T: DataType>(
    out: &mut SerializedColumnWriter,
    array: &Array,
    rows: Range<usize>,
    narrow: fn(f64) -> T::T,
) -> Result<()> {
    let (mut values, mut defined, mut repeated) = (Vec::new(), Vec::new(), Vec::new());
    for row in rows.map(|row| array.row(row)) {
        repeated.push(0);
        if row.clone().all(f64::is_nan) {
            defined.push(0);
        } else {
            values.extend(row.map(narrow));
            // Three levels are defined: the list, its entry and the entry's value.
            defined.resize(defined.len() + array.width, 3);
            repeated.resize(defined.len(), 1);
        }
    }
    out.typed::<T>().write_batch(&values, Some(&defined), Some(&repeated)).map(drop)
}
