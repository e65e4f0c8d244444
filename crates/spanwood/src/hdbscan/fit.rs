//! A fit: the settings are checked, a tree is found, and its clusters are chosen.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use spanwood_core::{
    Condensing, DeviceHierarchy, Error, Metric, Observer, Points, Progress, Result, Span, Stage,
};

use super::hierarchy::Hierarchy;
use super::{Clustering, Hdbscan};
use crate::mst::points::{Found, HierarchyReader, TreeSettings, sorted};
use crate::threads;

impl Hdbscan {
    /// Clusters the points.
    ///
    /// # Errors
    /// If a setting is out of range, there are fewer finite rows than `min_samples`, the metric cannot
    /// take a row (all zeros under cosine, degrees under haversine), or the device cannot do the job.
    pub fn fit(&self, points: Points) -> Result<Clustering> {
        self.fit_with(points, |_| ControlFlow::Continue(()))
    }

    /// Clusters the points, telling `progress` how far it has come.
    ///
    /// The callback is called often and from several threads, so it should be quick.
    /// Each stage starts with a call at fraction 0.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use spanwood::{Error, Hdbscan, Points, Stage};
    ///
    /// let values: Vec<f32> = (0..100).map(|i| (i * i) as f32).collect();
    /// let result = Hdbscan::new().fit_with(Points::new(&values, 1)?, |progress| {
    ///     match progress.stage {
    ///         Stage::SpanningTree => ControlFlow::Break(()),
    ///         _ => ControlFlow::Continue(()),
    ///     }
    /// });
    /// assert_eq!(result.unwrap_err(), Error::Cancelled);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and [`Error::Cancelled`] soon after the callback breaks.
    pub fn fit_with(
        &self,
        points: Points,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Clustering> {
        self.run_points(points, &progress)
    }

    fn run_points(&self, points: Points, observer: Observer) -> Result<Clustering> {
        if !self.suits_gpu() {
            return self.run(observer, |settings| settings.spanning_tree(points, None, observer));
        }
        self.validate()?;
        threads::run(self.threads, || {
            let labelled = OnceLock::new();
            let read = &|on_gpu: &mut dyn DeviceHierarchy, condensing: Condensing| {
                self.label_on_gpu(on_gpu, condensing).map(|rows| _ = labelled.set(rows))
            };
            let reader = HierarchyReader { min_cluster_size: self.min_cluster_size, read };
            let found =
                self.tree_settings().unsorted_tree(points, None, Some(&reader), observer)?;
            match labelled.into_inner() {
                Some(rows) => Ok(Clustering::labelled(self.filled_in(), found, rows)),
                None => self.cluster_on_host(sorted(found), observer),
            }
        })
    }

    /// The number of CPU threads, if one was [set](Self::threads).
    pub fn thread_count(&self) -> Option<usize> {
        self.threads
    }

    pub(crate) fn tree_settings(&self) -> TreeSettings {
        let Self { metric, alpha, search, device, .. } = *self;
        let min_samples = self.min_samples.unwrap_or(self.min_cluster_size);
        TreeSettings { min_samples, metric, alpha, search, device }
    }

    /// Clusters the tree that `find` finds.
    pub(crate) fn run(
        &self,
        observer: Observer,
        find: impl FnOnce(&TreeSettings) -> Result<Found> + Send,
    ) -> Result<Clustering> {
        self.validate()?;
        threads::run(self.threads, || self.cluster_on_host(find(&self.tree_settings())?, observer))
    }

    fn cluster_on_host(&self, found: Found, observer: Observer) -> Result<Clustering> {
        let ((tree, device, warnings), span) = (found, Span::begin(observer, Stage::Hierarchy)?);
        let hierarchy = Hierarchy::new(Arc::new(tree), self, span)?;
        span.report(1.0).map(|()| Clustering::new(self.filled_in(), hierarchy, device, warnings))
    }

    /// These settings, with `min_samples` filled in.
    fn filled_in(&self) -> Self {
        self.clone().min_samples(self.tree_settings().min_samples)
    }

    /// These settings with the `min_samples` of `fitted`, unless they ask for another tree.
    pub(super) fn for_tree_of(&self, fitted: &Self) -> Result<Self> {
        self.validate()?;
        if let (Some(asked), Some(fitted)) = (self.min_samples, fitted.min_samples) {
            as_fitted("min_samples", asked, fitted)?;
        }
        as_fitted("metric", self.metric, fitted.metric)?;
        as_fitted("alpha", self.alpha, fitted.alpha)?;
        Ok(Self {
            min_samples: fitted.min_samples,
            max_distance: fitted.max_distance,
            ..self.clone()
        })
    }

    /// Checks the settings as a fit would, so that a slip is found before the points are loaded.
    ///
    /// # Errors
    /// [`Error::Parameter`] if a setting is out of range.
    pub fn validate(&self) -> Result<()> {
        Error::unless_at_least("min_cluster_size", self.min_cluster_size, 2)?;
        Error::unless_at_least("min_samples", self.min_samples.unwrap_or(1), 1)?;
        Error::unless_at_least("max_cluster_size", self.max_cluster_size.unwrap_or(1), 1)?;
        threads::check(self.threads)?;
        Error::unless_at_least("cluster_selection_epsilon", self.cluster_selection_epsilon, 0.0)?;
        Error::unless_at_least(
            "cluster_selection_epsilon_max",
            self.cluster_selection_epsilon_max,
            0.0,
        )?;
        Error::unless_at_least(
            "cluster_selection_persistence",
            self.cluster_selection_persistence,
            0.0,
        )?;
        if let Some(distance) = self.max_distance.filter(|&d| !(d > 0.0 && d.is_finite())) {
            return Err(Error::parameter("max_distance", distance, "finite and above 0"));
        }
        if !(1e-6..=1e6).contains(&self.alpha) {
            return Err(Error::parameter("alpha", self.alpha, "between 1e-6 and 1e6"));
        }
        if self.metric == Metric::Haversine && self.alpha != 1.0 {
            return Err(Error::parameter("alpha", self.alpha, "1 under the haversine metric"));
        }
        Ok(())
    }
}

/// Refuses a change to a setting that shaped the tree.
fn as_fitted<V: PartialEq + std::fmt::Display>(
    name: &'static str,
    value: V,
    fitted: V,
) -> Result<()> {
    if value == fitted {
        return Ok(());
    }
    Err(Error::parameter(name, value, format!("{fitted}, as fitted; another needs a new fit")))
}
