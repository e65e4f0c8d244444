//! What a unit of the filter does with its bounds: those from some adjacent queries to one *group* of
//! adjacent points in each panel.
//!
//! A wait for memory would hold up the products. So the pairs that pass are queued as words of marks,
//! and are listed when the queue is full or the run ends.

use cubecl::prelude::*;
use spanwood_core::NONE;

use super::filter::{
    Ends, Filter, GROUP, LONGEST_RUN, MUTUAL, PANEL, Pass, Work, adjacent, kept_at, note,
};
use crate::plane::exchange;
use crate::points::frame::PADDING;
use crate::sort::pair;

/// An estimate's place in its run takes the low bits of its bound.
const PLACE_BITS: u32 = (LONGEST_RUN * PANEL - 1) as u32;
/// The queries that share a word of marks, and the words that a unit can queue.
const IN_WORD: usize = 32 / GROUP;
const QUEUE: usize = 16;

/// How a kernel gives pairs to its units.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The queries of a unit, and of a cube.
    pub rows: usize,
    pub height: usize,
    /// Whether the units of a plane work together. Those that are four apart then share their points.
    pub in_planes: bool,
}

#[derive(CubeType)]
pub struct Unit {
    /// The place of its first query among the cube's, and of its first point in each panel.
    pub top: usize,
    pub left: usize,
    /// Each query's least bound so far.
    least: Array<f32>,
    /// Words of marks, each with its number among this unit's words of all panels, and their count.
    queue: Array<Vector<u32, Const<2>>>,
    queued: Array<usize>,
    #[cube(comptime)]
    layout: Layout,
}

#[cube]
impl Unit {
    pub fn new(top: usize, left: usize, #[comptime] layout: Layout) -> Unit {
        let mut least = Array::<f32>::new(layout.rows);
        let mut queued = Array::<usize>::new(1usize);
        #[unroll]
        for row in 0..layout.rows {
            least[row] = PADDING;
        }
        queued[0] = 0;
        Unit { top, left, least, queue: Array::new(QUEUE), queued, layout }
    }

    /// Takes the bounds to a panel, a query after another.
    pub fn take(
        &mut self,
        filter: &mut Filter,
        work: &Work,
        panel: usize,
        bounds: &mut Array<f32>,
        queries: &Ends,
        points: &Ends,
    ) {
        let rows = comptime!(self.layout.rows);
        if comptime!(filter.pass.is_outgoing()) {
            let own = adjacent(&queries.components, self.top, rows);
            let others = adjacent(&points.components, self.left, GROUP);
            let cores = adjacent(&points.limits, self.left, GROUP);
            #[unroll]
            for at in 0..comptime!(rows * GROUP) {
                let (row, column) = (comptime!(at / GROUP), comptime!(at % GROUP));
                bounds[at] =
                    select(own[row] == others[column], PADDING, max(bounds[at], cores[column]));
            }
        }
        if comptime!(!filter.pass.lists_all()) {
            let first = ((panel - work.first) * PANEL + self.left) as u32;
            #[unroll]
            for at in 0..comptime!(rows * GROUP) {
                let bits = u32::reinterpret(bounds[at]) & comptime!(!PLACE_BITS);
                let placed = f32::reinterpret(bits | (first + comptime!((at % GROUP) as u32)));
                let row = comptime!(at / GROUP);
                self.least[row] = lesser(self.least[row], placed);
            }
        } else {
            let gates = adjacent(&queries.limits, self.top, rows);
            let mut passes = false.runtime();
            #[unroll]
            for row in 0..rows {
                let least = least_of(bounds, comptime!(row * GROUP), 1usize, GROUP);
                passes = passes || least <= gates[row];
                self.least[row] = lesser(self.least[row], least);
            }
            if comptime!(filter.pass == Pass::Candidates) {
                if work.mirror != NONE {
                    let is_wanted = self.take_columns(filter, work, panel, bounds, points);
                    passes = passes || is_wanted;
                }
            }
            if self.any(passes) {
                self.mark(panel, bounds, &gates, points, comptime!(filter.pass));
                if self.any(self.queued[0] + comptime!(rows / IN_WORD) > QUEUE) {
                    self.list_queued(filter, work);
                }
            }
        }
    }

