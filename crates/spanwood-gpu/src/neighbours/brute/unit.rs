//! What a unit of the filter does with its bounds.
//!
//! A wait for memory would hold up the whole cube. So the pairs that pass are queued as words of
//! marks, and are listed when the queue is full or the run ends.

use cubecl::prelude::*;
use spanwood_core::NONE;

use super::filter::{Columns, Filter, LONGEST_RUN, MUTUAL, PANEL, Pass, WORD, Work, gate_at, note};
use crate::points::frame::PADDING;
use crate::sort::pair;

/// A pick's place in its run takes the low bits of its bound.
const PLACE_BITS: u32 = (LONGEST_RUN * WORD - 1) as u32;
/// The words of marks that a unit can queue.
const QUEUE: usize = 16;

/// A unit's queries, and what it has seen of their bounds.
#[derive(CubeType)]
pub struct UnitQueries {
    /// The place of the first in the blocks, and the word that it has of each panel.
    top: usize,
    word: usize,
    gates: Array<f32>,
    components: Array<u32>,
    /// The least bound of each, in each group.
    least: Array<f32>,
    /// Words of marks, each with the number of its row plus `rows` times its panel, and their count.
    queue: Array<Vector<u32, Const<2>>>,
    queued: Array<usize>,
    #[cube(comptime)]
    layout: Layout,
}

/// How a kernel gives queries to its units.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The queries of a unit, and how far apart they are in their block.
    pub rows: usize,
    pub apart: usize,
    /// Whether the units of a plane list their pairs together.
    pub in_planes: bool,
}

#[cube]
impl UnitQueries {
    pub fn new(filter: &Filter, top: usize, word: usize, #[comptime] layout: Layout) -> UnitQueries {
        let groups = comptime!(filter.pass.groups());
        let mut gates = Array::<f32>::new(layout.rows);
        let mut components = Array::<u32>::new(layout.rows);
        let mut least = Array::<f32>::new(comptime!(layout.rows * groups));
        #[unroll]
        for row in 0..layout.rows {
            let at = top + row * layout.apart;
            gates[row] = gate_at(filter, at);
            if comptime!(filter.pass.is_outgoing()) {
                let query = min(filter.queries[at] as usize, filter.components.len() - 1);
                components[row] = filter.components[query];
            }
            #[unroll]
            for group in 0..groups {
                least[row * groups + group] = PADDING;
            }
        }
        let mut queued = Array::<usize>::new(1usize);
queued[0] = 0;
UnitQueries { top, word, gates, components, least, queue: Array::new(QUEUE), queued, layout }
    }

    /// Takes the bounds to a panel, a query after another. The word's columns are kept from `kept` on.
    /// `is_wanted` must hold in some unit of the plane if a bound is within a column's gate.
    pub fn take(
        &mut self,
        filter: &mut Filter,
        work: &Work,
        panel: usize,
        bounds: &mut Array<f32>,
        columns: &Columns,
        kept: usize,
        is_wanted: bool,
    ) {
        let rows = comptime!(self.layout.rows);
        if comptime!(filter.pass.is_outgoing()) {
            #[unroll]
            for bit in 0..WORD {
                let (core, component) = (columns.limits[kept + bit], columns.components[kept + bit]);
                #[unroll]
                for row in 0..rows {
                    let bound = max(bounds[row * WORD + bit], core);
                    bounds[row * WORD + bit] =
                        select(component == self.components[row], PADDING, bound);
                }
            }
        }
        if comptime!(filter.pass.lists_all()) {
            let mut passes = is_wanted;
            #[unroll]
            for row in 0..rows {
                let mut least = bounds[row * WORD];
                #[unroll]
                for bit in 1..WORD {
                    least = lesser(least, bounds[row * WORD + bit]);
                }
                passes = passes || least <= self.gates[row];
                self.least[row] = lesser(self.least[row], least);
            }
            if self.any(passes) {
                self.mark(panel, bounds, columns, kept, comptime!(filter.pass));
                if self.any(self.queued[0] + rows > QUEUE) {
                    self.list_queued(filter, work);
                }
            }
        } else {
            let (groups, start) = (comptime!(filter.pass.groups()), (panel - work.first) * WORD);
            #[unroll]
            for bit in 0..WORD {
                let place = (start + bit) as u32;
                #[unroll]
                for row in 0..rows {
                    let bits = u32::reinterpret(bounds[row * WORD + bit]) & comptime!(!PLACE_BITS);
                    let at = comptime!(row * groups + bit * groups / WORD);
                    self.least[at] = min(self.least[at], f32::reinterpret(bits | place));
                }
            }
        }
    }

