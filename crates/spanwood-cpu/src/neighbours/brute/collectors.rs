//! What the queries of a sweep keep.

use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use spanwood_core::{Key, LISTED, ListMemory, NONE, Neighbour, Real};

use super::sweep::Collector;
use crate::neighbours::list::{NeighbourHeap, NeighbourList};
use crate::neighbours::{BestEdge, LabelledPoints};

pub fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each query's `k` nearest points within its radius.
pub struct Nearest<'a, T> {
    pub heaps: Vec<Mutex<NeighbourHeap<T>>>,
    pub k: usize,
    pub rows: &'a [u32],
    pub memory: &'a ListMemory,
}

impl<T: Real> Collector<T> for Nearest<'_, T> {
    fn kept(&self) -> usize {
        self.k
    }

    fn limit(&self, query: usize) -> f64 {
        lock(&self.heaps[query]).limit.to_f64()
    }

    fn offer(&self, query: usize, point: u32, distance: T) -> f64 {
        let mut heap = lock(&self.heaps[query]);
        heap.offer(Neighbour { distance, row: self.rows[point as usize] }, self.memory);
        heap.limit.to_f64()
    }
}

/// Each query's fewest nearest points that reach `min_samples`, and that are at least `listed`.
pub struct Neighbourhoods<'a, T> {
    each: Vec<Mutex<Neighbourhood<T>>>,
    weights: &'a [u32],
    min_samples: usize,
    listed: usize,
}

struct Neighbourhood<T> {
    /// The farthest is on top. A neighbour's row is its point.
    heap: BinaryHeap<Neighbour<T>>,
    /// Their weight, with the query's own.
    weight: usize,
}

impl<'a, T: Real> Neighbourhoods<'a, T> {
    /// For queries of these weights, among points of those.
    pub fn new(
        own: impl Iterator<Item = u32>,
        weights: &'a [u32],
        min_samples: usize,
        listed: usize,
    ) -> Self {
        let room = min_samples.max(listed + 1).min(weights.len());
        let start =
            |own| Neighbourhood { heap: BinaryHeap::with_capacity(room), weight: own as usize };
        Self { each: own.map(start).map(Mutex::new).collect(), weights, min_samples, listed }
    }

    /// A query's core distance, and its nearest points.
    pub fn finish(&self, query: usize) -> (T, NeighbourList<T>) {
        let mut found = lock(&self.each[query]);
        let mut nearest = std::mem::take(&mut found.heap).into_vec();
        nearest.sort_unstable();
        let mut list = NeighbourList::EMPTY;
        for (place, near) in nearest.iter().take(LISTED).enumerate() {
            (list.points[place], list.distances[place]) = (near.row, near.distance);
        }
        while nearest.pop_if(|last| self.is_spare(found.weight, last)).is_some_and(|spare| {
            found.weight -= self.weight(&spare);
            true
        }) {}
        (nearest.last().map_or(T::ZERO, |last| last.distance), list)
    }

    fn weight(&self, neighbour: &Neighbour<T>) -> usize {
        self.weights[neighbour.row as usize] as usize
    }

    /// Whether a neighbourhood of this weight is heavy enough without one neighbour.
    fn is_spare(&self, weight: usize, neighbour: &Neighbour<T>) -> bool {
        weight - self.weight(neighbour) >= self.min_samples
    }

    fn radius(&self, found: &Neighbourhood<T>) -> T {
        match found.weight >= self.min_samples && found.heap.len() >= self.listed {
            true => found.heap.peek().map_or(T::ZERO, |farthest| farthest.distance),
            false => T::FAR,
        }
    }
}

