//! A query's sorted list and a batch of candidates in shared memory, where a cube merges them.

use cubecl::prelude::*;

use crate::neighbours::heaps::HeapBuffers;
use crate::neighbours::key::{Key, before};
use crate::points::distance::UNITS;

/// The most places of a list that is merged in this way: one for each unit.
const MOST_PLACES: usize = UNITS;

/// Whether these heaps are kept as sorted lists, by merging.
pub fn suits<F>(heaps: &HeapBuffers<F>) -> bool {
    heaps.places <= MOST_PLACES && heaps.keep.is_sorted()
}

/// The list, worst first, and then one place for each unit's candidate.
#[derive(CubeType)]
pub struct SharedList<F: Float> {
    pub ids: SharedMemory<u32>,
    reaches: SharedMemory<F>,
    distances: SharedMemory<F>,
}

#[cube]
impl<F: Float> SharedList<F> {
    pub fn new() -> SharedList<F> {
        SharedList::<F> {
            ids: SharedMemory::<u32>::new(MOST_PLACES + UNITS),
            reaches: SharedMemory::<F>::new(MOST_PLACES + UNITS),
            distances: SharedMemory::<F>::new(MOST_PLACES + UNITS),
        }
    }

    pub fn key(&self, place: usize) -> Key<F> {
        Key::<F> { reach: self.reaches[place], distance: self.distances[place] }
    }

    pub fn set(&mut self, place: usize, id: u32, key: &Key<F>) {
        self.ids[place] = id;
        self.reaches[place] = key.reach;
        self.distances[place] = key.distance;
    }

    /// Makes a list of that many places the best of itself and the first `count` candidates. Each
    /// finds its place by counting those ahead of it. Ties go to the lower id if `by_id`. The whole
    /// cube must call it, between barriers.
    pub fn merge(&mut self, places: usize, count: usize, #[comptime] by_id: bool) {
        let unit = UNIT_POS as usize;
        let (old, new) = (min(unit, places - 1), places + unit);
        let (old_id, old_key) = (self.ids[old], self.key(old));
        let (new_id, new_key) = (self.ids[new], self.key(new));
        let mut ahead_of_old = 0usize.runtime();
        let mut ahead_of_new = 0usize.runtime();
        for place in 0..places + count {
            let other = self.key(place);
            let mut beats_old = place < old;
            let mut beats_new = place < new;
            if comptime!(by_id) {
                let id = self.ids[place];
                beats_old = select(id == old_id, beats_old, id < old_id);
                beats_new = id < new_id;
            }
            ahead_of_old += usize::cast_from(ahead::<F>(&other, &old_key, beats_old));
            ahead_of_new += usize::cast_from(ahead::<F>(&other, &new_key, beats_new));
        }
        sync_cube();
        if unit < places && ahead_of_old < places {
            self.set(places - 1 - ahead_of_old, old_id, &old_key);
        }
        if unit < count && ahead_of_new < places {
            self.set(places - 1 - ahead_of_new, new_id, &new_key);
        }
    }
}

#[cube]
fn ahead<F: Float>(a: &Key<F>, b: &Key<F>, wins_ties: bool) -> bool {
    before::<F>(a, b) || (wins_ties && !before::<F>(b, a))
}
