//! Neighbour search on the CPU, by a k-d tree or by brute force.
//!
//! [`index`] chooses the method, and each method is a [`Searcher`].

pub mod brute;
pub mod cells;
pub mod groups;
pub mod index;
pub mod kdtree;
pub mod list;
pub mod sparse;

use spanwood_core::parallel::*;
use spanwood_core::{
    CheapestEdge, CoreDistances, Key, ListBatch, ListMemory, Radius, Real, Result, Span,
    lists_hold_cores,
};

use self::index::CoresAndLists;
use self::list::NeighbourList;
use crate::GRAIN;

/// A method of search, for some queries. Answers are in the queries' order.
pub trait Searcher<T: Real>: Sync {
    /// [`Index::nearest`](spanwood_core::Index::nearest).
    fn nearest(
        &self,
        k: usize,
        radius: Radius<T>,
        memory: &ListMemory,
        span: Span,
    ) -> Result<Vec<ListBatch<T>>>;

    /// Each query's core distance, for any `min_samples`.
    fn core_distances(&self, min_samples: usize, span: Span) -> Result<Vec<T>>;

    /// Each new query's cheapest edge to a point.
    fn cheapest_edges(
        &self,
        reachability: &Reachability<T>,
        cores: CoreDistances<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>>;

    /// Each indexed point's nearest other points: at least `least` of them, if a list has room.
    fn lists(&self, least: usize, span: Span) -> Result<Vec<NeighbourList<T>>>;

    /// The core distances of the indexed points, which have these weights.
    fn core_distances_and_lists(
        &self,
        weights: &[u32],
        min_samples: usize,
        span: Span,
    ) -> Result<CoresAndLists<T>> {
        if !lists_hold_cores(min_samples, weights.len()) {
            return Ok((self.core_distances(min_samples, span)?, None));
        }
        // A few more than a core distance needs save the first rounds most of their searches.
        let lists = self.lists(min_samples.saturating_add(2).max(8), span)?;
        let each = lists.par_iter().enumerate().with_min_len(GRAIN);
        let cores = each.map(|(point, list)| list.core(point, weights, min_samples)).collect();
        Ok((cores, Some(lists)))
    }

    /// Searches from the `active` indexed points, which ascend, for edges that leave their
    /// components. Afterwards, if any of a component's active points has such an edge below the
    /// component's bound, then the cheapest of them is some point's pick.
    fn outgoing_edges(
        &self,
        labelled: &LabelledPoints<T>,
        active: &[u32],
        known: &mut KnownEdges<T>,
        span: Span,
    ) -> Result<()>;
}

/// What the keys of edges to the indexed points are made from.
pub struct Reachability<T> {
    pub cores: Vec<T>,
    /// The least core distance in each node of a k-d tree.
    pub least_cores: Vec<T>,
    pub gain: T,
}

/// The indexed points, each with a core distance and in a component.
pub struct LabelledPoints<'a, T> {
    pub cores: &'a [T],
    pub gain: T,
    pub components: &'a [u32],
    /// For each component, the key that an outgoing edge must be below to be of use.
    pub bounds: &'a [Key<T>],
}

/// What searches have found out about each indexed point's edges.
pub struct KnownEdges<T> {
    pub lists: Vec<NeighbourList<T>>,
    pub best: Vec<BestEdge<T>>,
}

/// A point's cheapest known edge out of its component, and a bound on the others.
#[derive(Clone, Copy)]
pub struct BestEdge<T> {
    /// The edge's other end, or [`NONE`](spanwood_core::NONE) if no listed neighbour is outside.
    pub pick: u32,
    /// The edge's key.
    pub key: Key<T>,
    /// No edge to an unlisted outsider has a lower key. Components only grow, so this stays true.
    pub floor: Key<T>,
}
