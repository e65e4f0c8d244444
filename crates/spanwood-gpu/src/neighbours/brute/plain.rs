//! The filter in f32, for any GPU and norm. Each unit marks one word for each of two queries.

use cubecl::prelude::*;
use spanwood_core::Norm;

use super::filter::{
    Filter, PADDING, PANEL, Sides, is_near, passes, point_side, query_side, start,
};
use super::framed::{QUADS, spot};
use super::gaps::{GapTable, gap, lower, pair, score, side};
use crate::neighbours::Batch;
use crate::points::distance::extend;

pub const CUBE: CubeDim = CubeDim::new_1d(PANEL as u32);
/// The queries in a panel.
pub const HEIGHT: usize = 64;

/// The vectors in a staged row, with one of padding against bank conflicts.
const PITCH: usize = QUADS + 1;

type Quad = Vector<f32, Const<4>>;

/// Takes one more column into a product, or under the other norms a distance.
#[cube]
fn accumulate(sum: f32, query: f32, point: f32, #[comptime] norm: Norm) -> f32 {
    if comptime!(norm == Norm::SquaredL2) {
        fma(query, point, sum)
    } else {
        extend::<f32>(sum, query - point, norm)
    }
}

/// This unit's sums for two of the rows from `top` on, and one word of the panel from `left` on.
/// The whole cube must call it, and it begins with a barrier.
#[cube]
fn multiply(
    rows: &Array<Quad>,
    top: usize,
    framed: &Array<Quad>,
    left: usize,
    slabs: usize,
    #[comptime] norm: Norm,
) -> Array<f32> {
    let unit = UNIT_POS as usize;
    let (row, word) = (unit % 32, unit / 32);
    let mut queries = SharedMemory::<Quad>::new(HEIGHT * PITCH);
    let mut points = SharedMemory::<Quad>::new(PANEL * PITCH);
    let mut sums = Array::<f32>::new(64usize);
    #[unroll]
    for at in 0..64usize {
        sums[at] = 0.0;
    }

    for slab in 0..slabs {
        sync_cube();
        #[unroll]
        for pass in 0..QUADS {
            let at = pass * PANEL + unit;
            let place = at / QUADS * PITCH + at % QUADS;
            points[place] = framed[spot(left, slab, slabs) * QUADS + at];
            if at < HEIGHT * QUADS {
                queries[place] = rows[spot(top, slab, slabs) * QUADS + at];
            }
        }
        sync_cube();
        for quad in 0..QUADS {
            let upper = queries[row * PITCH + quad];
            let lower = queries[(row + 32) * PITCH + quad];
            #[unroll]
            for bit in 0..32usize {
                let point = points[(word * 32 + bit) * PITCH + quad];
                #[unroll]
                for lane in 0..4usize {
                    sums[bit] = accumulate(sums[bit], upper[lane], point[lane], norm);
                    sums[32 + bit] = accumulate(sums[32 + bit], lower[lane], point[lane], norm);
                }
            }
        }
    }
    sums
}

#[cube(launch)]
pub fn mark_candidates(
    queries: &Array<Vector<f32, Const<4>>>,
    points: &Array<Vector<f32, Const<4>>>,
    slabs: usize,
    batch: &Batch,
    filter: &mut Filter,
) {
    let unit = UNIT_POS as usize;
    let (row, word) = (unit % 32, unit / 32);
    let top = CUBE_POS_X as usize * HEIGHT;
    let left = filter.from + CUBE_POS_Y as usize * PANEL;
    let mut sides = Sides::new(PANEL);
    sides.set(unit, &point_side(filter, left + unit));
    let sums = multiply(queries, top, points, left, slabs, filter.norm);

    #[unroll]
    for half in 0..2usize {
        let query = top + row + 32 * half;
        let side = query_side(filter, batch, query);
        let mut marks = 0u32.runtime();
        #[unroll]
        for bit in 0..32usize {
            let point = sides.get(word * 32 + bit);
            let sum = sums[32 * half + bit];
            let passed = if comptime!(filter.norm == Norm::SquaredL2) {
                passes(start(&side, &point) + sum, &side, &point)
            } else {
                is_near(sum, &side, &point, filter.width)
            };
            marks |= u32::cast_from(passed) << bit as u32;
        }
        if query < batch.count {
            filter.marks[query * filter.words + CUBE_POS_Y as usize * 4 + word] = marks;
        }
    }
}

/// Measures the pairs of panels in some cells. Each takes two cubes.
#[cube(launch)]
pub fn measure_gaps(
    framed: &Array<Vector<f32, Const<4>>>,
    slabs: usize,
    cells: &Batch,
    table: &mut GapTable,
) {
    let unit = UNIT_POS as usize;
    let (row, word) = (unit % 32, unit / 32);
    let own = pair(table, cells, min(CUBE_POS / 2, cells.count * table.panels * table.panels - 1));
    let top = own.top + CUBE_POS % 2 * HEIGHT;
    let mut sides = Sides::new(PANEL);
    let least = SharedMemory::<Atomic<u32>>::new(1usize);
    if unit == 0 {
        least[0].store(u32::MAX);
    }
    sides.set(unit, &side(table, own.left + unit));
    let sums = multiply(framed, top, framed, own.left, slabs, comptime!(Norm::SquaredL2));

    #[unroll]
    for half in 0..2usize {
        let query = side(table, top + row + 32 * half);
        let mut best = (-PADDING).runtime();
        #[unroll]
        for bit in 0..32usize {
            let point = sides.get(word * 32 + bit);
            best = max(best, score(point.constant + sums[32 * half + bit], &query, &point));
        }
        let gap = gap(table, &query, best);
        table.nearest[top + row + 32 * half].fetch_min(gap);
        least[0].fetch_min(gap);
    }
    sync_cube();
    if unit == 0 {
        lower(table, &own, least[0].load());
    }
}
