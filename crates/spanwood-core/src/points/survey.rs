//! What the rows' largest values say about a table.

use super::real::exponent;
use crate::{CHAIN, Error, Metric, Real, Result, Unit};

/// What one pass over the rows finds out.
#[derive(Default)]
pub struct Survey {
    largest: f64,
    largest_row: usize,
    first_zero: Option<usize>,
    missing: Vec<u32>,
    infinite: Vec<u32>,
}

/// What became of the rows that are not the first of a point.
pub struct RowMap {
    /// Each repeated row, after the first row that has its coordinates.
    pub repeats: Vec<[u32; 2]>,
    /// The rows that hold a NaN.
    pub missing: Vec<u32>,
    /// The other rows that hold an infinity.
    pub infinite: Vec<u32>,
    /// The [empty rows](crate::Reader::empty_rows).
    pub empty: Vec<u32>,
    /// The first row that holds the largest finite value.
    pub largest_row: usize,
    /// How to read distances between the points.
    pub unit: Unit,
}

impl RowMap {
    /// The rows that have no point: those with NaN, those with infinity, and the empty ones.
    pub fn left_out(&self) -> impl Iterator<Item = usize> {
        self.missing.iter().chain(&self.infinite).chain(&self.empty).map(|&row| row as usize)
    }

    /// Fails if any row is left out.
    pub fn check_finite(&self) -> Result<()> {
        self.left_out().min().map_or(Ok(()), |row| Err(Error::not_finite(row)))
    }
}

impl Survey {
    /// Notes the next row's largest magnitude, and returns whether the row is finite.
    #[inline]
    pub fn note(&mut self, row: usize, largest: f64) -> bool {
        if largest.is_nan() {
            self.missing.push(row as u32);
        } else if largest.is_infinite() {
            self.infinite.push(row as u32);
        } else if largest > self.largest {
            (self.largest, self.largest_row) = (largest, row);
        } else if largest == 0.0 {
            self.first_zero.get_or_insert(row);
        }
        largest.is_finite()
    }

    /// The largest finite magnitude, and the first row that has it.
    pub fn largest(&self) -> (f64, usize) {
        (self.largest, self.largest_row)
    }

    /// The few rows, with their magnitudes, that it is enough to note for the same survey.
    pub fn notes(&self) -> impl Iterator<Item = (usize, f64)> {
        let largest = (self.largest > 0.0).then_some((self.largest_row, self.largest));
        (largest.into_iter().chain(self.first_zero.map(|row| (row, 0.0))))
            .chain(self.missing.iter().map(|&row| (row as usize, f64::NAN)))
            .chain(self.infinite.iter().map(|&row| (row as usize, f64::INFINITY)))
    }

    /// Has the scale suit values of this size too, which are in no row.
    pub(crate) fn make_room_for(&mut self, size: f64) {
        self.largest = self.largest.max(size);
    }

    /// The survey of these rows and of later ones.
    pub fn then(mut self, mut later: Self) -> Self {
        if later.largest > self.largest {
            (self.largest, self.largest_row) = (later.largest, later.largest_row);
        }
        self.first_zero = self.first_zero.or(later.first_zero);
        self.missing.append(&mut later.missing);
        self.infinite.append(&mut later.infinite);
        self
    }

    /// The row map, as yet without repeats or empty rows. Its unit scales the points so that
    /// squared distances, times `gain`, are as far from underflow as they can be without overflow.
    pub fn row_map<T: Real>(self, columns: usize, metric: Metric, gain: f64) -> Result<RowMap> {
        if let (Metric::Cosine, Some(row)) = (metric, self.first_zero) {
            return Err(Error::ZeroVector { row });
        }
        let exponent = match self.largest {
            0.0 => 0,
            largest => ceiling::<T>(columns, gain) - exponent(largest),
        };
        let Self { missing, infinite, largest_row, .. } = self;
        let unit = Unit { metric, exponent };
        Ok(RowMap { repeats: Vec::new(), missing, infinite, empty: Vec::new(), largest_row, unit })
    }
}

/// The exponent that scaling gives the points' largest value. A query's may be one more.
pub fn ceiling<T: Real>(columns: usize, gain: f64) -> i32 {
    (T::MAX_EXP - exponent(columns as f64 * gain.max(1.0))) / 2 - 4
}

/// The length of a point: the columns, padded with zeros to a multiple of 4 if above [`CHAIN`].
pub fn stride(columns: usize) -> usize {
    match columns {
        ..=CHAIN => columns,
        _ => columns.next_multiple_of(4),
    }
}
