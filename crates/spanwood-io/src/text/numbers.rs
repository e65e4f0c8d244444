//! Turning the cells of the data rows into numbers, and keeping the evidence on each column.

use super::cell::{self, Cell};
use super::marks::{Marks, Witness};
use super::record::Record;
use super::thousands::Thousands;
use crate::column::{Column, Skip};
use crate::error::{Place, Remark, Result};

/// What a column has held so far.
#[derive(Default)]
struct Evidence {
    /// Among numbers, `True` and `False` are words too.
    first_word: Option<Witness>,
    first_number: Option<u64>,
    has_text: bool,
    has_fraction: bool,
    has_value: bool,
}

/// The chosen columns of the rows so far. Cells of text are held as NaN.
pub struct Numbers<'a> {
    pub values: Vec<f64>,
    columns: Vec<(&'a Column, Evidence)>,
    /// The user chose the columns, so none of them may be text.
    by_choice: bool,
    marks: Marks,
    thousands: Thousands,
    file: &'a Place,
}

impl<'a> Numbers<'a> {
    pub fn new(
        columns: &'a [Column],
        by_choice: bool,
        (marks, thousands): (Marks, Thousands),
        file: &'a Place,
    ) -> Self {
        let columns = columns.iter().map(|column| (column, Evidence::default())).collect();
        Self { values: Vec::new(), columns, by_choice, marks, thousands, file }
    }

    /// Adds a row, which has a cell for every column.
    #[inline]
    pub fn push(&mut self, record: Record, line: u64) -> Result<()> {
        for at in 0..self.columns.len() {
            let (column, seen) = &self.columns[at];
            // Nearly every cell is like those before it, and has nothing more to tell.
            let value = match record.cell(column.index) {
                cell @ (Cell::Number(value) | Cell::CommaNumber(value))
                    if seen.first_number.is_some()
                        && (seen.has_fraction || value == value as i64 as f64)
                        && !self.marks.learns_from(cell, &record[column.index])
                        && !self.thousands.may_be_in(cell, &record[column.index]) =>
                {
                    value
                }
                cell => self.examine(at, cell, &record[column.index], line)?,
            };
            self.values.push(value);
        }
        Ok(())
    }

    /// The value of a cell, which is added to the evidence.
    #[inline(never)]
    fn examine(&mut self, at: usize, cell: Cell, bytes: &[u8], line: u64) -> Result<f64> {
        let (column, seen) = &mut self.columns[at];
        let witness = || Witness::new(line, column, bytes);
        let is_long = self.thousands.may_be_in(cell, bytes);
        let plain = is_long.then(|| self.thousands.remove(bytes, witness)).flatten();
        let (cell, digits) = match &plain {
            Some(plain) => (Cell::parse(plain.as_bytes()), plain.as_bytes()),
            None => (cell, bytes),
        };
        let value = match (self.marks.read(cell, digits, witness, self.file)?, cell::truth(bytes)) {
            (Some(value), _) => {
                if value.is_finite() {
                    seen.first_number.get_or_insert(line);
                    seen.has_fraction |= value != value as i64 as f64;
                }
                value
            }
            (None, None) if self.by_choice => {
                return Err(witness().error(self.file, "is not a number"));
            }
            (None, truth) => {
                seen.first_word.get_or_insert_with(witness);
                seen.has_text |= truth.is_none();
                truth.map_or(f64::NAN, f64::from)
            }
        };
        seen.has_value |= !value.is_nan();
        if let (Some(word), Some(number)) = (&seen.first_word, seen.first_number) {
            let complaint = format!(
                "is not a number, though the column has one on line {number}; \
                 correct it, empty it if it is missing, or leave the column out with --exclude"
            );
            return Err(word.error(self.file, &complaint));
        }
        Ok(value)
    }

    /// Adds a row with every cell missing.
    pub fn push_blank(&mut self) {
        self.values.resize(self.values.len() + self.columns.len(), f64::NAN);
    }

    /// At the end of the file, refuses or warns of numbers that could be read in another way.
    pub fn doubts(&self) -> Result<Vec<Remark>> {
        let doubts = [self.marks.check(self.file)?, self.thousands.doubt(self.file)];
        Ok(doubts.into_iter().flatten().collect())
    }

    /// For each column, the reason to leave it out, if there is one.
    pub fn skips(&self, all: &[Column]) -> impl Iterator<Item = Option<Skip>> {
        self.columns.iter().map(move |(column, seen)| match seen {
            _ if self.by_choice => None,
            Evidence { has_text: true, .. } => Some(Skip::Text),
            Evidence { has_value: false, .. } => Some(Skip::Empty),
            Evidence { has_fraction: false, .. } if column.is_index(all) => Some(Skip::RowNumbers),
            _ => None,
        })
    }
}
