//! The sweep in f16 for rows of many columns, through a [`Pipe`].
//!
//! A cube's rows are the pipe's block. Its warps take the groups in turn, a word of centres at a time,
//! and merge what they have found at the end. Four lanes share 16 rows, and each has 8 centres of a
//! word. They then exchange their results, so that each keeps those of 4 rows.

use cubecl::prelude::*;
use half::f16;

use super::filter::{
    Frame, Pass, ScoreBounds, WORD, error_bound, group_mask, label_or_defer, length, lower_margin,
    margin, row_at, score_bounds, threshold,
};
use super::groups::GROUPS;
use super::top2::{BestScores, LOWEST, merge};
use crate::pipe::{self, FETCHED, LANE_POINTS, PANEL, Pipe, ROWS, SLAB, VECTORS, WARPS, Words};
use crate::plane::exchange;
use crate::points::frame::{OPEN, Quad};

/// The columns in a slab.
pub const COLUMNS: usize = SLAB / size_of::<f16>();
/// The rows whose results a lane keeps.
const KEPT: usize = ROWS / 4;
/// A centre's place in its word takes the low bits of its score. That moves the score by less than
/// 64 ε of the two half-norms, for which the [allowance](crate::points::frame::allowance) has room.
const PLACE_BITS: u32 = WORD as u32 - 1;

type Products = Pipe<f16, Const<2>, f32>;

/// Where four columns of a framed centre are kept.
#[cube]
pub fn slot(centre: usize, quad: usize, width: usize) -> usize {
    2 * pipe::first_vector(centre, width / COLUMNS)
        + quad / (2 * VECTORS) * (2 * pipe::SLICE)
        + quad % (2 * VECTORS)
}

#[cube(launch_unchecked)]
pub fn sweep<F: Float>(
    rows: &mut Array<Words>,
    first: usize,
    frame: &Frame<F>,
    centres: &mut Array<Words>,
    starts: &mut Array<Vector<f32, Const<4>>>,
    pass: &mut Pass,
    #[comptime] held: usize,
    #[comptime] marking: bool,
) {
    let (top, live, slabs) = (CUBE_POS * PANEL, length(&pass.queue), frame.width / COLUMNS);
    if top >= live {
        terminate!();
    }
    let (unit, mask) = (UNIT_POS as usize % PANEL, group_mask(pass));
    let (warp, lane) = (unit / 32, unit % 32);
    let own = row_at(&pass.queue, top + unit);
    let mut fetched = Array::<usize>::new(FETCHED);
    #[unroll]
    for row in 0..FETCHED {
        fetched[row] = row_at(&pass.queue, top + pipe::first_fetched() + row) * slabs * VECTORS;
    }
    // The groups of this warp are the lowest of these, and every fourth after it.
    let groups = without_lowest(mask, warp);
    let opening = min(word_at(pass, groups, 0), pass.words - 1) * WORD;
    let mut products = Products::new(rows, centres, fetched, VECTORS, opening, slabs, held);
    let mut thresholds = SharedMemory::<f32>::new(comptime!(if marking { PANEL } else { 1 }));
    if marking {
        thresholds[unit] = threshold(frame, pass, first + own);
    }
    sync_cube();

    let mut kept = RowScores::new(KEPT);
    // For each of this warp's groups, the best score of each row that this lane keeps.
    let mut tops = Array::<Quad>::new(GROUPS / WARPS);
    let mut group_top = Quad::new(LOWEST);
    // A pipe that does not hold its block needs every warp in every turn.
    let swept = if comptime!(held > 0) { groups } else { mask };
    let mut coming = word_at(pass, groups, 0);
    for turn in 0..(swept.count_ones() as usize + WARPS - 1) / WARPS * pass.per_group {
        let (word, is_real) = (min(coming, pass.words - 1), coming < pass.words);
        coming = word_at(pass, groups, turn + 1);
        let first_quad = (word * WORD + lane % 4 * LANE_POINTS) / 4;
        let (low, high) = (starts[first_quad], starts[first_quad + 1]);
        products.multiply(rows, centres, min(coming, pass.words - 1) * WORD, comptime!(!marking));

        let mut scores = Array::<f32>::new(ROWS * LANE_POINTS);
        #[unroll]
        for at in 0..ROWS * LANE_POINTS {
            let (row, column) = (comptime!(at / LANE_POINTS), comptime!(at % LANE_POINTS));
            let start =
                if comptime!(column < 4) { low[column] } else { high[comptime!(column % 4)] };
            scores[at] = products.sum(row, column) + start;
        }
        if marking {
            let marks = marks_of(&scores, &thresholds);
            #[unroll]
            for row in 0..KEPT {
                let place = top + lane * KEPT + row;
                if is_real && place < live {
                    pass.marks[word * pass.queue.most + place] = marks[row];
                }
            }
        } else {
            let found = best_two_of(&scores);
            if is_real {
                #[unroll]
                for row in 0..KEPT {
                    let (best, second) = (found.best[row], found.second[row]);
                    let centre = (word * WORD) as u32 + (u32::reinterpret(best) & PLACE_BITS);
                    kept.include(row, &BestScores { best, second, centre });
                    group_top[row] = max(group_top[row], best);
                }
            }
            if comptime!(pass.in_row_blocks) {
                if (turn + 1) % pass.per_group == 0 {
                    tops[turn / pass.per_group] = group_top;
                    group_top = Quad::new(LOWEST);
                }
            }
        }
    }

    if comptime!(!marking) {
        let best_two = merge_warps(&kept);
        let bounds = score_bounds(frame, error_bound(frame, pass, first + own), best_two.best);
        if top + unit < live {
            label_or_defer(pass, first, own, &best_two, &bounds);
        }
        if comptime!(pass.in_row_blocks) {
            lower_margins(pass, &bounds, groups, &tops);
        }
    }
}

