//! The points of a file, and what became of the rest of it.
//!
//! Parquet and Arrow files have types, and are read through [`arrow`]. Whatever has only cells
//! (delimited text, JSON Lines, a workbook) is read through [`text`]. Both end in [`numeric`].

pub mod array;
pub mod arrow;
mod categorical;
pub mod categories;
pub mod cells;
pub mod choice;
pub mod column;
pub mod dictionary;
pub mod lines;
pub mod npy;
mod numeric;
pub mod sheet;
pub mod side;
pub mod text;
pub mod texts;

use std::borrow::Cow;
use std::io;
use std::mem::replace;
use std::path::{Path, PathBuf};

use self::array::{Array, Values};
use self::arrow::dataset::{self, Dataset, guarded};
use self::categories::Categories;
use self::cells::Cells;
use self::choice::{Choice, Chosen, EVERY_COLUMN};
use self::column::{Column, Skip};
use self::lines::Lines;
use self::numeric::Numeric;
use self::text::json::Rows;
use self::text::stream::Text;
use crate::STANDARD_STREAM;
use crate::error::{Place, Remark, Result};
use crate::input::Input;

const NO_SHEETS: &str = "--sheet is only for an .xlsx workbook";

/// A file that has been opened as what its content shows it to be.
pub enum Source {
    Npy(Input),
    Arrow(Dataset),
    Text(Text, Place),
}

impl Source {
    /// Lines that `may_be_comment` are not counted among those that decide the layout of text.
    pub fn open(
        path: &Path,
        sheet: Option<&str>,
        may_be_comment: fn(&[u8]) -> bool,
    ) -> Result<Self> {
        match path != STANDARD_STREAM && path.is_dir() {
            true if sheet.is_some() => Err(Place::file(path.display()).error(NO_SHEETS)),
            true => Dataset::of_folder(path).map(Self::Arrow),
            false => Self::of_file(Input::open(path)?, path, sheet, may_be_comment),
        }
    }

    /// The same for a file that is open.
    pub fn of_file(
        input: Input,
        path: &Path,
        sheet: Option<&str>,
        may_be_comment: fn(&[u8]) -> bool,
    ) -> Result<Self> {
        match &input.start {
            start if start.starts_with(b"PK\x03\x04") => {
                guarded(&input.file.clone(), || text::workbook::open(input, sheet))
            }
            _ if sheet.is_some() => Err(input.file.error(NO_SHEETS)),
            start if start.starts_with(npy::MAGIC) => Ok(Self::Npy(input)),
            _ if dataset::recognises(&input) => Dataset::of_file(input, path).map(Self::Arrow),
            _ => text::open(input, may_be_comment),
        }
    }

    /// Any format as cells of text, so that one reader serves every list of edges or of tiles.
    pub fn into_text(self) -> Result<(Text, Place)> {
        if let Self::Text(text, file) = self {
            return Ok((text, file));
        }
        let all = vec![EVERY_COLUMN.to_owned()];
        let table = self.read(&Choice { exclude: all.clone(), keep: all, ..Choice::default() })?;
        let (file, mut rows) = (table.file.of_rows(), Rows::default());
        let (names, columns): (Vec<_>, Vec<_>) = (table.kept.into_iter())
            .map(|(column, cells)| (column.name.unwrap_or_default(), Cow::Owned(cells)))
            .unzip();
        let pushed = arrow::display::for_each_row(&columns, |cells| {
            rows.push(&Vec::from_iter(cells.map(String::from_utf8_lossy)), &file)
                .map_err(io::Error::other)
        });
        pushed.map_err(|cause| cause.downcast().unwrap_or_else(|cause| file.error(cause)))?;
        Ok((rows.into_text(Some(names), &file)?, file))
    }

    /// The chosen columns, of which none need be clustered.
    pub fn read(self, choice: &Choice) -> Result<Table> {
        match self {
            Self::Npy(input) => npy::read(input, choice),
            Self::Arrow(dataset) => guarded(&dataset.file, || arrow::read(&dataset, choice)),
            Self::Text(text, file) => text::read(text, choice, file),
        }
    }
}

