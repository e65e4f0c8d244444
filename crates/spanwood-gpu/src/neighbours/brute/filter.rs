//! What the filter's two kernels share: their work, and what a unit does with its bounds.
//!
//! A *bound* is a lower bound on a pair's distance, and a query's *gate* is the greatest bound that it
//! has a use for. Both are in a frame's units: half the squared distance under L2, and the distance
//! under the other norms. A cube takes a block of queries and a run of one cell's panels. Each of its
//! units has the bounds from a few queries to one *word* of 32 points in each panel.

use cubecl::prelude::*;
use spanwood_core::{NONE, Norm};

use crate::points::frame::{OPEN, PADDING, allowance};

/// The points in a panel, which are multiplied together, and the queries in a block.
pub const PANEL: usize = 128;
pub const WORD: usize = 32;
/// The most panels in a run. A pick's place in its run takes the low bits of its bound.
pub const LONGEST_RUN: usize = 64;
const PLACE_BITS: u32 = (LONGEST_RUN * WORD - 1) as u32;
/// The gate of a query that wants nothing.
pub const CLOSED: f32 = -PADDING;
/// The bit of a pair's query that says that the point is a query too.
pub const MUTUAL: u32 = 1 << 31;

/// Which pairs within the gates a sweep lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pass {
    /// Of each of [`GROUPS`] groups of a run's points, the one that seems nearest.
    Estimate,
    /// All of them.
    Candidates,
    /// For each word of a run, the point of another component whose edge seems cheapest.
    EstimateOutgoing,
    /// All those that leave the query's component, to a point whose core distance is within the gate.
    Outgoing,
}

/// The groups in a run of [`Pass::Estimate`].
pub const GROUPS: usize = 16;

impl Pass {
    pub fn lists_all(self) -> bool {
        matches!(self, Self::Candidates | Self::Outgoing)
    }

    pub fn is_outgoing(self) -> bool {
        matches!(self, Self::EstimateOutgoing | Self::Outgoing)
    }

    /// The groups in a word.
    pub fn groups(self) -> usize {
        if self == Self::Estimate { GROUPS * WORD / PANEL } else { 1 }
    }
}

/// What a kernel needs beside the rows, and where it writes.
#[derive(CubeType, CubeLaunch)]
pub struct Filter {
    /// Each is a [`Block`](super::plan::Block).
    blocks: Array<Vector<u32, Const<4>>>,
    /// The queries of the blocks, padded with [`NONE`].
    pub queries: Array<u32>,
    /// The first panel of each cell, and the end of the last.
    starts: Array<u32>,
    /// Which of each cell's panels are swept, and how many by one cube.
    from: usize,
    to: usize,
    run: usize,
    /// The gates, and the query that has the first.
    gates: Array<f32>,
    first: usize,
    /// If `notes` is 1, the bits of each gate's least bound to each cell, a cell after another.
    pub notes: u32,
    least: Array<Atomic<u32>>,
    /// For the outgoing passes, each point's component, and the bound that its core distance sets.
    components: Array<u32>,
    cores: Array<f32>,
    /// The two ends of each listed pair: a query, and a place. The count goes on if they are full.
    pair_queries: Array<u32>,
    pair_places: Array<u32>,
    count: Array<Atomic<u32>>,
    #[cube(comptime)]
    pub pass: Pass,
}

/// A cube's part of a sweep.
#[derive(CubeType, Clone, Copy)]
pub struct Work {
    pub cell: usize,
    /// [`Block::mirror`](super::plan::Block::mirror).
    pub mirror: u32,
    /// The panels of its run.
    pub first: usize,
    pub end: usize,
}

#[cube]
pub fn work(filter: &Filter, block: usize) -> Work {
    let own = filter.blocks[block];
    let cell = own[0] as usize;
    let start = filter.starts[cell] as usize;
    let first = start + filter.from + CUBE_POS_Y as usize * filter.run;
    let end = min(min(first + filter.run, start + filter.to), filter.starts[cell + 1] as usize);
    Work { cell, mirror: own[1], first, end }
}

/// The gate of a query that has no use for anything beyond a squared distance. `scale` is the frame's.
#[cube]
pub fn gate<F: Float>(limit: F, scale: F, width: usize, #[comptime] norm: Norm) -> f32 {
    // The constant is far above anything that underflows.
    (as_bound::<F>(limit, scale, norm) + 1e-30) * (1.0 + allowance(width))
}

#[cube]
pub fn as_bound<F: Float>(squared: F, scale: F, #[comptime] norm: Norm) -> f32 {
    let mut bound = squared * scale;
    if comptime!(norm == Norm::SquaredL2) {
        bound = F::new(0.5) * bound * scale;
    }
    f32::cast_from(min(bound, F::new(OPEN * OPEN)))
}

