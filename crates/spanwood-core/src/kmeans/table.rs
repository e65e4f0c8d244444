//! The rows of k-means, checked and scaled.

use rayon::prelude::*;

use crate::real::{exponent, factors, magnitude, shifted};
use crate::sites::underflows;
use crate::{Error, Metric, Points, Real, Result, SAMPLE, Survey, Unit, stride};

/// Rows handed to a thread at a time.
const GRAIN: usize = 512;
/// What squared distances leave room to be multiplied by: a weight below 2, and 2³¹ rows.
const HEADROOM: f64 = (1u64 << 33) as f64;

/// The rows' weights, scaled by a power of two so that the largest is from 1 to 2.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    given: Option<&'a [f64]>,
    exponent: i32,
}

impl<'a> Weights<'a> {
    /// Checks the weights of that many rows. Without any, all are 1.
    pub fn new(given: Option<&'a [f64]>, rows: usize) -> Result<Self> {
        let Some(weights) = given else { return Ok(Self { given, exponent: 0 }) };
        let refusal = |problem: String| Err(Error::shape(format!("sample_weight{problem}")));
        if weights.len() != rows {
            return refusal(format!(" has {} values, but there are {rows} rows", weights.len()));
        }
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight))
        {
            return refusal(format!(
                "[{row}] is {}, but it must be finite and not negative",
                weights[row]
            ));
        }
        match magnitude(weights) {
            0.0 => refusal(" is all zero, but some row must have weight".to_owned()),
            largest => Ok(Self { given, exponent: -exponent(largest) }),
        }
    }

    /// A row's scaled weight.
    #[inline]
    pub fn of(&self, row: usize) -> f64 {
        self.given.map_or(1.0, |weights| shifted(weights[row].abs(), self.exponent))
    }
}

/// Every row, embedded by the metric and scaled by a power of two.
pub struct Table<'a, T> {
    /// One row of `stride` values for each point.
    pub coordinates: Vec<T>,
    /// See [`stride`].
    pub stride: usize,
    /// The rows' weights.
    pub weights: Weights<'a>,
    /// How to read squared distances.
    pub unit: Unit,
    columns: usize,
}

impl<'a, T: Real> Table<'a, T> {
    /// The table of points on the host, at a scale that also suits these centres.
    pub fn new(
        points: Points,
        weights: Weights<'a>,
        metric: Metric,
        centres: &[f64],
    ) -> Result<Self> {
        let (rows, columns, stride) = (points.rows(), points.columns(), stride(points.columns()));
        let mut coordinates: Vec<T> = bytemuck::zeroed_vec(rows * stride);
        let pieces = coordinates.par_chunks_mut(GRAIN * stride).enumerate();
        let surveys = pieces.map(|(piece, coordinates)| {
            let (mut survey, mut values) = (Survey::default(), vec![0.0; columns]);
            for (row, coordinates) in (piece * GRAIN..).zip(coordinates.chunks_mut(stride)) {
                points.read(row, &mut values);
                metric.embed(&mut values);
                survey.note(row, magnitude(&values));
                coordinates.iter_mut().zip(&values).for_each(|(c, &value)| *c = T::from_f64(value));
            }
            survey
        });
        let mut survey = surveys.reduce(Survey::default, Survey::then);
        if metric == Metric::Euclidean {
            survey.make_room_for(magnitude(centres));
        }
        let roster = survey.roster::<T>(columns, metric, HEADROOM)?;
        if let Some(&row) = roster.missing.first().into_iter().chain(roster.infinite.first()).min()
        {
            return Err(Error::not_finite(row as usize));
        }
        let [first, second] = roster.unit.factors();
        coordinates.par_chunks_mut(GRAIN * stride).for_each(|values| {
            values
                .iter_mut()
                .for_each(|value| *value = T::from_f64(value.to_f64() * first * second));
        });

        let table = Self { coordinates, stride, weights, unit: roster.unit, columns };
        let distinct = |sample: Vec<T>| {
            let mut rows: Vec<&[T]> = sample.chunks(stride).take(SAMPLE).collect();
            rows.dedup();
            rows.concat()
        };
        match [table.sample(), table.adopt(centres)].map(|rows| underflows(&distinct(rows), stride))
        {
            [false, false] => Ok(table),
            _ => Err(Error::huge_value(roster.largest_row)),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.coordinates.len() / self.stride
    }

    /// One row's coordinates.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.coordinates[row * self.stride..][..self.stride]
    }

    /// A copy of some rows.
    pub fn take(&self, rows: &[u32]) -> Vec<T> {
        rows.iter().flat_map(|&row| self.row(row as usize)).copied().collect()
    }

    /// A copy of up to [`SAMPLE`] rows from all over the table.
    pub fn sample(&self) -> Vec<T> {
        let rows = (0..self.rows() as u32).step_by(self.rows().div_ceil(SAMPLE));
        self.take(&rows.collect::<Vec<_>>())
    }

    /// The caller's centres as rows of this table. Under the cosine metric, one that has unit length
    /// but for rounding is left alone, so that fitted centres come back as they were.
    pub fn adopt(&self, centres: &[f64]) -> Vec<T> {
        let mut rows = vec![T::ZERO; centres.len() / self.columns * self.stride];
        for (row, centre) in rows.chunks_mut(self.stride).zip(centres.chunks(self.columns)) {
            let mut centre = centre.to_vec();
            if (centre.iter().map(|v| v * v).sum::<f64>() - 1.0).abs()
                > 4.0 * f64::from(f32::EPSILON)
            {
                self.unit.metric.embed(&mut centre);
            }
            self.scale(&centre, row);
        }
        rows
    }

    /// Makes the mean of some rows their centre. Under the cosine metric that is its direction, and
    /// if it has none the centre stays as it is.
    pub fn centre_at(&self, mean: &mut [f64], centre: &mut [T]) {
        if self.unit.metric == Metric::Euclidean {
            centre.iter_mut().zip(mean).for_each(|(value, mean)| *value = T::from_f64(*mean));
        } else if magnitude(mean) > 0.0 {
            self.unit.metric.embed(mean);
            self.scale(mean, centre);
        }
    }

    fn scale(&self, values: &[f64], row: &mut [T]) {
        let [first, second] = factors(self.unit.exponent);
        row.iter_mut().zip(values).for_each(|(c, value)| *c = T::from_f64(value * first * second));
    }

    /// Rows of this table in the caller's units, without padding.
    pub fn restore(&self, rows: &[T]) -> Vec<f64> {
        let values = rows.chunks(self.stride).flat_map(|row| &row[..self.columns]);
        values.map(|value| shifted(value.to_f64(), -self.unit.exponent)).collect()
    }

    /// A weighted sum of squared distances in the caller's units: of squared distances if they are
    /// Euclidean, and otherwise of distances.
    pub fn inertia(&self, sum: f64) -> f64 {
        let halving = i32::from(self.unit.metric == Metric::Cosine);
        let total = -2 * self.unit.exponent - self.weights.exponent - halving;
        // The whole exponent can be beyond even two factors.
        let part = total / 3;
        shifted(shifted(shifted(sum, part), part), total - 2 * part)
    }

    /// The number of columns, without padding.
    pub fn columns(&self) -> usize {
        self.columns
    }
}
