//! Values of any Arrow type as cells of text.

use std::borrow::Cow;
use std::io;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, UInt64Array};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, Field, FieldRef};
use arrow_select::take::take;

use super::{leaf, period};
use crate::error::quoted;
use crate::table::cells::Cells;
use crate::table::texts::Texts;

/// A column for each field of a struct, `name.field`, and each position of a vector, `name[0]`.
pub fn flatten<'a>(
    name: &str,
    cells: Cow<'a, Cells>,
) -> Result<Vec<(String, Cow<'a, Cells>)>, ArrowError> {
    let mut flat = Vec::new();
    if let Cells::Arrow(field, array) = &*cells {
        if let DataType::Struct(fields) = field.data_type() {
            for (at, field) in fields.iter().enumerate() {
                let cells = Cow::Owned(Cells::Arrow(field.clone(), leaf::child(array, at)));
                flat.extend(flatten(&format!("{name}.{}", field.name()), cells)?);
            }
        } else if leaf::element(field.data_type()).is_some_and(|f| period::frequency(f).is_none()) {
            let (ranges, values) = leaf::lists(array.clone())?;
            let width = ranges.iter().map(|range| range.len()).max().unwrap_or(0);
            let is_vector = leaf::is_number(values.data_type())
                && ranges.iter().all(|r| r.is_empty() || r.len() == width);
            for at in 0..if is_vector { width } else { 0 } {
                let positions =
                    ranges.iter().map(|range| range.clone().nth(at).map(|at| at as u64));
                let values = take(&values, &UInt64Array::from_iter(positions), None)?;
                let field = Field::new("", values.data_type().clone(), true);
                flat.push((
                    format!("{name}[{at}]"),
                    Cow::Owned(Cells::Arrow(field.into(), values)),
                ));
            }
        }
    }
    Ok(if flat.is_empty() { vec![(name.to_owned(), cells)] } else { flat })
}

/// Visits the cells of each row as text.
pub fn for_each_row(
    columns: &[Cow<Cells>],
    mut visit: impl FnMut(&mut dyn Iterator<Item = &[u8]>) -> io::Result<()>,
) -> io::Result<()> {
    const STEP: usize = 256;
    let rows = columns.first().map_or(0, |cells| cells.len());
    for step in (0..rows).step_by(STEP).map(|first| first..rows.min(first + STEP)) {
        let texts: Result<Vec<_>, _> =
            columns.iter().map(|cells| cells.texts(step.clone())).collect();
        let texts = texts.map_err(io::Error::other)?;
        (0..step.len()).try_for_each(|row| visit(&mut texts.iter().map(|texts| texts.get(row))))?;
    }
    Ok(())
}

/// Each value in full. Times are in ISO 8601, bytes that are not text in hexadecimal, and the
/// values of a list are joined by `; `.
pub fn texts(field: &Field, array: ArrayRef) -> Result<Texts, ArrowError> {
    if let Some(field) = leaf::element(array.data_type()) {
        let (ranges, values) = leaf::lists(array.clone())?;
        let joined = ranges.into_iter().map(|range| {
            let texts = texts(field, values.slice(range.start, range.len()))?;
            Ok(Vec::from_iter(texts.iter()).join(&b"; "[..]))
        });
        return joined.collect();
    }
    if let Some((frequency, ordinals)) =
        period::frequency(field).zip(array.as_primitive_opt::<Int64Type>())
    {
        let text = |ordinal| {
            let cause = || format!("{ordinal} is no period of frequency {}", quoted(&frequency));
            period::text(ordinal, &frequency).ok_or_else(|| ArrowError::CastError(cause()))
        };
        return ordinals.iter().map(|ordinal| ordinal.map_or(Ok(String::new()), text)).collect();
    }
    let array = cast(&array, &printable(array.data_type()))?;
    let formatter = ArrayFormatter::try_new(&array, &FormatOptions::new())?;
    let is_uuid = field.extension_type_name() == Some("arrow.uuid");
    let text = |row| {
        let bytes = array.as_binary_opt::<i32>().map(|array| array.value(row));
        let mut text = match bytes.map(str::from_utf8) {
            Some(Ok(text)) => text.to_owned(),
            _ => formatter.value(row).try_to_string()?,
        };
        if is_uuid && text.len() == 32 {
            [20, 16, 12, 8].into_iter().for_each(|at| text.insert(at, '-'));
        }
        Ok(text)
    };
    (0..array.len()).map(text).collect()
}

/// The same type in a form that Arrow prints well. It knows no time zone by name without a table of
/// them, so times go to UTC.
fn printable(kind: &DataType) -> DataType {
    let inner = |field: &FieldRef| {
        FieldRef::new((**field).clone().with_data_type(printable(field.data_type())))
    };
    match kind {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("+00:00".into())),
        DataType::Float16 => DataType::Float32,
        DataType::Dictionary(_, values) => printable(values),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        DataType::Map(entries, is_sorted) => DataType::Map(inner(entries), *is_sorted),
        _ => leaf::element(kind).map_or_else(|| kind.clone(), |f| DataType::LargeList(inner(f))),
    }
}
