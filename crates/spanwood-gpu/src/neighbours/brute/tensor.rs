//! The filter and the gaps, on tensor cores. [`pipe`](super::pipe) says which sums a lane has.

use cubecl::features::MmaConfig;
use cubecl::prelude::*;
use half::f16;
use spanwood_core::Norm;

use super::filter::{Filter, PANEL, Side, Sides, passes, point_side, query_side, start};
use super::gaps::{GapTable, gap, lower, pair, score, side};
use super::pipe::{Pipe, Sums, first_row, no_sums, sum};
use crate::device::Device;
use crate::neighbours::Batch;

pub const CUBE: CubeDim = CubeDim::new_1d(PANEL as u32);

/// Whether the GPU has the instructions that [`mark`] uses.
pub fn available<R: Runtime>(client: &ComputeClient<R>) -> bool {
    let matmul = &client.properties().features.matmul;
    let product = MmaConfig {
        a_type: f16::cube_type(),
        b_type: f16::cube_type(),
        cd_type: f32::cube_type(),
        m: 16,
        n: 8,
        k: 16,
    };
    R::name(client) == "cuda" && matmul.mma.contains(&product)
}

/// Whether panels under this norm are multiplied here.
pub fn supports<R: Runtime>(device: &Device<R>, norm: Norm) -> bool {
    norm == Norm::SquaredL2 && available(&device.client)
}

/// How many of that many pairs of panels a cube takes in a row. A long run spreads the cost of its
/// first, unhidden loads, but there must be cubes enough for the GPU.
pub fn run(pairs: usize) -> usize {
    (pairs / 4096).clamp(1, 32)
}

/// The cubes that mark that many panels for that many queries, and the [`run`] of each.
pub fn plan(queries: usize, panels: usize) -> (CubeCount, usize) {
    let bands = queries.div_ceil(PANEL);
    let run = run(bands * panels);
    (CubeCount::new_2d(bands as u32, panels.div_ceil(run) as u32), run)
}

#[cube(launch_unchecked)]
pub fn mark_candidates(
    queries: &mut Array<Vector<u32, Const<4>>>,
    points: &mut Array<Vector<u32, Const<4>>>,
    slabs: usize,
    batch: &Batch,
    filter: &mut Filter,
    run: usize,
) {
    let (unit, top) = (UNIT_POS as usize, CUBE_POS_X as usize * PANEL + first_row());
    let first = CUBE_POS_Y as usize * run;
    let last = min(first + run, filter.words / 4) - 1;
    let (band, stretch) = (CUBE_POS_X as usize * slabs, filter.from / PANEL * slabs);
    let mut rows = Sequence::<Side>::new();
    #[unroll]
    for row in 0..4usize {
        rows.push(query_side(filter, batch, top + 8 * row));
    }
    let mut pipe = Pipe::new();
    pipe.fetch_points(points, stretch + first * slabs);
    pipe.fetch_rows(queries, band);
    let mut coming = point_side(filter, filter.from + first * PANEL + unit);
    let mut sides = Sides::new(comptime!(2 * ROOM));
    let mut sums = no_sums();

    for panel in first..last + 1 {
        let next = min(panel + 1, last);
        sides.set(place(panel, unit), &coming);
        coming.take(&point_side(filter, filter.from + next * PANEL + unit));
        for slab in 1..slabs + 1 {
            let ends = slab == slabs;
            pipe.stage(points, stretch + select(ends, next * slabs, panel * slabs + slab));
            if slab == 1 {
                begin(&mut sums, &rows, &sides, panel);
            }
            pipe.multiply(queries, band + select(ends, 0usize, slab), &mut sums);
        }
        let marks = test_pairs(&sums, &rows, &sides, panel);
        #[unroll]
        for row in 0..4usize {
            let query = top + 8 * row;
            if query < batch.count {
                filter.marks[query * filter.words + panel * 4 + unit % 4] = marks[row];
            }
        }
    }
}

