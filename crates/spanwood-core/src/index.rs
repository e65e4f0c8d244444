//! Searches whose queries are apart from the sites that they search among.

use std::sync::Arc;

use crate::{Key, Norm, Real, Result, Search, Sites, Span};

/// The sites that queries search among. There is at least one.
#[derive(Clone)]
pub struct References<T> {
    /// The sites, in pseudo-random order.
    pub sites: Arc<Sites<T>>,
    /// Each site's squared core distance.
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

/// A query's cheapest edge to a reference. Of several with one key, it is that to the site whose
/// coordinates come first, so the order of the rows does not matter.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Link<T> {
    /// The reference's first row.
    pub row: u32,
    /// The edge's key.
    pub key: Key<T>,
    /// The query's squared core distance.
    pub core: T,
}

/// References that a backend has arranged for search.
pub trait Index<T>: Send + Sync {
    /// Each query's link. The queries are laid out and scaled as the sites are.
    fn links(&self, queries: Vec<T>, cores: Cores<T>, span: Span) -> Result<Vec<Link<T>>>;
}

/// Sites in consecutive groups, none of them empty.
#[derive(Clone)]
pub struct Groups<T> {
    /// One row of `stride` values for each site.
    pub coordinates: Vec<T>,
    /// See [`stride`](crate::stride).
    pub stride: usize,
    /// The site before which each group ends.
    pub ends: Vec<u32>,
    /// Their distance.
    pub norm: Norm,
}

/// Groups that a backend holds.
pub trait GroupIndex<T>: Send + Sync {
    /// Every query's squared distance to the nearest site of each group, a query after another.
    fn distances(&self, queries: &[T]) -> Result<Vec<T>>;
}

/// A place to search from new points, in one precision.
pub trait Searches<T: Real> {
    /// Arranges the references for any number of searches.
    fn index(&self, references: References<T>) -> Result<Box<dyn Index<T>>>;

    /// Takes the groups, for any number of searches.
    fn groups(&self, groups: Groups<T>) -> Result<Box<dyn GroupIndex<T>>>;
}
