//! What a backend is given, and what it gives back.

use crate::superpixels::{Merged, Scene, Spare};
use crate::{
    Array, Block, CHAIN, Cycles, Edge, EdgeList, Error, Fit, Forest, Layout, Metric, Nearest,
    Observer, Points, Reader, Real, Result, RowMap, Searches, Task, UniquePoints,
};

/// How many neighbours each point remembers between rounds.
pub const LISTED: usize = 16;

/// The points in every leaf of a spatial tree but the last.
///
/// Such a tree is complete and binary. The root is node 1 and the children of node `i` are `2i` and
/// `2i + 1`, so nodes `leaves` to `2 * leaves - 1` are the leaves, and the deepest of them hold the
/// first points. Splitting by count keeps it balanced whatever the outliers.
pub const LEAF: usize = 16;

/// How neighbours are found. Every method is exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Search {
    /// Whichever is expected to be faster.
    #[default]
    Auto,
    /// A k-d tree, up to 16 columns. Above that, brute force is used.
    KdTree,
    /// All pairs, filtered by a matrix product.
    BruteForce,
}

/// The input of a mutual-reachability spanning tree.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The rows, of which the finite ones are joined.
    pub points: Points<'a>,
    /// Each row's weight, if not 1. They sum to less than 2³¹. Only [`Self::unique_points`] reads
    /// them.
    pub weights: Option<&'a [u32]>,
    /// Their distance.
    pub metric: Metric,
    /// The weight that a core distance encloses, the point's own included.
    pub min_samples: usize,
    /// What a squared distance is multiplied by before it is compared with core distances.
    pub gain: f64,
    /// How to find neighbours.
    pub search: Search,
}

impl Request<'_> {
    /// The points, prepared on the host.
    pub fn unique_points<T: Real>(&self) -> Result<(UniquePoints<T>, RowMap)> {
        let reader = Reader { points: self.points, metric: self.metric };
        let (points, row_map) = UniquePoints::new(reader, self.weights, self.gain)?;
        if self.weights.is_some() {
            crate::check_total_weight(self.min_samples, points.weights.iter().sum())?;
        }
        self.check(&points.coordinates, points.stride, &row_map)?;
        Ok((points, row_map))
    }

    /// Fails if the points, whose first coordinates these are, can have no tree.
    pub fn check<T: Real>(&self, sample: &[T], stride: usize, row_map: &RowMap) -> Result<()> {
        let skipped = row_map.missing.len() + row_map.infinite.len();
        let rows = self.points.rows() - skipped;
        if self.weights.is_none() && rows < self.min_samples {
            return Err(Error::too_few_rows(self.min_samples, rows, skipped));
        }
        match crate::points::unique::underflows(sample, stride) {
            true => Err(Error::huge_value(row_map.largest_row)),
            false => Ok(()),
        }
    }
}

/// Whether to search by a spatial tree, given whether that is expected to be faster.
pub fn by_tree(search: Search, stride: usize, faster: bool) -> bool {
    stride <= CHAIN && (search == Search::KdTree || search == Search::Auto && faster)
}

/// Whether a list of [`LISTED`] neighbours is sure to hold every core distance.
pub fn lists_hold_cores(min_samples: usize, points: usize) -> bool {
    min_samples.min(points) - 1 <= LISTED
}

/// A minimum spanning tree of the points under mutual reachability.
pub struct ReachabilityTree<T> {
    /// Each point's squared core distance.
    pub cores: Vec<T>,
    /// The edges, in no order.
    pub edges: Vec<Edge<T>>,
    /// Each point's first row.
    pub rows: Vec<u32>,
}

/// A place to join points, in one precision.
pub trait Trees<T: Real> {
    /// Finds the points, their core distances and their spanning tree.
    fn reachability_tree(
        &self,
        request: &Request,
        observer: Observer,
    ) -> Result<(ReachabilityTree<T>, RowMap)>;

    /// Each point's squared core distance within its block, which weighs at least `min_samples`.
    fn block_cores(
        &self,
        block: Block<T>,
        min_samples: usize,
        observer: Observer,
    ) -> Result<Vec<T>>;

    /// For each query, the least of its squared distances to the points that are below its limit,
    /// up to `weight` of them. There is at least one query, and they are laid out as the points are.
    fn block_nearest(
        &self,
        block: Block<T>,
        queries_and_limits: (&[T], &[T]),
        weight: usize,
        observer: Observer,
    ) -> Result<Vec<Nearest<T>>>;

    /// The spanning tree of points whose squared core distances are known.
    fn block_tree(
        &self,
        block: Block<T>,
        cores: &[T],
        gain: T,
        observer: Observer,
    ) -> Result<ReachabilityTree<T>>;
}

/// A place to run k-means, in one precision.
pub trait Partitions<T: Real> {
    /// The best start.
    fn kmeans(&self, task: &Task, observer: Observer) -> Result<Fit<T>>;

    /// Every row's squared distance to each given centre, a row after another.
    fn all_distances(&self, task: &Task, observer: Observer) -> Result<(Vec<T>, Layout)>;
}

/// A place to compute. Its input is on the host or on its own GPU, and a graph's result stays on
/// the GPU if any of the input was there.
pub trait Backend:
    Trees<f32> + Trees<f64> + Partitions<f32> + Partitions<f64> + Searches<f32> + Searches<f64>
{
    /// Finds the spanning forest that a stable Kruskal's would.
    fn spanning_forest(&self, graph: &EdgeList, observer: Observer) -> Result<Forest>;

    /// Finds the components and cycles of a directed 1-out graph.
    fn cycles(&self, successor: &Array, observer: Observer) -> Result<Cycles>;

    /// Merges an image's regions: see [`Merged::new`].
    fn superpixels(
        &self,
        scene: &Scene,
        cut: Option<usize>,
        spare: &mut Spare,
        observer: Observer,
    ) -> Result<Merged>;
}
