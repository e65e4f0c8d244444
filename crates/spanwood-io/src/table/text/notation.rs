//! Decimal marks and thousands separators, which a spreadsheet saves with any cell that shows them.
//!
//! `1,234` is a whole number or a fraction. So thousands separators are read only where the first
//! lines leave one choice of decimal mark, and the whole file must bear that mark out.

use std::borrow::Cow;

use super::cell::{self, Cell, could_be_grouped};
use crate::error::{Error, Place, Remark, Result, quoted};
use crate::table::column::Column;

const MARKS: [char; 2] = ['.', ','];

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
        file.line(self.line)
            .column(&self.column)
            .remark(format!("{} {complaint}", quoted(&self.text)))
    }
}

/// What is known of a file's way of writing numbers.
#[derive(Clone, Default)]
pub struct Notation {
    /// The decimal mark, if the first lines leave one choice.
    pub decimal: Option<char>,
    /// The first number that only the other cells gave its meaning, and that meaning.
    inferred: Option<(Witness, String)>,
    /// Some number showed by itself which mark separates thousands.
    is_proven: bool,
    first_point: Option<Witness>,
    first_comma: Option<Witness>,
    /// Some comma was no thousands separator.
    commas_are_decimal: bool,
    /// The comma is the usual decimal mark, and every point could be a thousands separator.
    points_may_group: bool,
}

impl Notation {
    /// `cells` are those of the first lines.
    pub fn new<'a>(separator: u8, cells: impl IntoIterator<Item = (Cell, &'a str)>) -> Self {
        let numbers: Vec<_> = cells
            .into_iter()
            .filter(|&(cell, _)| cell.is_number() && cell != Cell::Vector)
            .collect();
        let suits = |decimal: char| {
            numbers.iter().all(|&(cell, text)| {
                let has_other = text.contains(|mark| MARKS.contains(&mark) && mark != decimal);
                !has_other && cell != Cell::Grouped || ungrouped(text, decimal).is_some()
            })
        };
        let decimal = match MARKS.map(suits) {
            [true, false] => Some('.'),
            [false, true] => Some(','),
            _ => None,
        };
        // Spreadsheets separate by semicolons just where the comma is the decimal mark.
        let by_semicolons = separator == b';';
        Self {
            decimal,
            commas_are_decimal: by_semicolons,
            points_may_group: by_semicolons,
            ..Self::default()
        }
    }

    /// The value of a number that is like those before it, as nearly all are.
    #[inline]
    pub fn routine<'a>(&self, cell: Cell, bytes: impl FnOnce() -> &'a [u8]) -> Option<f64> {
        match cell {
            Cell::Number(value) => {
                let minds_points = self.first_point.is_none()
                    || self.points_may_group
                    || self.decimal == Some(',');
                (!minds_points || !bytes().contains(&b'.')).then_some(value)
            }
            Cell::CommaNumber(value) if self.first_comma.is_some() && self.commas_are_decimal => {
                (self.decimal != Some('.')).then_some(value)
            }
            _ => None,
        }
    }

    /// A cell's value, which is NaN if it is missing, and its text without thousands separators.
    /// `None` for a word or a vector.
    pub fn read<'a>(
        &mut self,
        cell: Cell,
        bytes: &'a [u8],
        witness: impl Fn() -> Witness,
        file: &Place,
    ) -> Result<Option<(f64, Cow<'a, [u8]>)>> {
        let may_be_grouped = match cell {
            Cell::Word | Cell::Vector => return Ok(None),
            Cell::NonFinite(value) => return Ok(Some((value, bytes.into()))),
            Cell::Number(_) => self.decimal == Some(','),
            Cell::CommaNumber(_) => self.decimal == Some('.'),
            Cell::Grouped => true,
        };
        let mut text = cell::text(bytes);
        let is_clear = may_be_grouped && (self.decimal.is_some() || !text.contains(MARKS));
        if let Some(plain) =
            is_clear.then(|| ungrouped(&text, self.decimal.unwrap_or('.'))).flatten()
        {
            match cell {
                Cell::Grouped => {
                    self.is_proven |=
                        text.contains(if self.decimal == Some('.') { ',' } else { '.' })
                }
                _ => _ = self.inferred.get_or_insert_with(|| (witness(), plain.clone())),
            }
            text = plain;
        }
        let value = match Cell::parse(text.as_bytes()) {
            Cell::Number(value) if text.contains('.') => {
                self.first_point.get_or_insert_with(witness);
                self.points_may_group &= could_be_grouped(&text);
                value
            }
            Cell::CommaNumber(value) => {
                self.first_comma.get_or_insert_with(witness);
                self.commas_are_decimal |= !could_be_grouped(&text);
                value
            }
            Cell::Number(value) | Cell::NonFinite(value) => value,
            _ => {
                return Err(witness()
                    .error(file, "has thousands separators; save the numbers without them"));
            }
        };
        Ok(Some((value, text.into_bytes().into())))
    }

    /// At the end of the file, refuses commas that may not be decimal commas, and warns of numbers
    /// that could be read in another way.
    pub fn doubts(&self, file: &Place) -> Result<Vec<Remark>> {
        if let (Some(comma), Some(Witness { text, line, .. })) =
            (&self.first_comma, &self.first_point)
        {
            let complaint = format!(
                "has a comma but {} on line {line} has a point; \
                 use one decimal mark and no thousands separators",
                quoted(text)
            );
            return Err(comma.error(file, &complaint));
        } else if let Some(comma) = self.first_comma.as_ref().filter(|_| !self.commas_are_decimal) {
            let complaint = "could have a decimal comma or a thousands separator; \
                             use decimal points and no thousands separators";
            return Err(comma.error(file, complaint));
        }
        let point = self.first_point.iter().filter(|_| self.points_may_group).map(|point| {
            point.remark(
                file,
                "is read with a decimal point; if that separates thousands, remove it",
            )
        });
        let inferred = self.inferred.iter().filter(|_| !self.is_proven).map(|(witness, plain)| {
            let mark = if self.decimal == Some('.') { "point" } else { "comma" };
            witness.remark(
                file,
                &format!("is read as {plain}, since other numbers have a decimal {mark}"),
            )
        });
        Ok(point.chain(inferred).collect())
    }
}

/// A number without its thousands separators, if it has some and that decimal mark or none.
fn ungrouped(text: &str, decimal: char) -> Option<String> {
    let (whole, fraction) = text.split_at(text.find(decimal).unwrap_or(text.len()));
    let is_digit = |letter: char| letter.is_ascii_digit();
    let last_group = whole.chars().rev().take_while(|&letter| is_digit(letter)).count();
    let is_sound = could_be_grouped(whole) && last_group == 3;
    let kept = whole.chars().filter(|&letter| !cell::is_mark(letter));
    (is_sound && fraction.chars().skip(1).all(is_digit))
        .then(|| kept.collect::<String>() + fraction)
}
