//! Each query's cheapest edge to a point, by brute force.
//!
//! One sweep finds both the point's core distance and its edge. Until the core distance is known,
//! it keeps each point that would be the best for some value of it, and those are few.

use std::sync::Mutex;

use spanwood_core::{CheapestEdge, Cores, Frame, Index, Key, Real, References, Result, Span};

use super::sweep::{Collector, Queries, sweep};
use super::{BruteForce, lock};
use crate::neighbours::index::problem_and_queries;
use crate::neighbours::list::{RankSelector, precedes};
use crate::simd::{InstructionSet, Scalar};

/// About the most distances that a batch's selectors hold.
const HELD: usize = 1 << 20;

pub struct BruteForceIndex<T> {
    instructions: InstructionSet,
    references: References<T>,
    frame: Frame<T>,
}

impl<T: Scalar> BruteForceIndex<T> {
    pub fn new(instructions: InstructionSet, references: References<T>) -> Self {
        let frame = Frame::new(&references.points.coordinates, references.points.stride);
        Self { instructions, references, frame }
    }
}

impl<T: Scalar> Index<T> for BruteForceIndex<T> {
    fn cheapest_edges(
        &self,
        queries: Vec<T>,
        cores: Cores<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>> {
        let references = &self.references;
        let (problem, queries) = problem_and_queries(references, queries, cores);
        let search = BruteForce::new(self.instructions, &problem, &self.frame);
        let mut links = Vec::with_capacity(queries.len());
        for batch in queries.rows.chunks((HELD / (2 * problem.min_samples + 16)).max(128)) {
            let candidates = batch.iter().map(|&query| {
                let given =
                    if let Cores::Given(all) = cores { all[query as usize] } else { T::ZERO };
                let selector = RankSelector::new(problem.min_samples, T::FAR);
                Mutex::new(Candidates { given, selector, edges: Vec::new() })
            });
            let collector = CheapestEdges { references, candidates: candidates.collect() };
            let span = span.share(links.len()..links.len() + batch.len(), queries.len());
            sweep(search, Queries::Apart(batch, &queries), &collector, span)?;
            links.extend(
                collector.candidates.iter().map(|candidates| lock(candidates).finish(references)),
            );
        }
        Ok(links)
    }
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
    fn finish(&mut self, references: &References<T>) -> CheapestEdge<T> {
        let core = self.given.larger(self.selector.finish());
        let edges = (self.edges.iter())
            .map(|&(key, point)| (Key { reach: key.reach.larger(core), ..key }, point));
        let best = edges.reduce(|a, b| if precedes(&references.points, b, a) { b } else { a });
        let (key, point) = best.expect("the first point passes an open filter");
        CheapestEdge { row: references.points.rows[point as usize], key, core }
    }
}

struct CheapestEdges<'a, T> {
    references: &'a References<T>,
    candidates: Vec<Mutex<Candidates<T>>>,
}

impl<T: Real> Collector<T> for CheapestEdges<'_, T> {
    fn offer(&self, query: usize, point: u32, distance: T) -> f64 {
        let References { points, cores, gain, .. } = self.references;
        let Candidates { given, selector, edges } = &mut *lock(&self.candidates[query]);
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
        // A point whose distance alone gives a higher reach is also the further, so it is beaten.
        let least = edges.iter().fold(T::FAR, |least, (key, _)| least.smaller(key.reach));
        ((least + T::TINY).to_f64() / gain.to_f64()).max(selector.limit.to_f64())
    }
}
