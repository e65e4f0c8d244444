//! What a backend is given, and what it gives back.

use crate::{Edge, Frame, KdTree, Observer, Real, Result, Sites};

/// How many neighbours each site remembers between rounds.
pub const LISTED: usize = 16;

/// How the sites are arranged for search.
pub enum Index<T> {
    /// In the order of a spatial tree's leaves.
    Tree(KdTree<T>),
    /// In pseudo-random order, to be swept by tiles of a matrix product.
    Tiles(Frame<T>),
}

/// The input of a mutual-reachability spanning tree.
pub struct Problem<T> {
    /// The distinct points.
    pub sites: Sites<T>,
    /// Their arrangement.
    pub index: Index<T>,
    /// The weight that a core distance encloses, the site's own included. At most the total.
    pub min_samples: usize,
    /// What a squared distance is multiplied by before it is compared with core distances.
    pub gain: T,
}

impl<T: Real> Problem<T> {
    /// How many other sites are sure to hold every core distance.
    pub fn neighbours_needed(&self) -> usize {
        self.min_samples.min(self.sites.len()) - 1
    }
}

/// A minimum spanning tree of the sites under mutual reachability.
pub struct ReachabilityTree<T> {
    /// Each site's squared core distance.
    pub cores: Vec<T>,
    /// The edges, in no order.
    pub edges: Vec<Edge<T>>,
}

/// A place to compute.
pub trait Backend<T: Real> {
    /// Finds the core distances and the spanning tree.
    fn reachability_tree(
        &self,
        problem: &Problem<T>,
        observer: Observer,
    ) -> Result<ReachabilityTree<T>>;
}
