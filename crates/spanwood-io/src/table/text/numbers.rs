//! Turning the cells of the data rows into numbers, and keeping the evidence on each column.

use super::cell::{self, Cell};
use super::notation::{Notation, Witness};
use super::preview::Preview;
use super::record::Record;
use super::vector;
use crate::error::{Place, Result};
use crate::table::array::{Array, Values};
use crate::table::choice::{Chosen, Selection};
use crate::table::column::{Column, Skip};
use crate::table::numeric::{Found, Numeric, Vectors, check_size};

/// What a column has held so far.
#[derive(Default)]
struct Evidence {
    /// Among numbers, `True` and `False` are words too.
    first_word: Option<Box<Witness>>,
    first_number: Option<u64>,
    has_text: bool,
    vectors: Vectors<f64>,
}

/// The selected columns of the rows so far.
pub struct Numbers<'a> {
    selection: &'a Selection,
    /// Those that the first lines did not show to be text.
    columns: Vec<(&'a Column, Evidence)>,
    /// Their values, row after row. A word or a vector leaves NaN here.
    values: Vec<f64>,
    vector_bytes: usize,
    pub notation: Notation,
    file: &'a Place,
}

impl<'a> Numbers<'a> {
    pub fn new(selection: &'a Selection, preview: &Preview, file: &'a Place) -> Result<Self> {
        let columns = selection.columns.iter().filter(|c| selection.by_name || !preview.is_text(c));
        let columns: Vec<_> = columns.map(|column| (column, Evidence::default())).collect();
        check_size([0, columns.len()], file)?;
        let notation = preview.notation.clone();
        Ok(Self { selection, columns, values: Vec::new(), vector_bytes: 0, notation, file })
    }

    /// The memory that they take.
    pub fn bytes(&self) -> usize {
        8 * self.values.len() + self.vector_bytes
    }

    /// Adds a row, which has a cell for every column.
    #[inline]
    pub fn push(&mut self, record: Record, row: usize, line: u64) -> Result<()> {
        let first = self.values.len();
        self.push_blank();
        for at in 0..self.columns.len() {
            let (Column { index, .. }, seen) = &self.columns[at];
            self.values[first + at] =
                match self.notation.routine(record.cell(*index), || &record[*index]) {
                    Some(value) if seen.first_number.is_some() => value,
                    _ => self.examine(at, record, row, line)?,
                };
        }
        Ok(())
    }

    /// The value of a cell, which is added to the evidence.
    #[inline(never)]
    fn examine(&mut self, at: usize, record: Record, row: usize, line: u64) -> Result<f64> {
        let ((column, seen), file, by_name) =
            (&mut self.columns[at], self.file, self.selection.by_name);
        let (mut cell, bytes) = (record.cell(column.index), &record[column.index]);
        let witness = || Witness::new(line, column, bytes);
        if cell == Cell::Vector && seen.first_word.is_none() && seen.first_number.is_none() {
            let (vector, before) = (record.vector(column.index), seen.vectors.values.len());
            if vector.is_empty() {
                return Err(witness().error(file, vector::CUT_SHORT));
            }
            seen.vectors.push(row, vector, vector.len(), &|| file.line(line).column(&column))?;
            self.vector_bytes += 8 * (seen.vectors.values.len() - before);
            return Ok(f64::NAN);
        } else if seen.vectors.width > 0 && !cell.is_missing() {
            return Err(witness().error(file, vector::NOT_ONE));
        } else if cell == Cell::Word && by_name {
            // The user says that these strings of JSON are numbers.
            cell = Cell::parse(bytes);
        }
        let value = match (self.notation.read(cell, bytes, witness, file)?, cell::truth(bytes)) {
            (Some((value, _)), _) => {
                seen.first_number = seen.first_number.or(value.is_finite().then_some(line));
                value
            }
            (None, None) if by_name => return Err(witness().error(file, "is not a number")),
            (None, truth) => {
                seen.first_word.get_or_insert_with(|| witness().into());
                seen.has_text |= truth.is_none();
                truth.map_or(f64::NAN, f64::from)
            }
        };
        if let (Some(word), Some(number)) = (&seen.first_word, seen.first_number) {
            let complaint = format!(
                "is not a number, though the column has one on line {number}; correct it, \
                 give it to --na-values if it is missing, or leave the column out with --exclude"
            );
            return Err(word.error(file, &complaint));
        }
        Ok(value)
    }

    /// Adds a row with every cell missing.
    pub fn push_blank(&mut self) {
        self.values.resize(self.values.len() + self.columns.len(), f64::NAN);
    }

    pub fn finish(self, rows: usize, chosen: &Chosen) -> Result<Numeric> {
        let mut arrays = vec![Array::by_rows(Values::F64(self.values), rows, self.columns.len())];
        let (mut read, mut found) = (self.columns.into_iter().enumerate().peekable(), Vec::new());
        for column in &self.selection.columns {
            found.push(match read.next_if(|(_, (next, _))| *next == column) {
                Some((_, (_, Evidence { vectors, .. }))) if vectors.width > 0 => {
                    arrays.push(vectors.finish(rows, Values::F64, self.file)?);
                    Found::Vectors(arrays.len() - 1)
                }
                Some((at, (_, seen))) if !seen.has_text => Found::Scalars(0, at),
                _ => Found::Skipped(Skip::Text),
            });
        }
        Numeric::new((arrays, found), rows, self.selection, chosen, self.file)
    }
}
