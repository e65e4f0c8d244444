//! The minimum spanning tree of indexed points.

use crate::{CoreDistances, Index, Key, Observer, Real, Result};

/// An index on whose searches its backend can run Borůvka's algorithm.
pub trait MstIndex<T: Real>: Index<T> {
    /// The points' minimum spanning tree under mutual reachability. Given core distances go by the
    /// points' rows. `gain` multiplies a squared distance before it is compared with them.
    fn spanning_tree(
        &self,
        cores: CoreDistances<T>,
        gain: T,
        observer: Observer,
    ) -> Result<ReachabilityTree<T>>;
}

/// A minimum spanning tree of points under mutual reachability.
pub struct ReachabilityTree<T> {
    /// Each point's squared core distance.
    pub cores: Vec<T>,
    /// The edges, in no order.
    pub edges: Vec<Edge<T>>,
    /// Each point's first row.
    pub rows: Vec<u32>,
}

/// An edge of the spanning tree.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Edge<T> {
    /// The points that it joins.
    pub ends: [u32; 2],
    /// Its place in the order of edges.
    pub key: Key<T>,
}

// SAFETY: all its fields are numbers.
unsafe impl<T: Real> bytemuck::Zeroable for Edge<T> {}
// SAFETY: likewise, and `Real` is sealed to f32 and f64, which need no padding after the ends.
unsafe impl<T: Real> bytemuck::Pod for Edge<T> {}
