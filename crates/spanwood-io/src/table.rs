//! The points of a file, and what became of the rest of it.

use std::path::Path;

use crate::column::{Column, Skip};
use crate::error::{Place, Remark, Result};
use crate::input::Input;
use crate::lines::Lines;
use crate::{npy, text};

/// The numbers of a table, in the precision that the file gave them.
#[derive(Debug, PartialEq)]
pub enum Values {
    /// From a `.npy` file of `float32`.
    F32(Vec<f32>),
    /// From anything else.
    F64(Vec<f64>),
}

/// Points read from a file: at least one row and one column.
#[derive(Debug)]
pub struct Table {
    /// The numbers, laid out by `strides`.
    pub values: Values,
    /// How far apart in `values` two rows are, and two columns.
    pub strides: [usize; 2],
    /// The number of rows.
    pub rows: usize,
    /// The columns that `values` holds.
    pub columns: Vec<Column>,
    /// The columns left out by default.
    pub skipped: Vec<(Column, Skip)>,
    /// Places that could have been read in another way.
    pub warnings: Vec<Remark>,
    /// The file, as messages name it.
    pub file: Place,
    pub(crate) lines: Lines,
}

impl Table {
    /// Reads a text table or a `.npy` array, told apart by content. `-` is standard input.
    ///
    /// `columns` holds names or numbers from 1. If it is empty, every column of data is read.
    pub fn read(path: &Path, columns: &[String]) -> Result<Self> {
        let input = Input::open(path)?;
        if input.starts_with(npy::MAGIC) {
            npy::read(input, columns)
        } else {
            text::read(input, columns)
        }
    }

    /// The coordinates of one row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        (0..self.columns.len()).map(move |column| {
            let at = row * self.strides[0] + column * self.strides[1];
            match &self.values {
                Values::F32(values) => f64::from(values[at]),
                Values::F64(values) => values[at],
            }
        })
    }

    /// Where a row came from: its line of a text file, or its row of an array, counted from 1.
    pub fn place(&self, row: usize) -> Place {
        self.lines.place(&self.file, row)
    }
}

/// Narrows rows of `width` values to the distinct columns `kept`, in that order and in place.
pub(crate) fn keep_columns<T: Copy>(values: &mut Vec<T>, width: usize, kept: &[usize]) {
    if kept.iter().copied().eq(0..width) {
        return;
    }
    let rows = values.len() / width;
    let mut narrow = Vec::with_capacity(kept.len());
    for row in 0..rows {
        narrow.clear();
        narrow.extend(kept.iter().map(|column| values[row * width + column]));
        values[row * kept.len()..][..kept.len()].copy_from_slice(&narrow);
    }
    values.truncate(rows * kept.len());
}
