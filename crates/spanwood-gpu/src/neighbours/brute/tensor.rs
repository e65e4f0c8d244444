//! The filter in 8 bits, on tensor cores. [`pipe`] says which sums a lane has.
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
use spanwood_core::Norm;

use super::filter::{
    CLOSED, End, Ends, Filter, GROUP, KEPT, PANEL, Pass, adjacent, kept_at, point_end, query_end,
    work,
};
use super::unit::{Layout, Unit};
use crate::device::Device;
use crate::pipe::{self, FETCHED, Pipe, ROWS, SLICE, Words};
use crate::points::frame::Quad;

const LAYOUT: Layout = Layout { rows: ROWS, height: PANEL, in_planes: true };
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
    query_codes: &mut Array<Words>,
    query_terms: &Array<Quad>,
    point_codes: &mut Array<Words>,
    point_terms: &mut Array<Quad>,
    slabs: usize,
    filter: &mut Filter,
    #[comptime] held: usize,
) {
    let (unit, block) = (UNIT_POS as usize % PANEL, CUBE_POS_X as usize);
    let work = work(filter, block * PANEL);
    if work.first >= work.end {
        terminate!();
    }
    let (own_end, own_terms) = (query_end(filter, work.top + unit), query_terms[work.top + unit]);
    let opening = point_end(filter, &work, work.first * PANEL + unit);
    let mut coming_limit = opening.limit;
    let mut coming_component = opening.component;
    let mut coming_terms = point_terms[work.first * PANEL + unit];
    let mut fetched = Array::<usize>::new(FETCHED);
    #[unroll]
    for row in 0..FETCHED {
        fetched[row] = block * slabs * SLICE + (pipe::first_fetched() + row) * pipe::VECTORS;
    }
    let first = work.first * PANEL + unit / 32 * 32;
    let mut pipe = Pipe::<i8, Const<4>, i32>::new(
        query_codes,
        point_codes,
        fetched,
        SLICE,
        first,
        slabs,
        held,
    );

    let eta = choose_eta(own_end.limit, own_terms[1]);
    // An estimate needs no bound, and does best without the errors.
    let weight = if comptime!(filter.pass.only_ranks()) { 0.0f32.runtime() } else { 1.0 / eta };
    let (mut queries, mut points) = (Ends::new(), Ends::new());
    let mut query_steps = SharedMemory::<f32>::new_aligned(KEPT, 16usize);
    let mut point_steps = SharedMemory::<f32>::new_aligned(KEPT, 16usize);
    queries.set((1.0 - eta) * own_terms[0] - weight * own_terms[1], &own_end);
    query_steps[kept_at(unit)] = (eta - 1.0) * own_terms[2];
    sync_cube();

    let (top, left) = (unit % 32 / 4 * ROWS, unit / 32 * 32 + unit % 4 * GROUP);
    let mut own = Unit::new(top, left, LAYOUT);
    for panel in work.first..work.end {
        // Each warp reads only the points that it sets.
        sync_plane();
        let term = (1.0 - eta) * coming_terms[0] - weight * coming_terms[1];
        points.set(term, &End { limit: coming_limit, component: coming_component });
        point_steps[kept_at(unit)] = coming_terms[2];
        let following = min(panel + 1, work.end - 1) * PANEL;
        // These two passes have nearly all the work.
        pipe.multiply(
            query_codes,
            point_codes,
            following + unit / 32 * 32,
            comptime!(matches!(filter.pass, Pass::Candidates | Pass::EstimateOutgoing)),
        );
        sync_plane();

        let next = following + unit;
        let coming = point_end(filter, &work, next);
        coming_limit = coming.limit;
        coming_component = coming.component;
        coming_terms = point_terms[next];

        let mut bounds = Array::<f32>::new(ROWS * GROUP);
        let (terms, steps) =
            (adjacent(&points.terms, left, GROUP), adjacent(&point_steps, left, GROUP));
        let (own_terms, own_steps) =
            (adjacent(&queries.terms, top, ROWS), adjacent(&query_steps, top, ROWS));
        #[unroll]
        for at in 0..ROWS * GROUP {
            let (row, column) = (comptime!(at / GROUP), comptime!(at % GROUP));
            let product = f32::cast_from(pipe.sum(row, column)) * steps[column];
            bounds[at] = fma(product, own_steps[row], own_terms[row] + terms[column]);
        }
        own.take(filter, &work, panel, &mut bounds, &queries, &points);
    }
    own.finish(filter, &work, &queries);
}

/// The mean of the best `η` for each unit's query, given its squared error. The whole cube must call it.
#[cube]
fn choose_eta(gate: f32, error: f32) -> f32 {
    let best = min(f32::sqrt(2.0 * error / f32::abs(gate)), MOST_ETA);
    let counts = f32::cast_from(gate > CLOSED);
    let mut parts = SharedMemory::<f32>::new(8usize);
    let (sum, count) = (plane_sum(counts * best), plane_sum(counts));
    if UNIT_POS.is_multiple_of(32) {
        parts[UNIT_POS as usize / 32] = sum;
        parts[UNIT_POS as usize / 32 + 4] = count;
    }
    sync_cube();
    let all = max(parts[4] + parts[5] + parts[6] + parts[7], 1.0);
    max((parts[0] + parts[1] + parts[2] + parts[3]) / all, LEAST_ETA)
}