/// A mask without that many of its lowest bits.
#[cube]
fn without_lowest(mask: u32, count: usize) -> u32 {
    let mut rest = 0u32.runtime();
    rest |= mask;
    for _ in 0..count {
        rest &= rest - 1;
    }
    rest
}

/// The word that a warp with these groups takes in a turn. It is beyond the last if there is none.
#[cube]
fn word_at(pass: &Pass, groups: u32, turn: usize) -> usize {
    let rest = without_lowest(groups, turn / pass.per_group * WARPS);
    select(
        rest == 0,
        pass.words,
        rest.trailing_zeros() as usize * pass.per_group + turn % pass.per_group,
    )
}

/// The [`BestScores`] of some rows.
#[derive(CubeType)]
struct RowScores {
    best: Array<f32>,
    second: Array<f32>,
    centres: Array<u32>,
}

#[cube]
impl RowScores {
    fn new(#[comptime] rows: usize) -> RowScores {
        let mut all = RowScores {
            best: Array::new(rows),
            second: Array::new(rows),
            centres: Array::new(rows),
        };
        #[unroll]
        for row in 0..rows {
            all.set(
                row,
                &BestScores {
                    best: LOWEST.runtime(),
                    second: LOWEST.runtime(),
                    centre: 0u32.runtime(),
                },
            );
        }
        all
    }

    fn get(&self, #[comptime] row: usize) -> BestScores {
        BestScores { best: self.best[row], second: self.second[row], centre: self.centres[row] }
    }

    fn set(&mut self, #[comptime] row: usize, scores: &BestScores) {
        self.best[row] = scores.best;
        self.second[row] = scores.second;
        self.centres[row] = scores.centre;
    }

    fn include(&mut self, #[comptime] row: usize, scores: &BestScores) {
        let merged = merge(&self.get(row), scores);
        self.set(row, &merged);
    }
}

/// The two best scores in a word for each row that this lane keeps. Their low bits have their places.
#[cube]
fn best_two_of(scores: &Array<f32>) -> RowScores {
    let (mut found, left) = (RowScores::new(ROWS), UNIT_POS % 4 * LANE_POINTS as u32);
    #[unroll]
    for at in 0..ROWS * LANE_POINTS {
        let (row, column) = (comptime!(at / LANE_POINTS), comptime!((at % LANE_POINTS) as u32));
        let score = f32::reinterpret(
            u32::reinterpret(scores[at]) & comptime!(!PLACE_BITS) | (left + column),
        );
        if comptime!(column == 0) {
            found.best[row] = score;
        } else {
            let lesser = min(found.best[row], score);
            found.second[row] =
                if comptime!(column == 1) { lesser } else { max(found.second[row], lesser) };
            found.best[row] = max(found.best[row], score);
        }
    }
    #[unroll]
    for step in 0..2usize {
        #[unroll]
        for row in 0..comptime!((ROWS / 2) >> step) {
            let (own, theirs) = exchange_rows::<f32>(&found.best, row, step);
            let (own_second, their_second) = exchange_rows::<f32>(&found.second, row, step);
            found.best[row] = max(own, theirs);
            found.second[row] = max(max(own_second, their_second), min(own, theirs));
        }
    }
    found
}