    /// Notes each point's least bound to the queries. Returns whether one is within the point's gate.
    fn take_columns(
        &self,
        filter: &mut Filter,
        work: &Work,
        panel: usize,
        bounds: &Array<f32>,
        points: &Ends,
    ) -> bool {
        let (in_planes, rows) = (comptime!(self.layout.in_planes), comptime!(self.layout.rows));
        let mut least = Array::<f32>::new(GROUP);
        let mut first = self.left;
        #[unroll]
        for column in 0..GROUP {
            least[column] = least_of(bounds, column, GROUP, rows);
        }
        if in_planes {
            // In each exchange a unit keeps half of its columns, and hands over the rest.
            #[unroll]
            for step in 0..3usize {
                let bit = comptime!(4u32 << step);
                #[unroll]
                for at in 0..comptime!((GROUP / 2) >> step) {
                    let (own, theirs) = exchange::<f32>(least[2 * at], least[2 * at + 1], bit);
                    least[at] = lesser(own, theirs);
                }
            }
            first += UNIT_POS as usize % 32 / 4;
        }
        let mut passes = false.runtime();
        #[unroll]
        for column in 0..comptime!(if in_planes { 1 } else { GROUP }) {
            passes = passes || least[column] <= points.limits[kept_at(first) + column];
            note(filter, work.mirror as usize, panel * PANEL + first + column, least[column]);
        }
        passes
    }

    /// Whether something holds here, or in any unit that works with this one.
    fn any(&self, holds: bool) -> bool {
        if comptime!(self.layout.in_planes) { plane_any(holds) } else { holds }
    }

    /// Queues the pairs that are within a gate.
    fn mark(
        &mut self,
        panel: usize,
        bounds: &Array<f32>,
        gates: &Array<f32>,
        points: &Ends,
        #[comptime] pass: Pass,
    ) {
        let (words, limits) =
            (comptime!(self.layout.rows / IN_WORD), adjacent(&points.limits, self.left, GROUP));
        #[unroll]
        for word in 0..words {
            let mut marks = 0u32.runtime();
            #[unroll]
            for bit in 0..32usize {
                let at = comptime!(32 * word + bit);
                let mut passes = bounds[at] <= gates[comptime!(at / GROUP)];
                if comptime!(!pass.is_outgoing()) {
                    passes = passes || bounds[at] <= limits[comptime!(at % GROUP)];
                }
                if passes {
                    marks |= comptime!(1u32 << bit);
                }
            }
            if marks != 0 {
                let at = self.queued[0];
                self.queue[at] = pair::<u32>(marks, (panel * words + word) as u32);
                self.queued[0] = at + 1;
            }
        }
    }

    fn list_queued(&mut self, filter: &mut Filter, work: &Work) {
        let words = comptime!(self.layout.rows / IN_WORD);
        let mut count = 0u32.runtime();
        for entry in 0..self.queued[0] {
            let marked = self.queue[entry];
            count += marked[0].count_ones();
        }
        let mut at = reserve(filter, count, comptime!(self.layout.in_planes));
        let has_room = at + count as usize <= filter.pair_queries.len();
        for entry in 0..select(has_room, self.queued[0], 0usize) {
            let marked = self.queue[entry];
            let (panel, word) = (marked[1] as usize / words, marked[1] as usize % words);
            let mut rest = marked[0];
            while rest != 0 {
                let bit = rest.trailing_zeros() as usize;
                let row = self.top + word * IN_WORD + bit / GROUP;
                list(filter, work, at, row, panel * PANEL + self.left + bit % GROUP);
                rest &= rest - 1;
                at += 1;
            }
        }
        self.queued[0] = 0;
    }

