//! The minimum spanning tree of indexed points.

use crate::{
    Condensing, CoreDistances, DbscanLabels, Density, DisjointSets, Index, Key, Observer,
    ReadHierarchy, Real, Result, by_rows,
};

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

    /// [`Self::spanning_tree`]. If the index is on a GPU that can also condense the tree, it does,
    /// and calls `read`. The metric must not be haversine.
    fn spanning_tree_and_hierarchy(
        &self,
        cores: CoreDistances<T>,
        gain: T,
        _condensing: Condensing,
        observer: Observer,
        _read: ReadHierarchy,
    ) -> Result<ReachabilityTree<T>> {
        self.spanning_tree(cores, gain, observer)
    }

    /// Links each two core points within a squared radius, which is below half of `FAR`. Returns a
    /// number for each point's component, below the number of points. Both lists go by the rows.
    fn components_within(
        &self,
        radius: T,
        are_core: &[bool],
        observer: Observer,
    ) -> Result<Vec<u32>> {
        components_by_spanning_tree(self, radius, are_core, observer)
    }

    /// DBSCAN of that many rows, if the index is on a GPU that can take every step. A row that is
    /// not the first of a point is left as noise.
    fn dbscan(
        &self,
        _density: Density<T>,
        _rows: usize,
        _observer: Observer,
    ) -> Result<Option<DbscanLabels>> {
        Ok(None)
    }
}

/// A core distance that puts a point out of reach within a radius.
pub fn not_core<T: Real>(radius: T) -> T {
    radius.next_up()
}

/// [`MstIndex::components_within`], by cutting the spanning tree at the radius.
pub fn components_by_spanning_tree<T: Real>(
    index: &(impl MstIndex<T> + ?Sized),
    radius: T,
    are_core: &[bool],
    observer: Observer,
) -> Result<Vec<u32>> {
    let cores = Vec::from_iter(
        are_core.iter().map(|&is_core| if is_core { T::ZERO } else { not_core(radius) }),
    );
    let tree = index.spanning_tree(CoreDistances::Given(&cores), T::from_f64(1.0), observer)?;
    let mut sets = DisjointSets::new(tree.rows.len());
    for edge in tree.edges.iter().filter(|edge| edge.key.reach <= radius) {
        sets.unite(edge.ends[0], edge.ends[1]);
    }
    Ok(by_rows(&tree.rows, &sets.roots()))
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