impl<T: Real> Collector<T> for Neighbourhoods<'_, T> {
    fn kept(&self) -> usize {
        self.min_samples.max(self.listed)
    }

    fn limit(&self, query: usize) -> f64 {
        self.radius(&lock(&self.each[query])).to_f64()
    }

    fn offer(&self, query: usize, point: u32, distance: T) -> f64 {
        let found = &mut *lock(&self.each[query]);
        if distance < self.radius(found) {
            let new = Neighbour { distance, row: point };
            found.weight += self.weight(&new);
            let mut waiting = Some(new);
            // The new one takes the place of the first that it makes spare.
            while found.heap.len() + usize::from(waiting.is_some()) > self.listed
                && let Some(&farthest) = found.heap.peek()
                && farthest.distance >= distance
                && self.is_spare(found.weight, &farthest)
            {
                found.weight -= self.weight(&farthest);
                match (waiting.take(), found.heap.peek_mut()) {
                    (Some(new), Some(mut top)) => *top = new,
                    (_, top) => drop(top.map(std::collections::binary_heap::PeekMut::pop)),
                }
            }
            found.heap.extend(waiting);
        }
        self.radius(found).to_f64()
    }
}

/// Each query's cheapest edge to an outsider, unless its component is known to have a cheaper one.
pub struct Outgoing<'a, T> {
    /// For each query, the key to beat, and the outsider that gave it or [`NONE`].
    best: Vec<Mutex<(Key<T>, u32)>>,
    queries: &'a [u32],
    labelled: &'a LabelledPoints<'a, T>,
    /// The bits of the least reachability that any thread has found for each component.
    reaches: Vec<AtomicU64>,
}

impl<'a, T: Real> Outgoing<'a, T> {
    pub fn new(queries: &'a [u32], labelled: &'a LabelledPoints<'a, T>) -> Self {
        let bound = |&query: &u32| labelled.bounds[labelled.components[query as usize] as usize];
        let best = queries.iter().map(|query| Mutex::new((bound(query), NONE))).collect();
        let reaches = labelled.bounds.iter().map(|_| T::FAR.to_f64().to_bits().into()).collect();
        Self { best, queries, labelled, reaches }
    }

    /// Records what the finished sweep has shown of a query's edges.
    pub fn finish(&self, query: usize, edge: &mut BestEdge<T>) {
        let (key, pick) = *lock(&self.best[query]);
        if pick != NONE {
            (edge.pick, edge.key) = (pick, key);
        }
        let floor = self.floor(query, key);
        if floor > edge.floor {
            edge.floor = floor;
        }
    }

    fn core(&self, query: usize) -> T {
        self.labelled.cores[self.queries[query] as usize]
    }

    fn least_reach(&self, query: usize) -> &AtomicU64 {
        &self.reaches[self.labelled.components[self.queries[query] as usize] as usize]
    }

    /// The key from which on a query has no use for an edge. It only falls during a sweep.
    fn floor(&self, query: usize, best: Key<T>) -> Key<T> {
        let reach = T::from_f64(f64::from_bits(self.least_reach(query).load(Relaxed)));
        if reach < best.reach { Key { reach, distance: T::FAR } } else { best }
    }

    fn radius(&self, query: usize, best: Key<T>) -> f64 {
        let (floor, core) = (self.floor(query, best), self.core(query));
        let by_reach = (floor.reach + T::TINY).to_f64() / self.labelled.gain.to_f64();
        // No edge has less reachability than its own end's core distance: it must then be shorter.
        match floor.reach {
            reach if reach > core => by_reach,
            reach if reach == core => floor.distance.to_f64().min(by_reach),
            _ => f64::NEG_INFINITY,
        }
    }
}

impl<T: Real> Collector<T> for Outgoing<'_, T> {
    fn kept(&self) -> usize {
        1
    }

    fn limit(&self, query: usize) -> f64 {
        self.radius(query, lock(&self.best[query]).0)
    }

    fn offer(&self, query: usize, point: u32, distance: T) -> f64 {
        let LabelledPoints { cores, gain, .. } = *self.labelled;
        let key = Key::new(self.core(query).larger(cores[point as usize]), distance, gain);
        let mut best = lock(&self.best[query]);
        if key < self.floor(query, best.0) {
            *best = (key, point);
            // Floats that are not negative order as their bits do.
            self.least_reach(query).fetch_min(key.reach.to_f64().to_bits(), Relaxed);
        }
        self.radius(query, best.0)
    }
}