/// Measures a run of the pairs of panels in some cells.
#[cube(launch_unchecked)]
pub fn measure_gaps(
    framed: &mut Array<Vector<u32, Const<4>>>,
    slabs: usize,
    cells: &Batch,
    table: &mut GapTable,
    run: usize,
) {
    let unit = UNIT_POS as usize;
    let (first, count) = (CUBE_POS * run, cells.count * table.panels * table.panels);
    if first >= count {
        terminate!();
    }
    let (last, opening) = (min(first + run, count) - 1, pair(table, cells, first));
    let mut pipe = Pipe::new();
    pipe.fetch_points(framed, opening.left / PANEL * slabs);
    pipe.fetch_rows(framed, opening.top / PANEL * slabs);
    let mut coming_row = side(table, opening.top + unit);
    let mut coming = side(table, opening.left + unit);
    let mut row_sides = Sides::new(comptime!(2 * ROOM));
    let mut sides = Sides::new(comptime!(2 * ROOM));
    let mut sums = no_sums();

    for panel in first..last + 1 {
        let (own, next) = (pair(table, cells, panel), pair(table, cells, min(panel + 1, last)));
        row_sides.set(place(panel, unit), &coming_row);
        sides.set(place(panel, unit), &coming);
        coming_row.take(&side(table, next.top + unit));
        coming.take(&side(table, next.left + unit));
        for slab in 1..slabs + 1 {
            let ends = slab == slabs;
            let further = select(ends, 0usize, slab);
            pipe.stage(framed, select(ends, next.left, own.left) / PANEL * slabs + further);
            if slab == 1 {
                begin(&mut sums, &own_sides(&row_sides, panel), &sides, panel);
            }
            let top = select(ends, next.top, own.top);
            pipe.multiply(framed, top / PANEL * slabs + further, &mut sums);
        }
        let gap = own_gap(&sums, &own_sides(&row_sides, panel), &sides, panel, table);
        table.nearest[own.top + first_row() + 8 * (unit % 4)].fetch_min(gap);
        let least = plane_min(gap);
        if unit.is_multiple_of(32) {
            lower(table, &own, least);
        }
    }
}

/// The places for a panel's sides, with two spare after each word's, against bank conflicts.
const ROOM: usize = PANEL + 8;

/// Where the side of one of a panel's points is kept. Panels take turns, so that none must wait.
#[cube]
fn place(panel: usize, point: usize) -> usize {
    panel % 2 * ROOM + point + point / 32 * 2
}

/// The side of the point behind one bit of this lane's marks.
#[cube]
fn side_of(sides: &Sides, panel: usize, bit: usize) -> Side {
    sides.get(place(panel, UNIT_POS as usize % 4 * 32) + bit)
}

#[cube]
fn own_sides(sides: &Sides, panel: usize) -> Sequence<Side> {
    let mut rows = Sequence::<Side>::new();
    #[unroll]
    for row in 0..4usize {
        rows.push(sides.get(place(panel, first_row()) + 8 * row));
    }
    rows
}

#[cube]
fn begin(sums: &mut Sequence<Array<Sums>>, rows: &Sequence<Side>, sides: &Sides, panel: usize) {
    #[unroll]
    for product in 0..16usize {
        let even = side_of(sides, panel, 2 * product);
        let odd = side_of(sides, panel, 2 * product + 1);
        #[unroll]
        for row in 0..4usize {
            let mut pair = Sums::empty();
            pair[0] = start(rows.index(row), &even);
            pair[1] = start(rows.index(row), &odd);
            sums.index_mut(comptime!(row / 2 * 16 + product))[row % 2] = pair;
        }
    }
}

/// This lane's word of marks for each of its four rows.
#[cube]
fn test_pairs(
    sums: &Sequence<Array<Sums>>,
    rows: &Sequence<Side>,
    sides: &Sides,
    panel: usize,
) -> Array<u32> {
    let mut marks = Array::<u32>::new(4usize);
    #[unroll]
    for row in 0..4usize {
        marks[row] = 0;
    }
    #[unroll]
    for bit in 0..32usize {
        let side = side_of(sides, panel, bit);
        #[unroll]
        for row in 0..4usize {
            if passes(sum(sums, row, bit), rows.index(row), &side) {
                marks[row] |= 1 << bit as u32;
            }
        }
    }
    marks
}

/// Of the four lanes that share four rows, gives each the gap of the row that has its number.
#[cube]
fn own_gap(
    sums: &Sequence<Array<Sums>>,
    rows: &Sequence<Side>,
    sides: &Sides,
    panel: usize,
    table: &GapTable,
) -> u32 {
    let mut best = Array::<f32>::new(4usize);
    #[unroll]
    for bit in 0..32usize {
        let side = side_of(sides, panel, bit);
        #[unroll]
        for row in 0..4usize {
            let score = score(sum(sums, row, bit), rows.index(row), &side);
            best[row] = if comptime!(bit == 0) { score } else { max(best[row], score) };
        }
    }
    let mut own = 0u32.runtime();
    #[unroll]
    for row in 0..4usize {
        let half = max(best[row], plane_shuffle_xor(best[row], 1));
        let gap = gap(table, rows.index(row), max(half, plane_shuffle_xor(half, 2)));
        own = select(UNIT_POS as usize % 4 == row, gap, own);
    }
    own
}
