//! The filter in 8 bits, on tensor cores. [`pipe`](super::pipe) says which sums a lane has.
//!
//! Each end `a` is rounded to `â`, with an error of length `eₐ`, so `|â - b̂| ≤ |a - b| + eₐ + e_b`.
//! For any `η` from 0 to 1, `(x + y)² ≤ x² / (1 - η) + y² / η`, and so
//!
//! ```text
//! |a - b|² / 2  ≥  (1 - η) (|â|² / 2 + |b̂|² / 2 - â·b̂)  -  (eₐ² + e_b²) / η
//! ```
//!
//! That is tightest where the errors sum to `η |a - b|`, so each block chooses `η` by its gates.
//! `â·b̂` is a sum of integers, which is exact.

use cubecl::features::MmaConfig;
use cubecl::prelude::*;
use spanwood_core::{NONE, Norm};

use super::filter::{
    CLOSED, Columns, Filter, PANEL, Pass, WORD, Work, column, gate_at, note,
    work,
};
use super::pipe::{Pipe, clear, first_row, no_sums, sum};
use super::unit::{Layout, UnitQueries, lesser};
use crate::device::Device;
use crate::points::frame::Quad;
use crate::sort::pair;

pub const CUBE: CubeDim = CubeDim::new_1d(PANEL as u32);
const LAYOUT: Layout = Layout { rows: 4, apart: 8, in_planes: true };
/// The places for a panel's columns, with four spare after each word's, against bank conflicts.
const ROOM: usize = PANEL + 16;
/// The range of `η`. Rounding moves each end by about 1 / 128 of its length.
const LEAST_ETA: f32 = 1.0 / 128.0;
const MOST_ETA: f32 = 0.25;

/// Whether panels under this norm are multiplied here.
pub fn supports<R: Runtime>(device: &Device<R>, norm: Norm) -> bool {
    let (a_type, b_type, cd_type) = (i8::cube_type(), i8::cube_type(), i32::cube_type());
    let product = MmaConfig { a_type, b_type, cd_type, m: 16, n: 8, k: 32 };
    norm == Norm::SquaredL2 && device.multiplies(&product)
}

#[cube(launch_unchecked)]
pub fn sweep(
    queries: &mut Array<Vector<u32, Const<4>>>,
    query_terms: &Array<Quad>,
    points: &mut Array<Vector<u32, Const<4>>>,
    point_terms: &mut Array<Quad>,
    slabs: usize,
    filter: &mut Filter,
) {
    let (unit, block) = (UNIT_POS as usize % PANEL, CUBE_POS_X as usize);
    let work = work(filter, block);
    if work.first >= work.end {
        terminate!();
    }
    let mut pipe = Pipe::new();
    pipe.fetch_points(points, work.first * slabs);
    pipe.fetch_rows(queries, block * slabs);
    
let mut coming_terms = point_terms[work.first * PANEL + unit];
    let opening = column(filter, &work, work.first * PANEL + unit);
    let mut coming_limit = opening.limit;
    let mut coming_component = opening.component;

    let top = block * PANEL + first_row();
    let mut own = UnitQueries::new(filter, top, unit % 4, LAYOUT);
    let eta = choose_eta(filter, query_terms, block * PANEL + unit);
    // An estimate needs no bound, and does best without the errors.
    let weight = if comptime!(filter.pass == Pass::Estimate) { 0.0f32.runtime() } else { 1.0 / eta };
    // Registers are scarce, so these are read again for each panel.
    let mut row_terms = SharedMemory::<Vector<f32, Const<2>>>::new(PANEL);
    let stored = query_terms[block * PANEL + unit];
    row_terms[unit] = pair::<f32>((1.0 - eta) * stored[0] - weight * stored[1], (eta - 1.0) * stored[2]);
    // Panels take turns in these, so that none must wait.
    let mut columns = Columns::new(comptime!(2 * ROOM));
    let mut column_terms = SharedMemory::<f32>::new_aligned(comptime!(2 * ROOM), 16usize);
    let mut column_steps = SharedMemory::<f32>::new_aligned(comptime!(2 * ROOM), 16usize);
    let mut sums = no_sums();

    for panel in work.first..work.end {
        let (next, side) = (min(panel + 1, work.end - 1), panel % 2 * ROOM);
        let at = side + unit + unit / WORD * 4;
        columns.set(at, coming_limit, coming_component);
        column_terms[at] = (1.0 - eta) * coming_terms[0] - weight * coming_terms[1];
        column_steps[at] = coming_terms[2];

        clear(&mut sums);
        let mut slab = 0usize.runtime();
        loop {
            slab += 1;
            let ends = slab == slabs;
            pipe.stage(points, select(ends, next * slabs, panel * slabs + slab));
            pipe.multiply(queries, block * slabs + select(ends, 0usize, slab), &mut sums);
            if ends {
                break;
            }
        }
        let coming = column(filter, &work, next * PANEL + unit);
        coming_terms = point_terms[next * PANEL + unit];
        coming_limit = coming.limit;
        coming_component = coming.component;

        let mut rows = Array::<Vector<f32, Const<2>>>::new(4usize);
        #[unroll]
        for row in 0..4usize {
            rows[row] = row_terms[first_row() + 8 * row];
        }
        let kept = side + unit % 4 * (WORD + 4);
        let mut bounds = Array::<f32>::new(4 * WORD);
        #[unroll]
        for bit in 0..WORD {
            let (term, step) = (column_terms[kept + bit], column_steps[kept + bit]);
            #[unroll]
            for row in 0..4usize {
                let product = f32::cast_from(sum(&sums, row, bit)) * step;
                let own = rows[row];
bounds[row * WORD + bit] = fma(product, own[1], term + own[0]);
            }
        }
        let mut is_wanted = false.runtime();
        if comptime!(filter.pass == Pass::Candidates) {
            if work.mirror != NONE {
                is_wanted = take_columns(filter, &work, panel, &bounds, &columns, kept);
            }
        }
        own.take(filter, &work, panel, &mut bounds, &columns, kept, is_wanted);
    }
    own.finish(filter, &work);
}

