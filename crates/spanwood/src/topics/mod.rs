//! Topics: communities in the graph of each row's nearest neighbours.
//!
//! | Step | Method | In |
//! |---|---|---|
//! | points | unique rows, and one for rows that differ only by rounding | [`copies`] |
//! | neighbours | search among the unique points, in the order of their hashes or cells | [`neighbours`], [`cells`] |
//! | graph | links weighted by rank, in integers | [`subgraph`], [`graph`], [`links`] |
//! | hierarchy | Paris, in rounds of mutual picks | [`dendrogram`] |
//! | a level for each resolution | the hierarchy's best cut by modularity | [`dendrogram`] |
//! | labels | the most stable and informative level, after local moves | [`levels`], [`moves`] |
//! | layers | other levels, nested around it | [`levels`] |
//!
//! Ties go by the order of the points, which follows from their coordinates alone, so that of the
//! rows does not matter.

mod cells;
mod clustering;
mod copies;
mod dendrogram;
mod fitted_copies;
mod graph;
mod level;
mod levels;
mod links;
mod moves;
mod neighbours;
mod point_index;
mod predict;
mod saved;
mod setters;
mod sparse;
mod subgraph;

use std::ops::ControlFlow;
use std::sync::Arc;

pub use clustering::TopicClustering;
pub use predict::{TopicPrediction, TopicPredictor};
use serde::{Deserialize, Serialize};
use spanwood_core::{CHAIN, Error, Metric, Points, Progress, Result, Span, Stage};

pub(crate) use self::level::Level;
pub(crate) use self::links::{Link, LinkSums, rank_weight};
pub(crate) use self::neighbours::{NeighbourGraph, usable};
pub(crate) use self::point_index::{NearestPoints, PointIndex, SAME_POINT};
pub(crate) use self::setters::graph_setters;

use crate::device::Ran;
use crate::{Device, threads};

/// The most distinct rows whose graph is exact by default.
const EXACT_UP_TO: usize = 100_000;

/// The settings of topic clustering, for embeddings and other rows of many columns.
///
/// It needs no reduction to fewer columns and no seed. The result depends on neither the order of
/// the rows, apart from the clusters' numbers, nor the number of threads, and is the same on the CPU
/// and CUDA.
///
/// ```
/// use spanwood::{Points, Topics};
///
/// let vectors = [1.0, 0.0, 9.0, 0.1, 5.0, 0.2, 0.0, 1.0, 0.1, 7.0, 0.1, 3.0];
/// let topics = Topics::new().min_cluster_size(3).n_neighbors(2).fit(Points::new(&vectors, 2)?)?;
/// assert_eq!(topics.labels(), [0, 0, 0, 1, 1, 1]);
/// assert_eq!(topics.recut(&topics.settings().clone().n_clusters(1))?.labels(), [0; 6]);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Topics {
    n_clusters: Option<usize>,
    min_cluster_size: usize,
    pub(crate) n_neighbors: usize,
    pub(crate) metric: Metric,
    pub(crate) exact: Option<bool>,
    device: Device,
    threads: Option<usize>,
}

impl Default for Topics {
    fn default() -> Self {
        Self {
            n_clusters: None,
            min_cluster_size: 5,
            n_neighbors: 20,
            metric: Metric::Cosine,
            exact: None,
            device: Device::Auto,
            threads: None,
        }
    }
}

impl Topics {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Exactly that many clusters. By default the number is chosen from the data.
    pub fn n_clusters(mut self, clusters: usize) -> Self {
        self.n_clusters = Some(clusters);
        self
    }

    /// The fewest rows that make a cluster: 5 by default. Clusters are smaller only where
    /// [`n_clusters`](Self::n_clusters) is more than any level has of that size.
    pub fn min_cluster_size(mut self, rows: usize) -> Self {
        self.min_cluster_size = rows;
        self
    }

    graph_setters!();

    /// Clusters the points.
    ///
    /// # Errors
    /// If a setting is out of range, there are fewer finite rows than `min_cluster_size` or fewer
    /// distinct ones than `n_clusters`, a row is all zeros under the cosine metric, or the device
    /// cannot do the job.
    pub fn fit(&self, points: Points) -> Result<TopicClustering> {
        self.fit_with(points, |_| ControlFlow::Continue(()))
    }

    /// Clusters the points, telling `progress` how far it has come, as
    /// [`Hdbscan::fit_with`](crate::Hdbscan::fit_with) does.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and [`Error::Cancelled`] soon after the callback breaks.
    pub fn fit_with(
        &self,
        points: Points,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<TopicClustering> {
        self.validate()?;
        threads::run(self.threads, || {
            let Ran { result, device, warnings } = NeighbourGraph::new(self, points, &progress)?;
            let span = Span::begin(&progress, Stage::Hierarchy)?;
            TopicClustering::cut(self.clone(), Arc::new(result), device, warnings, span)
        })
    }

    /// Whether that many distinct rows of that many columns get an exact graph.
    fn is_exact(&self, rows: usize, columns: usize) -> bool {
        self.exact.unwrap_or(rows <= EXACT_UP_TO || columns <= CHAIN)
    }

    fn validate(&self) -> Result<()> {
        Error::unless_at_least("n_clusters", self.n_clusters.unwrap_or(1), 1)?;
        Error::unless_at_least("min_cluster_size", self.min_cluster_size, 1)?;
        Error::unless_at_least("n_neighbors", self.n_neighbors, 1)?;
        if matches!(self.metric, Metric::Haversine | Metric::Precomputed) {
            let metrics = "cosine, euclidean, manhattan or chebyshev for topics";
            return Err(Error::parameter("metric", self.metric, metrics));
        }
        Ok(())
    }
}
