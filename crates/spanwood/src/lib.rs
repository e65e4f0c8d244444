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

mod archive;
mod counting_sort;
mod device;
mod distributed;
mod hdbscan;
mod kmeans;
mod model;
mod mst;
mod prefetch;
pub mod stitch;
pub mod superpixels;
mod warning;

pub use device::{Device, DeviceStatus, PointsBuf, devices};
pub use hdbscan::{
    Clustering, Dbcv, Hdbscan, INFINITE, MISSING, NOISE, Prediction, Predictor, Selection,
    TreeEdge, Validity,
};
pub use kmeans::{KMeans, Partition};
pub use model::Model;
pub use mst::forest::{Forest, SpanningForest};
pub use mst::graph::{Graph, NodeId, Weight};
pub use mst::linkage::{Linkage, Merge, SingleLinkage};
#[doc(hidden)]
pub use mst::points::Search;
pub use mst::successors::{Components, Successors};
use spanwood_core::threads;
pub use spanwood_core::{Coordinate, Error, Init, Metric, Points, Progress, Stage};
pub use warning::Warning;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;

/// For the command and the Python package alone. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use spanwood_core::threads;

    pub use crate::archive::floats::Floats;
    pub use crate::device::{OnHost, Ran, download, duplicate, place};
    pub use crate::hdbscan::{Bar, Icicle, condensed_table, icicle, linkage_table};
    pub use crate::hdbscan::{SparseDistances, row_tables, tree_table};
    pub use crate::kmeans::{centre_distances, into_parts, without_distances};
    pub use crate::model::{Centres, Columns, Rule};
    pub use crate::mst::forest::forest;
    pub use crate::mst::successors::cycles;

    /// HDBSCAN and k-means on a table that is held in pieces.
    pub mod distributed {
        pub use crate::distributed::{Centres, Chunks, Handle, Message, Scheduler};
        pub use crate::distributed::{hdbscan, kmeans, labels, run};
    }
}
