//! HDBSCAN: spanning tree, condensed tree, selection, labels.

mod centres;
mod cluster;
mod clustering;
mod condense;
mod count;
mod cut;
mod fit;
mod geometry;
mod graph;
mod hierarchy;
mod icicle;
mod labels;
mod moments;
mod on_gpu;
mod pair_sums;
mod place;
mod predict;
mod saved;
mod scores;
mod select;
mod trees;
mod validity;
mod weights;

pub use clustering::{Clustering, TreeEdge};
pub use icicle::{Icicle, IcicleBar, IcicleSplit};
pub use predict::{Prediction, Predictor, SparseDistances};
pub use select::Selection;
use serde::{Deserialize, Serialize};
use spanwood_core::names::float;
use spanwood_core::{Metric, Search};
pub use trees::{CondensedEdge, CondensedTable};
pub use validity::{Dbcv, Validity};

use crate::Device;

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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Hdbscan {
    min_cluster_size: usize,
    min_samples: Option<usize>,
    metric: Metric,
    #[serde(with = "float")]
    alpha: f64,
    cluster_selection_method: Selection,
    #[serde(with = "float")]
    cluster_selection_epsilon: f64,
    #[serde(with = "float")]
    cluster_selection_epsilon_max: f64,
    #[serde(with = "float")]
    cluster_selection_persistence: f64,
    max_cluster_size: Option<usize>,
    allow_single_cluster: bool,
    #[serde(with = "float")]
    max_distance: Option<f64>,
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
            cluster_selection_method: Selection::default(),
            cluster_selection_epsilon: 0.0,
            cluster_selection_epsilon_max: f64::INFINITY,
            cluster_selection_persistence: 0.0,
            max_cluster_size: None,
            allow_single_cluster: false,
            max_distance: None,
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
        self.cluster_selection_method = method;
        self
    }

    /// Clusters that part at less than this distance stay one. Zero by default.
    pub fn cluster_selection_epsilon(mut self, distance: f64) -> Self {
        self.cluster_selection_epsilon = distance;
        self
    }

    /// Excess of mass passes over clusters that are born at a greater distance than this. There is
    /// no limit by default.
    pub fn cluster_selection_epsilon_max(mut self, distance: f64) -> Self {
        self.cluster_selection_epsilon_max = distance;
        self
    }

    /// A branch of the hierarchy is merged into its parent unless its highest density, which is
    /// one over a distance, is at least this far above that of its birth. Zero by default.
    pub fn cluster_selection_persistence(mut self, density: f64) -> Self {
        self.cluster_selection_persistence = density;
        self
    }

    /// The most rows in a cluster chosen by excess of mass. There is no limit by default, and a
    /// merge by [`cluster_selection_epsilon`](Self::cluster_selection_epsilon) may exceed it.
    pub fn max_cluster_size(mut self, rows: usize) -> Self {
        self.max_cluster_size = Some(rows).filter(|&rows| rows < usize::MAX);
        self
    }

    /// Whether the data as a whole may be the one cluster. Not by default.
    pub fn allow_single_cluster(mut self, allow: bool) -> Self {
        self.allow_single_cluster = allow;
        self
    }

    /// What stands for a missing distance in a [graph](Self::fit_graph). It is the core distance of
    /// a node with too few neighbours, and the graph's components join there, or after their last
    /// edge if that is later. By default both are errors.
    pub fn max_distance(mut self, distance: f64) -> Self {
        self.max_distance = Some(distance);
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
}
