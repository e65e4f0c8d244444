//! Brute-force search, for many dimensions: a matrix product discards, and the one distance decides.

mod filter;
mod link;
mod sweep;

use std::sync::{Mutex, MutexGuard, PoisonError};

use spanwood_core::{Frame, Key, LISTED, Nearest, Real, Result, Span, UniquePoints};

pub use self::filter::{Floats, RANGE, frame_point, threshold};
pub use self::link::BruteForceIndex;
use self::sweep::{Collector, Queries};
use super::Problem;
use super::list::{NeighbourList, RankSelector};
use crate::mst::rounds::{BestEdge, Searcher, State};
use crate::simd::{InstructionSet, Scalar};

#[derive(Clone, Copy)]
pub struct BruteForce<'a, T> {
    instructions: InstructionSet,
    problem: &'a Problem<T>,
    frame: &'a Frame<T>,
}

impl<'a, T: Scalar> BruteForce<'a, T> {
    pub fn new(instructions: InstructionSet, problem: &'a Problem<T>, frame: &'a Frame<T>) -> Self {
        Self { instructions, problem, frame }
    }

    fn every_point(&self) -> Vec<u32> {
        (0..self.problem.points.len() as u32).collect()
    }

    /// Makes each query's list that of its best outsiders by key.
    fn refill(
        &self,
        lists: &mut [NeighbourList<T>],
        queries: &[u32],
        cores: &[T],
        components: &[u32],
        span: Span,
    ) -> Result<()> {
        let mut wanted = queries.iter().peekable();
        let lists = ((0..).zip(lists))
            .filter(|(point, _)| wanted.next_if_eq(&point).is_some())
            .map(|(_, list)| {
                *list = NeighbourList::EMPTY;
                Mutex::new(list)
            });
        let collector = Lists { lists: lists.collect(), queries, cores, gain: self.problem.gain };
        sweep::sweep(*self, Queries::Among(queries, components), &collector, span)
    }
}

impl<T: Scalar> Searcher<T> for BruteForce<'_, T> {
    fn lists(&self, span: Span) -> Result<Vec<NeighbourList<T>>> {
        // With every point alone and no core distances, the best outsiders are the nearest points.
        let points = self.every_point();
        let mut lists = vec![NeighbourList::EMPTY; points.len()];
        self.refill(&mut lists, &points, &vec![T::ZERO; points.len()], &points, span)?;
        Ok(lists)
    }

    fn cores(&self, span: Span) -> Result<Vec<T>> {
        let points = self.every_point();
        // A batch's selectors hold a few distances for each point, in all.
        let batch = (2 * points.len() / self.problem.min_samples).max(128);
        let mut cores = Vec::with_capacity(points.len());
        for queries in points.chunks(batch) {
            let selector = |&point: &u32| {
                let own = self.problem.points.weights[point as usize] as usize;
                Mutex::new(RankSelector::new(self.problem.min_samples.saturating_sub(own), T::FAR))
            };
            let collector = Selectors {
                selectors: queries.iter().map(selector).collect(),
                weights: &self.problem.points.weights,
            };
            let span = span.share(cores.len()..cores.len() + queries.len(), points.len());
            sweep::sweep(*self, Queries::Among(queries, &points), &collector, span)?;
            cores.extend(collector.selectors.iter().map(|selector| lock(selector).finish()));
        }
        Ok(cores)
    }

    fn nearest(
        &self,
        queries: UniquePoints<T>,
        limits: &[T],
        span: Span,
    ) -> Result<Vec<Nearest<T>>> {
        let selector = |&limit: &T| Mutex::new(RankSelector::new(self.problem.min_samples, limit));
        let collector = Selectors {
            selectors: limits.iter().map(selector).collect(),
            weights: &self.problem.points.weights,
        };
        sweep::sweep(*self, Queries::Apart(&queries.rows, &queries), &collector, span)?;
        Ok(collector.selectors.iter().map(|selector| lock(selector).take()).collect())
    }

    fn rescan(&self, state: &mut State<T>, active: &[u32], span: Span) -> Result<()> {
        let components = &state.components.of;
        self.refill(&mut state.lists, active, &state.cores, components, span)?;
        for &point in active {
            let (list, key) = (&state.lists[point as usize], keys(point, &state.cores, state.gain));
            state.memory[point as usize] = BestEdge {
                pick: list.points[0],
                key: list.key(0, key),
                floor: list.key(LISTED - 1, key),
            };
        }
        Ok(())
    }
}

/// The key of an edge from `own`, given its other end and its distance.
fn keys<T: Real>(own: u32, cores: &[T], gain: T) -> impl Fn(u32, T) -> Key<T> + Copy {
    let core = cores[own as usize];
    move |point, distance| Key::new(core.larger(cores[point as usize]), distance, gain)
}

fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Lists<'a, T> {
    lists: Vec<Mutex<&'a mut NeighbourList<T>>>,
    queries: &'a [u32],
    cores: &'a [T],
    gain: T,
}

impl<T: Real> Collector<T> for Lists<'_, T> {
    fn offer(&self, query: usize, point: u32, distance: T) -> f64 {
        let own = self.queries[query];
        let key = keys(own, self.cores, self.gain);
        let mut list = lock(&self.lists[query]);
        list.insert(point, distance, key);
        let last = list.key(LISTED - 1, key);
        // No edge has less reachability than its own end's core distance: it must then be shorter.
        match last.reach > self.cores[own as usize] {
            true => (last.reach + T::TINY).to_f64() / self.gain.to_f64(),
            false => last.distance.to_f64(),
        }
    }
}

struct Selectors<'a, T> {
    selectors: Vec<Mutex<RankSelector<T>>>,
    weights: &'a [u32],
}

impl<T: Real> Collector<T> for Selectors<'_, T> {
    fn offer(&self, query: usize, point: u32, distance: T) -> f64 {
        let mut selector = lock(&self.selectors[query]);
        selector.offer(distance, self.weights[point as usize]);
        selector.limit.to_f64()
    }
}
