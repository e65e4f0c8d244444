//! Numbers in rows and columns, in the precision and the order that their file gave them.

use std::ops::Range;

use spanwood_core::parallel::*;

use crate::error::{Place, Result};

/// The numbers of an array.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// From `float32`, and from Parquet's `float16`.
    F32(Vec<f32>),
    /// From anything else.
    F64(Vec<f64>),
}

/// A table of numbers. A missing one is NaN.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The numbers, row after row or column after column.
    pub values: Values,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub width: usize,
    pub(crate) by_columns: bool,
    /// Which columns were in single precision, if they were joined with others.
    were_single: Vec<bool>,
}

impl Array {
    pub(crate) fn by_rows(values: Values, rows: usize, width: usize) -> Self {
        Self { values, rows, width, by_columns: false, were_single: Vec::new() }
    }

    /// The columns `picks`, each given as an array and a position in it. They are in single
    /// precision if they all were in the file. The arrays have `rows` rows, and are stored by rows
    /// if several.
    pub(crate) fn gather(
        mut arrays: Vec<Self>,
        picks: &[(usize, usize)],
        rows: usize,
        file: &Place,
    ) -> Result<Self> {
        let was_single = |&(array, at): &(usize, usize)| {
            arrays[array].is_single() || arrays[array].were_single.get(at) == Some(&true)
        };
        let were_single = Vec::from_iter(picks.iter().map(was_single));
        let (width, single) = (picks.len(), !were_single.contains(&false));
        if let Some(&(only, _)) = picks.first()
            && picks.iter().all(|pick| pick.0 == only)
            && arrays[only].is_single() == single
        {
            arrays[only].narrow(&Vec::from_iter(picks.iter().map(|pick| pick.1)));
            return Ok(Self { were_single, ..arrays.swap_remove(only) });
        }
        file.reserve(rows * width * if single { 4 } else { 8 }, format_args!("{rows} rows"))?;
        let mut all = Self::zeros([rows, width], single);
        // The arrays give back their last rows as those are copied, so little is held twice.
        for first in (0..rows).step_by(rows.div_ceil(16).max(1)).rev() {
            all.fill(first..arrays.first().map_or(first, |array| array.rows), |row, out| {
                out.iter_mut()
                    .zip(picks)
                    .for_each(|(out, &(array, at))| *out = arrays[array].get(row, at));
            });
            arrays.iter_mut().for_each(|array| array.truncate(first));
        }
        Ok(Self { were_single, ..all })
    }

    /// Makes NaN of every value that is `marker`.
    pub(crate) fn mark_missing(&mut self, marker: f64) {
        match &mut self.values {
            Values::F32(all) => {
                all.iter_mut().filter(|v| **v == marker as f32).for_each(|v| *v = f32::NAN)
            }
            Values::F64(all) => {
                all.iter_mut().filter(|v| **v == marker).for_each(|v| *v = f64::NAN)
            }
        }
    }

    /// How far apart in `values` two rows are, and two columns.
    #[inline]
    pub fn strides(&self) -> [usize; 2] {
        if self.by_columns { [1, self.rows] } else { [self.width, 1] }
    }

