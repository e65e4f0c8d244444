//! Sparse rows in the form that searches take: only their values that are not zero.
//!
//! A zero changes no sum, so each step here gives the bits that it would for the same rows dense.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use super::reader::GRAIN;
use super::unique::mostly_underflow;
use crate::parallel::*;
use crate::{
    Array, ArrayAccess, Bits, Error, Kind, MAX_COLUMNS, Memory, NONE, Points, Reader, Real, Result,
    RowMap, SAMPLE, Source, Survey, Unit, reserve, stop,
};

/// One row's values, and their columns, which ascend.
#[derive(Clone, Copy, PartialEq)]
pub struct SparseRow<'a, T> {
    /// The columns.
    pub columns: &'a [u32],
    /// The values.
    pub values: &'a [T],
}

impl<'a, T: Real> SparseRow<'a, T> {
    /// Each column and its value.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (u32, T)> + Clone + 'a {
        self.columns.iter().copied().zip(self.values.iter().copied())
    }

    /// Each column that either row stores, ascending, with the value of both.
    #[inline(always)]
    pub fn union(self, other: Self) -> impl Iterator<Item = (u32, [T; 2])> + 'a {
        let (mut here, mut there) = (0, 0);
        let entry = |row: Self, at: usize| match (row.columns.get(at), row.values.get(at)) {
            (Some(&column), Some(&value)) => (column, value),
            _ => (NONE, T::ZERO),
        };
        std::iter::from_fn(move || {
            let ((own, a), (others, b)) = (entry(self, here), entry(other, there));
            let (has_a, has_b) = (own <= others, others <= own);
            (here, there) = (here + usize::from(has_a), there + usize::from(has_b));
            let values =
                [select_unpredictable(has_a, a, T::ZERO), select_unpredictable(has_b, b, T::ZERO)];
            (own.min(others) != NONE).then_some((own.min(others), values))
        })
    }

    /// The order of two finite rows by their coordinates, zeros included.
    pub fn compare(self, other: Self) -> Ordering {
        let first = self.union(other).find(|(_, [a, b])| a != b);
        first.map_or(Ordering::Equal, |(_, [a, b])| a.to_f64().total_cmp(&b.to_f64()))
    }
}

/// Rows in compressed sparse row form.
#[derive(Debug, Clone)]
pub struct SparseRows<T> {
    /// Where each row's entries start, and then where the last one's end.
    pub starts: Vec<usize>,
    /// Each entry's column. They ascend within a row.
    pub columns: Vec<u32>,
    /// Each entry's value.
    pub values: Vec<T>,
    /// The number of columns.
    pub width: usize,
}

impl<T: Real> SparseRows<T> {
    /// No rows, of that many columns.
    pub fn new(width: usize) -> Self {
        Self { starts: vec![0], columns: Vec::new(), values: Vec::new(), width }
    }

    /// Some rows on the host, dense or sparse, embedded by their metric and scaled by a unit.
    pub fn read(reader: Reader, rows: &[u32], unit: Unit) -> Result<Self> {
        let stored: usize = rows.iter().map(|&row| reader.points.stored(row as usize)).sum();
        let bytes = stored * (4 + size_of::<T>()) + 8 * rows.len();
        reserve(bytes, format_args!("a copy of {} sparse rows", rows.len()))?;
        let (mut table, [first, second]) = (Self::new(reader.width()), unit.factors());
        table.columns.reserve_exact(stored);
        table.values.reserve_exact(stored);
        for rows in rows.chunks(16 * GRAIN) {
            stop::check();
            let piece = |rows: &[u32]| {
                let (mut piece, mut values) = (Self::new(table.width), Vec::new());
                for &row in rows {
                    let columns = reader.read_stored::<T>(row as usize, &mut values);
                    let column = |at: usize| columns.map_or(at as u32, |columns| columns[at]);
                    let scaled = values.iter().map(|value| T::from_f64(value * first * second));
                    piece.push(scaled.enumerate().map(|(at, value)| (column(at), value)));
                }
                piece
            };
            // Outside a pool, rayon would start its global one, which does not survive a fork.
            let pieces: Vec<Self> = match rayon::current_thread_index() {
                Some(_) => rows.par_chunks(GRAIN).map(piece).collect(),
                None => vec![piece(rows)],
            };
            pieces.iter().flat_map(Self::rows).for_each(|row| table.append(row));
        }
        Ok(table)
    }

