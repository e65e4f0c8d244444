//! DBSCAN (Ester et al., 1996), in linear memory at any radius.
//!
//! | Step | Among points | Among given distances |
//! |---|---|---|
//! | which rows are core | a count that stops at `min_samples` | a sum over the entries |
//! | their components | the index's, within the radius | union-find over the entries |
//! | each other row's nearest core | its cheapest edge, where only cores are near | the least entry |
//!
//! Those are in [`points`] and [`distances`]. No neighbourhood is ever held. A GPU's k-d tree takes all
//! three steps and numbers the clusters, unless the box is periodic or the weights are not counts.

mod clustering;
mod distances;
mod periodic;
pub(crate) mod points;
mod saved;
mod weights;

use std::ops::ControlFlow;

pub use clustering::{DbscanClustering, DbscanPrediction};
use serde::{Deserialize, Serialize};
use spanwood_core::{Error, Metric, Observer, Points, Progress, Result, Search};

use self::distances::Entries;
use crate::device::OnHost;
use crate::{Device, Graph, threads};

/// The settings of DBSCAN, which finds the clusters that are denser than one given density.
///
/// A row is a core row if `min_samples` rows, itself among them, are within `eps` of it. Core rows
/// within `eps` of each other share a cluster. Any other row joins its nearest core row if that is
/// within `eps`, and is otherwise noise. The order of the rows changes only the clusters' numbers.
///
/// ```
/// use spanwood::{Dbscan, NOISE, Points};
///
/// let points = Points::new(&[0.0, 1.0, 2.0, 9.0, 10.0, 11.0, 50.0], 1)?;
/// let clustering = Dbscan::new(1.0).min_samples(3).fit(points)?;
/// assert_eq!(clustering.labels(), [0, 0, 0, 1, 1, 1, NOISE]);
/// assert_eq!(clustering.core_rows(), [1, 4]);
/// assert_eq!(clustering.predict(points, Points::new(&[9.5, 3.0], 1)?)?, [1, NOISE]);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Dbscan {
    #[serde(with = "spanwood_core::names::float")]
    pub(crate) eps: f64,
    pub(crate) min_samples: usize,
    pub(crate) metric: Metric,
    pub(crate) boxsize: Vec<f64>,
    pub(crate) search: Search,
    pub(crate) device: Device,
    pub(crate) threads: Option<usize>,
}

impl Default for Dbscan {
    fn default() -> Self {
        Self::new(0.5)
    }
}

impl Dbscan {
    /// The default settings for a radius, which is above 0.
    pub fn new(eps: f64) -> Self {
        Self {
            eps,
            min_samples: 5,
            metric: Metric::Euclidean,
            boxsize: Vec::new(),
            search: Search::Auto,
            device: Device::Auto,
            threads: None,
        }
    }

    /// The rows, or their weight, that make a core row: 5 by default. With 1, this is
    /// friends-of-friends.
    pub fn min_samples(mut self, rows: usize) -> Self {
        self.min_samples = rows;
        self
    }

    /// The distance between points. Euclidean by default.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metric = metric;
        self
    }

    /// Makes the space periodic, with one length for all columns or one for each. A length is over
    /// twice `eps`, or 0 for a column that does not wrap.
    pub fn boxsize(mut self, lengths: &[f64]) -> Self {
        self.boxsize = lengths.to_vec();
        self
    }

    /// How neighbours are found. It changes the time, never the result.
    pub fn search(mut self, search: Search) -> Self {
        self.search = search;
        self
    }

    /// Where to run. [`Device::Auto`] by default.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// The number of CPU threads. One for each core by default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Clusters the points, or under [`Metric::Precomputed`] a square table of their distances.
    ///
    /// # Errors
    /// If a setting is out of range, the metric cannot take a row (all zeros under cosine, degrees
    /// under haversine, a negative distance), or the device cannot do the job.
    pub fn fit(&self, points: Points) -> Result<DbscanClustering> {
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
    ) -> Result<DbscanClustering> {
        self.run(points, None, &progress)
    }

    /// Clusters the points, each of which counts as its weight. That may be a fraction, or negative.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and unless there is a finite weight for each row.
    pub fn fit_weighted(&self, points: Points, weights: &[f64]) -> Result<DbscanClustering> {
        self.fit_weighted_with(points, weights, |_| ControlFlow::Continue(()))
    }

    /// [`fit_weighted`](Self::fit_weighted), telling `progress` how far it has come.
    ///
    /// # Errors
    /// As `fit_weighted`, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn fit_weighted_with(
        &self,
        points: Points,
        weights: &[f64],
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<DbscanClustering> {
        self.run(points, Some(weights), &progress)
    }

    fn run(
        &self,
        points: Points,
        weights: Option<&[f64]>,
        observer: Observer,
    ) -> Result<DbscanClustering> {
        self.validate()?;
        threads::run(self.threads, || {
            if self.metric != Metric::Precomputed {
                return points::fit(self, points, weights, observer);
            }
            let host = OnHost::for_metric(points, self.metric)?;
            distances::fit(self, Entries::Dense(host.points()?), weights, observer)
        })
    }

    /// Clusters the nodes of a graph on the host, whose weights are distances. Each edge makes its
    /// target a neighbour of its source, so a pair is listed from both ends, as in a sparse matrix.
    ///
    /// # Errors
    /// As [`fit_weighted`](Self::fit_weighted), where `weights` are those of the nodes.
    pub fn fit_graph(&self, graph: Graph, weights: Option<&[f64]>) -> Result<DbscanClustering> {
        let settings = self.clone().metric(Metric::Precomputed);
        settings.validate()?;
        let silent = &|_| ControlFlow::Continue(());
        threads::run(self.threads, || {
            distances::fit(&settings, Entries::of_graph(graph, None)?, weights, silent)
        })
    }

    /// Checks the settings as a fit would, so that a slip is found before the points are loaded.
    ///
    /// # Errors
    /// [`Error::Parameter`] if a setting is out of range.
    pub fn validate(&self) -> Result<()> {
        if self.eps.is_nan() || self.eps <= 0.0 {
            return Err(Error::parameter("eps", self.eps, "above 0"));
        }
        Error::unless_at_least("min_samples", self.min_samples, 1)?;
        threads::check(self.threads)?;
        let can_wrap =
            matches!(self.metric, Metric::Euclidean | Metric::Manhattan | Metric::Chebyshev);
        if !self.boxsize.is_empty() && !can_wrap {
            let metrics = "euclidean, manhattan or chebyshev with a boxsize";
            return Err(Error::parameter("metric", self.metric, metrics));
        }
        let fits =
            |length: f64| length == 0.0 || length > 2.0 * self.eps && length <= f64::MAX / 2.0;
        self.boxsize.iter().find(|&&length| !fits(length)).map_or(Ok(()), |length| {
            Err(Error::parameter("boxsize", length, "finite and over twice eps, or 0"))
        })
    }
}
