//! Turning the cells of the data rows into numbers, and keeping the evidence on each column.

use super::marks::{Marks, Witness};
use super::record::Record;
use crate::column::{Column, Skip};
use crate::error::{Place, Result};

/// What a column has held so far.
#[derive(Default)]
struct Evidence {
    first_word: Option<Witness>,
    first_number: Option<u64>,
    has_fraction: bool,
    has_value: bool,
}

/// The chosen columns of the rows so far. Cells of text are held as NaN.
pub struct Numbers<'a> {
    pub values: Vec<f64>,
    columns: Vec<(&'a Column, Evidence)>,
    /// The user chose the columns, so none of them may be text.
    by_choice: bool,
    pub marks: Marks,
    file: &'a Place,
}

impl<'a> Numbers<'a> {
    pub fn new(columns: &'a [Column], by_choice: bool, separator: u8, file: &'a Place) -> Self {
        Self {
            values: Vec::new(),
            columns: columns.iter().map(|column| (column, Evidence::default())).collect(),
            by_choice,
            marks: Marks::new(separator),
            file,
        }
    }

    /// Adds a row, which has a cell for every column.
    pub fn push(&mut self, record: Record, line: u64) -> Result<()> {
        for (column, seen) in &mut self.columns {
            let bytes = &record[column.index];
            let witness = || Witness::new(line, column, bytes);
            let value =
                match self.marks.read(record.cell(column.index), bytes, witness, self.file)? {
                    Some(value) => value,
                    None if self.by_choice => {
                        return Err(witness().error(self.file, "is not a number"));
                    }
                    None => {
                        seen.first_word.get_or_insert_with(witness);
                        f64::NAN
                    }
                };
            seen.has_value |= !value.is_nan();
            if value.is_finite() {
                seen.first_number.get_or_insert(line);
                seen.has_fraction |= value != value as i64 as f64;
            }
            if let (Some(word), Some(number)) = (&seen.first_word, seen.first_number) {
                let complaint = format!(
                    "is not a number, though the column has one on line {number}; \
                     correct it, or leave the column out with --exclude"
                );
                return Err(word.error(self.file, &complaint));
            }
            self.values.push(value);
        }
        Ok(())
    }

    /// Adds a row with every cell missing.
    pub fn push_blank(&mut self) {
        self.values.resize(self.values.len() + self.columns.len(), f64::NAN);
    }

    /// For each column, the reason to leave it out, if there is one.
    pub fn skips(&self, all: &[Column]) -> impl Iterator<Item = Option<Skip>> {
        let has_header = all.iter().any(|column| column.name.is_some());
        self.columns.iter().map(move |(column, seen)| {
            let is_index = has_header && column.is_index(all.len());
            match seen {
                _ if self.by_choice => None,
                Evidence { first_word: Some(_), .. } => Some(Skip::Text),
                Evidence { has_value: false, .. } => Some(Skip::Empty),
                Evidence { has_fraction: false, .. } if is_index => Some(Skip::RowNumbers),
                _ => None,
            }
        })
    }
}
