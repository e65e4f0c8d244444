//! A query's list and a lot of candidates in shared memory, where a cube merges them.

use cubecl::prelude::*;
use spanwood_core::LISTED;

use crate::neighbours::key::{Key, before};
use crate::points::distance::UNITS;

/// The list, worst first, and then one place for each unit's candidate.
#[derive(CubeType)]
pub struct Pool<F: Float> {
    pub points: SharedMemory<u32>,
    reaches: SharedMemory<F>,
    distances: SharedMemory<F>,
}

#[cube]
impl<F: Float> Pool<F> {
    pub fn new() -> Pool<F> {
        Pool::<F> {
            points: SharedMemory::<u32>::new(LISTED + UNITS),
            reaches: SharedMemory::<F>::new(LISTED + UNITS),
            distances: SharedMemory::<F>::new(LISTED + UNITS),
        }
    }

    pub fn key(&self, place: usize) -> Key<F> {
        Key::<F> { reach: self.reaches[place], distance: self.distances[place] }
    }

    pub fn set(&mut self, place: usize, point: u32, key: &Key<F>) {
        self.points[place] = point;
        self.reaches[place] = key.reach;
        self.distances[place] = key.distance;
    }

    /// Makes the list the best of itself and the first `count` candidates. Each finds its place by
    /// counting those ahead of it. The whole cube must call it, between barriers.
    pub fn merge(&mut self, count: usize) {
        let unit = UNIT_POS as usize;
        let listed = unit % LISTED;
        let old_point = self.points[listed];
        let old_key = self.key(listed);
        let new_point = self.points[LISTED + unit];
        let new_key = self.key(LISTED + unit);
        let mut ahead_of_old = 0usize.runtime();
        let mut ahead_of_new = 0usize.runtime();
        for place in 0..LISTED + count {
            let other = self.key(place);
            ahead_of_old += usize::cast_from(ahead::<F>(&other, &old_key, place < listed));
            ahead_of_new += usize::cast_from(ahead::<F>(&other, &new_key, place < LISTED + unit));
        }
        sync_cube();
        if unit < LISTED && ahead_of_old < LISTED {
            self.set(LISTED - 1 - ahead_of_old, old_point, &old_key);
        }
        if unit < count && ahead_of_new < LISTED {
            self.set(LISTED - 1 - ahead_of_new, new_point, &new_key);
        }
    }
}

#[cube]
fn ahead<F: Float>(a: &Key<F>, b: &Key<F>, wins_ties: bool) -> bool {
    before::<F>(a, b) || (wins_ties && !before::<F>(b, a))
}