    /// One number.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        let [down, across] = self.strides();
        match &self.values {
            Values::F32(values) => values[row * down + column * across].into(),
            Values::F64(values) => values[row * down + column * across],
        }
    }

    /// The numbers of one row.
    #[inline]
    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> + Clone {
        (0..self.width).map(move |column| self.get(row, column))
    }

    /// The numbers of one column.
    #[inline]
    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = f64> + Clone {
        (0..self.rows).map(move |row| self.get(row, column))
    }

    /// What `make` gives for each column, from its position and a copy of its numbers.
    pub fn map_columns<T: Send>(&self, make: impl Fn(usize, &mut Vec<f64>) -> T + Sync) -> Vec<T> {
        // A pass for each column would fetch every row from memory that many times.
        const TOGETHER: usize = 4;
        const ROWS_IN_CACHE: usize = 256;
        let share = |columns: &[usize]| {
            let (mut copies, mut made) = (vec![Vec::new(); TOGETHER], Vec::new());
            for group in columns.chunks(TOGETHER) {
                copies.iter_mut().for_each(Vec::clear);
                for top in (0..self.rows).step_by(ROWS_IN_CACHE) {
                    for (&at, copy) in group.iter().zip(&mut copies) {
                        let rows = top..self.rows.min(top + ROWS_IN_CACHE);
                        copy.extend(rows.map(|row| self.get(row, at)));
                    }
                }
                made.extend(group.iter().zip(&mut copies).map(|(&at, copy)| make(at, copy)));
            }
            made
        };
        let columns = Vec::from_iter(0..self.width);
        let each = self.width.div_ceil(rayon::current_num_threads()).max(1);
        columns.par_chunks(each).flat_map_iter(share).collect()
    }

    /// The rows that hold a missing or an infinite value, in order.
    pub fn flawed_rows(&self) -> Vec<usize> {
        // Most tables have none, which a pass without branches shows sooner.
        fn is_finite<T: Copy + Into<f64> + Sync>(values: &[T]) -> bool {
            let part = |part: &[T]| part.iter().fold(true, |all, &v| all & v.into().is_finite());
            values.par_chunks(1 << 14).all(part)
        }
        let is_flawless = match &self.values {
            Values::F32(values) => is_finite(values),
            Values::F64(values) => is_finite(values),
        };
        let rows = 0..if is_flawless { 0 } else { self.rows };
        rows.into_par_iter().filter(|&row| !self.row(row).all(f64::is_finite)).collect()
    }

    /// A copy in the same precision, with each row changed.
    pub fn map_rows(&self, change: impl Fn(&mut [f64]) + Sync) -> Self {
        self.widened(self.width, |_, row| change(row))
    }

    /// A copy with further columns of zeros, up to that `width`, and each row then changed.
    pub(crate) fn widened(&self, width: usize, change: impl Fn(usize, &mut [f64]) + Sync) -> Self {
        let mut copy = Self::zeros([self.rows, width], self.is_single() && self.width > 0);
        copy.fill(0..self.rows, |row, out| {
            out.fill(0.0);
            out.iter_mut().zip(self.row(row)).for_each(|(out, value)| *out = value);
            change(row, out);
        });
        copy
    }

    /// Changes each row, in place if the array is of `f64` rows, as text gives.
    pub fn change_rows(&mut self, change: impl Fn(&mut [f64]) + Sync) {
        match &mut self.values {
            Values::F64(values) if !self.by_columns => {
                values.par_chunks_mut(self.width.max(1)).for_each(&change);
            }
            _ => *self = self.map_rows(change),
        }
    }

    /// Whether the values are `f32`.
    pub fn is_single(&self) -> bool {
        matches!(self.values, Values::F32(_))
    }

    fn zeros([rows, width]: [usize; 2], single: bool) -> Self {
        let count = rows * width;
        let values =
            if single { Values::F32(vec![0.0; count]) } else { Values::F64(vec![0.0; count]) };
        Self::by_rows(values, rows, width)
    }

    fn fill(&mut self, rows: Range<usize>, fill: impl Fn(usize, &mut [f64]) + Sync) {
        let (part, width) = (rows.start * self.width..rows.end * self.width, self.width.max(1));
        match &mut self.values {
            Values::F32(values) => values[part].par_chunks_mut(width).zip(rows).for_each_init(
                || vec![0.0; width],
                |wide, (out, row)| {
                    fill(row, wide);
                    out.iter_mut().zip(wide).for_each(|(out, value)| *out = *value as f32);
                },
            ),
            Values::F64(values) => {
                values[part].par_chunks_mut(width).zip(rows).for_each(|(out, row)| fill(row, out))
            }
        }
    }

    /// Narrows the array to the distinct columns `kept`, in that order and in place.
    fn narrow(&mut self, kept: &[usize]) {
        let shape = [self.rows, self.width];
        match &mut self.values {
            Values::F32(values) => narrow(values, shape, self.by_columns, kept),
            Values::F64(values) => narrow(values, shape, self.by_columns, kept),
        }
        self.width = kept.len();
        self.truncate(self.rows);
    }

    /// Frees all but the values of that many rows.
    fn truncate(&mut self, rows: usize) {
        self.rows = rows;
        match &mut self.values {
            Values::F32(values) => (values.truncate(rows * self.width), values.shrink_to_fit()),
            Values::F64(values) => (values.truncate(rows * self.width), values.shrink_to_fit()),
        };
    }
}

fn narrow<T: Copy>(values: &mut [T], [rows, width]: [usize; 2], by_columns: bool, kept: &[usize]) {
    if by_columns {
        for (to, mut from) in kept.iter().copied().enumerate() {
            // A column left of `to` has been swapped away, to where its replacement was.
            while from < to {
                from = kept[from];
            }
            if from != to {
                let (left, right) = values.split_at_mut(from * rows);
                left[to * rows..][..rows].swap_with_slice(&mut right[..rows]);
            }
        }
    } else if !kept.iter().copied().eq(0..width) {
        let mut narrow = Vec::with_capacity(kept.len());
        for row in 0..rows {
            narrow.clear();
            narrow.extend(kept.iter().map(|column| values[row * width + column]));
            values[row * kept.len()..][..kept.len()].copy_from_slice(&narrow);
        }
    }
}
