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
use spanwood_core::Norm;

use super::codes::SLICE;
use super::filter::{
    CLOSED, End, Ends, Filter, GROUP, KEPT, PANEL, Pass, adjacent, kept_at, point_end, query_end,
    work,
};
use super::pipe::{Pipe, ROWS, Words, corner};
use super::unit::{Layout, Unit};
use crate::device::Device;
use crate::points::frame::Quad;

pub const CUBE: CubeDim = CubeDim::new_1d(PANEL as u32);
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

/// How many slabs of its block a cube holds in shared memory: all if two such cubes fit, or none.
pub fn held<R: Runtime>(device: &Device<R>, slabs: usize) -> usize {
    let room = device.client.properties().hardware.max_shared_memory_size / 2;
    if (slabs + 1) * SLICE * size_of::<[u32; 4]>() <= room { slabs } else { 0 }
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
    let mut pipe = Pipe::new(query_codes, point_codes, block, work.first, work.end, slabs, held);

    let eta = choose_eta(own_end.limit, own_terms[1]);
    // An estimate needs no bound, and does best without the errors.
    let weight = if comptime!(filter.pass.only_ranks()) { 0.0f32.runtime() } else { 1.0 / eta };
    let (mut queries, mut points) = (Ends::new(), Ends::new());
    let mut query_steps = SharedMemory::<f32>::new_aligned(KEPT, 16usize);
    let mut point_steps = SharedMemory::<f32>::new_aligned(KEPT, 16usize);
    queries.set((1.0 - eta) * own_terms[0] - weight * own_terms[1], &own_end);
    query_steps[kept_at(unit)] = (eta - 1.0) * own_terms[2];
    sync_cube();

    let (top, left) = corner();
    let mut own = Unit::new(top, left, LAYOUT);
    for panel in work.first..work.end {
        // Each warp reads only the points that it sets.
        sync_plane();
        let term = (1.0 - eta) * coming_terms[0] - weight * coming_terms[1];
        points.set(term, &End { limit: coming_limit, component: coming_component });
        point_steps[kept_at(unit)] = coming_terms[2];
        // These two passes have nearly all the work.
        pipe.multiply(
            query_codes,
            point_codes,
            comptime!(matches!(filter.pass, Pass::Candidates | Pass::EstimateOutgoing)),
        );
        sync_plane();

        let next = min(panel + 1, work.end - 1) * PANEL + unit;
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
