//! Lists of neighbouring points, brought to the host a batch at a time.
//!
//! A search within a radius starts with short lists. The queries that fill theirs search again with
//! longer ones, until none does.

use cubecl::prelude::*;
use rayon::prelude::*;
use spanwood_core::{ListBatch, ListMemory, NONE, Neighbour, Radius, Result, Span, pieces};

use super::Queries;
use super::heaps::Keep;
use super::search::Searcher;
use crate::Scalar;

/// The places in the first lists of a search within a radius, and the factor by which they grow.
const FIRST_PLACES: usize = 32;
const GROWTH: usize = 8;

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
        search: &Searcher<R, F>,
        first_row: u32,
        batches: &mut Vec<ListBatch<F>>,
        mut span: Span,
    ) -> Result<()> {
        let device = &search.device;
        let (graph, rows) =
            device.run(|| Ok((search.plain_graph()?, device.read(&search.query_rows)?)))?;
        let queries = (search.queries.start as u32..).zip(rows);
        let mut pending =
            Vec::from_iter(queries.map(|(point, row)| Query { point, row: first_row + row }));
        let most = self.k.min(self.points);
        let mut places = if self.k == usize::MAX { most.min(FIRST_PLACES) } else { most };
        while !pending.is_empty() {
            let (size, mut unfinished) = (search.heaps_at_once(places), Vec::new());
            for (start, queries) in (0..).step_by(size).zip(pending.chunks(size)) {
                let count = queries.len();
                let span = span.share(start..start + count, pending.len());
                let (ids, distances) = device.run(|| {
                    let points = Vec::from_iter(queries.iter().map(|query| query.point));
                    let radii = Vec::from_iter(queries.iter().map(|q| self.radius.of(q.row)));
                    let (points, heaps) =
                        (&device.upload(&points)?, search.heaps(Keep::Nearest, places, 0..count)?);
                    heaps.limit(device, &device.upload(&radii)?);
                    search.fill(&graph, Queries { points, range: 0..count }, &heaps, span)?;
                    Ok((device.read(&heaps.ids)?, device.read(&heaps.distances)?))
                })?;
                let may_have_more = |query: usize| places < most && ids[query] != NONE;
                self.memory.grow::<F>(ids.par_iter().filter(|&&id| id != NONE).count());
                self.memory.check()?;
                batches.par_extend(pieces(count).map(|piece| {
                    let mut batch = ListBatch::with_capacity(0);
                    for query in piece.filter(|&query| !may_have_more(query)) {
                        let slots = (0..places).rev().map(|place| place * count + query);
                        let listed = slots.take_while(|&at| ids[at] != NONE);
                        let list =
                            listed.map(|at| Neighbour { distance: distances[at], row: ids[at] });
                        batch.push(queries[query].row, list);
                    }
                    batch
                }));
                unfinished.extend((0..count).filter(|&q| may_have_more(q)).map(|q| queries[q]));
            }
            (pending, places, span) = (unfinished, most.min(GROWTH * places), span.part(1.0, 1.0));
        }
        Ok(())
    }
}
