//! The distance from each query to every one of some groups of points.

use crate::{Norm, Real, Result, RowQueries};

/// Points in consecutive groups, none of them empty.
#[derive(Clone)]
pub struct Groups<T> {
    /// One row of `stride` values for each point.
    pub coordinates: Vec<T>,
    /// See [`stride`](crate::stride).
    pub stride: usize,
    /// The point before which each group ends.
    pub ends: Vec<u32>,
    /// Their distance.
    pub norm: Norm,
}

/// Groups that a backend holds.
pub trait GroupIndex<T>: Send + Sync {
    /// Every query's squared distance to the nearest point of each group, a query after another.
    fn distances(&self, queries: &[T]) -> Result<Vec<T>>;

    /// [`Self::distances`], from some of the caller's rows.
    fn distances_of_rows(&self, queries: RowQueries) -> Result<Vec<T>>
    where
        T: Real,
    {
        self.distances(&queries.coordinates()?)
    }
}
