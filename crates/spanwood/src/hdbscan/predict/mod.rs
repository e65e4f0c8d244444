//! Placing points in a fitted hierarchy, which stays as it is.
//!
//! A search finds each new point's cheapest edge, and skew-binary jumps climb the condensed tree from
//! there. A fitted row is found by its hash instead. Noise is assigned by the same search among the
//! clustered points, with no core distances. Soft membership takes the distances to each cluster's
//! exemplars, a batch of rows at a time.

pub mod devices;
mod membership;
mod points;
pub mod precomputed;
mod prediction;
mod scale;
mod scales;
mod shares;
mod space;
mod sparse;

use std::ops::ControlFlow;

pub(super) use devices::{DeviceSelector, SearchContext};
pub use prediction::Prediction;
use space::Space;
pub(super) use space::{Queries, non_finite, space};
use spanwood_core::{Error, Lazy, Metric, Points, Progress, Result};
pub use sparse::SparseDistances;

use self::precomputed::PrecomputedSpace;
use self::prediction::Input;
use self::shares::Shares;
use super::{Clustering, Hdbscan};
use crate::device::OnHost;
use crate::{Device, threads};

/// A [`Clustering`] together with its points, ready to say where others belong.
///
/// A point's core distance is the radius that holds `min_samples` fitted rows, and it hangs on the
/// fitted row to which its edge is cheapest. It leaves the hierarchy with that row, or where the
/// edge is cut if that comes first. So a fitted row gets exactly what the fit gave it, and is
/// recognised without a search. No point's answer depends on the others that come with it.
///
/// Indexes are built when they are first needed, so keep a predictor for as long as there are
/// points to come.
///
/// ```
/// use spanwood::{Hdbscan, NOISE, Points};
///
/// let fitted = Points::new(&[0.0, 1.0, 2.0, 10.0, 11.0, 12.0], 1)?;
/// let clustering = Hdbscan::new().min_cluster_size(3).min_samples(2).fit(fitted)?;
/// let predictor = clustering.predictor(fitted)?;
///
/// let prediction = predictor.predict(Points::new(&[0.5, 13.0, 40.0], 1)?)?;
/// assert_eq!(prediction.labels(), [0, 1, NOISE]);
/// assert_eq!(prediction.probabilities(), [1.0, 0.5, 0.0]);
/// assert_eq!(prediction.assign_noise()?, (vec![0, 1, 1], vec![0.0, 0.0, 28.0]));
/// assert_eq!(prediction.top_memberships(1)?.0, [0, 1, 1]);
///
/// let memberships = predictor.predict(fitted)?.memberships(0..6)?;
/// assert!(memberships[0] > 0.99 && memberships[1] < 0.01);
/// # Ok::<(), spanwood::Error>(())
/// ```
pub struct Predictor {
    clustering: Clustering,
    space: Box<dyn Space>,
    columns: usize,
    threads: Option<usize>,
    device: Device,
    shares: Lazy<Shares>,
}

impl Clustering {
    /// A predictor, which keeps a copy of the distinct points. They are those that were fitted.
    ///
    /// # Errors
    /// If they are not: every edge of the spanning tree is measured again.
    pub fn predictor(&self, fitted: Points) -> Result<Predictor> {
        self.expect_rows(fitted)?;
        if self.settings.metric == Metric::Precomputed {
            return self.precomputed_predictor();
        }
        threads::run(self.settings.threads, || {
            let host = OnHost::for_metric(fitted, self.settings.metric)?;
            let space = space(&self.settings, self.tree(), host.points()?)?;
            Ok(Predictor::new(self, space, fitted.columns()))
        })
    }

    /// A predictor for [`Metric::Precomputed`], which needs no points: each row that it is given
    /// holds the distances to all the fitted rows.
    ///
    /// # Errors
    /// If the fit had another metric.
    pub fn precomputed_predictor(&self) -> Result<Predictor> {
        if self.settings.metric != Metric::Precomputed {
            let needed = "precomputed to predict without the fitted points";
            return Err(Error::parameter("metric", self.settings.metric, needed));
        }
        let space = Box::new(PrecomputedSpace::new(&self.settings, self.tree()));
        Ok(Predictor::new(self, space, self.labels().len()))
    }
}

impl Predictor {
    fn new(clustering: &Clustering, space: Box<dyn Space>, columns: usize) -> Self {
        let Hdbscan { threads, device, .. } = clustering.settings;
        Self {
            clustering: clustering.clone(),
            space,
            columns,
            threads,
            device,
            shares: Lazy::new(),
        }
    }

    /// The number of CPU threads. That of the fit by default.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Where to search: by default, where the fit was asked to run. Precomputed distances need no
    /// search, and are read on the CPU.
    #[must_use]
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// Places the points. They are rounded to the precision of the fit.
    ///
    /// # Errors
    /// If they have another number of columns than the fitted points, the metric cannot take
    /// one of them, or the device cannot do the job.
    pub fn predict<'a>(&'a self, points: Points<'a>) -> Result<Prediction<'a>> {
        self.predict_with(points, |_| ControlFlow::Continue(()))
    }

    /// Places the points, telling `progress` how far it has come, as
    /// [`Hdbscan::fit_with`](crate::Hdbscan::fit_with) does. The prediction's methods tell it too.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and [`Error::Cancelled`] soon after the callback breaks.
    pub fn predict_with<'a>(
        &'a self,
        points: Points<'a>,
        progress: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'a,
    ) -> Result<Prediction<'a>> {
        let host = OnHost::for_metric(points, self.clustering.metric())?;
        Prediction::new(self, Input::Dense(host), Box::new(progress))
    }

    /// Places rows by their distances to some of the fitted ones.
    ///
    /// # Errors
    /// If the distances were made for another clustering, or one is negative.
    pub fn predict_sparse<'a>(&'a self, distances: &'a SparseDistances) -> Result<Prediction<'a>> {
        self.predict_sparse_with(distances, |_| ControlFlow::Continue(()))
    }

    /// As [`predict_sparse`](Self::predict_sparse), telling `progress` how far it has come.
    ///
    /// # Errors
    /// As that method, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn predict_sparse_with<'a>(
        &'a self,
        distances: &'a SparseDistances,
        progress: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'a,
    ) -> Result<Prediction<'a>> {
        distances.check_for(&self.clustering)?;
        Prediction::new(self, Input::Sparse(distances), Box::new(progress))
    }
}

impl std::fmt::Debug for Predictor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Predictor").field("columns", &self.columns).finish_non_exhaustive()
    }
}