/// The mean of the best `η` for each of the block's queries. The whole cube must call it.
#[cube]
fn choose_eta(filter: &Filter, terms: &Array<Quad>, at: usize) -> f32 {
    let (gate, own) = (gate_at(filter, at), terms[at]);
    let best = f32::sqrt(2.0 * own[1] / f32::abs(gate));
    let counts = f32::cast_from(gate > CLOSED);
    let mut parts = SharedMemory::<f32>::new(8usize);
    let (sum, count) = (plane_sum(counts * min(best, MOST_ETA)), plane_sum(counts));
    if UNIT_POS % 32 == 0 {
        parts[UNIT_POS as usize / 32] = sum;
        parts[UNIT_POS as usize / 32 + 4] = count;
    }
    sync_cube();
    let all = max(parts[4] + parts[5] + parts[6] + parts[7], 1.0);
    max((parts[0] + parts[1] + parts[2] + parts[3]) / all, LEAST_ETA)
}

/// Notes each point's least bound to this warp's queries. Returns whether one of this lane's is
/// within its gate.
#[cube]
fn take_columns(
    filter: &mut Filter,
    work: &Work,
    panel: usize,
    bounds: &Array<f32>,
    columns: &Columns,
    kept: usize,
) -> bool {
    let lane = UNIT_POS as usize % 32;
    let mut is_wanted = false.runtime();
    // Eight lanes share eight columns. In each exchange a lane keeps half of them.
    #[unroll]
    for eight in 0..4usize {
        let mut least = Array::<f32>::new(8usize);
        #[unroll]
        for at in 0..8usize {
            let bit = comptime!(8 * eight + at);
            let upper = lesser(lesser(bounds[bit], bounds[WORD + bit]), bounds[2 * WORD + bit]);
least[at] = lesser(upper, bounds[3 * WORD + bit]);
        }
        #[unroll]
        for step in 0..3usize {
            let other = comptime!(4u32 << step);
            let is_later = UNIT_POS & other != 0;
            #[unroll]
            for at in 0..comptime!(4usize >> step) {
                let (even, odd) = (least[2 * at], least[2 * at + 1]);
                let theirs = plane_shuffle_xor(select(is_later, even, odd), other);
                least[at] = lesser(select(is_later, odd, even), theirs);
            }
        }
        let bit = 8 * eight + lane / 4;
        is_wanted = is_wanted || least[0] <= columns.limits[kept + bit];
        note(filter, work.mirror as usize, panel * PANEL + lane % 4 * WORD + bit, least[0]);
    }
    is_wanted
}
