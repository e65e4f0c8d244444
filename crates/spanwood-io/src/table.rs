//! The points of a file, and what became of the rest of it.

use std::path::Path;

use spanwood_core::{MAX_COLUMNS, check_count};

use crate::array::Array;
use crate::cells::Cells;
use crate::choice::{Choice, Chosen};
use crate::column::{Column, Skip};
use crate::error::{Place, Remark, Result};
use crate::input::Input;
use crate::lines::Lines;
use crate::{npy, parquet, text};

type Reader = fn(Input, &Path, &Choice) -> Result<Table>;

/// Points read from a file: at least one row and one column.
#[derive(Debug)]
pub struct Table {
    /// The numbers to cluster.
    pub array: Array,
    /// The columns that `array` holds.
    pub columns: Vec<Column>,
    /// The columns that it does not hold, unless the user named those that it does.
    pub skipped: Vec<(Column, Skip)>,
    /// The number of columns in the file.
    pub file_width: usize,
    /// The columns to carry into the output.
    pub kept: Vec<(Column, Cells)>,
    /// The columns that place each row in a plot, as numbers.
    pub plotted: Vec<(Column, Vec<f64>)>,
    /// Places that could have been read in another way.
    pub warnings: Vec<Remark>,
    /// The file, as messages name it.
    pub file: Place,
    lines: Lines,
}

impl Table {
    /// Reads text, a `.npy` array or Parquet, told apart by content. `-` is standard input.
    pub fn read(path: &Path, choice: &Choice) -> Result<Self> {
        let input = Input::open(path)?;
        let table = match Self::binary_reader(&input) {
            Some(read) => read(input, path, choice)?,
            None => text::read(input, choice)?,
        };
        match (&table.columns[..], &table.skipped[..]) {
            ([], [(column, reason), ..]) => Err(table.file.error(format!(
                "no column holds numbers to cluster; column {column}, for one, is {reason}"
            ))),
            ([], []) => Err(table.file.error("there are no columns to cluster")),
            _ => Ok(table),
        }
    }

    /// Refuses more rows or columns to cluster than any job takes, before they are read.
    pub(crate) fn check_size([rows, columns]: [usize; 2], file: &Place) -> Result<()> {
        check_count("rows", rows).map_err(|cause| file.error(cause))?;
        if columns > MAX_COLUMNS {
            return Err(file.error(format!(
                "there are {columns} columns, but the limit is {MAX_COLUMNS}; \
                 give each point a row, or choose some with --columns"
            )));
        }
        Ok(())
    }

    /// How to read the input, unless it is text.
    pub(crate) fn binary_reader(input: &Input) -> Option<Reader> {
        if input.starts_with(npy::MAGIC) {
            Some(|input, _, choice| npy::read(input, choice))
        } else {
            input.starts_with(parquet::MAGIC).then_some(parquet::read)
        }
    }

    /// A table of `columns`, which `array` holds. `carried` has the cells of [`Chosen::carried`].
    pub(crate) fn new(
        (array, columns): (Array, Vec<Column>),
        chosen: &Chosen,
        carried: Vec<Cells>,
        lines: Lines,
        file: Place,
    ) -> Result<Self> {
        let mut kept: Vec<_> = chosen.carried().cloned().zip(carried).collect();
        let mut plotted = Vec::new();
        for (column, cells) in kept.split_off(chosen.kept.len()) {
            if !(chosen.plots_any && cells.is_text()) {
                plotted.extend(cells.numbers(&column, |row| lines.place(&file, row))?);
            }
        }
        if chosen.plots_any && plotted.is_empty() {
            return Err(file.error("no column holds numbers to plot"));
        }
        // A separator at the end of each line makes no column worth keeping.
        let is_void = |cells: &Cells| matches!(cells, Cells::Verbatim(texts) if texts.iter().all(<[u8]>::is_empty));
        kept.retain(|(column, cells)| column.name.is_some() || !is_void(cells));
        let (skipped, warnings) = (chosen.excluded.clone(), Vec::new());
        let file_width = chosen.file_width;
        Ok(Self { array, columns, skipped, file_width, kept, plotted, warnings, file, lines })
    }

    /// Leaves out each column that has a reason, or only numbers or names the rows.
    pub(crate) fn skip(
        &mut self,
        reasons: impl IntoIterator<Item = Option<Skip>>,
        chosen: &Chosen,
    ) {
        let mut staying = Vec::new();
        for (at, (column, reason)) in
            std::mem::take(&mut self.columns).into_iter().zip(reasons).enumerate()
        {
            let is_id = || chosen.is_kept_id(&column, self.array.column(at));
            // R calls the row numbers `X` when it reads them back, but so may anyone a coordinate.
            let is_saved_again = || {
                let follows = |(left, why): &(Column, Skip)| {
                    *why == Skip::RowNumbers && left.index + 1 == column.index
                };
                matches!(column.name.as_deref(), Some("X" | "X.1" | "X.2"))
                    && self.skipped.last().is_some_and(follows)
                    && column.looks_like_id(self.array.column(at))
            };
            let reason = reason.or_else(|| is_saved_again().then_some(Skip::RowNumbers));
            if let Some(reason) = reason.or_else(|| is_id().then_some(Skip::KeptId)) {
                self.skipped.push((column, reason));
            } else {
                self.columns.push(column);
                staying.push(at);
            }
        }
        self.array.narrow(&staying);
    }

    /// Where a row came from: its line of a text file, or else its number from 1.
    pub fn place(&self, row: usize) -> Place {
        self.lines.place(&self.file, row)
    }
}
