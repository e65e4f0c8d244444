//! Keeping the nearest of many candidates.

use std::collections::BinaryHeap;

use spanwood_core::{Key, LISTED, ListMemory, NONE, Neighbour, Real, UniquePoints, keep_nearest};

/// A point's best few neighbours, best first. Unused places come last and hold [`NONE`].
#[derive(Clone, Copy)]
pub struct NeighbourList<T> {
    pub points: [u32; LISTED],
    pub distances: [T; LISTED],
}

impl<T: Real> NeighbourList<T> {
    pub const EMPTY: Self = Self { points: [NONE; LISTED], distances: [T::FAR; LISTED] };

    /// The neighbours and their squared distances.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (u32, T)> {
        let places = self.points.iter().zip(&self.distances);
        places.map_while(|(&point, &distance)| (point != NONE).then_some((point, distance)))
    }

    /// No unlisted point is nearer than this, in a list of nearest neighbours. One that was asked
    /// for fewer than [`LISTED`] repeats its last distance in the last place.
    pub fn radius(&self) -> T {
        self.distances[LISTED - 1]
    }

    /// The key that `key` gives one place.
    #[inline(always)]
    pub fn key(&self, place: usize, key: impl Fn(u32, T) -> Key<T>) -> Key<T> {
        match self.points[place] {
            NONE => Key::FAR,
            point => key(point, self.distances[place]),
        }
    }

    /// Gives a neighbour its place in the order of `key`, unless it comes after them all.
    #[inline]
    pub fn insert(&mut self, point: u32, distance: T, key: impl Fn(u32, T) -> Key<T>) {
        let new = key(point, distance);
        let mut place = LISTED - 1;
        if new >= self.key(place, &key) {
            return;
        }
        while place > 0 && new < self.key(place - 1, &key) {
            self.points[place] = self.points[place - 1];
            self.distances[place] = self.distances[place - 1];
            place -= 1;
        }
        (self.points[place], self.distances[place]) = (point, distance);
    }

    /// The core distance of the point whose nearest neighbours these are, if they weigh enough.
    pub fn core(&self, own: usize, weights: &[u32], min_samples: usize) -> T {
        let (mut enclosed, mut radius) = (weights[own] as usize, T::ZERO);
        for (point, distance) in self.iter() {
            if enclosed >= min_samples {
                break;
            }
            (enclosed, radius) = (enclosed + weights[point as usize] as usize, distance);
        }
        radius
    }
}

/// Whether one edge to a point comes before another: by key, and then by the points' coordinates.
#[inline]
pub fn precedes<T: Real>(points: &UniquePoints<T>, a: (Key<T>, u32), b: (Key<T>, u32)) -> bool {
    a.0 < b.0 || a.0 == b.0 && points.point(a.1 as usize) < points.point(b.1 as usize)
}

/// Finds the distance of some rank among many, in about constant time for each.
pub struct RankSelector<T> {
    /// Each distance that may matter, for as long as all count once, which halves their memory.
    distances: Vec<T>,
    /// From then on, each with how many times it counts.
    weighted: Vec<(T, u32)>,
    /// The sum of the counts.
    held: usize,
    rank: usize,
    /// Only distances below this can still change the result.
    pub limit: T,
}

impl<T: Real> RankSelector<T> {
    /// Ranks count from 1. The result is `limit` if fewer than `rank` distances are below it.
    pub fn new(rank: usize, limit: T) -> Self {
        let limit = if rank == 0 { T::ZERO } else { limit };
        let distances = Vec::with_capacity(Self::room(rank).min(4096));
        Self { distances, weighted: Vec::new(), held: 0, rank, limit }
    }

    /// The most distances that are held to find one of this rank.
    pub fn room(rank: usize) -> usize {
        rank + rank.div_ceil(2)
    }

    /// Counts a distance `weight` times, which is at least once.
    #[inline]
    pub fn offer(&mut self, distance: T, weight: u32) {
        if distance >= self.limit {
            return;
        }
        if weight == 1 && self.weighted.is_empty() {
            self.distances.push(distance);
        } else {
            let once = std::mem::take(&mut self.distances);
            self.weighted.reserve_exact(once.capacity());
            self.weighted.extend(once.into_iter().map(|distance| (distance, 1)));
            self.weighted.push((distance, weight));
        }
        self.held += weight as usize;
        let first_chance = self.limit == T::FAR && self.held >= self.rank;
        if first_chance || self.held >= Self::room(self.rank) {
            self.tighten();
        }
    }

    /// The result, once every distance below the limit has been offered.
    pub fn finish(&mut self) -> T {
        if self.held >= self.rank.max(1) {
            self.tighten();
        }
        self.limit
    }

    fn tighten(&mut self) {
        self.limit = if self.weighted.is_empty() {
            // Floats that are not negative order as their bits do.
            let order = |distance: &T| distance.to_f64().to_bits();
            let last = *self.distances.select_nth_unstable_by_key(self.rank - 1, order).1;
            self.distances.truncate(self.rank);
            last
        } else {
            keep_nearest(&mut self.weighted, self.rank)
        };
        self.held = self.rank;
    }
}

/// Keeps the `k` nearest of the points within a radius, with ties going to the lower row.
pub struct NeighbourHeap<T> {
    /// The farthest is on top.
    neighbours: BinaryHeap<Neighbour<T>>,
    k: usize,
    /// Only distances up to this can still change the result.
    pub limit: T,
}

impl<T: Real> NeighbourHeap<T> {
    pub fn new(k: usize, radius: T) -> Self {
        Self { neighbours: BinaryHeap::new(), k, limit: radius }
    }

    /// If `memory` has no room, the heap takes no more.
    #[inline]
    pub fn offer(&mut self, neighbour: Neighbour<T>, memory: &ListMemory) {
        let Self { neighbours, k, limit } = self;
        if neighbour.distance > *limit {
            return;
        }
        let len = neighbours.len();
        if len == neighbours.capacity() && len < *k {
            let more = if *k == usize::MAX { len.max(4) } else { len.max(32).min(*k - len) };
            if *k == usize::MAX && !memory.grow::<T>(more) {
                *limit = T::from_f64(-1.0);
                return;
            }
            neighbours.reserve_exact(more);
        }
        if len < *k {
            neighbours.push(neighbour);
        } else if let Some(mut farthest) = neighbours.peek_mut().filter(|top| neighbour < **top) {
            *farthest = neighbour;
        }
        if let Some(farthest) = neighbours.peek().filter(|_| neighbours.len() == *k) {
            *limit = farthest.distance;
        }
    }

    /// The neighbours, in no order.
    pub fn take(&mut self) -> Vec<Neighbour<T>> {
        std::mem::take(&mut self.neighbours).into_vec()
    }
}
