//! From the numbers that a reader found in each column to one array, by rules that hold for every
//! format.

use spanwood_core::{Growth, MAX_COLUMNS, check_count};

use super::array::{Array, Values};
use super::choice::{Chosen, Selection};
use super::column::{Column, Skip};
use crate::error::{Place, Result};

/// A column of vectors with this many parts is taken for an embedding.
pub const EMBEDDING_PARTS: usize = 64;

/// Where a reader put the numbers of one of the file's columns.
#[derive(Clone, Copy)]
pub enum Found {
    /// In this array, at this column.
    Scalars(usize, usize),
    /// In all the columns of this array.
    Vectors(usize),
    Skipped(Skip),
}

/// The numbers of some columns. A column of vectors has become one column for each position.
pub struct Numeric {
    pub array: Array,
    pub columns: Vec<Column>,
    pub skipped: Vec<(Column, Skip)>,
}

impl Numeric {
    /// Joins what was `found` for each selected column in `arrays`, which have that many `rows`.
    /// Unless the user named the columns, any that is empty or only numbers the rows is left out.
    pub fn new(
        (mut arrays, found): (Vec<Array>, Vec<Found>),
        rows: usize,
        selection: &Selection,
        chosen: &Chosen,
        file: &Place,
    ) -> Result<Self> {
        for marker in chosen.missing.iter().filter_map(|text| text.parse().ok()) {
            arrays.iter_mut().for_each(|array| array.mark_missing(marker));
        }
        let embedding_parts = |found: &Found| match *found {
            Found::Vectors(at) if arrays[at].width >= EMBEDDING_PARTS => arrays[at].width,
            _ => 0,
        };
        let parts = found.iter().map(embedding_parts).sum();
        let are_alone = selection.embeddings_alone.as_ref().is_some_and(|all| all.contains(&parts));
        let (mut picks, mut columns) = (Vec::new(), Vec::new());
        let mut skipped: Vec<(Column, Skip)> = Vec::new();
        for (column, found) in selection.columns.iter().zip(found) {
            let reason = match found {
                Found::Skipped(reason) => Some(reason),
                Found::Vectors(array) => (arrays[array].width == 0).then_some(Skip::Empty),
                Found::Scalars(..) if selection.by_name => None,
                Found::Scalars(array, at) => {
                    let values = arrays[array].column(at);
                    let is_id = || column.looks_like_id(values.clone());
                    let mut present = values.clone().filter(|value| value.is_finite());
                    // R calls row numbers `X` when it reads them back, but so may anyone an axis.
                    let is_saved_again =
                        matches!(column.name.as_deref(), Some("X" | "X.1" | "X.2"))
                            && skipped.last().is_some_and(|(left, reason)| {
                                *reason == Skip::RowNumbers && left.index + 1 == column.index
                            });
                    if values.clone().all(f64::is_nan) {
                        Some(Skip::Empty)
                    } else if column.is_index(&chosen.all) && present.all(|v| v.fract() == 0.0)
                        || is_saved_again && is_id()
                    {
                        Some(Skip::RowNumbers)
                    } else {
                        (chosen.kept.contains(column) && is_id()).then_some(Skip::KeptId)
                    }
                }
            };
            let is_beside = are_alone && embedding_parts(&found) == 0;
            let reason = reason.or(is_beside.then_some(Skip::BesideEmbedding));
            match (reason, found) {
                (None, Found::Scalars(array, at)) => {
                    picks.push((array, at));
                    columns.push(column.clone());
                }
                (None, Found::Vectors(array)) => {
                    picks.extend((0..arrays[array].width).map(|at| (array, at)));
                    columns.extend((0..arrays[array].width).map(|at| column.part(at)));
                }
                _ if selection.by_name => {
                    return Err(file.column(column).error("it holds no numbers"));
                }
                _ => skipped.extend(reason.map(|reason| (column.clone(), reason))),
            }
            check_size([rows, columns.len()], file)?;
        }
        Ok(Self { array: Array::gather(arrays, &picks, rows, file)?, columns, skipped })
    }
}

/// Refuses more rows or columns to cluster than any job takes.
pub fn check_size([rows, columns]: [usize; 2], file: &Place) -> Result<()> {
    check_count("rows", rows).map_err(|cause| file.error(cause))?;
    if columns > MAX_COLUMNS {
        return Err(file.error(format!(
            "there are {columns} columns, but the limit is {MAX_COLUMNS}; \
             give each point a row, or choose some with --columns"
        )));
    }
    Ok(())
}

/// The vectors of one column so far. A row that has none is filled with NaN.
#[derive(Default)]
pub struct Vectors<T> {
    pub values: Vec<T>,
    pub width: usize,
    growth: Growth,
}

impl<T: Copy + From<f32>> Vectors<T> {
    /// Adds whole rows of that `width` from `row` on, which is in the file at `place`.
    pub fn push(
        &mut self,
        row: usize,
        values: &[T],
        width: usize,
        place: &dyn Fn() -> Place,
    ) -> Result<()> {
        if self.width == 0 {
            check_size([row, width], &place())?;
            self.width = width;
        } else if width != self.width {
            return Err(place().error(format!(
                "this list has {width} numbers where those above have {}, \
                 so the column cannot be clustered; leave it out with --exclude",
                self.width
            )));
        }
        self.fill_to(row, place)?;
        self.values.extend_from_slice(values);
        Ok(())
    }

    /// The vectors of a table of that many rows.
    pub fn finish(
        mut self,
        rows: usize,
        kind: fn(Vec<T>) -> Values,
        file: &Place,
    ) -> Result<Array> {
        self.fill_to(rows, &|| file.clone())?;
        Ok(Array::by_rows(kind(self.values), rows, self.width))
    }

    /// Adds missing rows until there are that many in all.
    fn fill_to(&mut self, rows: usize, place: &dyn Fn() -> Place) -> Result<()> {
        if self.values.len() < rows * self.width {
            let held = size_of::<T>() * (rows + 1) * self.width;
            self.growth.check(held).map_err(|cause| place().error(cause))?;
            self.values.resize(rows * self.width, f32::NAN.into());
        }
        Ok(())
    }
}