    /// The rows of a dense table whose rows are `stride` apart, with zeros after `width`.
    pub fn from_dense(values: &[T], stride: usize, width: usize) -> Self {
        let mut table = Self::new(width);
        values.chunks(stride).for_each(|row| table.push((0..).zip(row.iter().copied())));
        table
    }

    /// The inverse of [`Self::from_dense`].
    pub fn to_dense(&self, stride: usize) -> Vec<T> {
        let mut values = bytemuck::zeroed_vec(self.len() * stride);
        for (out, row) in values.chunks_mut(stride).zip(self.rows()) {
            row.iter().for_each(|(column, value)| out[column as usize] = value);
        }
        values
    }

    /// Adds a row of these entries, without their zeros.
    pub fn push(&mut self, entries: impl IntoIterator<Item = (u32, T)>) {
        for (column, value) in entries.into_iter().filter(|&(_, value)| value != T::ZERO) {
            self.columns.push(column);
            self.values.push(value);
        }
        self.starts.push(self.values.len());
    }

    /// Adds a row as it is.
    pub fn append(&mut self, row: SparseRow<T>) {
        self.columns.extend_from_slice(row.columns);
        self.values.extend_from_slice(row.values);
        self.starts.push(self.values.len());
    }

    /// A copy of some rows.
    pub fn take(&self, rows: &[u32]) -> Self {
        let mut taken = Self::new(self.width);
        rows.iter().for_each(|&row| taken.append(self.row(row as usize)));
        taken
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> SparseRow<'_, T> {
        let entries = self.starts[row]..self.starts[row + 1];
        SparseRow { columns: &self.columns[entries.clone()], values: &self.values[entries] }
    }

    /// All the rows.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = SparseRow<'_, T>> + Clone {
        (0..self.len()).map(|row| self.row(row))
    }

    /// The rows as points. There is at least one.
    pub fn points(&self) -> Points<'_> {
        let kind = if size_of::<T>() == size_of::<f32>() { Kind::F32 } else { Kind::F64 };
        let values = bytemuck::cast_slice(&self.values);
        Csr { starts: &self.starts, columns: &self.columns, values }.points(kind, self.width)
    }

    /// Whether the squares of the typical differences among the first rows underflow.
    pub fn underflows(&self) -> bool {
        let rows = self.rows().take(SAMPLE);
        let distinct = rows.clone().zip(rows.skip(1)).filter(|(a, b)| a != b);
        mostly_underflow(distinct.map(|(a, b)| a.union(b).map(|(_, [a, b])| a - b)))
    }
}

/// As [`UniquePoints`](crate::UniquePoints), of sparse rows.
pub struct SparsePoints<T> {
    /// One row for each point.
    pub table: SparseRows<T>,
    /// The total weight of the rows that each point stands for.
    pub weights: Vec<u32>,
    /// The first of those rows.
    pub rows: Vec<u32>,
}

