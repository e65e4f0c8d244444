//! The filter in f32, for any GPU and norm. It frames the rows as it reads them.
//!
//! Under L2 a bound is the two ends' shrunk half-norms, less their product. Under the other norms it
//! is the framed rows' own distance, less what framing can have moved them.

use cubecl::prelude::*;
use spanwood_core::{NONE, Norm};

use super::filter::{Ends, Filter, GROUP, GROUPS, PANEL, adjacent, point_end, query_end, work};
use super::unit::{Layout, Unit};
use crate::device::check_loops;
use crate::points::distance::extend;
use crate::points::frame::{Frames, PADDING, Quad, allowance, framed_quad, half_norm};

pub const CUBE: CubeDim = CubeDim::new_1d(PANEL as u32);
/// The queries of a cube: half a block.
pub const HEIGHT: usize = 64;
/// The queries of a unit.
const ROWS: usize = HEIGHT * GROUPS / PANEL;
const LAYOUT: Layout = Layout { rows: ROWS, height: HEIGHT, in_planes: false };
/// The quads of a row that are staged at once, and the places of each for a panel.
const QUADS: usize = 4;
const PITCH: usize = PANEL + GROUP + 1;

/// Where a quad of a row is staged. Neighbouring units read neighbouring places, and the spare ones
/// keep the writes from sharing banks.
#[cube]
fn staged_at(row: usize, quad: usize) -> usize {
    quad * PITCH + row % GROUP * (GROUPS + 1) + row / GROUP
}

/// Takes four more columns into a product, or under the other norms a distance.
#[cube]
fn accumulate(sum: f32, query: Quad, point: Quad, #[comptime] norm: Norm) -> f32 {
    let mut total = sum;
    #[unroll]
    for lane in 0..4usize {
        total = if comptime!(norm == Norm::SquaredL2) {
            fma(query[lane], point[lane], total)
        } else {
            extend::<f32>(total, query[lane] - point[lane], norm)
        };
    }
    total
}

/// Takes four more columns into a row's length, which under L2 is squared.
#[cube]
fn lengthen(length: f32, values: Quad, #[comptime] norm: Norm) -> f32 {
    let other = if comptime!(norm == Norm::SquaredL2) { values } else { Quad::new(0.0f32) };
    accumulate(length, values, other, norm)
}

/// One end's part of a bound.
#[cube]
fn term(point: u32, length: f32, width: usize, #[comptime] norm: Norm) -> f32 {
    let term = if comptime!(norm == Norm::SquaredL2) {
        half_norm(length, width)
    } else {
        -2.0 * f32::EPSILON * length
    };
    select(point == NONE, PADDING, term)
}

/// `members` has the point at each place of the panels.
#[cube(launch)]
pub fn sweep<F: Float + CubeElement, N: Size>(
    query_frames: &Frames<F, N>,
    frames: &Frames<F, N>,
    members: &Array<u32>,
    filter: &mut Filter,
    alarm: &mut Array<u32>,
) {
    let (unit, norm) = (UNIT_POS as usize, comptime!(frames.rows.norm));
    let (work, width) = (work(filter, CUBE_POS_X as usize * HEIGHT), 4 * frames.quads);
    let (top, left, row) = (unit / GROUPS * ROWS, unit % GROUPS * GROUP, unit % HEIGHT);
    let mut own = Unit::new(top, left, LAYOUT);
    let mut staged_queries = SharedMemory::<Quad>::new(QUADS * PITCH);
    let mut staged_points = SharedMemory::<Quad>::new(QUADS * PITCH);
    let (mut queries, mut points) = (Ends::new(), Ends::new());
    let own_end = query_end(filter, work.top + row);

    for panel in work.first..work.end {
        let mut sums = Array::<f32>::new(ROWS * GROUP);
        #[unroll]
        for at in 0..ROWS * GROUP {
            sums[at] = 0.0;
        }
        // Those of the query and the point that have this unit's number.
        let mut query_length = 0.0f32.runtime();
        let mut point_length = 0.0f32.runtime();
        for first in range_stepped(0, frames.quads, QUADS) {
            sync_cube();
            #[unroll]
            for pass in 0..QUADS {
                let (at, quad) = (pass * PANEL / QUADS + unit / QUADS, unit % QUADS);
                let point = real_point(members[panel * PANEL + at], 0usize);
                staged_points[staged_at(at, quad)] =
                    framed_quad::<F, N>(frames, work.cell, point, first + quad);
                if comptime!(pass < QUADS * HEIGHT / PANEL) {
                    let query = real_point(filter.queries[work.top + at], filter.first);
                    staged_queries[staged_at(at, quad)] =
                        framed_quad::<F, N>(query_frames, work.cell, query, first + quad);
                }
            }
            sync_cube();
            for quad in 0..min(QUADS, frames.quads - first) {
                query_length = lengthen(query_length, staged_queries[staged_at(row, quad)], norm);
                point_length = lengthen(point_length, staged_points[staged_at(unit, quad)], norm);
                let mut held = Array::<Quad>::new(GROUP);
                #[unroll]
                for column in 0..GROUP {
                    held[column] = staged_points[staged_at(left, quad) + column * (GROUPS + 1)];
                }
                #[unroll]
                for row in 0..ROWS {
                    let query = staged_queries[staged_at(top, quad) + row * (GROUPS + 1)];
                    #[unroll]
                    for column in 0..GROUP {
                        let at = comptime!(row * GROUP + column);
                        sums[at] = accumulate(sums[at], query, held[column], norm);
                    }
                }
            }
        }
        let place = panel * PANEL + unit;
        queries.set(term(filter.queries[work.top + row], query_length, width, norm), &own_end);
        points
            .set(term(members[place], point_length, width, norm), &point_end(filter, &work, place));
        sync_cube();

        let factor = if comptime!(norm == Norm::SquaredL2) {
            f32::new(-1.0)
        } else {
            1.0 - allowance(width)
        };
        let (own_terms, terms) =
            (adjacent(&queries.terms, top, ROWS), adjacent(&points.terms, left, GROUP));
        #[unroll]
        for at in 0..ROWS * GROUP {
            let ends = own_terms[comptime!(at / GROUP)] + terms[comptime!(at % GROUP)];
            sums[at] = fma(sums[at], factor, ends);
        }
        own.take(filter, &work, panel, &mut sums, &queries, &points);
    }
    if work.first < work.end {
        own.finish(filter, &work, &queries);
    }
    check_loops(alarm);
}

/// The row of a point among those from `first` on. Any will do for one that only pads.
#[cube]
fn real_point(point: u32, first: usize) -> usize {
    select(point == NONE, 0usize, point as usize - first)
}
