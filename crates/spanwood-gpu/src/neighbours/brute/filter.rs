//! What the filter's kernels are given.
//!
//! A *bound* is a lower bound on a pair's distance, and a query's *gate* is the greatest bound that it
//! has a use for. Both are in a frame's units: half the squared distance under L2, and the distance
//! under the other norms. A cube takes a block of queries and a run of one cell's panels.

use cubecl::prelude::*;
use spanwood_core::NONE;

use crate::points::frame::PADDING;

pub use crate::pipe::PANEL;

/// The points of a panel that one unit has, and the number of such groups.
pub const GROUP: usize = crate::pipe::LANE_POINTS;
pub const GROUPS: usize = PANEL / GROUP;
/// The most panels in a run.
pub const LONGEST_RUN: usize = 64;
/// The gate of a query that wants nothing.
pub const CLOSED: f32 = -PADDING;
/// The bit of a pair's query that says that the point is a query too.
pub const MUTUAL: u32 = 1 << 31;

/// Which pairs within the gates a sweep lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pass {
    /// For each of the [`GROUPS`], the point of a run that seems nearest.
    Estimate,
    /// The one point of a run that seems nearest.
    EstimateOne,
    /// All of them.
    Candidates,
    /// The point of a run in another component whose edge seems cheapest.
    EstimateOutgoing,
    /// All those that leave the query's component, to a point whose core distance is within the gate.
    Outgoing,
}

impl Pass {
    pub fn lists_all(self) -> bool {
        matches!(self, Self::Candidates | Self::Outgoing)
    }

    /// Whether it only ranks the pairs, so that its bounds need not hold.
    pub fn only_ranks(self) -> bool {
        matches!(self, Self::Estimate | Self::EstimateOne)
    }

    pub fn is_outgoing(self) -> bool {
        matches!(self, Self::EstimateOutgoing | Self::Outgoing)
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
    /// Which of each cell's panels are swept. They are shared evenly among a launch's second axis.
    from: usize,
    to: usize,
    /// The gates, and the query that has the first.
    gates: Array<f32>,
    pub first: usize,
    /// If `notes` is 1, the bits of each gate's least bound to each cell, a cell after another.
    notes: u32,
    least: Array<Atomic<u32>>,
    /// For the outgoing passes, each point's component, and the bound that its core distance sets.
    pub components: Array<u32>,
    cores: Array<f32>,
    /// The two ends of each listed pair: a query, and a place. The count goes on if they are full.
    pub pair_queries: Array<u32>,
    pub pair_places: Array<u32>,
    pub count: Array<Atomic<u32>>,
    #[cube(comptime)]
    pub pass: Pass,
}

/// A cube's part of a sweep.
#[derive(CubeType, Clone, Copy)]
pub struct Work {
    /// The place of its first query in the blocks.
    pub top: usize,
    pub cell: usize,
    /// [`Block::mirror`](super::plan::Block::mirror).
    pub mirror: u32,
    /// The panels of its run.
    pub first: usize,
    pub end: usize,
}

#[cube]
pub fn work(filter: &Filter, top: usize) -> Work {
    let own = filter.blocks[top / PANEL];
    let cell = own[0] as usize;
    let (opening, closing) = (filter.starts[cell] as usize, filter.starts[cell + 1] as usize);
    let start = min(opening + filter.from, closing);
    let (length, run, runs) =
        (min(opening + filter.to, closing) - start, CUBE_POS_Y as usize, CUBE_COUNT_Y as usize);
    Work {
        top,
        cell,
        mirror: own[1],
        first: start + length * run / runs,
        end: start + length * (run + 1) / runs,
    }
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

/// What one end adds to the test of its pairs.
#[derive(CubeType, Clone, Copy)]
pub struct End {
    /// A query's gate. For a point, its core distance in an outgoing pass, and otherwise its own gate
    /// if the pairs are mutual.
    pub limit: f32,
    pub component: u32,
}

/// The end of the query at a place in the blocks.
#[cube]
pub fn query_end(filter: &Filter, at: usize) -> End {
    let is_real = filter.queries[at] != NONE;
    let query = select(is_real, filter.queries[at] as usize, filter.first);
    let mut component = 0u32.runtime();
    if comptime!(filter.pass.is_outgoing()) {
        component = filter.components[query];
    }
    End { limit: select(is_real, filter.gates[query - filter.first], CLOSED), component }
}

/// The end of the point at a place in the panels.
#[cube]
pub fn point_end(filter: &Filter, work: &Work, place: usize) -> End {
    let mut limit = CLOSED.runtime();
    let mut component = 0u32.runtime();
    if comptime!(filter.pass.is_outgoing()) {
        let point = min(place, filter.components.len() - 1);
        limit = filter.cores[point];
        component = filter.components[point];
    } else if work.mirror != NONE {
        limit = filter.gates[place];
    }
    End { limit, component }
}

/// The ends of a block or a panel in shared memory, each with its term of the bounds.
#[derive(CubeType)]
pub struct Ends {
    pub terms: SharedMemory<f32>,
    pub limits: SharedMemory<f32>,
    pub components: SharedMemory<u32>,
}

/// The places that they take.
pub const KEPT: usize = PANEL + PANEL / 4;

/// Where an end is kept. Four places are spare after every sixteen, against bank conflicts.
#[cube]
pub fn kept_at(place: usize) -> usize {
    place + place / 16 * 4
}

/// The values of some ends from a place on. They are among one sixteen.
#[cube]
pub fn adjacent<E: CubePrimitive>(
    values: &SharedMemory<E>,
    place: usize,
    #[comptime] count: usize,
) -> Array<E> {
    let (first, mut own) = (kept_at(place), Array::<E>::new(count));
    #[unroll]
    for at in 0..count {
        own[at] = values[first + at];
    }
    own
}

#[cube]
impl Ends {
    pub fn new() -> Ends {
        Ends {
            terms: SharedMemory::new_aligned(KEPT, 16usize),
            limits: SharedMemory::new_aligned(KEPT, 16usize),
            components: SharedMemory::new_aligned(KEPT, 16usize),
        }
    }

    /// Sets the end that has this unit's number.
    pub fn set(&mut self, term: f32, end: &End) {
        let at = kept_at(UNIT_POS as usize);
        self.terms[at] = term;
        self.limits[at] = end.limit;
        self.components[at] = end.component;
    }
}
