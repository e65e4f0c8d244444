//! Each query's cheapest edge to a point, by brute force.
//!
//! One sweep finds both the point's core distance and its edge. Until the core distance is known,
//! it keeps each point that would be the best for some value of it, and those are few.

use std::sync::Mutex;

use spanwood_core::threads::lock;
use spanwood_core::{CheapestEdge, CoreDistances, Key, Real, Result, Span, UniquePoints};

use super::BruteForce;
use super::sweep::{Collector, SweepQueries, sweep};
use crate::neighbours::Reachability;
use crate::neighbours::list::{RankSelector, precedes};
use crate::simd::Scalar;

/// About the most distances that a batch's selectors hold.
const HELD: usize = 1 << 20;

pub fn cheapest_edges<T: Scalar>(
    search: BruteForce<T>,
    reachability: &Reachability<T>,
    cores: CoreDistances<T>,
    span: Span,
) -> Result<Vec<CheapestEdge<T>>> {
    let (points, queries) = (search.points, search.queries());
    let min_samples = if let CoreDistances::MinSamples(weight) = cores { weight } else { 0 };
    let mut edges = Vec::with_capacity(queries.len());
    for batch in queries.rows.chunks((HELD / (2 * min_samples + 16)).max(128)) {
        let candidates = batch.iter().map(|&query| {
            let given =
                if let CoreDistances::Given(all) = cores { all[query as usize] } else { T::ZERO };
            let selector = RankSelector::new(min_samples, T::FAR);
            Mutex::new(Candidates { given, selector, edges: Vec::new() })
        });
        let collector =
            CheapestEdges { points, reachability, min_samples, candidates: candidates.collect() };
        let span = span.share(edges.len()..edges.len() + batch.len(), queries.len());
        sweep(search, SweepQueries::Apart(batch, queries), &collector, span)?;
        edges.extend(collector.candidates.iter().map(|candidates| lock(candidates).finish(points)));
    }
    Ok(edges)
}

/// What one query keeps.
struct Candidates<T> {
    /// Its core distance if that was given, and otherwise zero.
    given: T,
    /// Finds its core distance if that was not given, and otherwise zero.
    selector: RankSelector<T>,
    /// Edges of which none beats another whatever the core distance. Their keys leave that out.
    edges: Vec<(Key<T>, u32)>,
}

impl<T: Real> Candidates<T> {
    fn limit(&self, gain: T) -> f64 {
        if self.edges.is_empty() {
            return f64::INFINITY;
        }
        // A point whose distance alone gives a higher reach is also the further, so it is beaten.
        let least = self.edges.iter().fold(T::FAR, |least, (key, _)| least.smaller(key.reach));
        ((least + T::TINY).to_f64() / gain.to_f64()).max(self.selector.limit.to_f64())
    }

    fn finish(&mut self, points: &UniquePoints<T>) -> CheapestEdge<T> {
        let core = self.given.larger(self.selector.finish());
        let edges = (self.edges.iter())
            .map(|&(key, point)| (Key { reach: key.reach.larger(core), ..key }, point));
        let best = edges.reduce(|a, b| if precedes(points, b, a) { b } else { a });
        let (key, point) = best.expect("the first point passes an open filter");
        CheapestEdge { row: points.rows[point as usize], key, core }
    }
}

struct CheapestEdges<'a, T> {
    points: &'a UniquePoints<T>,
    reachability: &'a Reachability<T>,
    min_samples: usize,
    candidates: Vec<Mutex<Candidates<T>>>,
}

impl<T: Real> Collector<T> for CheapestEdges<'_, T> {
    fn kept(&self) -> usize {
        self.min_samples
    }

    fn limit(&self, query: usize) -> f64 {
        lock(&self.candidates[query]).limit(self.reachability.gain)
    }

    fn offer(&self, query: usize, point: u32, distance: T) -> f64 {
        let (points, Reachability { cores, gain, .. }) = (self.points, self.reachability);
        let mut candidates = lock(&self.candidates[query]);
        let Candidates { given, selector, edges } = &mut *candidates;
        selector.offer(distance, points.weights[point as usize]);
        let new = (Key::new(given.larger(cores[point as usize]), distance, *gain), point);
        // A core distance may level the two reaches, so the winner must not need its lower one.
        let beats = |a: (Key<T>, u32), b: (Key<T>, u32)| {
            a.0.reach <= b.0.reach && precedes(points, (Key { reach: b.0.reach, ..a.0 }, a.1), b)
        };
        if !edges.iter().any(|&kept| beats(kept, new)) {
            edges.retain(|&kept| !beats(new, kept));
            edges.push(new);
        }
        candidates.limit(*gain)
    }
}
