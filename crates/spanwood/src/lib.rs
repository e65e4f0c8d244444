//! Exact clustering by spanning trees, on any GPU or CPU.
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
//! build with it also runs on a machine that has none.

mod blocks;
mod device;
mod disjoint_sets;
mod forest;
mod graph;
mod hdbscan;
mod kmeans;
mod linkage;
mod model;
mod prefetch;
pub mod stitch;
mod successors;
pub mod superpixels;
mod warning;

pub use device::{Device, DeviceStatus, devices};
pub use forest::{Forest, SpanningForest};
pub use graph::{Graph, NodeId, Weight};
#[doc(hidden)]
pub use hdbscan::Search;
pub use hdbscan::{
    Clustering, Dbcv, Hdbscan, INFINITE, MISSING, NOISE, Prediction, Predictor, Selection,
    TreeEdge, Validity,
};
pub use kmeans::{KMeans, Partition};
pub use linkage::{Linkage, Merge, SingleLinkage};
pub use model::Model;
use spanwood_core::threads;
pub use spanwood_core::{Coordinate, Error, Init, Metric, Points, Progress, Stage};
pub use successors::{Components, Successors};
pub use warning::Warning;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;

/// For the command and the Python package alone. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use spanwood_core::threads;

    pub use crate::device::{OnHost, Ran, download, duplicate, place};
    pub use crate::forest::forest;
    pub use crate::hdbscan::{Bar, Icicle, condensed_table, icicle, linkage_table};
    pub use crate::hdbscan::{SparseDistances, row_tables, tree_table};
    pub use crate::kmeans::{centre_distances, into_parts, without_distances};
    pub use crate::model::{Centres, Columns, Floats, Rule};
    pub use crate::successors::cycles;

    /// HDBSCAN and k-means on a table that is held in pieces.
    pub mod blocks {
        pub use crate::blocks::{Centres, Chunks, Handle, Parcel, Scheduler};
        pub use crate::blocks::{hdbscan, kmeans, labels, run};
    }
}