impl<T: Real> SparsePoints<T> {
    /// As [`UniquePoints::new`](crate::UniquePoints::new).
    pub fn new(source: &Source) -> Result<(Self, RowMap)> {
        let (reader, count) = (source.reader, source.reader.points.rows());
        reserve(48 * count, format_args!("sorting {count} rows"))?;
        let weight = |row: u32| source.weights.map_or(1, |weights| weights[row as usize]);
        let all = Vec::from_iter(0..count as u32);
        let (mut survey, mut rows) = (Survey::default(), Vec::new());
        for (row, largest) in (0..).zip(reader.magnitudes::<T>(&all)) {
            let is_absent = weight(row) == 0 && largest.is_finite();
            rows.extend((!is_absent && survey.note(row as usize, largest)).then_some(row));
        }
        let mut row_map = source.row_map::<T>(survey)?;

        let unscaled = SparseRows::<T>::read(reader, &rows, Unit::new(reader.metric, 0))?;
        // With the zeros' share of the hash, the points are in the order of the same rows dense.
        let zeros = Reader::hash(&vec![0.0; unscaled.width.min(MAX_COLUMNS)]);
        let hash = |at: usize| {
            let change = |(column, value): (u32, T)| {
                let term = |value| Reader::hash_term(column as usize, value);
                term(value.to_f64()).wrapping_sub(term(0.0))
            };
            (unscaled.row(at).iter().map(change).fold(zeros, u32::wrapping_add), at)
        };
        let mut hashed: Vec<(u32, usize)> = (0..rows.len()).into_par_iter().map(hash).collect();
        let order = |a: &(u32, usize), b: &(u32, usize)| {
            a.0.cmp(&b.0).then_with(|| unscaled.row(a.1).compare(unscaled.row(b.1)))
        };
        hashed.par_sort_by(order);
        let (mut firsts, mut weights) = (Vec::new(), Vec::new());
        for copies in hashed.chunk_by(|a, b| order(a, b).is_eq()) {
            let (first, copies) = (rows[copies[0].1], copies.iter().map(|&(_, at)| rows[at]));
            firsts.push(first);
            weights.push(copies.clone().map(weight).sum());
            row_map.repeats.extend(copies.skip(1).map(|row| [first, row]));
        }
        drop(unscaled);
        let table = SparseRows::read(reader, &firsts, row_map.unit)?;
        Ok((Self { table, weights, rows: firsts }, row_map))
    }

    /// As [`UniquePoints::searchable`](crate::UniquePoints::searchable).
    pub fn searchable(source: &Source) -> Result<(Self, RowMap)> {
        let (points, row_map) = Self::new(source)?;
        match points.table.underflows() {
            true => Err(Error::huge_value(row_map.largest_row)),
            false => Ok((points, row_map)),
        }
    }

    /// A copy of some of the points.
    pub fn take(&self, points: &[u32]) -> Self {
        let of = |values: &[u32]| points.iter().map(|&point| values[point as usize]).collect();
        Self { table: self.table.take(points), weights: of(&self.weights), rows: of(&self.rows) }
    }
}

/// The entries of sparse [`Points`].
#[derive(Clone, Copy)]
pub(super) struct Csr<'a> {
    pub starts: &'a [usize],
    pub columns: &'a [u32],
    pub values: &'a [u8],
}

impl<'a> Csr<'a> {
    /// The points of sound entries, whose values are of this kind.
    pub fn points(self, kind: Kind, width: usize) -> Points<'a> {
        let (memory, shape) = (Memory::Host(&[]), [self.starts.len() - 1, width]);
        let array = Array { memory, kind, shape, strides: [0, 0], origin: 0 };
        Points { array, sparse: Some(self) }
    }

    /// The values, as a list.
    pub fn list(self, kind: Kind) -> Array<'a> {
        let (memory, shape) = (Memory::Host(self.values), [self.columns.len(), 1]);
        Array { memory, kind, shape, strides: [1, 1], origin: 0 }
    }

    /// Replaces `out` by a row's values, and returns their columns.
    pub fn read(self, kind: Kind, row: usize, out: &mut Vec<f64>) -> &'a [u32] {
        let entries = self.starts[row]..self.starts[row + 1];
        out.resize(entries.len(), 0.0);
        self.list(kind).read_list(entries.start, out, Kind::real);
        &self.columns[entries]
    }

    /// Refuses anything but that many values in rows of ascending columns below `width`.
    pub fn check(self, values: usize, width: usize) -> Result<()> {
        let Self { starts, columns, .. } = self;
        let spans = starts.first() == Some(&0) && starts.last() == Some(&values);
        if !spans || !starts.is_sorted() || columns.len() != values {
            return Err(Error::shape(format!(
                "the starts of sparse rows must rise from 0 to the number of values, {values}, and \
                 each value must have one index"
            )));
        }
        let is_flawed = |&[start, end]: &[usize; 2]| {
            let row = &columns[start..end];
            !row.is_sorted_by(|a, b| a < b)
                || row.last().is_some_and(|&last| last as usize >= width)
        };
        starts.array_windows().position(is_flawed).map_or(Ok(()), |row| {
            Err(Error::shape(format!(
                "the indices of sparse row {row} (counting from 0) must ascend, with no repeat, \
                 and be below the number of columns, {width}"
            )))
        })
    }
}
