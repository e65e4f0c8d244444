//! Searches whose queries are apart from the points that they search among.

use std::sync::Arc;

use crate::{Key, Norm, Real, Result, Search, Span, UniquePoints};

/// The points that queries search among. There is at least one.
#[derive(Clone)]
pub struct References<T> {
    /// The points, in pseudo-random order.
    pub points: Arc<UniquePoints<T>>,
    /// Each point's squared core distance.
    pub cores: Vec<T>,
    /// Their distance.
    pub norm: Norm,
    /// What a squared distance is multiplied by before it is compared with core distances.
    pub gain: T,
    /// How to find neighbours.
    pub search: Search,
}

/// Where the queries' squared core distances come from.
#[derive(Clone, Copy)]
pub enum Cores<'a, T> {
    /// One for each query.
    Given(&'a [T]),
    /// Each is the radius that holds this much of the references' weight: from 1 to all of it.
    Holding(usize),
}

/// A query's cheapest edge to a reference. Of several with one key, it is that to the point whose
/// coordinates come first, so the order of the rows does not matter.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CheapestEdge<T> {
    /// The reference's first row.
    pub row: u32,
    /// The edge's key.
    pub key: Key<T>,
    /// The query's squared core distance.
    pub core: T,
}

/// References that a backend has arranged for search.
pub trait Index<T>: Send + Sync {
    /// Each query's link. The queries are laid out and scaled as the points are.
    fn cheapest_edges(
        &self,
        queries: Vec<T>,
        cores: Cores<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>>;
}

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
}

/// A place to search from queries, in one precision.
pub trait Searches<T: Real> {
    /// Arranges the references for any number of searches.
    fn index(&self, references: References<T>) -> Result<Box<dyn Index<T>>>;

    /// Takes the groups, for any number of searches.
    fn groups(&self, groups: Groups<T>) -> Result<Box<dyn GroupIndex<T>>>;
}
