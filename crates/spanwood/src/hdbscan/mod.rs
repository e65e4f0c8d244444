//! HDBSCAN: spanning tree, condensed tree, selection, labels.

mod centres;
mod cluster;
mod clustering;
mod condense;
mod cut;
mod geometry;
mod icicle;
mod labels;
mod place;
mod precomputed;
mod predict;
mod prim;
mod saved;
mod saved_tree;
mod scores;
mod search;
mod select;
mod spanning_tree;
mod sphere;
mod trees;
mod validity;
mod weights;

use std::ops::ControlFlow;
use std::sync::Arc;

pub use clustering::{Clustering, TreeEdge, tree_table};
use condense::CondensedTree;
pub use icicle::{Bar, Icicle, icicle};
pub use labels::{INFINITE, MISSING, NOISE};
pub use predict::{Prediction, Predictor};
use search::Found;
pub use search::Search;
pub(crate) use search::TreeSettings;
pub use select::Selection;
use select::Selector;
pub(crate) use spanning_tree::SpanningTree;
use spanwood_core::{Error, Metric, Observer, Points, Progress, Result, Span, Stage};
pub use trees::{condensed_table, linkage_table};
pub use validity::{Dbcv, Validity};

use crate::{Device, threads};

/// The settings of exact HDBSCAN. They mean what they do in scikit-learn, and have its defaults.
///
/// The result depends on neither the order of the rows, the device nor the number of threads.
///
/// ```
/// use spanwood::{Device, Hdbscan, Metric, Points};
///
/// let vectors: [f32; 12] = [1.0, 0.0, 9.0, 0.1, 5.0, 0.2, 0.0, 1.0, 0.1, 7.0, 0.1, 3.0];
/// let clustering = Hdbscan::new()
///     .min_cluster_size(3)
///     .min_samples(2)
///     .metric(Metric::Cosine)
///     .device(Device::Cpu)
///     .fit(Points::new(&vectors, 2)?)?;
/// assert_eq!(clustering.labels(), [0, 0, 0, 1, 1, 1]);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Hdbscan {
    min_cluster_size: usize,
    min_samples: Option<usize>,
    metric: Metric,
    alpha: f64,
    selector: Selector,
    search: Search,
    device: Device,
    threads: Option<usize>,
}

impl Default for Hdbscan {
    fn default() -> Self {
        Self {
            min_cluster_size: 5,
            min_samples: None,
            metric: Metric::Euclidean,
            alpha: 1.0,
            selector: Selector::default(),
            search: Search::Auto,
            device: Device::Auto,
            threads: None,
        }
    }
}

impl Hdbscan {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The fewest rows that make a cluster: at least 2, and 5 by default.
    pub fn min_cluster_size(mut self, rows: usize) -> Self {
        self.min_cluster_size = rows;
        self
    }

    /// The rows within a point's core distance, counting the point itself.
    /// More makes more points noise. By default, the minimum cluster size.
    pub fn min_samples(mut self, rows: usize) -> Self {
        self.min_samples = Some(rows);
        self
    }

    /// The distance between points. Euclidean by default.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metric = metric;
        self
    }

    /// What a distance is divided by before it is compared with core distances:
    /// from 10⁻⁶ to 10⁶, and 1 by default. Under the haversine metric it must be 1.
    pub fn alpha(mut self, alpha: f64) -> Self {
        self.alpha = alpha;
        self
    }

    /// How clusters are chosen from the hierarchy. By excess of mass by default.
    pub fn cluster_selection_method(mut self, method: Selection) -> Self {
        self.selector.method = method;
        self
    }

    /// Clusters that part at less than this distance stay one. Zero by default.
    pub fn cluster_selection_epsilon(mut self, distance: f64) -> Self {
        self.selector.epsilon = distance;
        self
    }

    /// Excess of mass passes over clusters that are born at a greater distance than this. There is
    /// no limit by default.
    pub fn cluster_selection_epsilon_max(mut self, distance: f64) -> Self {
        self.selector.epsilon_max = distance;
        self
    }

    /// The most rows in a cluster chosen by excess of mass. There is no limit by default, and a
    /// merge by [`cluster_selection_epsilon`](Self::cluster_selection_epsilon) may exceed it.
    pub fn max_cluster_size(mut self, rows: usize) -> Self {
        self.selector.max_size = rows;
        self
    }

    /// Whether the data as a whole may be the one cluster. Not by default.
    pub fn allow_single_cluster(mut self, allow: bool) -> Self {
        self.selector.allow_root = allow;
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
        self.run(observer, |settings| settings.spanning_tree(points, None, observer))
    }

    fn tree_settings(&self) -> TreeSettings {
        let Self { metric, alpha, search, device, .. } = *self;
        let min_samples = self.min_samples.unwrap_or(self.min_cluster_size);
        TreeSettings { min_samples, metric, alpha, search, device }
    }

    /// Clusters the tree that `find` finds.
    fn run(
        &self,
        observer: Observer,
        find: impl FnOnce(&TreeSettings) -> Result<Found> + Send,
    ) -> Result<Clustering> {
        self.validate()?;
        let settings = self.tree_settings();
        threads::run(self.threads, || {
            let (tree, device, warnings) = find(&settings)?;
            let span = Span::begin(observer, Stage::Hierarchy)?;
            let hierarchy = CondensedTree::new(&tree, self.min_cluster_size, span)?;
            let fitted = self.clone().min_samples(settings.min_samples);
            let clustering =
                Clustering::new(fitted, Arc::new(tree), Arc::new(hierarchy), device, warnings);
            span.report(1.0).map(|()| clustering)
        })
    }

    /// These settings with the `min_samples` of `fitted`, unless they ask for another tree.
    fn for_tree_of(&self, fitted: &Self) -> Result<Self> {
        self.validate()?;
        if let (Some(asked), Some(fitted)) = (self.min_samples, fitted.min_samples) {
            as_fitted("min_samples", asked, fitted)?;
        }
        as_fitted("metric", self.metric, fitted.metric)?;
        as_fitted("alpha", self.alpha, fitted.alpha)?;
        Ok(Self { min_samples: fitted.min_samples, ..self.clone() })
    }

    /// Checks the settings as a fit would, so that a slip is found before the points are loaded.
    ///
    /// # Errors
    /// [`Error::Parameter`] if a setting is out of range.
    pub fn validate(&self) -> Result<()> {
        Error::unless_at_least("min_cluster_size", self.min_cluster_size, 2)?;
        Error::unless_at_least("min_samples", self.min_samples.unwrap_or(1), 1)?;
        Error::unless_at_least("max_cluster_size", self.selector.max_size, 1)?;
        Error::unless_at_least("threads", self.threads.unwrap_or(1), 1)?;
        Error::unless_at_least("cluster_selection_epsilon", self.selector.epsilon, 0.0)?;
        Error::unless_at_least("cluster_selection_epsilon_max", self.selector.epsilon_max, 0.0)?;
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
