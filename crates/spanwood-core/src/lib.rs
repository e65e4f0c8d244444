//! Shared types, the backend traits, and the steps that both backends take on the host.
//!
//! This crate is internal and changes without notice: use [`spanwood`](https://docs.rs/spanwood).

mod array;
mod backend;
mod block;
mod boruvka;
mod error;
mod frame;
mod graph;
mod image;
mod index;
mod key;
mod kind;
mod kmeans;
mod lazy;
mod memory;
mod metric;
mod nearest;
mod points;
mod progress;
mod reader;
mod real;
mod sites;
pub mod stop;
mod sum;
pub mod superpixels;
mod survey;
pub mod threads;
mod unit;

pub use array::{Array, CardMemory, CardSpan, Memory, PIECE, Runs, Stored, pieces};
pub use backend::{
    Backend, LEAF, LISTED, Partitions, ReachabilityTree, Request, Search, Trees, by_tree,
    lists_hold_cores,
};
pub use block::{Block, Nearest};
pub use boruvka::{EdgeRounds, NONE, Rank, Rounds, boruvka, forest, peel};
pub use error::{Error, Result};
pub use frame::Frame;
pub use graph::{Cycles, EdgeList, Forest, MAX_ITEMS, check_count, check_nodes, check_weights};
pub use image::{Depth, Format, Image, Sample, Samples, Tiles};
pub use index::{Cores, GroupIndex, Groups, Index, Link, References, Searches};
pub use key::{Edge, Key};
pub use kind::{Element, Kind};
pub use kmeans::{
    Fit, Grid, Init, Layout, Lloyd, Outcome, Plan, Random, Table, Task, Weights, farthest, kmeans,
    sample_rows,
};
pub use lazy::Lazy;
pub use memory::{Growth, reserve};
pub use metric::{Metric, Norm};
pub use nearest::keep_nearest;
pub use points::{Coordinate, MAX_COLUMNS, Points};
pub use progress::{Counter, Observer, Progress, Span, Stage};
pub use reader::Reader;
pub use real::{Real, magnitude};
pub use sites::{CHAIN, SAMPLE, Sites};
pub use sum::{PLACES, Sum, Total};
pub use survey::{Roster, Survey, ceiling, stride};
pub use unit::Unit;