/// The gate of the query at a place in the blocks.
#[cube]
pub fn gate_at(filter: &Filter, at: usize) -> f32 {
    let query = filter.queries[at];
    let gate = filter.gates[select(query == NONE, 0usize, query as usize - filter.first)];
    select(query == NONE, CLOSED, gate)
}

/// Lowers a query's least bound to a cell.
#[cube]
pub fn note(filter: &mut Filter, cell: usize, query: usize, bound: f32) {
    if filter.notes == 1 {
        let at = cell * filter.gates.len() + query - filter.first;
        // Floats that are not negative order as their bits do.
        filter.least[at].fetch_min(u32::reinterpret(select(bound > 0.0, bound, 0.0)));
    }
}

/// What a point of a panel adds to the test of its pairs.
#[derive(CubeType, Clone, Copy)]
pub struct Column {
    /// In an outgoing pass its core distance, and otherwise its own gate if the pairs are mutual.
    pub limit: f32,
    pub component: u32,
}

#[cube]
pub fn column(filter: &Filter, work: &Work, place: usize) -> Column {
    let mut limit = CLOSED.runtime();
    let mut component = 0u32.runtime();
    if comptime!(filter.pass.is_outgoing()) {
        let point = min(place, filter.components.len() - 1);
        limit = filter.cores[point];
        component = filter.components[point];
    } else if work.mirror != NONE {
        limit = filter.gates[place];
    }
    Column { limit, component }
}

/// Some [`Column`]s, in shared memory.
#[derive(CubeType)]
pub struct Columns {
    pub limits: SharedMemory<f32>,
    components: SharedMemory<u32>,
}

#[cube]
impl Columns {
    pub fn new(#[comptime] places: usize) -> Columns {
        Columns {
            limits: SharedMemory::new_aligned(places, 16usize),
            components: SharedMemory::new_aligned(places, 16usize),
        }
    }

    pub fn set(&mut self, at: usize, limit: f32, component: u32) {
        self.limits[at] = limit;
        self.components[at] = component;
    }
}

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
        UnitQueries { top, word, gates, components, least, layout }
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
            let mut passes = false.runtime();
            passes = passes || is_wanted;
            #[unroll]
            for row in 0..rows {
                let mut least = bounds[row * WORD];
                #[unroll]
                for bit in 1..WORD {
                    least = min(least, bounds[row * WORD + bit]);
                }
                passes = passes || least <= self.gates[row];
                self.least[row] = min(self.least[row], least);
            }
            if comptime!(self.layout.in_planes) {
                passes = plane_any(passes);
            }
            if passes {
                self.list_all(filter, work, panel, bounds, columns, kept);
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

    fn list_all(
        &self,
        filter: &mut Filter,
        work: &Work,
        panel: usize,
        bounds: &Array<f32>,
        columns: &Columns,
        kept: usize,
    ) {
        let (rows, apart) = (comptime!(self.layout.rows), comptime!(self.layout.apart));
        let mut marks = Array::<u32>::new(rows);
        let mut count = 0u32.runtime();
        #[unroll]
        for row in 0..rows {
            marks[row] = 0;
        }
        #[unroll]
        for bit in 0..WORD {
            let limit = columns.limits[kept + bit];
            #[unroll]
            for row in 0..rows {
                let mut gate = self.gates[row];
                if comptime!(!filter.pass.is_outgoing()) {
                    gate = max(gate, limit);
                }
                if bounds[row * WORD + bit] <= gate {
                    marks[row] |= comptime!(1u32 << bit);
                }
            }
        }
        #[unroll]
        for row in 0..rows {
            count += marks[row].count_ones();
        }
        let mut at = reserve(filter, count, comptime!(self.layout.in_planes)) as usize;
        if at + count as usize <= filter.pair_queries.len() {
            let mutual = select(work.mirror == NONE, 0u32, MUTUAL);
            #[unroll]
            for row in 0..rows {
                let mut rest = marks[row];
                while rest != 0 {
                    filter.pair_queries[at] = filter.queries[self.top + row * apart] | mutual;
                    filter.pair_places[at] =
                        (panel * PANEL + self.word * WORD) as u32 + rest.trailing_zeros();
                    rest &= rest - 1;
                    at += 1;
                }
            }
        }
    }

    /// Notes the least bounds of the run, and lists any picks.
    pub fn finish(&self, filter: &mut Filter, work: &Work) {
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
        if comptime!(!filter.pass.lists_all()) {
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
