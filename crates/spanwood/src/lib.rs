//! Exact neighbour search and clustering by spanning trees, on any GPU or CPU.
//!
//! ```
//! use spanwood::{Hdbscan, NOISE, Points};
//!
//! let values = [
//!     0.0, 0.0, 0.1, 0.0, 0.0, 0.1, // a clump
//!     5.0, 5.0, 5.1, 5.0, 5.0, 5.1, // another
//!     40.0, -9.0, // a stray
//! ];
//! let clustering = Hdbscan::new().min_cluster_size(3).fit(Points::new(&values, 2)?)?;
//! assert_eq!(clustering.labels(), [0, 0, 0, 1, 1, 1, NOISE]);
//! # Ok::<(), spanwood::Error>(())
//! ```
//!
//! The default feature `gpu` adds CUDA and wgpu. Their drivers are looked for at run time, so a
//! build with it also runs on a machine that has none. The feature `ndarray` converts that crate's
//! arrays and views to [`Points`], by `try_from`.

mod archive;
pub mod array;
mod counting_sort;
mod dbscan;
mod device;
// For the Python package's Dask estimators alone. It changes without notice.
#[doc(hidden)]
pub mod distributed;
mod fitted;
mod hdbscan;
mod kmeans;
mod labels;
mod map;
mod model;
mod mst;
mod neighbours;
mod precision;
mod prefetch;
mod runtime;
pub mod stitch;
pub mod superpixels;
mod topics;
mod warning;

pub use dbscan::{Dbscan, DbscanClustering, DbscanPrediction};
pub use device::{Device, DeviceStatus, PointsBuf, devices};
pub use hdbscan::{
    Clustering, CondensedEdge, CondensedTable, Dbcv, Hdbscan, Icicle, IcicleBar, IcicleSplit,
    Prediction, Predictor, Selection, SparseDistances, TreeEdge, Validity,
};
pub use kmeans::{CentreDistances, KMeans, Partition};
pub use labels::{INFINITE, MISSING, NOISE};
pub use map::{FittedMap, MapPrediction, MapPredictor, NeighborMap};
pub use model::{CategoricalColumn, ColumnRule, Columns, Model, SavedCentres};
pub use mst::forest::{Forest, SpanningForest};
pub use mst::graph::{Graph, NodeId, Weight};
pub use mst::linkage::{Linkage, Merge, SingleLinkage};
pub use mst::successors::{Components, Successors};
pub use neighbours::sphere::is_longitude_first;
pub use neighbours::{NearestNeighbors, NeighborIndex, Neighbors, StoredNeighbors};
pub use runtime::{cancel_when, check_memory, default_threads, with_threads};
use spanwood_core::threads;
pub use spanwood_core::{Coordinate, Error, Init, Metric, Points, Progress, Search, Stage};
pub use topics::{TopicClustering, TopicPrediction, TopicPredictor, Topics};
pub use warning::Warning;

/// The most columns that dense [`Points`] can have. Sparse ones can have more.
pub const MAX_DENSE_COLUMNS: usize = spanwood_core::MAX_COLUMNS;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
