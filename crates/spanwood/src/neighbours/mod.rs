//! Exact neighbour search, and what the jobs that stand on it share.

pub mod cache;
mod index;
mod results;
pub mod sphere;

pub use index::NeighborIndex;
pub use results::{Neighbors, StoredNeighbors};
use serde::{Deserialize, Serialize};
use spanwood_core::{CHAIN, Error, Metric, Points, Result, Search};

use crate::{Device, threads};

/// The settings of exact neighbour search.
///
/// Neighbours come nearest first, and rows at one distance in their own order. Copies of a row are
/// listed as the rows that they are. The result is the same on any number of threads, and on the CPU
/// and CUDA alike.
///
/// ```
/// use spanwood::{NearestNeighbors, Points};
///
/// let index = NearestNeighbors::new().fit(Points::new(&[0.0, 3.0, 3.0, 10.0], 1)?)?;
///
/// let others = index.k_nearest(None, 2)?;
/// assert_eq!(others.of(1), (&[2, 0][..], &[0.0, 3.0][..]));
///
/// let near = index.within_radius(Some(Points::new(&[4.0, 20.0], 1)?), 4.0)?;
/// assert_eq!((near.starts(), near.indices()), (&[0, 3, 3][..], &[1, 2, 0][..]));
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct NearestNeighbors {
    metric: Metric,
    search: Search,
    device: Device,
    threads: Option<usize>,
}

impl NearestNeighbors {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The distance between points: any but [`Metric::Precomputed`]. Euclidean by default.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metric = metric;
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

    /// Checks the points and copies them, for any number of searches.
    ///
    /// # Errors
    /// If a row is not finite, the metric cannot take one (all zeros under cosine, degrees under
    /// haversine), or the device is absent.
    pub fn fit(&self, points: Points) -> Result<NeighborIndex> {
        if self.metric == Metric::Precomputed {
            return Err(Error::parameter("metric", self.metric, "one between points"));
        }
        threads::run(self.threads, || NeighborIndex::new(self.clone(), points))
    }
}

/// About how long one CPU thread would take to find the neighbours of every row, and their tree.
pub(crate) fn seconds(rows: usize, width: usize) -> f64 {
    let (count, columns) = (rows as f64, width as f64);
    let all_pairs = count * (count + 1500.0) * (columns + 30.0) * 4e-11;
    match width {
        ..=CHAIN => all_pairs.min(count * 6e-7 * 1.5f64.powf(columns)),
        _ => all_pairs,
    }
}