/// The marks in a word for each row that this lane keeps.
#[cube]
fn marks_of(scores: &Array<f32>, thresholds: &SharedMemory<f32>) -> Array<u32> {
    let mut marks = Array::<u32>::new(ROWS);
    #[unroll]
    for row in 0..ROWS {
        let threshold = thresholds[UNIT_POS as usize % 32 / 4 * ROWS + row];
        marks[row] = 0;
        #[unroll]
        for column in 0..LANE_POINTS {
            let is_marked = scores[comptime!(row * LANE_POINTS + column)] >= threshold;
            marks[row] |= select(is_marked, comptime!(1u32 << column), 0u32);
        }
        marks[row] <<= UNIT_POS % 4 * LANE_POINTS as u32;
    }
    #[unroll]
    for step in 0..2usize {
        #[unroll]
        for row in 0..comptime!((ROWS / 2) >> step) {
            let (own, theirs) = exchange_rows::<u32>(&marks, row, step);
            marks[row] = own | theirs;
        }
    }
    marks
}

/// In each of two steps a lane keeps half of its rows, and hands over the rest. This gives its own
/// value for one that it keeps, and the other lane's.
#[cube]
fn exchange_rows<E: Numeric>(
    values: &Array<E>,
    #[comptime] row: usize,
    #[comptime] step: usize,
) -> (E, E) {
    let later_row = comptime!(row + ((ROWS / 2) >> step));
    exchange::<E>(values[row], values[later_row], comptime!(2u32 >> step))
}

/// The two best scores of the row with this unit's number. The whole cube must call it.
#[cube]
fn merge_warps(kept: &RowScores) -> BestScores {
    let unit = UNIT_POS as usize;
    let mut best = SharedMemory::<f32>::new(WARPS * PANEL);
    let mut second = SharedMemory::<f32>::new(WARPS * PANEL);
    let mut centres = SharedMemory::<u32>::new(WARPS * PANEL);
    #[unroll]
    for row in 0..KEPT {
        best[unit * KEPT + row] = kept.best[row];
        second[unit * KEPT + row] = kept.second[row];
        centres[unit * KEPT + row] = kept.centres[row];
    }
    sync_cube();
    let mut all = RowScores::new(1usize);
    #[unroll]
    for warp in 0..WARPS {
        let at = warp * PANEL + unit;
        all.include(
            0usize,
            &BestScores { best: best[at], second: second[at], centre: centres[at] },
        );
    }
    all.get(0usize)
}

/// Lowers the margins of a warp's groups, given the bounds of the row with this unit's number. The
/// whole cube must call it.
#[cube]
fn lower_margins(pass: &mut Pass, bounds: &ScoreBounds, groups: u32, tops: &Array<Quad>) {
    let (unit, mut all) = (UNIT_POS as usize, SharedMemory::<Quad>::new(PANEL));
    let mut own = Quad::empty();
    own[0] = bounds.half_norm;
    own[1] = bounds.factor;
    own[2] = bounds.absolute;
    own[3] = bounds.upper;
    all[unit] = own;
    sync_cube();
    for round in 0..(groups.count_ones() as usize + WARPS - 1) / WARPS {
        let scores = tops[round];
        let mut least = OPEN.runtime();
        #[unroll]
        for row in 0..KEPT {
            let its = all[unit % 32 * KEPT + row];
            let its =
                ScoreBounds { half_norm: its[0], factor: its[1], absolute: its[2], upper: its[3] };
            least = min(least, margin(&its, scores[row]));
        }
        least = plane_min(least);
        if unit.is_multiple_of(32) {
            lower_margin(
                pass,
                without_lowest(groups, round * WARPS).trailing_zeros() as usize,
                least,
            );
        }
    }
}
