//! A part of a table that is too large to be searched whole.

use crate::{Norm, Search, UniquePoints};

/// Some of a table's points, at the scale of the whole. There is at least one.
#[derive(Clone)]
pub struct Block<T> {
    /// The points, in pseudo-random order. For [`Trees`](crate::Trees), their rows number them from
    /// 0 in any order, and lists of core distances go by those numbers.
    pub points: UniquePoints<T>,
    /// Their distance.
    pub norm: Norm,
    /// How to find neighbours.
    pub search: Search,
}

/// Squared distances, in no order, each with the weight that lies at it.
pub type Nearest<T> = Vec<(T, u32)>;