/// Points read from a file: at least one row and one column.
#[derive(Debug)]
pub struct Table {
    /// The numbers to cluster.
    pub array: Array,
    /// The columns that `array` holds.
    pub columns: Vec<Column>,
    /// The columns that it does not hold, unless the user named those that it does.
    pub skipped: Vec<(Column, Skip)>,
    /// The columns of categories, which are in `array` only after [`Table::one_hot`].
    pub categorical: Vec<(Column, Categories)>,
    /// The skipped columns whose first rows look like categories.
    pub skipped_categorical: Vec<Column>,
    /// The number of columns in the file.
    pub file_width: usize,
    /// The columns to carry into the output.
    pub kept: Vec<(Column, Cells)>,
    /// The columns that place each row in a plot, as numbers.
    pub plotted: Vec<(Column, Vec<f64>)>,
    /// The user's further words for a missing value.
    pub missing: Vec<String>,
    /// Places that could have been read in another way.
    pub warnings: Vec<Remark>,
    /// The file, as messages name it.
    pub file: Place,
    lines: Lines,
}

impl Table {
    /// Reads a file of any format, or a folder of parts. `-` is standard input.
    pub fn read(path: &Path, choice: &Choice) -> Result<Self> {
        let table =
            Source::open(path, choice.sheet.as_deref(), text::may_be_comment)?.read(choice)?;
        match (&table.columns[..], &table.skipped[..]) {
            _ if !table.categorical.is_empty() => Ok(table),
            ([], [(column, reason), ..]) => Err(table.file.error(format!(
                "no column holds numbers to cluster; column {column}, for one, is {reason}{}",
                match reason {
                    _ if !table.skipped_categorical.is_empty() =>
                        "; --categorical '*' takes in categories",
                    Skip::Text => "; turn texts into embeddings first",
                    _ => "",
                }
            ))),
            ([], []) => Err(table.file.error("there are no columns to cluster")),
            _ => Ok(table),
        }
    }

    /// The files that reading `path` takes. It fails if nothing is there, but leaves a pipe unread.
    pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
        match std::fs::metadata(path) {
            _ if path == STANDARD_STREAM => Ok(vec![path.to_owned()]),
            Ok(found) if found.is_dir() => dataset::parts(path),
            Ok(_) => Ok(vec![path.to_owned()]),
            Err(cause) => Err(Place::file(path.display()).error(cause)),
        }
    }

    fn new(
        [clustered, plotted]: [Numeric; 2],
        kept: Vec<(Column, Cells)>,
        chosen: &Chosen,
        lines: Lines,
        file: Place,
    ) -> Result<Self> {
        let Numeric { array, columns, mut skipped } = clustered;
        if array.rows == 0 {
            return Err(file.error("there are no rows of data"));
        } else if plotted.columns.is_empty() && !chosen.plotted.columns.is_empty() {
            return Err(file.error("no column holds numbers to plot"));
        }
        file.reserve(8 * array.rows * plotted.columns.len(), "the columns to plot")?;
        let values = (0..).map(|at| plotted.array.column(at).collect());
        let plotted = plotted.columns.iter().cloned().zip(values).collect();
        skipped.extend(chosen.excluded.iter().map(|column| (column.clone(), Skip::Excluded)));
        skipped.sort_by_key(|(column, _)| column.index);
        let (file_width, missing, warnings) =
            (chosen.all.len(), chosen.missing.clone(), Vec::new());
        Ok(Self {
            array,
            columns,
            skipped,
            categorical: Vec::new(),
            skipped_categorical: Vec::new(),
            file_width,
            kept,
            plotted,
            missing,
            warnings,
            file,
            lines,
        })
    }

    /// Leaves only the distinct columns at these positions, in that order. Returns the others.
    pub fn narrow(&mut self, positions: &[usize]) -> Result<Vec<Column>> {
        let whole = replace(&mut self.array, Array::by_rows(Values::F64(Vec::new()), 0, 0));
        let (rows, picks) = (whole.rows, Vec::from_iter(positions.iter().map(|&at| (0, at))));
        self.array = Array::gather(vec![whole], &picks, rows, &self.file)?;
        let left = positions.iter().map(|&at| self.columns[at].clone()).collect();
        let all = replace(&mut self.columns, left).into_iter().enumerate();
        Ok(all.filter(|(at, _)| !positions.contains(at)).map(|(_, column)| column).collect())
    }

    /// Whether some of the numbers come from a column of long vectors.
    pub fn has_embedding(&self) -> bool {
        let mut vectors = self.columns.chunk_by(|a, b| a.index == b.index);
        vectors.any(|parts| parts.len() >= numeric::EMBEDDING_PARTS)
    }

    /// Where a row came from: its line of a text file, or else its number from 1.
    pub fn place(&self, row: usize) -> Place {
        self.lines.place(&self.file, row)
    }
}
