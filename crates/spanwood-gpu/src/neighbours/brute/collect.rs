//! Filling heaps from sweeps.
//!
//! An estimate comes first. It offers each heap only the best point of each of some groups, about
//! twice as many as it has places, so the heap's worst is soon a close upper bound. Then the heaps
//! are emptied, and only what is within that bound is measured.

use cubecl::prelude::*;
use spanwood_core::{Result, Span};

use super::cells::Cells;
use super::filter::{CLOSED, GROUPS, LONGEST_RUN, MUTUAL, Pass};
use super::gates::{Scaling, bound_for, gate_for, limit_of, scaling};
use super::plan::Plan;
use super::queries::QueryRows;
use super::sweep::{Pairs, Sweep};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::neighbours::heaps::{
    HeapBuffers, Heaps, Keep, heap_of, offer, offer_edge, rank, rank_at, was_found,
};
use crate::neighbours::key::{Graph, GraphBuffers};
use crate::neighbours::{Batch, Queries};
use crate::points::distance::{Rows, vector_size};
use crate::scan::{PrefixSums, Sums, sum_before};

/// Some queries' heaps, and their gates.
pub struct Collector<'a, F> {
    pub graph: &'a GraphBuffers<F>,
    pub queries: Queries<'a>,
    /// One heap for each query, or two of which the first is the larger.
    pub heaps: &'a [&'a HeapBuffers<F>],
    pub rows: &'a QueryRows<F>,
}

impl<F: Scalar> Collector<'_, F> {
    /// Opens the gates as far as the heaps' worst neighbours, or narrows them to those.
    pub fn open<R: Runtime>(&self, cells: &Cells<R, F>) {
        let (first, last) = (self.heaps[0], self.heaps[self.heaps.len() - 1]);
        narrow_gates::launch::<F, R>(
            &cells.device.client,
            spread(self.queries.range.len()),
            CUBE,
            scaling(cells),
            self.graph.arg(),
            self.queries.arg(),
            first.arg(),
            last.arg(),
            self.rows.first,
            self.rows.gates.arg(),
        );
    }

    /// Whether cells of that many panels have groups enough for an estimate.
    pub fn can_estimate(&self, panels: usize) -> bool {
        self.heaps[0].keep != Keep::Within && 4 * GROUPS * panels > 5 * self.heaps[0].places
    }

    pub fn estimate<R: Runtime>(&self, cells: &Cells<R, F>, plan: &Plan, span: Span) -> Result<()> {
        // An indexed point's one pick would be itself.
        let pass = if self.heaps[0].places == 1 && self.rows.first > 0 {
            Pass::EstimateOne
        } else {
            Pass::Estimate
        };
        let runs = (2 * self.heaps[0].places).div_ceil(GROUPS);
        let panels = cells.most_panels().min(runs * LONGEST_RUN);
        let (run, expected) =
            (panels.div_ceil(runs), if pass == Pass::Estimate { runs * GROUPS } else { 1 });
        let (rows, outsiders) = (self.rows, None);
        let sweep = Sweep { cells, plan, rows, pass, outsiders, panels, run, expected };
        sweep.run(span, |pairs| self.offer(cells, pairs))
    }

    /// Empties the heaps after the estimates. Each then takes nothing beyond its worst.
    pub fn forget<R: Runtime>(&self, device: &Device<R>) {
        self.heaps.iter().for_each(|heaps| heaps.forget(device, &self.queries));
    }

    /// Offers every pair within the gates. A cell should hold one in `shares` of a query's neighbours.
    pub fn fill<R: Runtime>(
        &self,
        cells: &Cells<R, F>,
        plan: &Plan,
        shares: usize,
        span: Span,
    ) -> Result<()> {
        let (panels, expected) = (cells.most_panels(), (3 * self.heaps[0].places).div_ceil(shares));
        let (rows, pass, outsiders) = (self.rows, Pass::Candidates, None);
        let sweep = Sweep { cells, plan, rows, pass, outsiders, panels, run: panels, expected };
        sweep.run(span, |pairs| self.offer(cells, pairs))
    }

    /// Sorts the pairs by their queries, with a counting sort, and offers each query its own.
    fn offer<R: Runtime>(&self, cells: &Cells<R, F>, pairs: &Pairs<F>) -> Result<()> {
        let (device, client, count) = (&cells.device, &cells.device.client, pairs.points.len());
        let counts = device.filled(self.rows.gates.len() + 1, 0u32)?;
        let ends = || {
            let Pairs { queries, points, distances } = pairs;
            let (gates, first) = (self.rows.gates.arg(), self.rows.first);
            PairEndsLaunch::new(
                queries.arg(),
                points.arg(),
                distances.arg(),
                gates,
                first,
                scaling(cells),
            )
        };
        count_ends::launch::<F, R>(client, spread(2 * count), CUBE, ends(), counts.arg());
        let starts = PrefixSums::new(device, &counts)?;
        let (others, distances): (Buffer<u32>, Buffer<F>) =
            (device.empty(2 * count)?, device.empty(2 * count)?);
        scatter_ends::launch::<F, R>(
            client,
            spread(2 * count),
            CUBE,
            ends(),
            starts.arg(),
            counts.arg(),
            others.arg(),
            distances.arg(),
        );
        for heaps in self.heaps {
            offer_ends::launch::<F, R>(
                client,
                spread(self.queries.range.len()),
                CUBE,
                vector_size(cells.points.stride),
                cells.points.rows_of(&cells.points.coordinates),
                self.graph.arg(),
                self.queries.arg(),
                self.rows.first,
                starts.arg(),
                others.arg(),
                distances.arg(),
                heaps.arg(),
                device.alarm.arg(),
            );
        }
        self.open(cells);
        Ok(())
    }
}

