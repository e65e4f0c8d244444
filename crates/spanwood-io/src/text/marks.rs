//! Reading numbers whose decimal mark only the whole file can settle.

use super::cell::{self, Cell, could_be_grouped};
use crate::column::Column;
use crate::error::{Error, Place, Remark, Result, quoted};

/// A cell remembered for a message.
#[derive(Clone)]
pub struct Witness {
    pub line: u64,
    column: Column,
    pub text: String,
}

impl Witness {
    pub fn new(line: u64, column: &Column, bytes: &[u8]) -> Self {
        Self { line, column: column.clone(), text: cell::text(bytes) }
    }

    pub fn error(&self, file: &Place, complaint: &str) -> Error {
        Error::File(self.remark(file, complaint))
    }

    pub fn remark(&self, file: &Place, complaint: &str) -> Remark {
        let place = file.line(self.line).column(&self.column);
        place.remark(format!("{} {complaint}", quoted(&self.text)))
    }
}

/// The decimal marks of the numbers so far.
pub struct Marks {
    first_point: Option<Witness>,
    first_comma: Option<Witness>,
    /// Some comma was no thousands separator.
    commas_are_decimal: bool,
    /// The comma is the usual decimal mark, and every point could be a thousands separator.
    points_may_group: bool,
}

impl Marks {
    pub fn new(separator: u8) -> Self {
        // Spreadsheets separate by semicolons just where the comma is the decimal mark.
        let by_semicolons = separator == b';';
        Self {
            first_point: None,
            first_comma: None,
            commas_are_decimal: by_semicolons,
            points_may_group: by_semicolons,
        }
    }

    /// Whether a number could change what is known.
    #[inline]
    pub fn learns_from(&self, number: Cell, bytes: &[u8]) -> bool {
        match number {
            Cell::CommaNumber(_) => self.first_comma.is_none() || !self.commas_are_decimal,
            _ => (self.first_point.is_none() || self.points_may_group) && bytes.contains(&b'.'),
        }
    }

    /// A cell's value, which is NaN if it is missing, or `None` for a word.
    #[inline]
    pub fn read(
        &mut self,
        cell: Cell,
        bytes: &[u8],
        witness: impl Fn() -> Witness,
        file: &Place,
    ) -> Result<Option<f64>> {
        match cell {
            Cell::Number(value) => {
                if self.learns_from(cell, bytes) {
                    self.first_point.get_or_insert_with(witness);
                    self.points_may_group &= could_be_grouped(&cell::text(bytes));
                }
                Ok(Some(value))
            }
            Cell::CommaNumber(value) => {
                self.first_comma.get_or_insert_with(witness);
                self.commas_are_decimal =
                    self.commas_are_decimal || !could_be_grouped(&cell::text(bytes));
                Ok(Some(value))
            }
            Cell::NonFinite(value) => Ok(Some(value)),
            Cell::Grouped => {
                Err(witness()
                    .error(file, "has thousands separators; save the numbers without them"))
            }
            Cell::Word => Ok(None),
        }
    }

    /// At the end of the file, refuses commas that may not be decimal commas, and warns of points
    /// that may not be decimal points.
    pub fn check(&self, file: &Place) -> Result<Option<Remark>> {
        let Some(comma) = &self.first_comma else {
            let doubt = "is read with a decimal point; if that separates thousands, remove it";
            let point = self.first_point.as_ref().filter(|_| self.points_may_group);
            return Ok(point.map(|point| point.remark(file, doubt)));
        };
        let complaint = match &self.first_point {
            Some(point) => format!(
                "has a comma but {} on line {} has a point; \
                 use one decimal mark and no thousands separators",
                quoted(&point.text),
                point.line
            ),
            None if self.commas_are_decimal => return Ok(None),
            None => "could have a decimal comma or a thousands separator; \
                     use decimal points and no thousands separators"
                .to_owned(),
        };
        Err(comma.error(file, &complaint))
    }
}
