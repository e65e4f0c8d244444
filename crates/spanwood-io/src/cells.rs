//! One column on its way to an output.

use crate::array::Array;
use crate::column::Column;
use crate::error::{Place, Result, quoted};
use crate::text::cell::Cell;
use crate::texts::Texts;

/// The cells of one column.
#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    /// Whole numbers.
    Whole(Vec<i64>),
    /// Floats, each written as the shortest text that reads back to the same value.
    Real(Vec<f64>),
    /// Cells as a text file had them, which may be numbers.
    Verbatim(Texts),
    /// Text, even where it looks like numbers.
    Text(Texts),
    /// A vector in each row.
    Vectors(Array),
}

impl Cells {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Whole(values) => values.len(),
            Self::Real(values) => values.len(),
            Self::Verbatim(texts) | Self::Text(texts) => texts.len(),
            Self::Vectors(array) => array.rows,
        }
    }

    /// The cells of some rows as one text, unless they are vectors.
    pub fn join(&self, rows: &[usize], separator: &str) -> Option<Vec<u8>> {
        let text = |&row: &usize| match self {
            Self::Whole(values) => Some(values[row].to_string().into_bytes()),
            Self::Real(values) => Some(ryu::Buffer::new().format(values[row]).into()),
            Self::Verbatim(texts) | Self::Text(texts) => Some(texts.get(row).to_vec()),
            Self::Vectors(_) => None,
        };
        Some(rows.iter().map(text).collect::<Option<Vec<_>>>()?.join(separator.as_bytes()))
    }

    /// Whether no cell holds a number.
    pub(crate) fn is_text(&self) -> bool {
        match self {
            Self::Verbatim(texts) => !texts.iter().any(|text| Cell::parse(text).is_number()),
            _ => matches!(self, Self::Text(_)),
        }
    }

    /// The column as numbers: as several columns, if it holds vectors.
    pub(crate) fn numbers(
        self,
        column: &Column,
        place: impl Fn(usize) -> Place,
    ) -> Result<Vec<(Column, Vec<f64>)>> {
        let number = |(row, text): (usize, &[u8])| match Cell::parse(text) {
            Cell::Number(value) | Cell::CommaNumber(value) | Cell::NonFinite(value) => Ok(value),
            _ => Err(place(row).column(column).error(format!("{} is not a number", quoted(text)))),
        };
        let values = match self {
            Self::Whole(values) => values.into_iter().map(|value| value as f64).collect(),
            Self::Real(values) => values,
            Self::Verbatim(texts) | Self::Text(texts) => {
                texts.iter().enumerate().map(number).collect::<Result<_>>()?
            }
            Self::Vectors(array) => {
                let part = |at| (column.part(at), array.column(at).collect());
                return Ok((0..array.width).map(part).collect());
            }
        };
        Ok(vec![(column.clone(), values)])
    }
}
