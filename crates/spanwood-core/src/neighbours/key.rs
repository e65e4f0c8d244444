//! The order of edges under mutual reachability.

use std::cmp::Ordering;

use crate::Real;

/// What edges are compared by: reachability, then distance. Both are squared.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Key<T> {
    /// The largest of the two core distances and the distance times the gain.
    pub reach: T,
    /// The distance between the two ends.
    pub distance: T,
}

impl<T: Real> Key<T> {
    /// After every edge's key.
    pub const FAR: Self = Self { reach: T::FAR, distance: T::FAR };

    /// The key of an edge whose ends' larger core distance is `core`.
    ///
    /// It never falls as either argument rises, so lower bounds on them give one on the key.
    #[inline(always)]
    pub fn new(core: T, distance: T, gain: T) -> Self {
        Self { reach: core.larger(distance * gain), distance }
    }
}

impl<T: Real> PartialOrd for Key<T> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(other.lt(self).cmp(&self.lt(other)))
    }

    // Ties in reachability are too common to predict, so this does not branch on them.
    #[inline(always)]
    fn lt(&self, other: &Self) -> bool {
        (self.reach < other.reach) | (self.reach == other.reach) & (self.distance < other.distance)
    }
}
