//! Brute-force search, for many dimensions: bounds discard, and the one distance decides.
//!
//! The points are [partitioned](partition) into leaves. In a [`sweep`](mod@sweep), a query skips the
//! leaves that a [`projection`] shows to be too far, and an 8-bit matrix product [filters](filter)
//! the points of the others. Borůvka's rounds also skip by the first sweep's [`group_bounds`].

mod collectors;
mod filter;
mod framing;
mod group_bounds;
mod leaf_search;
mod partition;
mod projection;
mod query_edges;
mod sweep;
mod task;

use std::sync::Mutex;

use spanwood_core::parallel::*;
use spanwood_core::threads::lock;
use spanwood_core::{
    CheapestEdge, CoreDistances, LISTED, ListBatch, ListMemory, Norm, Radius, Result, Span,
    UniquePoints, lists_hold_cores, reserve, stop, table,
};

use self::collectors::{Nearest, Neighbourhoods, Outgoing};
pub use self::filter::{Panels, Tile};
pub use self::framing::*;
use self::group_bounds::GroupBounds;
pub use self::partition::Partition;
use self::sweep::{Sweep, SweepQueries, sweep};
use super::list::{NeighbourHeap, NeighbourList, RankSelector};
use super::{CoresAndLists, KnownEdges, LabelledPoints, Reachability, Searcher};
use crate::GRAIN;
use crate::simd::{InstructionSet, Scalar};

/// The most distances that are held for each point, in all. With more, queries go in batches.
const HELD: usize = 96;

#[derive(Clone, Copy)]
pub struct BruteForce<'a, T> {
    pub instructions: InstructionSet,
    pub points: &'a UniquePoints<T>,
    pub norm: Norm,
    pub partition: &'a Partition<T>,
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

    /// Each query's core distance, and its list if that is wanted.
    fn neighbourhoods(
        &self,
        min_samples: usize,
        with_lists: bool,
        span: Span,
    ) -> Result<(Vec<T>, Vec<NeighbourList<T>>)> {
        let (all, weights) = (self.every_query(), &self.points.weights);
        let (count, leaves) = (all.len(), self.partition.leaves.len());
        let mut noted = with_lists.then(|| GroupBounds::new(count, leaves)).transpose()?;
        let lists = (0..if with_lists { count } else { 0 }).map(|_| NeighbourList::EMPTY);
        let (lists, mut cores) = (Vec::from_iter(lists.map(Mutex::new)), vec![T::ZERO; count]);
        let by_lists = with_lists && lists_hold_cores(min_samples, count);
        let held = if by_lists { 0 } else { RankSelector::<T>::room(min_samples) };
        let kept = min_samples.max(if with_lists { LISTED } else { 0 });
        // Points of one batch should share leaves, so that their pairs are multiplied once.
        let order = if self.new_queries.is_some() { &all } else { &self.partition.order };
        let batch = (HELD * weights.len() / held.max(1)).max(128);
        for (done, queries) in (0..).step_by(batch).zip(order.chunks(batch)) {
            let bytes = queries.len() * held.min(weights.len()) * size_of::<[T; 2]>();
            reserve(bytes, format_args!("the neighbours of {} rows", queries.len()))?;
            let selectors = queries.iter().filter(|_| !by_lists).map(|&query| {
                let rank =
                    min_samples.saturating_sub(self.queries().weights[query as usize] as usize);
                Mutex::new((RankSelector::new(rank, T::FAR), T::FAR))
            });
            let collector = Neighbourhoods {
                queries,
                lists: &lists,
                selectors: selectors.collect(),
                weights,
                kept,
            };
            let span = span.share(done..done + queries.len(), count);
            Sweep::new(*self, self.alone(queries, &all), &collector).run(noted.as_mut(), span)?;
            let found = table(queries.len(), |at| match collector.selectors.get(at) {
                Some(selector) => lock(selector).0.finish(),
                None => {
                    let point = queries[at] as usize;
                    lock(&lists[point]).core(point, weights, min_samples)
                }
            });
            queries.iter().zip(found).for_each(|(&query, core)| cores[query as usize] = core);
        }
        if let Some(noted) = noted {
            self.partition.group_bounds.get_or_init(|| noted);
        }
        Ok((cores, lists.into_iter().map(|list| *lock(&list)).collect()))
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
        let collector = Nearest { heaps, k, rows: &self.points.rows, memory };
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
        Ok(self.neighbourhoods(1, true, span)?.1)
    }

    fn core_distances(&self, min_samples: usize, span: Span) -> Result<Vec<T>> {
        Ok(self.neighbourhoods(min_samples, false, span)?.0)
    }

    fn core_distances_and_lists(
        &self,
        _: &[u32],
        min_samples: usize,
        span: Span,
    ) -> Result<CoresAndLists<T>> {
        self.neighbourhoods(min_samples, true, span).map(|(cores, lists)| (cores, Some(lists)))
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
        let collector = Outgoing::new(active, labelled);
        sweep(*self, SweepQueries::Among(active, labelled.components), &collector, span)?;
        for (query, &point) in active.iter().enumerate() {
            collector.finish(query, &mut known.best[point as usize]);
        }
        Ok(())
    }
}
