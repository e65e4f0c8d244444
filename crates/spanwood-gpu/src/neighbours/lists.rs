//! Lists of neighbouring points, brought to the host a batch at a time.
//!
//! A search within a radius counts each query's points, and keeps them if they are few. The other
//! queries search again, with others of about their count, into lists that are long enough.

use std::collections::BTreeMap;

use cubecl::prelude::*;
use spanwood_core::parallel::*;
use spanwood_core::{ListBatch, ListMemory, NONE, Neighbour, Radius, Result, Span};

use super::Queries;
use super::heaps::Keep;
use super::key::GraphBuffers;
use super::search::Searcher;
use crate::Scalar;

/// The places in the first lists of a search within a radius.
const FIRST_PLACES: usize = 32;
/// About the places that a thread of the host reads at a time.
const GRAIN: usize = 1 << 16;

/// The arguments of [`Index::nearest`](spanwood_core::Index::nearest).
pub struct Wanted<'a, F> {
    pub k: usize,
    pub radius: Radius<'a, F>,
    /// The number of indexed points.
    pub points: usize,
    pub memory: &'a ListMemory,
}

/// A query's place among the points of a search, and its row.
#[derive(Clone, Copy)]
struct Query {
    point: u32,
    row: u32,
}

impl<F: Scalar> Wanted<'_, F> {
    /// Adds the lists of all the queries of a search, whose rows start at `first_row`.
    pub fn fetch<R: Runtime>(
        &self,
        searcher: &Searcher<R, F>,
        first_row: u32,
        batches: &mut Vec<ListBatch<F>>,
        span: Span,
    ) -> Result<()> {
        let device = &searcher.device;
        let (graph, rows) =
            device.run(|| Ok((searcher.plain_graph()?, device.read(&searcher.query_rows)?)))?;
        let queries = (searcher.queries.start as u32..).zip(rows);
        let queries =
            Vec::from_iter(queries.map(|(point, row)| Query { point, row: first_row + row }));
        let mut pass = |keep, places, queries: &[Query], span| {
            self.pass((searcher, &graph), (keep, places), queries, batches, span)
        };
        if self.k < usize::MAX {
            return pass(Keep::Nearest, self.k.min(self.points), &queries, span).map(drop);
        }
        let crowded = pass(Keep::Within, FIRST_PLACES, &queries, span.part(0.0, 0.5))?;
        let mut by_places = BTreeMap::<usize, Vec<Query>>::new();
        for (query, count) in crowded {
            by_places.entry((count + 1).next_power_of_two()).or_default().push(query);
        }
        for (number, (&places, queries)) in by_places.iter().enumerate() {
            let span = span.part(0.5, 1.0).share(number..number + 1, by_places.len());
            pass(Keep::Within, places, queries, span)?;
        }
        Ok(())
    }

    /// Searches from some queries into heaps of one kind and size, and adds their lists. Returns
    /// those whose points within the radius did not fit, with how many those are.
    fn pass<R: Runtime>(
        &self,
        (searcher, graph): (&Searcher<R, F>, &GraphBuffers<F>),
        (keep, places): (Keep, usize),
        all: &[Query],
        batches: &mut Vec<ListBatch<F>>,
        span: Span,
    ) -> Result<Vec<(Query, usize)>> {
        let (device, size, mut crowded) =
            (&searcher.device, searcher.heaps_at_once(places), Vec::new());
        for (start, queries) in (0..).step_by(size).zip(all.chunks(size)) {
            let count = queries.len();
            let span = span.share(start..start + count, all.len());
            let (ids, distances) = device.run(|| {
                let points = Vec::from_iter(queries.iter().map(|query| query.point));
                let radii = Vec::from_iter(queries.iter().map(|query| self.radius.of(query.row)));
                let (points, heaps) =
                    (&device.upload(&points)?, searcher.heaps(keep, places, 0..count)?);
                heaps.limit(device, &device.upload(&radii)?);
                searcher.search(graph, Queries { points, range: 0..count }, &heaps, span)?;
                Ok((device.read(&heaps.ids)?, device.read(&heaps.distances)?))
            })?;
            let used = |query: usize| match keep {
                Keep::Within => 1..ids[query] as usize + 1,
                _ => 0..places,
            };
            // The first pass counts them all, so a result that cannot fit is refused early.
            if keep == Keep::Nearest || places == FIRST_PLACES {
                self.memory.grow::<F>((0..count).map(|query| used(query).len()).sum());
                self.memory.check()?;
            }
            let fits = |query: &usize| used(*query).end <= places;
            let pieces = (0..count).into_par_iter().chunks(GRAIN.div_ceil(places));
            batches.par_extend(pieces.map(|mut piece| {
                piece.retain(fits);
                let mut batch =
                    ListBatch::with_capacity(piece.iter().map(|&q| used(q).len()).sum());
                for query in piece {
                    let slots = used(query).rev().map(|place| place * count + query);
                    let listed = slots.take_while(|&at| ids[at] != NONE);
                    let list = listed.map(|at| Neighbour { distance: distances[at], row: ids[at] });
                    batch.push(queries[query].row, list);
                }
                batch
            }));
            crowded.extend((0..count).filter(|q| !fits(q)).map(|q| (queries[q], used(q).len())));
        }
        Ok(crowded)
    }
}
