//! The rows of k-means on the host, checked and scaled.

use crate::{Layout, Reader, Real, Result, Task, Weights, reserve, sample_rows, stride};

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
        let reader = Reader { points, metric };
        let layout = Layout::new::<T>(task, reader.survey::<T>())?;
        let coordinates = reader.all_coordinates(layout.unit);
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
