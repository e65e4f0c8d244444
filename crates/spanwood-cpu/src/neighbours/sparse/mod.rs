//! Search among sparse rows, by Euclidean distance, in memory that is linear in their values.
//!
//! An inverted index ([`filter`]) bounds a query's distance to every point. The few points that it
//! leaves are measured ([`scan`]) by the one distance, with the bits that they would have dense.

pub mod filter;
pub mod groups;
pub mod index;
pub mod scan;

use spanwood_core::{
    CheapestEdge, CoreDistances, Key, LISTED, ListBatch, ListMemory, NONE, Neighbour, Radius,
    Result, Span, SparsePoints, SparseRows,
};

use self::scan::{Scan, Scanner};
use super::list::{NeighbourHeap, NeighbourList, RankSelector};
use super::{BestEdge, KnownEdges, LabelledPoints, Reachability, Searcher};
use crate::GRAIN;
use crate::simd::Scalar;

pub struct SparseSearch<'a, T> {
    scanner: Scanner<'a, T>,
    points: &'a SparsePoints<T>,
    /// The queries, unless they are the points.
    new_queries: Option<&'a SparseRows<T>>,
}

impl<T: Scalar> SparseSearch<'_, T> {
    fn queries(&self) -> &SparseRows<T> {
        self.new_queries.unwrap_or(&self.points.table)
    }

    fn every_query(&self) -> Vec<u32> {
        (0..self.queries().len() as u32).collect()
    }

    /// The answers of some queries, each of which meets all the points but itself.
    fn each<R: Send>(
        &self,
        queries: &[u32],
        span: Span,
        answer: impl Fn(u32, Scan<T>) -> R + Sync,
    ) -> Result<Vec<R>> {
        self.scanner.each(self.queries(), queries, span, |query, mut scan| {
            if self.new_queries.is_none() {
                scan.exclude(query);
            }
            answer(query, scan)
        })
    }

    /// The radius that holds this much weight.
    fn radius_of(&self, scan: &mut Scan<T>, weight: usize) -> T {
        let mut selector = RankSelector::new(weight, T::FAR);
        scan.run(selector.limit, |point, distance| {
            selector.offer(distance, self.points.weights[point as usize]);
            selector.limit.to_f64()
        });
        selector.finish()
    }
}

/// The squared distance beyond which an edge comes after this key, if one end has this core distance.
fn limit<T: Scalar>(key: Key<T>, core: T, gain: T) -> f64 {
    match key.reach > core {
        true => (key.reach + T::TINY).to_f64() / gain.to_f64(),
        false => key.distance.to_f64(),
    }
}

/// A query's best points in the order of `key`, which is never below its core distance.
fn best_list<T: Scalar>(
    mut scan: Scan<T>,
    [core, gain]: [T; 2],
    key: impl Fn(u32, T) -> Key<T> + Copy,
) -> NeighbourList<T> {
    let mut list = NeighbourList::EMPTY;
    scan.run(T::FAR, |point, distance| {
        list.insert(point, distance, key);
        limit(list.key(LISTED - 1, key), core, gain)
    });
    list
}

impl<T: Scalar> Searcher<T> for SparseSearch<'_, T> {
    fn nearest(
        &self,
        k: usize,
        radius: Radius<T>,
        memory: &ListMemory,
        span: Span,
    ) -> Result<Vec<ListBatch<T>>> {
        let rows = &self.points.rows;
        let lists = self.each(&self.every_query(), span, |query, mut scan| {
            let own = if self.new_queries.is_some() { query } else { rows[query as usize] };
            let mut heap = NeighbourHeap::new(k, radius.of(own));
            scan.run(heap.limit, |point, distance| {
                heap.offer(Neighbour { distance, row: rows[point as usize] }, memory);
                heap.limit.to_f64().max(0.0)
            });
            (own, heap.take())
        })?;
        memory.check()?;
        let (mut lists, mut batches) = (lists.into_iter(), Vec::new());
        while let next @ [_, ..] = &lists.as_slice()[..lists.len().min(GRAIN)] {
            let mut batch = ListBatch::with_capacity(next.iter().map(|(_, list)| list.len()).sum());
            lists.by_ref().take(GRAIN).for_each(|(row, list)| batch.push(row, list));
            batches.push(batch);
        }
        Ok(batches)
    }

    fn core_distances(&self, min_samples: usize, span: Span) -> Result<Vec<T>> {
        self.each(&self.every_query(), span, |query, mut scan| {
            let own = self.new_queries.map_or_else(|| self.points.weights[query as usize], |_| 0);
            self.radius_of(&mut scan, min_samples.saturating_sub(own as usize))
        })
    }

    fn cheapest_edges(
        &self,
        &Reachability { cores: ref of_points, gain, .. }: &Reachability<T>,
        cores: CoreDistances<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>> {
        let row = |point: u32| self.points.table.row(point as usize);
        self.each(&self.every_query(), span, |query, mut scan| {
            let core = match cores {
                CoreDistances::Given(all) => all[query as usize],
                CoreDistances::MinSamples(weight) => self.radius_of(&mut scan, weight),
            };
            let (mut key, mut best) = (Key::FAR, NONE);
            scan.run(T::FAR, |point, distance| {
                let new = Key::new(core.larger(of_points[point as usize]), distance, gain);
                if best == NONE || new < key || new == key && row(point).compare(row(best)).is_lt()
                {
                    (key, best) = (new, point);
                }
                limit(key, core, gain)
            });
            CheapestEdge { row: self.points.rows[best as usize], key, core }
        })
    }

    fn lists(&self, _: usize, span: Span) -> Result<Vec<NeighbourList<T>>> {
        let gain = T::from_f64(1.0);
        let key = |_, distance| Key::new(T::ZERO, distance, gain);
        self.each(&self.every_query(), span, |_, scan| best_list(scan, [T::ZERO, gain], key))
    }

    fn outgoing_edges(
        &self,
        &LabelledPoints { cores, gain, components, .. }: &LabelledPoints<T>,
        active: &[u32],
        known: &mut KnownEdges<T>,
        span: Span,
    ) -> Result<()> {
        let found = self.each(active, span, |own, mut scan| {
            scan.exclude_component(components, components[own as usize]);
            let core = cores[own as usize];
            let key =
                |point: u32, distance| Key::new(core.larger(cores[point as usize]), distance, gain);
            let list = best_list(scan, [core, gain], key);
            let floor = list.key(LISTED - 1, key);
            (list, BestEdge { pick: list.points[0], key: list.key(0, key), floor })
        })?;
        for (&point, found) in active.iter().zip(found) {
            (known.lists[point as usize], known.best[point as usize]) = found;
        }
        Ok(())
    }
}
