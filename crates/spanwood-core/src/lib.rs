//! Shared types, the backend traits, and the steps that every backend leaves to the host.
//!
//! This crate is internal and changes without notice: use [`spanwood`](https://docs.rs/spanwood).

mod backend;
mod boruvka;
mod error;
mod frame;
mod kdtree;
mod key;
mod metric;
mod points;
mod progress;
mod real;
mod sites;

pub use backend::{Backend, Index, LISTED, Problem, ReachabilityTree};
pub use boruvka::{NONE, Rounds, boruvka};
pub use error::{Error, Result};
pub use frame::Frame;
pub use kdtree::{KdTree, LEAF};
pub use key::{Edge, Key};
pub use metric::{Metric, Unit};
pub use points::{Coordinate, Points};
pub use progress::{Counter, Observer, Progress, Span, Stage};
pub use real::Real;
pub use sites::{CHAIN, Roster, Sites};
