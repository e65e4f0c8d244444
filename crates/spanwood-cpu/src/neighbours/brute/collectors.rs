//! What the queries of a sweep keep.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use spanwood_core::threads::lock;
use spanwood_core::{Key, LISTED, ListMemory, NONE, Neighbour, Real};

use super::sweep::Collector;
use crate::neighbours::list::{NeighbourHeap, NeighbourList, RankSelector};
use crate::neighbours::{BestEdge, LabelledPoints};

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

/// Each query's list, or its core distance, or both.
pub struct Neighbourhoods<'a, T> {
    pub queries: &'a [u32],
    /// One for each point, or none.
    pub lists: &'a [Mutex<NeighbourList<T>>],
    /// One for each query, with the last distance in its list; or none.
    pub selectors: Vec<Mutex<(RankSelector<T>, T)>>,
    pub weights: &'a [u32],
    pub kept: usize,
}

impl<T: Real> Neighbourhoods<'_, T> {
    /// Adds a point to a query's list, if there are lists, and returns the last distance there.
    fn list(&self, query: usize, new: Option<(u32, T)>) -> T {
        let Some(list) = self.lists.get(self.queries[query] as usize) else { return T::ZERO };
        let mut list = lock(list);
        if let Some((point, distance)) = new {
            list.insert(point, distance, |_, distance| Key { reach: distance, distance: T::ZERO });
        }
        list.distances[LISTED - 1]
    }
}

impl<T: Real> Collector<T> for Neighbourhoods<'_, T> {
    fn kept(&self) -> usize {
        self.kept
    }

    fn limit(&self, query: usize) -> f64 {
        let core = self.selectors.get(query).map_or(T::ZERO, |selector| lock(selector).0.limit);
        self.list(query, None).larger(core).to_f64()
    }

    fn offer(&self, query: usize, point: u32, distance: T) -> f64 {
        let Some(selector) = self.selectors.get(query) else {
            return self.list(query, Some((point, distance))).to_f64();
        };
        let (selector, last) = &mut *lock(selector);
        selector.offer(distance, self.weights[point as usize]);
        if distance < *last {
            *last = self.list(query, Some((point, distance)));
        }
        selector.limit.larger(*last).to_f64()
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
