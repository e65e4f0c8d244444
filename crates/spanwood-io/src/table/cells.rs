//! One column on its way to an output.

use std::borrow::Cow;
use std::ops::Range;

use arrow_array::{ArrayRef, UInt64Array};
use arrow_schema::{ArrowError, FieldRef};

use super::arrow::display;
use super::text::cell::{self, Cell};
use super::texts::Texts;

/// The cells of one column.
#[derive(Clone, Debug)]
pub enum Cells {
    /// Whole numbers.
    Whole(Vec<i64>),
    /// Floats, each written as the shortest text that reads back to the same value.
    Real(Vec<f64>),
    /// Cells as a text file had them, which may be numbers.
    Verbatim(Texts),
    /// Text, even where it looks like numbers.
    Text(Texts),
    /// Values of any type, as a Parquet or Arrow file had them.
    Arrow(FieldRef, ArrayRef),
}

impl Cells {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Whole(values) => values.len(),
            Self::Real(values) => values.len(),
            Self::Verbatim(texts) | Self::Text(texts) => texts.len(),
            Self::Arrow(_, array) => array.len(),
        }
    }

    /// About the memory that they take.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Verbatim(texts) | Self::Text(texts) => texts.bytes(),
            Self::Arrow(_, array) => array.get_buffer_memory_size(),
            _ => 8 * self.len(),
        }
    }

    /// A copy of the cells of these rows, which may repeat.
    pub fn take(&self, rows: &[usize]) -> Result<Self, Box<dyn std::error::Error>> {
        let sizes = |texts: &Texts| rows.iter().map(|&row| 2 * texts.get(row).len() + 16).sum();
        let bytes = match self {
            Self::Verbatim(texts) | Self::Text(texts) => sizes(texts),
            _ => rows.len().saturating_mul(self.bytes() / self.len().max(1) + 8),
        };
        spanwood_core::reserve(bytes, format_args!("a kept column of {} rows", rows.len()))?;
        let each = rows.iter().copied();
        Ok(match self {
            Self::Whole(values) => Self::Whole(each.map(|row| values[row]).collect()),
            Self::Real(values) => Self::Real(each.map(|row| values[row]).collect()),
            Self::Verbatim(texts) => Self::Verbatim(each.map(|row| texts.get(row)).collect()),
            Self::Text(texts) => Self::Text(each.map(|row| texts.get(row)).collect()),
            Self::Arrow(field, array) => {
                let rows = UInt64Array::from_iter_values(each.map(|row| row as u64));
                Self::Arrow(field.clone(), arrow_select::take::take(array, &rows, None)?)
            }
        })
    }

    /// The cells of some rows, as text.
    pub(crate) fn texts(&self, rows: Range<usize>) -> Result<Texts, ArrowError> {
        let mut all = Texts::default();
        let (mut whole, mut real) = (itoa::Buffer::new(), ryu::Buffer::new());
        match self {
            Self::Whole(values) => values[rows].iter().for_each(|&v| all.push(whole.format(v))),
            Self::Real(values) => values[rows].iter().for_each(|&v| all.push(real.format(v))),
            Self::Verbatim(texts) | Self::Text(texts) => {
                rows.for_each(|row| all.push(texts.get(row)))
            }
            Self::Arrow(field, array) => {
                all = display::texts(field, array.slice(rows.start, rows.len()))?
            }
        }
        Ok(all)
    }

    pub(crate) fn is_nested(&self) -> bool {
        matches!(self, Self::Arrow(field, _) if field.data_type().is_nested())
    }

    /// False if their type is one for numbers or times.
    pub(crate) fn may_be_text(&self) -> bool {
        match self {
            Self::Whole(_) | Self::Real(_) => false,
            Self::Verbatim(_) | Self::Text(_) => true,
            Self::Arrow(field, _) => !field.data_type().is_primitive(),
        }
    }

    /// About the further memory that [`Self::scalar_texts`] takes.
    pub(crate) fn text_bytes(&self) -> usize {
        match self {
            Self::Verbatim(_) | Self::Text(_) => 0,
            _ if self.is_nested() => 0,
            _ => 2 * self.bytes() + 48 * self.len(),
        }
    }

    /// All the cells as text, unless they are lists or structs.
    pub(crate) fn scalar_texts(&self) -> Option<Cow<'_, Texts>> {
        match self {
            Self::Verbatim(texts) | Self::Text(texts) => Some(Cow::Borrowed(texts)),
            _ if self.is_nested() => None,
            _ => self.texts(0..self.len()).ok().map(Cow::Owned),
        }
    }

    /// The cells as numbers, if all are that or missing. Those in `missing` become NaN too.
    pub(crate) fn numbers(&self, missing: &[String]) -> Option<Vec<f64>> {
        if matches!(self, Self::Arrow(field, _) if !field.data_type().is_numeric()) {
            return None;
        }
        let texts = self.scalar_texts()?;
        // `1,234` alone could have a decimal comma or a thousands separator.
        let is_decimal = |text: &[u8]| {
            matches!(Cell::parse(text), Cell::CommaNumber(_))
                && !cell::could_be_grouped(&cell::text(text))
        };
        let is_marker = |text: &[u8]| missing.iter().any(|word| word.as_bytes() == text);
        let has_decimal_commas = std::cell::LazyCell::new(|| texts.iter().any(is_decimal));
        let markers: Vec<f64> = missing.iter().filter_map(|word| word.parse().ok()).collect();
        let number = |text: &[u8]| match Cell::parse(text) {
            _ if is_marker(text) => Some(f64::NAN),
            Cell::Number(value) if markers.contains(&value) => Some(f64::NAN),
            Cell::Number(value) | Cell::NonFinite(value) => Some(value),
            Cell::CommaNumber(value) if *has_decimal_commas => Some(value),
            _ => None,
        };
        let numbers: Vec<f64> = texts.iter().map(number).collect::<Option<_>>()?;
        // Text stays text, unless only the user's markers made it that.
        let is_text = matches!(self, Self::Text(_)) && !texts.iter().any(is_marker);
        (!is_text).then_some(numbers)
    }

    /// The cells of some rows as one text, unless they are lists or structs.
    pub fn join(&self, rows: &[usize], separator: &str) -> Option<Vec<u8>> {
        let text = |&row: &usize| Some(self.texts(row..row + 1).ok()?.get(0).to_vec());
        let texts: Vec<_> =
            rows.iter().map(text).collect::<Option<_>>().filter(|_| !self.is_nested())?;
        Some(texts.join(separator.as_bytes()))
    }
}
