//! Exact searches within the cells of an inverted file, from which an approximate graph is made.

use std::sync::Arc;

use crate::{Real, Result, Span, UniquePoints};

/// Points that a backend holds, to search some of them among others.
///
/// Points and centres are known by their numbers, which are also their rows, and ties go to the
/// lower. Each answer has `k` entries for each query, nearest first, a query after another.
pub trait CellSearch<T: Real>: Send + Sync {
    /// The nearest of at least `k` centres to each of some points.
    fn nearest_centres(
        &self,
        points: &[u32],
        centres: Arc<UniquePoints<T>>,
        k: usize,
        span: Span,
    ) -> Result<Vec<u32>>;

    /// The nearest of all the other points to each of a few.
    fn nearest_others(&self, points: &[u32], k: usize, span: Span) -> Result<Vec<u32>>;

    /// Every point's nearest among those that share a cell with it. Each point is in a cell, and
    /// each cell has more than `k` points, ascending.
    fn nearest_in_cells(
        &self,
        cells: &[Vec<u32>],
        k: usize,
        span: Span,
    ) -> Result<NeighbourTable<T>>;
}

/// The same number of neighbours for each point, nearest first, a point after another.
pub struct NeighbourTable<T> {
    /// The neighbours.
    pub points: Vec<u32>,
    /// Their squared distances.
    pub distances: Vec<T>,
}

/// The pairs that a search within these cells compares.
pub fn pairs_in_cells(cells: &[Vec<u32>]) -> usize {
    cells.iter().map(|cell| cell.len().pow(2)).sum()
}
