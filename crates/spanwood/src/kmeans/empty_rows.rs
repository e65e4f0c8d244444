//! Under the cosine metric, a sparse row of zeros takes no part in k-means.

use spanwood_core::{Error, Metric, Points, Reader, Result};

use crate::PointsBuf;

/// The rows of a table that have a direction.
pub struct KeptRows {
    /// They ascend.
    pub rows: Vec<u32>,
    /// The rows of the whole table.
    count: usize,
}

impl KeptRows {
    /// None if they are all the rows.
    pub fn new(points: Points, metric: Metric) -> Option<Self> {
        let (empty, count) = (Reader { points, metric }.empty_rows(), points.rows());
        let kept = (0..count as u32).filter(|row| empty.binary_search(row).is_err());
        (!empty.is_empty()).then(|| Self { rows: kept.collect(), count })
    }

    /// Runs a job on a copy of them, unless there is none.
    pub fn run<R>(
        &self,
        points: Points,
        job: impl FnOnce(Points) -> Result<R>,
    ) -> Result<Option<R>> {
        if self.rows.is_empty() {
            return Ok(None);
        }
        job(PointsBuf::sparse(points, &self.rows)?.points()).map(Some).map_err(
            |error| match error {
                Error::NotFinite { row, .. } => Error::not_finite(self.rows[row] as usize),
                other => other,
            },
        )
    }

    /// That many values for each row of the whole table: a kept row's own, or `absent`.
    pub fn spread<V: Copy>(&self, values: &[V], each: usize, absent: V) -> Vec<V> {
        let mut all = vec![absent; self.count * each];
        for (&row, values) in self.rows.iter().zip(values.chunks(each)) {
            all[row as usize * each..][..each].copy_from_slice(values);
        }
        all
    }
}
