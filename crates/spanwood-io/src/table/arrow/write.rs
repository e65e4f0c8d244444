//! Columns as Arrow arrays, and those as Parquet.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeBinaryArray, RecordBatch,
};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::table::cells::Cells;
use crate::table::text::cell::{Cell, digits, truth};
use crate::table::texts::Texts;

/// The bytes of a file that holds these columns, compressed with Snappy.
pub fn parquet(columns: &[(String, Cells)]) -> parquet::errors::Result<Vec<u8>> {
    let arrays: Vec<_> = columns.iter().map(|(_, cells)| array(cells)).collect::<Result<_, _>>()?;
    let fields = columns.iter().zip(&arrays).map(|((name, cells), array)| match cells {
        Cells::Arrow(field, _) => (**field).clone().with_name(name).with_nullable(true),
        _ => Field::new(name, array.data_type().clone(), true),
    });
    let batch = RecordBatch::try_new(Schema::new(Vec::from_iter(fields)).into(), arrays)?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties))?;
    // The writer takes several times the memory of what it is given at once.
    for first in (0..batch.num_rows()).step_by(1024) {
        writer.write(&batch.slice(first, 1024.min(batch.num_rows() - first)))?;
    }
    writer.into_inner()
}

/// Cells of a text file get the narrowest type that loses nothing. So `007`, and an id too long for
/// a float, stay text.
pub fn array(cells: &Cells) -> Result<ArrayRef, ArrowError> {
    fn parsed<A: FromIterator<Option<T>>, T>(
        texts: &Texts,
        parse: fn(&[u8]) -> Option<T>,
    ) -> Option<A> {
        let is_missing = |text| Cell::parse(text).is_missing();
        let fits = texts.iter().all(|text| parse(text).is_some() || is_missing(text));
        (fits && !texts.iter().all(is_missing)).then(|| texts.iter().map(parse).collect())
    }
    Ok(match cells {
        Cells::Arrow(_, array) => array.clone(),
        Cells::Whole(values) => Arc::new(Int64Array::from(values.clone())),
        Cells::Real(values) => Arc::new(Float64Array::from(values.clone())),
        Cells::Verbatim(texts) if let Some(all) = parsed::<Int64Array, _>(texts, whole) => {
            Arc::new(all)
        }
        Cells::Verbatim(texts) if let Some(all) = parsed::<Float64Array, _>(texts, real) => {
            Arc::new(all)
        }
        Cells::Verbatim(texts) if let Some(all) = parsed::<BooleanArray, _>(texts, truth) => {
            Arc::new(all)
        }
        Cells::Verbatim(texts) | Cells::Text(texts) => {
            let kind = match texts.iter().all(|text| str::from_utf8(text).is_ok()) {
                true if texts.bytes() < 1 << 31 => DataType::Utf8,
                true => DataType::LargeUtf8,
                false => DataType::LargeBinary,
            };
            let present = texts.iter().map(|text| Some(text).filter(|text| !text.is_empty()));
            cast(&LargeBinaryArray::from_iter(present), &kind)?
        }
    })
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
