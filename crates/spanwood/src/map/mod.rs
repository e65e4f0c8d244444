//! A map: positions in a few dimensions at which each row stays near its nearest neighbours.
//!
//! | Step | Method | In |
//! |---|---|---|
//! | neighbours | the graph of topics | [`crate::topics`] |
//! | graphs | links weighted by rank, and ever coarser graphs of their heaviest links' components | [`graphs`] |
//! | positions | a force layout of each graph, which starts from that of the coarser one | [`layout`], [`spanwood_core::map`] |
//! | new rows | mean shift among their nearest fitted rows | [`predict`] |
//!
//! Every draw is from a counter, and the points' order follows from their coordinates alone.

mod fitted;
mod graphs;
mod layout;
mod predict;
mod saved;

use std::ops::ControlFlow;

pub use fitted::FittedMap;
pub use predict::{MapPrediction, MapPredictor};
use serde::{Deserialize, Serialize};
use spanwood_core::map::MAX_DIMENSIONS;
use spanwood_core::{Error, Metric, Points, Progress, Reader, Result};

use crate::device::Ran;
use crate::topics::{NeighbourGraph, graph_setters, usable};
use crate::{Device, TopicClustering, Topics, threads};

/// The settings of a map, which places rows so that neighbours stay neighbours, as UMAP and t-SNE do.
///
/// It needs no seed. The result depends on neither the order of the rows nor the number of threads,
/// and is the same on the CPU and CUDA.
///
/// ```
/// use spanwood::{NeighborMap, Points};
///
/// let vectors = [1.0, 0.0, 9.0, 0.1, 5.0, 0.2, 0.0, 1.0, 0.1, 7.0, 0.1, 3.0];
/// let map = NeighborMap::new().n_neighbors(2).fit(Points::new(&vectors, 2)?)?;
/// let (places, _) = map.coordinates().as_chunks::<2>();
/// let apart = |a: usize, b: usize| f32::hypot(places[a][0] - places[b][0], places[a][1] - places[b][1]);
/// assert!(apart(0, 2) < apart(0, 3));
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct NeighborMap {
    n_components: usize,
    n_neighbors: usize,
    metric: Metric,
    exact: Option<bool>,
    device: Device,
    threads: Option<usize>,
}

impl Default for NeighborMap {
    fn default() -> Self {
        let Topics { n_neighbors, metric, exact, .. } = Topics::new();
        Self { n_components: 2, n_neighbors, metric, exact, device: Device::Auto, threads: None }
    }
}

impl NeighborMap {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The coordinates that each row gets: 2 by default, and at most 16.
    pub fn n_components(mut self, coordinates: usize) -> Self {
        self.n_components = coordinates;
        self
    }

    graph_setters!();

    /// Maps the points.
    ///
    /// # Errors
    /// If a setting is out of range, no row is finite, a row is all zeros under the cosine metric, or
    /// the device cannot do the job.
    pub fn fit(&self, points: Points) -> Result<FittedMap> {
        self.fit_with(points, |_| ControlFlow::Continue(()))
    }

    /// Maps the points, telling `progress` how far it has come, as
    /// [`Hdbscan::fit_with`](crate::Hdbscan::fit_with) does.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and [`Error::Cancelled`] soon after the callback breaks.
    pub fn fit_with(
        &self,
        points: Points,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<FittedMap> {
        self.validate()?;
        let search = Topics::new().min_cluster_size(1).n_neighbors(self.n_neighbors);
        let search = self.exact.into_iter().fold(search.metric(self.metric), Topics::exact);
        threads::run(self.threads, || {
            let found = NeighbourGraph::new(&search.device(self.device), points, &progress);
            let Ran { result: graph, warnings, .. } = found.map_err(|error| match error {
                Error::Parameter { name: "min_cluster_size", .. } => {
                    let reader = Reader { points, metric: self.metric };
                    Error::shape(format!("a map needs a row {}", usable(reader)))
                }
                other => other,
            })?;
            FittedMap::new(self.clone(), &graph, warnings, &progress)
        })
    }

    /// Maps the rows of some topics from their graph, with no new search. Their `n_neighbors`, metric
    /// and `exact` replace those here, and the result is what [`fit`](Self::fit) gives with them.
    ///
    /// # Errors
    /// If a setting is out of range, or the device cannot do the job.
    pub fn fit_topics(&self, topics: &TopicClustering) -> Result<FittedMap> {
        self.fit_topics_with(topics, |_| ControlFlow::Continue(()))
    }

    /// [`fit_topics`](Self::fit_topics), telling `progress` how far it has come.
    ///
    /// # Errors
    /// As `fit_topics`, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn fit_topics_with(
        &self,
        topics: &TopicClustering,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<FittedMap> {
        let &Topics { n_neighbors, metric, exact, .. } = topics.settings();
        let settings = Self { n_neighbors, metric, exact, ..self.clone() };
        settings.validate()?;
        threads::run(self.threads, || {
            FittedMap::new(settings, &topics.graph, Vec::new(), &progress)
        })
    }

    /// Checks the settings, which a fit does too.
    ///
    /// # Errors
    /// If one is out of range.
    pub fn validate(&self) -> Result<()> {
        if !(1..=MAX_DIMENSIONS).contains(&self.n_components) {
            let range = format!("from 1 to {MAX_DIMENSIONS}");
            return Err(Error::parameter("n_components", self.n_components, range));
        }
        if matches!(self.metric, Metric::Haversine | Metric::Precomputed) {
            let metrics = "cosine, euclidean, manhattan or chebyshev for a map of neighbours";
            return Err(Error::parameter("metric", self.metric, metrics));
        }
        Error::unless_at_least("n_neighbors", self.n_neighbors, 1)
    }
}