    /// Lists what is left, and notes the least bounds of the run. The whole cube must call it.
    pub fn finish(&mut self, filter: &mut Filter, work: &Work, queries: &Ends) {
        let (rows, in_planes) = (comptime!(self.layout.rows), comptime!(self.layout.in_planes));
        if comptime!(filter.pass == Pass::Estimate) {
            let mut count = 0u32.runtime();
            #[unroll]
            for row in 0..rows {
                count += u32::cast_from(is_picked(queries, self.top + row, self.least[row]));
            }
            let mut at = reserve(filter, count, in_planes);
            #[unroll]
            for row in 0..rows {
                if is_picked(queries, self.top + row, self.least[row]) {
                    list_pick(filter, work, at, self.top + row, self.least[row]);
                    at += 1;
                }
            }
        } else {
            if comptime!(filter.pass.lists_all()) {
                self.list_queued(filter, work);
            }
            let (unit, shared) = (UNIT_POS as usize, SharedMemory::<Atomic<i32>>::new(PANEL));
            shared[unit].store(i32::MAX);
            sync_cube();
            #[unroll]
            for row in 0..rows {
                shared[self.top + row].fetch_min(i32::reinterpret(self.least[row]));
            }
            sync_cube();
            if unit < comptime!(self.layout.height) {
                let (least, query) =
                    (f32::reinterpret(shared[unit].load()), filter.queries[work.top + unit]);
                if query != NONE {
                    note(filter, work.cell, query as usize, without_place(least));
                }
                if comptime!(!filter.pass.lists_all()) {
                    let picked = is_picked(queries, unit, least);
                    let at = reserve(filter, u32::cast_from(picked), in_planes);
                    if picked {
                        list_pick(filter, work, at, unit, least);
                    }
                }
            }
        }
    }
}

/// The lesser of two bounds, or either if both are negative. Some GPUs can take the least of three
/// integers at once, but only of two floats.
#[cube]
fn lesser(a: f32, b: f32) -> f32 {
    f32::reinterpret(min(i32::reinterpret(a), i32::reinterpret(b)))
}

#[cube]
fn least_of(
    bounds: &Array<f32>,
    #[comptime] first: usize,
    #[comptime] apart: usize,
    #[comptime] count: usize,
) -> f32 {
    let mut least = bounds[first];
    #[unroll]
    for number in 1..count {
        least = lesser(least, bounds[comptime!(first + number * apart)]);
    }
    least
}

/// No greater than the bound, unless that is negative.
#[cube]
fn without_place(bound: f32) -> f32 {
    f32::reinterpret(u32::reinterpret(bound) & comptime!(!PLACE_BITS))
}

#[cube]
fn is_picked(queries: &Ends, row: usize, least: f32) -> bool {
    without_place(least) <= queries.limits[kept_at(row)]
}

#[cube]
fn list_pick(filter: &mut Filter, work: &Work, at: usize, row: usize, least: f32) {
    if at < filter.pair_queries.len() {
        list(
            filter,
            work,
            at,
            row,
            work.first * PANEL + (u32::reinterpret(least) & PLACE_BITS) as usize,
        );
    }
}

#[cube]
fn list(filter: &mut Filter, work: &Work, at: usize, row: usize, place: usize) {
    filter.pair_queries[at] =
        filter.queries[work.top + row] | select(work.mirror == NONE, 0u32, MUTUAL);
    filter.pair_places[at] = place as u32;
}

/// Where this unit is to list that many pairs. With `in_planes`, a whole plane of 32 must call it.
#[cube]
fn reserve(filter: &mut Filter, count: u32, #[comptime] in_planes: bool) -> usize {
    let mut start = 0u32.runtime();
    if comptime!(in_planes) {
        let end = plane_inclusive_sum(count);
        if UNIT_POS % 32 == 31 && end > 0 {
            start = filter.count[0].fetch_add(end);
        }
        start = plane_shuffle(start, 31) + end - count;
    } else if count > 0 {
        start = filter.count[0].fetch_add(count);
    }
    start as usize
}
