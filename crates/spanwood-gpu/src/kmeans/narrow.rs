//! The sweep in f16 for rows of few columns, on NVIDIA's tensor cores. Each warp holds its own 32 rows
//! in registers, and scores every centre for them.
//!
//! A dot product may take its columns in any order. So each lane reads four adjacent columns of its
//! rows at once, and takes the centres' same four.
//! Of a 16 × 8 product, lane `l` holds rows `l / 4` and `l / 4 + 8`, and centres `2 (l % 4)` and the
//! next.

use cubecl::prelude::*;
use half::f16;

use super::filter::{
    Frame, Pass, error_bound, group_mask, label_or_defer, length, lower_margin, margin, row_at,
    score_bounds, threshold,
};
use super::groups::GROUPS;
use super::stage::Stage;
use super::top2::{BestScores, LOWEST, Top2, merge};
use crate::device::UNITS;
use crate::plane::exchange;

type Halves = Vector<f16, Const<2>>;
type Sums = Vector<f32, Const<2>>;

/// A warp's strips of 16 rows, the rows of a lane, and the fragments of eight centres in a word.
const STRIPS: usize = 2;
const HEIGHT: usize = 2 * STRIPS;
const FRAGMENTS: usize = 4;

#[cube(launch_unchecked)]
pub fn sweep<F: Float>(
    rows: &Array<Vector<u32, Const<2>>>,
    first: usize,
    frame: &Frame<F>,
    centres: &mut Array<Vector<u32, Const<4>>>,
    starts: &mut Array<f32>,
    pass: &mut Pass,
    #[comptime] steps: usize,
    #[comptime] marking: bool,
) {
    let (lane, live) = (UNIT_POS as usize % 32, length(&pass.queue));
    if CUBE_POS * UNITS >= live {
        terminate!();
    }
    let mask = group_mask(pass);
    // This lane's rows are at every eighth place from here.
    let top = ABSOLUTE_POS / 32 * 32 + lane / 4;
    let mut own = Array::<usize>::new(HEIGHT);
    let mut thresholds = Array::<f32>::new(HEIGHT);
    #[unroll]
    for row in 0..HEIGHT {
        own[row] = row_at(&pass.queue, top + 8 * row);
        if marking {
            thresholds[row] = threshold(frame, pass, first + own[row]);
        }
    }
    let mut sums = Sequence::<Array<Sums>>::new();
    #[unroll]
    for _ in 0..FRAGMENTS * STRIPS {
        sums.push(Array::<Sums>::new(2usize));
    }
    let mut top2 = Top2::new(HEIGHT);
    let words = pass.words;
    let mut stage =
        Stage::new(centres, starts, mask, pass.per_group, words, steps, pass.in_row_blocks);
    let held = load_rows(rows, frame.quads, &own, steps);

    // Each unit's best score in each group of the mask, the last group first.
    let mut tops =
        SharedMemory::<f32>::new(comptime!(if pass.in_row_blocks { GROUPS * UNITS } else { 1 }));
    // One counted loop, since a loop over groups around it takes far more registers.
    let mut turns = words;
    if comptime!(pass.in_row_blocks) {
        #[unroll]
        for group in 0..GROUPS {
            tops[top_of(group as u32)] = LOWEST;
        }
        let has_last = (mask >> ((words - 1) / pass.per_group) as u32) as usize;
        turns = mask.count_ones() as usize * pass.per_group
            - has_last * (pass.per_group - 1 - (words - 1) % pass.per_group);
    }
    for turn in 0..turns {
        let word = if comptime!(pass.in_row_blocks) { stage.coming_word() } else { turn };
        let later_groups = stage.later_groups();
        stage.advance(centres, starts);
        #[unroll]
        for fragment in 0..FRAGMENTS {
            let start = stage.start(fragment);
            #[unroll]
            for row in 0..HEIGHT {
                sums.index_mut(comptime!(fragment * STRIPS + row / 2))[row % 2] = start;
            }
        }
        multiply(&held, &stage, &mut sums, steps);
        let mut bests = Array::<f32>::new(HEIGHT);
        #[unroll]
        for row in 0..HEIGHT {
            let mut scores = Array::<f32>::new(8usize);
            #[unroll]
            for fragment in 0..FRAGMENTS {
                let pair = sums.index(comptime!(fragment * STRIPS + row / 2))[row % 2];
                scores[2 * fragment] = pair[0];
                scores[2 * fragment + 1] = pair[1];
            }
            if marking {
                let (marks, place) = (mark_bits(&scores, thresholds[row]), top + 8 * row);
                if lane % 4 == row && place < live {
                    pass.marks[word * pass.queue.most + place] = marks;
                }
            } else {
                bests[row] = top2.insert(row, word, &scores);
            }
        }
        if comptime!(pass.in_row_blocks) {
            tops[top_of(later_groups)] = max(tops[top_of(later_groups)], own_best(&bests));
        }
    }

    if comptime!(!marking) {
        let place = top + lane % HEIGHT * 8;
        let row = row_at(&pass.queue, place);
        let error = error_bound(frame, pass, first + row);
        let best_two = own_best_two(&top2);
        let bounds = score_bounds(frame, error, best_two.best);
        if comptime!(pass.in_row_blocks) {
            let mut rest = mask;
            while rest != 0 {
                let group = rest.trailing_zeros() as usize;
                rest &= rest - 1;
                lower_margin(pass, group, margin(&bounds, tops[top_of(rest.count_ones())]));
            }
        }
        if place < live {
            label_or_defer(pass, first, row, &best_two, &bounds);
        }
    }
}

