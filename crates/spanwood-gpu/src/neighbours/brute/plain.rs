//! The filter in f32, for any GPU and norm. It frames the rows as it reads them.
//!
//! Under L2 a bound is the two ends' shrunk half-norms, less their product. Under the other norms it
//! is the framed rows' own distance, less what framing can have moved them.

use cubecl::prelude::*;
use spanwood_core::{NONE, Norm};

use super::filter::{
    Columns, Filter, PANEL, Pass, WORD, Work, column, note, work,
};
use super::unit::{Layout, UnitQueries};
use crate::device::check_loops;
use crate::points::distance::extend;
use crate::points::frame::{Frames, PADDING, Quad, allowance, framed_quad, half_norm};

pub const CUBE: CubeDim = CubeDim::new_1d(PANEL as u32);
/// The queries of a cube: half a block.
pub const HEIGHT: usize = 64;
const LAYOUT: Layout = Layout { rows: 2, apart: 32, in_planes: false };
/// The quads of a row that are staged at once.
pub const QUADS: usize = 4;
/// A staged row has one quad of padding, against bank conflicts.
const PITCH: usize = QUADS + 1;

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

/// `points` has the point at each place of the panels.
#[cube(launch)]
pub fn sweep<F: Float + CubeElement, N: Size>(
    frames: &Frames<F, N>,
    points: &Array<u32>,
    filter: &mut Filter,
    alarm: &mut Array<u32>,
) {
    let (unit, norm) = (UNIT_POS as usize, comptime!(frames.rows.norm));
    let (row, word, top) = (unit % 32, unit / 32, CUBE_POS_X as usize * HEIGHT);
    let (work, width) = (work(filter, top / PANEL), 4 * frames.quads);
    let mut own = UnitQueries::new(filter, top + row, word, LAYOUT);
    let mut staged_queries = SharedMemory::<Quad>::new(HEIGHT * PITCH);
    let mut staged_points = SharedMemory::<Quad>::new(PANEL * PITCH);
    let mut column_terms = SharedMemory::<f32>::new(PANEL);
    let mut columns = Columns::new(PANEL);

    for panel in work.first..work.end {
        let mut sums = Array::<f32>::new(2 * WORD);
        #[unroll]
        for at in 0..2 * WORD {
            sums[at] = 0.0;
        }
        // Those of this unit's two queries, and of the point that has its number.
        let mut lengths = Vector::<f32, Const<4>>::new(0.0f32);
        for first in range_stepped(0, frames.quads, QUADS) {
            sync_cube();
            #[unroll]
            for pass in 0..QUADS {
                let (at, quad) = (pass * PANEL / QUADS + unit / QUADS, unit % QUADS);
                let point = real_point(points[panel * PANEL + at]);
                staged_points[at * PITCH + quad] =
                    framed_quad::<F, N>(frames, work.cell, point, first + quad);
                if comptime!(pass < QUADS * HEIGHT / PANEL) {
                    let query = real_point(filter.queries[top + at]);
                    staged_queries[at * PITCH + quad] =
                        framed_quad::<F, N>(frames, work.cell, query, first + quad);
                }
            }
            sync_cube();
            for quad in 0..min(QUADS, frames.quads - first) {
                let upper = staged_queries[row * PITCH + quad];
                let lower = staged_queries[(row + 32) * PITCH + quad];
                lengths[0] = lengthen(lengths[0], upper, norm);
                lengths[1] = lengthen(lengths[1], lower, norm);
                lengths[2] = lengthen(lengths[2], staged_points[unit * PITCH + quad], norm);
                #[unroll]
                for bit in 0..WORD {
                    let point = staged_points[(word * WORD + bit) * PITCH + quad];
                    sums[bit] = accumulate(sums[bit], upper, point, norm);
                    sums[WORD + bit] = accumulate(sums[WORD + bit], lower, point, norm);
                }
            }
        }
        let place = panel * PANEL + unit;
        let tested = column(filter, &work, place);
        columns.set(unit, tested.limit, tested.component);
        column_terms[unit] = term(points[place], lengths[2], width, norm);
        sync_cube();

        let factor =
            if comptime!(norm == Norm::SquaredL2) { f32::new(-1.0) } else { 1.0 - allowance(width) };
        #[unroll]
        for half in 0..2usize {
            let own_term = term(filter.queries[top + row + 32 * half], lengths[half], width, norm);
            #[unroll]
            for bit in 0..WORD {
                let ends = own_term + column_terms[word * WORD + bit];
                sums[half * WORD + bit] = fma(sums[half * WORD + bit], factor, ends);
            }
        }
        if comptime!(filter.pass == Pass::Candidates) {
            if filter.notes == 1 {
                note_columns(filter, &work, panel, &sums);
            }
        }
        own.take(filter, &work, panel, &mut sums, &columns, word * WORD, work.mirror != NONE);
    }
    own.finish(filter, &work);
    check_loops(alarm);
}

/// Any point will do for one that only pads.
#[cube]
fn real_point(point: u32) -> usize {
    select(point == NONE, 0u32, point) as usize
}

/// If the pairs are mutual, notes each point's least bound to the cube's queries, half a word at a
/// time. The whole cube must call it.
#[cube]
fn note_columns(filter: &mut Filter, work: &Work, panel: usize, bounds: &Array<f32>) {
    let (unit, half_word) = (UNIT_POS as usize, comptime!(WORD / 2));
    let (across, pitch) = (comptime!(PANEL / 2), comptime!(PANEL / 2 + 1));
    let mut staged = SharedMemory::<f32>::new(comptime!(32 * pitch));
    #[unroll]
    for half in 0..2usize {
        #[unroll]
        for at in 0..half_word {
            let bit = comptime!(half * half_word + at);
            staged[unit % 32 * pitch + unit / 32 * half_word + at] =
                min(bounds[bit], bounds[WORD + bit]);
        }
        sync_cube();
        let (own, mut least) = (unit % across, PADDING.runtime());
        #[unroll]
        for row in 0..16usize {
            least = min(least, staged[(unit / across * 16 + row) * pitch + own]);
        }
        if work.mirror != NONE {
            let place = own / half_word * WORD + half * half_word + own % half_word;
            note(filter, work.mirror as usize, panel * PANEL + place, least);
        }
        sync_cube();
    }
}
