//! The result of DBSCAN, and the labels of new rows.

use std::ops::ControlFlow;
use std::sync::Arc;

use spanwood_core::{DbscanLabels, Error, Lazy, Metric, Points, Progress, Result};

use super::distances::{self, Entries};
use super::{Dbscan, points};
use crate::device::{OnHost, Ran};
use crate::fitted::check_fitted;
use crate::{Device, Graph, Warning, threads};

/// What [`Dbscan`] found.
#[derive(Debug, Clone)]
pub struct DbscanClustering {
    settings: Dbscan,
    rows: DbscanLabels,
    core_rows: Arc<Lazy<Vec<usize>>>,
    device: Device,
    warnings: Vec<Warning>,
}

/// The labels of new rows, from [`DbscanClustering::predict_with`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DbscanPrediction {
    /// As [`DbscanClustering::labels`].
    pub labels: Vec<i32>,
    /// The device that searched.
    pub device: Device,
    /// What the user should be told about this result.
    pub warnings: Vec<Warning>,
}

impl DbscanClustering {
    pub(crate) fn new(
        settings: Dbscan,
        rows: DbscanLabels,
        device: Device,
        warnings: Vec<Warning>,
    ) -> Self {
        Self { settings, rows, core_rows: Arc::default(), device, warnings }
    }

    /// Each row's cluster, numbered from 0 in the order of their first core rows; or
    /// [`NOISE`](crate::NOISE), [`INFINITE`](crate::INFINITE) or [`MISSING`](crate::MISSING).
    pub fn labels(&self) -> &[i32] {
        &self.rows.labels
    }

    /// The core rows, ascending. They are listed on the first call.
    pub fn core_rows(&self) -> &[usize] {
        let list = || (0..self.labels().len()).filter(|&row| self.rows.is_core(row)).collect();
        self.core_rows.get_or_init(list)
    }

    /// Whether each row is a core row.
    pub fn are_core(&self) -> Vec<bool> {
        (0..self.labels().len()).map(|row| self.rows.is_core(row)).collect()
    }

    /// The number of clusters.
    pub fn n_clusters(&self) -> usize {
        self.rows.clusters
    }

    /// The metric of the fit.
    pub fn metric(&self) -> Metric {
        self.settings.metric
    }

    /// The settings of the fit.
    pub fn settings(&self) -> &Dbscan {
        &self.settings
    }

    /// The device that ran the fit.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The label of each new row's nearest core row, if that is within `eps`. So a row of the
    /// `fitted` points gets its own label. Each call indexes the core rows again.
    ///
    /// # Errors
    /// If the tables do not have the fit's rows and each other's columns, the metric cannot take a
    /// row, or the device cannot do the job.
    pub fn predict(&self, fitted: Points, new: Points) -> Result<Vec<i32>> {
        let Dbscan { device, threads, .. } = self.settings;
        let found =
            self.predict_with(Some(fitted), new, device, threads, |_| ControlFlow::Continue(()));
        found.map(|found| found.labels)
    }

    /// [`predict`](Self::predict), on this device and that many threads, or the default number. Under
    /// [`Metric::Precomputed`] it needs no fitted points, and `new` has the distances to them.
    ///
    /// # Errors
    /// As `predict`, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn predict_with(
        &self,
        fitted: Option<Points>,
        new: Points,
        device: Device,
        threads: Option<usize>,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<DbscanPrediction> {
        self.check_fitted(fitted)?;
        let fitted = fitted.filter(|_| self.settings.metric != Metric::Precomputed);
        let (given, width) =
            (new.columns(), fitted.map_or(self.labels().len(), |fitted| fitted.columns()));
        if given != width {
            return Err(Error::shape(format!(
                "the points have {given} columns, but {width} were fitted"
            )));
        }
        threads::run(threads, || {
            let new = OnHost::for_metric(new, self.metric())?;
            let Some(fitted) = fitted else {
                let labels = distances::predict(self, Entries::Dense(new.points()?))?;
                return Ok(DbscanPrediction { labels, device: Device::Cpu, warnings: Vec::new() });
            };
            let (settings, fitted) =
                (self.settings.clone().device(device), OnHost::for_metric(fitted, self.metric())?);
            let Ran { result: labels, device, warnings } =
                points::predict(&settings, self, fitted.points()?, new.points()?, &progress)?;
            Ok(DbscanPrediction { labels, device, warnings })
        })
    }

    /// [`predict`](Self::predict) for that many new rows, given a graph whose sources are those, whose
    /// targets are fitted rows, and whose weights are their distances.
    ///
    /// # Errors
    /// If an end is no such row, or a distance is negative.
    pub fn predict_graph(&self, graph: Graph, rows: usize) -> Result<Vec<i32>> {
        distances::predict(self, Entries::of_graph(graph, Some([rows, self.labels().len()]))?)
    }

    /// Refuses points that cannot be the fitted ones. Precomputed distances need none.
    pub(crate) fn check_fitted(&self, points: Option<Points>) -> Result<()> {
        check_fitted(points, self.labels().len(), self.settings.metric)
    }
}
