//! Brute-force search, for many dimensions: a matrix product discards, and the one distance decides.

mod filter;
mod query_edges;
mod sweep;

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use spanwood_core::{
    CheapestEdge, CoreDistances, Frame, Key, LISTED, ListBatch, ListMemory, Neighbour, Norm,
    Radius, Real, Result, Span, UniquePoints, stop,
};

pub use self::filter::{Floats, RANGE, frame_point, threshold};
use self::sweep::{Collector, SweepQueries, sweep};
use super::list::{NeighbourHeap, NeighbourList, RankSelector};
use super::{BestEdge, KnownEdges, LabelledPoints, Reachability, Searcher};
use crate::GRAIN;
use crate::simd::{InstructionSet, Scalar};

#[derive(Clone, Copy)]
pub struct BruteForce<'a, T> {
    pub instructions: InstructionSet,
    pub points: &'a UniquePoints<T>,
    pub norm: Norm,
    pub frame: &'a Frame<T>,
    /// The queries, unless they are the points.
    pub new_queries: Option<&'a UniquePoints<T>>,
}

impl<'a, T: Scalar> BruteForce<'a, T> {
    fn queries(&self) -> &'a UniquePoints<T> {
        self.new_queries.unwrap_or(self.points)
    }

    fn every_query(&self) -> Vec<u32> {
        (0..self.queries().len() as u32).collect()
    }

    /// Some of [`Self::every_query`], each of which meets all the points but itself.
    fn alone<'b>(&self, some: &'b [u32], all: &'b [u32]) -> SweepQueries<'b, T>
    where
        'a: 'b,
    {
        let among = SweepQueries::Among(some, all);
        self.new_queries.map_or(among, |queries| SweepQueries::Apart(some, queries))
    }

    /// Makes each query's list that of its best outsiders by key.
    fn refill(
        &self,
        lists: &mut [NeighbourList<T>],
        queries: &[u32],
        &LabelledPoints { cores, gain, components, .. }: &LabelledPoints<T>,
        span: Span,
    ) -> Result<()> {
        let mut wanted = queries.iter().peekable();
        let lists = ((0..).zip(lists))
            .filter(|(point, _)| wanted.next_if_eq(&point).is_some())
            .map(|(_, list)| {
                *list = NeighbourList::EMPTY;
                Mutex::new(list)
            });
        let collector = Lists { lists: lists.collect(), queries, cores, gain };
        sweep(*self, SweepQueries::Among(queries, components), &collector, span)
    }
}

impl<T: Scalar> Searcher<T> for BruteForce<'_, T> {
    fn nearest(
        &self,
        k: usize,
        radius: Radius<T>,
        memory: &ListMemory,
        span: Span,
    ) -> Result<Vec<ListBatch<T>>> {
        let (all, rows) = (self.every_query(), &self.queries().rows);
        let heap = |&row: &u32| Mutex::new(NeighbourHeap::new(k, radius.of(row)));
        let heaps = rows.iter().map(heap).collect();
        let collector = Heaps { heaps, rows: &self.points.rows, memory };
        sweep(*self, self.alone(&all, &all), &collector, span)?;
        memory.check()?;
        let pieces = collector.heaps.par_chunks(GRAIN).zip(rows.par_chunks(GRAIN));
        let batches = pieces.map(|(heaps, rows)| {
            stop::check();
            let lists = Vec::from_iter(heaps.iter().map(|heap| lock(heap).take()));
            let mut batch = ListBatch::with_capacity(lists.iter().map(Vec::len).sum());
            rows.iter().zip(lists).for_each(|(&row, list)| batch.push(row, list));
            batch
        });
        Ok(batches.collect())
    }

    fn lists(&self, _: usize, span: Span) -> Result<Vec<NeighbourList<T>>> {
        // With every point alone and no core distances, the best outsiders are the nearest points.
        let (all, gain) = (self.every_query(), T::from_f64(1.0));
        let (mut lists, cores) = (vec![NeighbourList::EMPTY; all.len()], &vec![T::ZERO; all.len()]);
        let alone = LabelledPoints { cores, gain, components: &all, bounds: &[] };
        self.refill(&mut lists, &all, &alone, span).map(|()| lists)
    }

    fn core_distances(&self, min_samples: usize, span: Span) -> Result<Vec<T>> {
        let (all, own_weights) = (self.every_query(), &self.queries().weights);
        // A batch's selectors hold a few distances for each point, in all.
        let batch = (2 * self.points.len() / min_samples).max(128);
        let mut cores = Vec::with_capacity(all.len());
        for queries in all.chunks(batch) {
            let selector = |&query: &u32| {
                let rank = min_samples.saturating_sub(own_weights[query as usize] as usize);
                Mutex::new(RankSelector::new(rank, T::FAR))
            };
            let selectors = queries.iter().map(selector).collect();
            let collector = Selectors { selectors, weights: &self.points.weights };
            let span = span.share(cores.len()..cores.len() + queries.len(), all.len());
            sweep(*self, self.alone(queries, &all), &collector, span)?;
            cores.extend(collector.selectors.iter().map(|selector| lock(selector).finish()));
        }
        Ok(cores)
    }

    fn cheapest_edges(
        &self,
        reachability: &Reachability<T>,
        cores: CoreDistances<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>> {
        query_edges::cheapest_edges(*self, reachability, cores, span)
    }

    fn outgoing_edges(
        &self,
        labelled: &LabelledPoints<T>,
        active: &[u32],
        known: &mut KnownEdges<T>,
        span: Span,
    ) -> Result<()> {
        self.refill(&mut known.lists, active, labelled, span)?;
        for &point in active {
            let list = &known.lists[point as usize];
            let key = keys(point, labelled.cores, labelled.gain);
            known.best[point as usize] = BestEdge {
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

struct Heaps<'a, T> {
    heaps: Vec<Mutex<NeighbourHeap<T>>>,
    rows: &'a [u32],
    memory: &'a ListMemory,
}

impl<T: Real> Collector<T> for Heaps<'_, T> {
    fn offer(&self, query: usize, point: u32, distance: T) -> f64 {
        let mut heap = lock(&self.heaps[query]);
        heap.offer(Neighbour { distance, row: self.rows[point as usize] }, self.memory);
        heap.limit.to_f64()
    }
}