/// Where this unit keeps its best score in the group that has so many after it.
#[cube]
fn top_of(later_groups: u32) -> usize {
    later_groups as usize * UNITS + UNIT_POS as usize % UNITS
}

/// This lane's rows, by step and strip.
#[cube]
fn load_rows(
    rows: &Array<Vector<u32, Const<2>>>,
    quads: usize,
    own: &Array<usize>,
    #[comptime] steps: usize,
) -> Sequence<Array<Halves>> {
    let mut held = Sequence::<Array<Halves>>::new();
    #[unroll]
    for step in 0..steps {
        // The centres are padded with zeros, so anything finite will do beyond a row's end.
        let quad = min(4 * step + UNIT_POS as usize % 4, quads - 1);
        #[unroll]
        for strip in 0..STRIPS {
            let mut halves = Array::<Halves>::new(4usize);
            #[unroll]
            for row in 0..2usize {
                let pairs = rows[own[2 * strip + row] * quads + quad];
                halves[row] = Halves::reinterpret(pairs[0]);
                halves[2 + row] = Halves::reinterpret(pairs[1]);
            }
            held.push(halves);
        }
    }
    held
}

/// Adds the products of the held rows with the staged word.
#[cube]
fn multiply(
    held: &Sequence<Array<Halves>>,
    stage: &Stage,
    sums: &mut Sequence<Array<Sums>>,
    #[comptime] steps: usize,
) {
    let mma = cmma::MmaDefinition::<f16, f16, f32>::new(16usize, 8usize, 16usize);
    #[unroll]
    for step in 0..steps {
        #[unroll]
        for pair in 0..2usize {
            let both = stage.columns(pair, step);
            #[unroll]
            for which in 0..2usize {
                let mut columns = Array::<Halves>::new(2usize);
                columns[0] = Halves::reinterpret(both[2 * which]);
                columns[1] = Halves::reinterpret(both[2 * which + 1]);
                #[unroll]
                for strip in 0..STRIPS {
                    mma.execute_inplace(
                        held.index(comptime!(step * STRIPS + strip)),
                        &columns,
                        sums.index_mut(comptime!((2 * pair + which) * STRIPS + strip)),
                    );
                }
            }
        }
    }
}

/// A row's marks for a word, from the scores of its four lanes.
#[cube]
fn mark_bits(scores: &Array<f32>, threshold: f32) -> u32 {
    let mut marks = 0u32.runtime();
    #[unroll]
    for place in 0..8usize {
        if scores[place] >= threshold {
            marks |= comptime!(1u32 << (place / 2 * 8 + place % 2));
        }
    }
    marks <<= UNIT_POS % 4 * 2;
    marks |= plane_shuffle_xor(marks, 1);
    marks | plane_shuffle_xor(marks, 2)
}

/// Of four lanes that share some rows, gives each the best of their scores for the row that has its
/// number. In each exchange a lane keeps half of its rows, and hands over the rest.
#[cube]
fn own_best(bests: &Array<f32>) -> f32 {
    keep_best(keep_best(bests[0], bests[1], 1u32), keep_best(bests[2], bests[3], 1u32), 2u32)
}

#[cube]
fn keep_best(first: f32, second: f32, #[comptime] bit: u32) -> f32 {
    let (own, theirs) = exchange::<f32>(first, second, bit);
    max(own, theirs)
}

/// Of four lanes that share some rows, gives each the two best scores of the row with its number.
#[cube]
fn own_best_two(top2: &Top2) -> BestScores {
    let mut best = 0.0f32.runtime();
    let mut second = 0.0f32.runtime();
    let mut centre = 0u32.runtime();
    #[unroll]
    for row in 0..HEIGHT {
        let local = top2.best_scores(row);
        let number = local.centre / 2 * 8 + UNIT_POS % 4 * 2 + local.centre % 2;
        let best_two = merge_lanes(
            &merge_lanes(&BestScores { best: local.best, second: local.second, centre: number }, 1),
            2,
        );
        if UNIT_POS as usize % HEIGHT == row {
            best = best_two.best;
            second = best_two.second;
            centre = best_two.centre;
        }
    }
    BestScores { best, second, centre }
}

/// The two best scores of this lane and another together.
#[cube]
fn merge_lanes(best_two: &BestScores, other: u32) -> BestScores {
    let best = plane_shuffle_xor(best_two.best, other);
    let second = plane_shuffle_xor(best_two.second, other);
    let centre = plane_shuffle_xor(best_two.centre, other);
    merge(best_two, &BestScores { best, second, centre })
}
