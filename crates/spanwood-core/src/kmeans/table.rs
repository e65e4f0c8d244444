//! The rows of k-means on the host, checked and scaled.

use rayon::prelude::*;

use crate::points::real::magnitude;
use crate::runtime::stop;
use crate::{Layout, Real, Result, Survey, Task, Weights, reserve, sample_rows, stride};

/// Rows handed to a thread at a time.
const GRAIN: usize = 512;

/// Every row, embedded by the metric and scaled by a power of two.
pub struct ScaledRows<'a, T> {
    /// One row of `stride` values for each point.
    pub coordinates: Vec<T>,
    /// See [`stride`].
    pub stride: usize,
    /// The rows' weights.
    pub weights: Weights<'a>,
    /// The rows' shape and units.
    pub layout: Layout,
}

impl<'a, T: Real> ScaledRows<'a, T> {
    /// The table of a task whose points are on the host.
    pub fn new(task: &Task<'a>) -> Result<Self> {
        let Task { points, weights, metric, .. } = *task;
        let (rows, columns, stride) = (points.rows(), points.columns(), stride(points.columns()));
        let clusters = task.plan.clusters;
        reserve(
            rows * (stride * size_of::<T>() + 64) + clusters * (64 * stride + 64),
            format_args!("{rows} rows of {columns} columns and {clusters} centres"),
        )?;
        let mut coordinates: Vec<T> = bytemuck::zeroed_vec(rows * stride);
        let pieces = coordinates.par_chunks_mut(GRAIN * stride).enumerate();
        let surveys = pieces.map(|(piece, coordinates)| {
            stop::check();
            let (mut survey, mut values) = (Survey::default(), vec![0.0; columns]);
            for (row, coordinates) in (piece * GRAIN..).zip(coordinates.chunks_mut(stride)) {
                points.read(row, &mut values);
                metric.embed(&mut values);
                survey.note(row, magnitude(&values));
                coordinates.iter_mut().zip(&values).for_each(|(c, &value)| *c = T::from_f64(value));
            }
            survey
        });
        let layout = Layout::new::<T>(task, surveys.reduce(Survey::default, Survey::then))?;
        let [first, second] = layout.unit.factors();
        coordinates.par_chunks_mut(GRAIN * stride).for_each(|values| {
            stop::check();
            values
                .iter_mut()
                .for_each(|value| *value = T::from_f64(value.to_f64() * first * second));
        });

        let table = Self { coordinates, stride, weights, layout };
        layout.check(task, &table.sample()).map(|()| table)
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

    /// A copy of the [`sample_rows`].
    pub fn sample(&self) -> Vec<T> {
        self.take(&sample_rows(self.rows()))
    }
}
