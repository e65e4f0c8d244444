//! The points of a file, and what became of the rest of it.

use std::path::Path;

use crate::array::Array;
use crate::cells::Cells;
use crate::choice::{Choice, Chosen, EVERY_COLUMN};
use crate::column::{Column, Skip};
use crate::error::{Place, Remark, Result};
use crate::input::Input;
use crate::lines::Lines;
use crate::{npy, parquet, text};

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
        let table = Self::read_any(path, choice, |input| text::read(input, choice))?;
        match (&table.columns[..], &table.skipped[..]) {
            ([], [(column, reason), ..]) => Err(table.file.error(format!(
                "no column holds numbers to cluster; column {column}, for one, is {reason}"
            ))),
            ([], []) => Err(table.file.error("there are no columns to cluster")),
            _ => Ok(table),
        }
    }

    /// Reads the columns that `choice` keeps or plots from another file, which has a row for each
    /// of this table's, and takes them in.
    pub fn read_beside(&mut self, path: &Path, choice: &Choice) -> Result<()> {
        let choice = Choice { exclude: vec![EVERY_COLUMN.into()], ..choice.clone() };
        let rows = self.array.rows;
        let side = Self::read_any(path, &choice, |input| text::read_side(input, &choice, rows))?;
        if side.array.rows != rows {
            return Err(side.file.error(format!(
                "it must have a row for each of the {rows} in {}, but has {}",
                self.file, side.array.rows
            )));
        }
        self.kept.extend(side.kept);
        self.plotted.extend(side.plotted);
        Ok(())
    }

    fn read_any(
        path: &Path,
        choice: &Choice,
        text: impl Fn(Input) -> Result<Self>,
    ) -> Result<Self> {
        let input = Input::open(path)?;
        if input.starts_with(npy::MAGIC) {
            npy::read(input, choice)
        } else if input.starts_with(parquet::MAGIC) {
            parquet::read(input, path, choice)
        } else {
            text(input)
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
            plotted.extend(cells.numbers(&column, |row| lines.place(&file, row))?);
        }
        // A separator at the end of each line makes no column worth keeping.
        let is_void = |cells: &Cells| matches!(cells, Cells::Verbatim(texts) if texts.iter().all(<[u8]>::is_empty));
        kept.retain(|(column, cells)| column.name.is_some() || !is_void(cells));
        let (skipped, warnings) = (chosen.excluded.clone(), Vec::new());
        let file_width = chosen.file_width;
        Ok(Self { array, columns, skipped, file_width, kept, plotted, warnings, file, lines })
    }

    /// Leaves out each column that has a reason, or is kept only to name the rows.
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