/// [`Pairs`] and the gates, in a kernel. A pair has two *ends*, and the second counts if it is mutual.
#[derive(CubeType, CubeLaunch)]
struct PairEnds<F: Float + CubeElement> {
    queries: Array<u32>,
    points: Array<u32>,
    distances: Array<F>,
    gates: Array<f32>,
    first: usize,
    scaling: Scaling<F>,
}

#[cube]
fn point_at<F: Float + CubeElement>(pairs: &PairEnds<F>, end: usize) -> u32 {
    select(end.is_multiple_of(2), pairs.queries[end / 2] % MUTUAL, pairs.points[end / 2])
}

/// Whether there is such an end, and its pair is within its gate.
#[cube]
fn is_wanted<F: Float + CubeElement>(pairs: &PairEnds<F>, end: usize) -> bool {
    let mut wanted = false.runtime();
    if end / 2 < pairs.points.len() {
        if end.is_multiple_of(2) || pairs.queries[end / 2] >= MUTUAL {
            let gate = pairs.gates[point_at::<F>(pairs, end) as usize - pairs.first];
            wanted = bound_for::<F>(&pairs.scaling, pairs.distances[end / 2]) <= gate;
        }
    }
    wanted
}

#[cube(launch)]
fn count_ends<F: Float + CubeElement>(pairs: &PairEnds<F>, counts: &mut Array<Atomic<u32>>) {
    if is_wanted::<F>(pairs, ABSOLUTE_POS) {
        counts[point_at::<F>(pairs, ABSOLUTE_POS) as usize - pairs.first].fetch_add(1);
    }
}

#[cube(launch)]
fn scatter_ends<F: Float + CubeElement>(
    pairs: &PairEnds<F>,
    starts: &Sums,
    counts: &mut Array<Atomic<u32>>,
    others: &mut Array<u32>,
    distances: &mut Array<F>,
) {
    let end = ABSOLUTE_POS;
    if is_wanted::<F>(pairs, end) {
        let own = point_at::<F>(pairs, end) as usize - pairs.first;
        let at = (sum_before(starts, own) + counts[own].fetch_sub(1) - 1) as usize;
        others[at] = point_at::<F>(pairs, end ^ 1);
        distances[at] = pairs.distances[end / 2];
    }
}

#[cube(launch)]
fn offer_ends<F: Float + CubeElement, N: Size>(
    rows: &Rows<F, N>,
    graph: &Graph<F>,
    batch: &Batch,
    first: usize,
    starts: &Sums,
    others: &Array<u32>,
    distances: &Array<F>,
    heaps: &mut Heaps<F>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= batch.count {
        terminate!();
    }
    let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
    let (start, end) = (sum_before(starts, own - first), sum_before(starts, own - first + 1));
    if start < end {
        let heap = heap_of::<F>(heaps, batch, ABSOLUTE_POS);
        let mut top = rank_at::<F>(heaps, graph, own, heap);
        for at in start as usize..end as usize {
            let (point, distance) = (others[at], distances[at]);
            if comptime!(heaps.keep == Keep::CheapestEdge) {
                let key = rank::<F>(heaps, graph, own, point, distance);
                offer_edge::<F, N>(heaps, rows, heap, point, &key, &mut top);
            } else if distance <= top.distance {
                if !was_found::<F>(heaps, heap, point) {
                    offer::<F>(heaps, heap, own, point, distance, &mut top);
                }
            }
        }
        check_loops(alarm);
    }
}

/// Narrows each query's gate to the worst neighbour in two heaps, which may be the same.
#[cube(launch)]
fn narrow_gates<F: Float + CubeElement>(
    scaling: &Scaling<F>,
    graph: &Graph<F>,
    batch: &Batch,
    heaps: &Heaps<F>,
    more: &Heaps<F>,
    first: usize,
    gates: &mut Array<f32>,
) {
    let keeps_edge = comptime!(heaps.keep == Keep::CheapestEdge);
    if ABSOLUTE_POS < batch.count {
        let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
        let top = rank_at::<F>(heaps, graph, own, heap_of::<F>(heaps, batch, ABSOLUTE_POS));
        let mut limit = max(top.distance, more.distances[heap_of::<F>(more, batch, ABSOLUTE_POS)]);
        if keeps_edge {
            // No edge has less reachability than its own end's core distance: it must then be shorter.
            let longest = limit_of::<F>(scaling, graph, top.reach);
            limit = select(top.reach > graph.cores[own], longest, limit);
        }
        let (old, new) = (gates[own - first], gate_for::<F>(scaling, limit));
        gates[own - first] = select(old == CLOSED, new, min(old, new));
    }
}
