//! What a search finds.

use crate::array::Stored;
use crate::{Device, Warning};

/// Each query's neighbours, nearest first, as the rows of a compressed sparse matrix.
#[derive(Debug, Clone)]
pub struct Neighbors {
    pub(super) starts: Vec<usize>,
    pub(super) indices: Vec<usize>,
    pub(super) distances: Vec<f64>,
    pub(super) device: Device,
    pub(super) warnings: Vec<Warning>,
}

impl Neighbors {
    /// One query's neighbours, and their distances.
    ///
    /// # Panics
    /// If there is no such query.
    pub fn of(&self, query: usize) -> (&[usize], &[f64]) {
        let range = self.starts[query]..self.starts[query + 1];
        (&self.indices[range.clone()], &self.distances[range])
    }

    /// Where each query's neighbours start, and then where the last one's end.
    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    /// The neighbours' rows, a query after another.
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }

    /// Their distances.
    pub fn distances(&self) -> &[f64] {
        &self.distances
    }

    /// The starts, the indices and the distances, without a copy.
    pub fn into_parts(self) -> (Vec<usize>, Vec<usize>, Vec<f64>) {
        (self.starts, self.indices, self.distances)
    }

    /// The device that searched.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// The `k` nearest rows of each query, a query after another, where the queries were.
#[derive(Debug)]
#[non_exhaustive]
pub struct StoredNeighbors {
    /// The neighbours' rows.
    pub indices: Stored<usize>,
    /// Their distances.
    pub distances: Stored<f64>,
    /// The device that searched.
    pub device: Device,
    /// What the user should be told about this result.
    pub warnings: Vec<Warning>,
}
