//! Keeping the nearest of many candidates.

use spanwood_core::{Key, LISTED, NONE, Nearest, Real, Sites, keep_nearest};

use crate::problem::Problem;

/// A site's best few neighbours, best first. Unused places come last and hold [`NONE`].
#[derive(Clone, Copy)]
pub struct List<T> {
    pub sites: [u32; LISTED],
    pub distances: [T; LISTED],
}

impl<T: Real> List<T> {
    pub const EMPTY: Self = Self { sites: [NONE; LISTED], distances: [T::FAR; LISTED] };

    /// The neighbours and their squared distances.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (u32, T)> {
        let places = self.sites.iter().zip(&self.distances);
        places.map_while(|(&site, &distance)| (site != NONE).then_some((site, distance)))
    }

    /// The key that `key` gives one place.
    #[inline(always)]
    pub fn key(&self, place: usize, key: impl Fn(u32, T) -> Key<T>) -> Key<T> {
        match self.sites[place] {
            NONE => Key::FAR,
            site => key(site, self.distances[place]),
        }
    }

    /// Gives a neighbour its place in the order of `key`, unless it comes after them all.
    #[inline]
    pub fn insert(&mut self, site: u32, distance: T, key: impl Fn(u32, T) -> Key<T>) {
        let new = key(site, distance);
        let mut place = LISTED - 1;
        if new >= self.key(place, &key) {
            return;
        }
        while place > 0 && new < self.key(place - 1, &key) {
            self.sites[place] = self.sites[place - 1];
            self.distances[place] = self.distances[place - 1];
            place -= 1;
        }
        (self.sites[place], self.distances[place]) = (site, distance);
    }

    /// The core distance of the site whose nearest neighbours these are, if they weigh enough.
    pub fn core(&self, own: usize, problem: &Problem<T>) -> T {
        let weights = &problem.sites.weights;
        let (mut enclosed, mut radius) = (weights[own] as usize, T::ZERO);
        for (site, distance) in self.iter() {
            if enclosed >= problem.min_samples {
                break;
            }
            (enclosed, radius) = (enclosed + weights[site as usize] as usize, distance);
        }
        radius
    }
}

/// Whether one edge to a site comes before another: by key, and then by the sites' coordinates.
#[inline]
pub fn precedes<T: Real>(sites: &Sites<T>, a: (Key<T>, u32), b: (Key<T>, u32)) -> bool {
    a.0 < b.0 || a.0 == b.0 && sites.site(a.1 as usize) < sites.site(b.1 as usize)
}

/// Finds the distance of some rank among many, in about constant time for each.
pub struct Selector<T> {
    /// Each distance that may matter, and how many times it counts.
    distances: Vec<(T, u32)>,
    /// The sum of those counts.
    held: usize,
    rank: usize,
    /// Only distances below this can still change the result.
    pub limit: T,
}

impl<T: Real> Selector<T> {
    /// Ranks count from 1. The result is `limit` if fewer than `rank` distances are below it.
    pub fn new(rank: usize, limit: T) -> Self {
        let limit = if rank == 0 { T::ZERO } else { limit };
        Self { distances: Vec::new(), held: 0, rank, limit }
    }

    /// Counts a distance `weight` times, which is at least once.
    #[inline]
    pub fn offer(&mut self, distance: T, weight: u32) {
        if distance >= self.limit {
            return;
        }
        self.distances.push((distance, weight));
        self.held += weight as usize;
        let first_chance = self.limit == T::FAR && self.held >= self.rank;
        if first_chance || self.held >= 2 * self.rank {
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

    /// The distances up to the result, or all that were below the limit if those are too few.
    pub fn take(&mut self) -> Nearest<T> {
        self.finish();
        std::mem::take(&mut self.distances)
    }

    fn tighten(&mut self) {
        self.limit = keep_nearest(&mut self.distances, self.rank);
        self.held = self.rank;
    }
}
