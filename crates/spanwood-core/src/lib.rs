//! Shared types, the backend traits, and the steps that both backends take on the host.
//!
//! This crate is internal and changes without notice: use [`spanwood`](https://docs.rs/spanwood).

mod array;
mod backend;
mod dbscan;
mod hierarchy;
mod image;
mod kind;
mod kmeans;
pub mod map;
mod mst;
pub mod names;
mod neighbours;
mod pair_sums;
mod points;
mod runtime;
mod sum;
pub mod superpixels;

pub use array::{Array, ArrayAccess, CudaMemory, CudaSpan, Memory, PIECE, Runs, Stored, pieces};
pub use backend::{Backend, Distances};
pub use dbscan::{DbscanLabels, Density};
pub use hierarchy::{Branch, Condensing, DeviceHierarchy, Grids, ReadHierarchy, Tally};
pub use image::{Depth, Format, Image, Sample, Samples, Tiles};
pub use kind::{Bits, Element, Kind};
pub use kmeans::{
    Fit, Grid, Init, Layout, Lloyd, ONE_AT_A_TIME, Outcome, Plan, Random, ScaledRows, Seed,
    SeedSearch, Task, Weights, farthest, kmeans, sample_rows, seed_in_rounds,
};
pub use mst::boruvka::{EdgeRounds, Rank, Rounds, boruvka, forest, pointer_jumping};
pub use mst::disjoint_sets::DisjointSets;
pub use mst::graph::{
    Cycles, EdgeList, Forest, MAX_ITEMS, check_count, check_nodes, check_weights, checked_nodes,
};
pub use mst::tree::{Edge, MstIndex, ReachabilityTree, components_by_spanning_tree, not_core};
pub use neighbours::axes::{Subspace, direction, principal_axes};
pub use neighbours::cells::{CellSearch, NeighbourTable, pairs_in_cells};
pub use neighbours::core_distance::{LISTED, keep_nearest, lists_hold_cores};
pub use neighbours::frame::Frame;
pub use neighbours::groups::{GroupIndex, Groups};
pub use neighbours::index::{
    CheapestEdge, CoreDistances, Index, Queries, Radius, are_core_by_distances, by_rows,
};
pub use neighbours::key::Key;
pub use neighbours::lists::{ListBatch, ListMemory, Neighbour, NeighbourLists};
pub use neighbours::method::{LEAF, Search, by_tree};
pub use neighbours::rows::{Copies, NearestRows, RowListing, RowsWithin};
pub use pair_sums::{Exponent, Length, PairSums, Term};
pub use points::metric::{Embedding, Metric, Norm};
pub use points::prepared::{Prepared, PreparedPoints, prepare_on_host};
pub use points::reader::{Reader, RowQueries};
pub use points::real::{Real, dot, magnitude, vectorised};
pub use points::source::Source;
pub use points::sparse::{SparsePoints, SparseRow, SparseRows};
pub use points::survey::{RowMap, Survey, ceiling, stride};
pub use points::unique::{CHAIN, NONE, SAMPLE, UniquePoints, check_spread};
pub use points::unit::Unit;
pub use points::{Coordinate, MAX_COLUMNS, Points};
pub use runtime::error::{Error, Result, check_total_weight};
pub use runtime::lazy::Lazy;
pub use runtime::memory::{Growth, reserve};
pub use runtime::pages::{release, table, zeroed_table};
pub use runtime::progress::{Counter, Observer, Progress, Span, Stage};
pub use runtime::{parallel, stop, threads};
pub use sum::{PLACES, Sum, Total};