    /// Whether something holds here, or in any unit that lists its pairs along with this one.
    fn any(&self, holds: bool) -> bool {
        if comptime!(self.layout.in_planes) { plane_any(holds) } else { holds }
    }

    fn mark(&mut self, panel: usize, bounds: &Array<f32>, columns: &Columns, kept: usize, #[comptime] pass: Pass) {
        let rows = comptime!(self.layout.rows);
        let mut marks = Array::<u32>::new(rows);
        #[unroll]
        for row in 0..rows {
            marks[row] = 0;
        }
        #[unroll]
        for bit in 0..WORD {
            let limit = columns.limits[kept + bit];
            #[unroll]
            for row in 0..rows {
                let mut passes = bounds[row * WORD + bit] <= self.gates[row];
                if comptime!(!pass.is_outgoing()) {
                    passes = passes || bounds[row * WORD + bit] <= limit;
                }
                if passes {
                    marks[row] |= comptime!(1u32 << bit);
                }
            }
        }
        #[unroll]
        for row in 0..rows {
            if marks[row] != 0 {
                let at = self.queued[0];
                self.queue[at] = pair::<u32>(marks[row], (panel * rows + row) as u32);
                self.queued[0] = at + 1;
            }
        }
    }

    fn list_queued(&mut self, filter: &mut Filter, work: &Work) {
        let (rows, apart) = (comptime!(self.layout.rows), comptime!(self.layout.apart));
        let mut count = 0u32.runtime();
        for entry in 0..self.queued[0] {
            let marked = self.queue[entry];
            count += marked[0].count_ones();
        }
        let mut at = reserve(filter, count, comptime!(self.layout.in_planes)) as usize;
        let has_room = at + count as usize <= filter.pair_queries.len();
        for entry in 0..select(has_room, self.queued[0], 0usize) {
            let marked = self.queue[entry];
            let (panel, row) = (marked[1] as usize / rows, marked[1] as usize % rows);
            let query = filter.queries[self.top + row * apart] | select(work.mirror == NONE, 0u32, MUTUAL);
            let mut rest = marked[0];
            while rest != 0 {
                filter.pair_queries[at] = query;
                filter.pair_places[at] = (panel * PANEL + self.word * WORD) as u32 + rest.trailing_zeros();
                rest &= rest - 1;
                at += 1;
            }
        }
        self.queued[0] = 0;
    }

    /// Notes the least bounds of the run, and lists what is left.
    pub fn finish(&mut self, filter: &mut Filter, work: &Work) {
        let (rows, apart) = (comptime!(self.layout.rows), comptime!(self.layout.apart));
        let groups = comptime!(filter.pass.groups());
        let mut bounds = Array::<f32>::new(comptime!(rows * groups));
        let mut count = 0u32.runtime();
        #[unroll]
        for at in 0..comptime!(rows * groups) {
            let mask = comptime!(if filter.pass.lists_all() { u32::MAX } else { !PLACE_BITS });
            bounds[at] = f32::reinterpret(u32::reinterpret(self.least[at]) & mask);
            count += u32::cast_from(bounds[at] <= self.gates[comptime!(at / groups)]);
        }
        if comptime!(filter.pass != Pass::Estimate) {
            #[unroll]
            for row in 0..rows {
                let query = filter.queries[self.top + row * apart];
                if query != NONE {
                    note(filter, work.cell, query as usize, bounds[row]);
                }
            }
        }
        if comptime!(filter.pass.lists_all()) {
self.list_queued(filter, work);
} else {
let mut next = reserve(filter, count, comptime!(self.layout.in_planes)) as usize;
            if next + count as usize <= filter.pair_queries.len() {
                #[unroll]
                for at in 0..comptime!(rows * groups) {
                    let row = comptime!(at / groups);
                    if bounds[at] <= self.gates[row] {
                        let place = (u32::reinterpret(self.least[at]) & PLACE_BITS) as usize;
                        let word = (work.first + place / WORD) * PANEL + self.word * WORD;
                        filter.pair_queries[next] = filter.queries[self.top + row * apart];
                        filter.pair_places[next] = (word + place % WORD) as u32;
                        next += 1;
                    }
                }
            }
        }
    }
}

/// Where this unit is to list that many pairs. With `in_planes`, a whole plane of 32 must call it.
#[cube]
fn reserve(filter: &mut Filter, count: u32, #[comptime] in_planes: bool) -> u32 {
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
    start
}

/// The lesser of two bounds, or either if both are negative. Some GPUs can take the least of three
/// integers at once, but only of two floats.
#[cube]
pub fn lesser(a: f32, b: f32) -> f32 {
    f32::reinterpret(min(i32::reinterpret(a), i32::reinterpret(b)))
}
