//! The sweep in f16, on NVIDIA's tensor cores. Each warp scores every centre for its own few rows.
//!
//! A dot product may take its columns in any order. So each lane reads four adjacent columns of its
//! rows at once, and takes the centres' same four.
//! Of a 16 × 8 product, lane `l` holds rows `l / 4` and `l / 4 + 8`, and centres `2 (l % 4)` and the
//! next.

use cubecl::features::MmaConfig;
use cubecl::prelude::*;
use half::f16;

use super::filter::{
    Frame, Pass, STEP, error_bound, group_mask, label_or_defer, length, lower_margin, margin,
    row_at, score_bounds, threshold,
};
use super::groups::GROUPS;
use super::stage::{Shape, Stage};
use super::top2::{BestScores, LOWEST, Top2};
use crate::device::{Device, UNITS};

type Halves = Vector<f16, Const<2>>;
type Sums = Vector<f32, Const<2>>;

pub fn available<R: Runtime>(device: &Device<R>) -> bool {
    let (a_type, b_type, cd_type) = (f16::cube_type(), f16::cube_type(), f32::cube_type());
    device.multiplies(&MmaConfig { a_type, b_type, cd_type, m: 16, n: 8, k: 16 })
}

#[cube(launch_unchecked)]
pub fn sweep<F: Float>(
    rows: &Array<Vector<u32, Const<2>>>,
    first: usize,
    frame: &Frame<F>,
    centres: &mut Array<Vector<u32, Const<4>>>,
    starts: &mut Array<f32>,
    pass: &mut Pass,
    #[comptime] shape: Shape,
    #[comptime] marking: bool,
) {
    let height = comptime!(2 * shape.strips);
    let fragments = comptime!(4 * shape.words);
    let (lane, live) = (UNIT_POS as usize % 32, length(&pass.queue));
    if CUBE_POS * comptime!(shape.height()) >= live {
        terminate!();
    }
    let mask = group_mask(pass);
    // This lane's rows are at every eighth place from here.
    let top = ABSOLUTE_POS / 32 * 8 * height + lane / 4;
    let mut own = Array::<usize>::new(height);
    let mut thresholds = Array::<f32>::new(height);
    #[unroll]
    for row in 0..height {
        own[row] = row_at(&pass.queue, top + 8 * row);
        if marking {
            thresholds[row] = threshold(frame, pass, first + own[row]);
        }
    }
    let mut held = Sequence::<Array<Halves>>::new();
    #[unroll]
    for _ in 0..comptime!(shape.held() * shape.strips) {
        held.push(Array::<Halves>::new(4usize));
    }
    let mut sums = Sequence::<Array<Sums>>::new();
    #[unroll]
    for _ in 0..comptime!(fragments * shape.strips) {
        sums.push(Array::<Sums>::new(2usize));
    }
    let mut top2 = Top2::new(height);
    let panels = pass.words / shape.words;
    let each = if comptime!(shape.blocks > 0) {
        shape.blocks.runtime()
    } else {
        frame.width / STEP / shape.steps
    };
    let mut stage =
        Stage::new(centres, starts, mask, pass.per_group, panels, each, shape, pass.in_row_blocks);
    if comptime!(shape.blocks > 0) {
        load_rows(rows, frame.quads, &own, 0, &mut held, shape);
    }

    // Each unit's best score in each group of the mask, the last group first.
    let mut tops =
        SharedMemory::<f32>::new(comptime!(if pass.in_row_blocks { GROUPS * UNITS } else { 1 }));
    // One counted loop, since a loop over groups around it takes far more registers.
    let mut turns = panels;
    if comptime!(pass.in_row_blocks) {
        #[unroll]
        for group in 0..GROUPS {
            tops[top_of(group as u32)] = LOWEST;
        }
        let has_last = (mask >> ((panels - 1) / pass.per_group) as u32) as usize;
        turns = mask.count_ones() as usize * pass.per_group
            - has_last * (pass.per_group - 1 - (panels - 1) % pass.per_group);
    }
    for turn in 0..turns {
        let panel = if comptime!(pass.in_row_blocks) { stage.coming_panel() } else { turn };
        let later_groups = stage.later_groups();
        stage.advance(centres, starts, shape);
        #[unroll]
        for fragment in 0..fragments {
            let start = stage.start(fragment, shape);
            #[unroll]
            for row in 0..height {
                sums.index_mut(comptime!(fragment * shape.strips + row / 2))[row % 2] = start;
            }
        }
        if comptime!(shape.blocks > 0) {
            #[unroll]
            for block in 0..shape.blocks {
                if comptime!(block > 0) {
                    stage.advance(centres, starts, shape);
                }
                multiply(&held, block, &stage, &mut sums, shape);
            }
        } else {
            for step in range_stepped(0, frame.width / STEP, shape.steps) {
                load_rows(rows, frame.quads, &own, step, &mut held, shape);
                if step > 0 {
                    stage.advance(centres, starts, shape);
                }
                multiply(&held, 0usize, &stage, &mut sums, shape);
            }
        }
        let mut bests = Array::<f32>::new(height);
        #[unroll]
        for word in 0..shape.words {
            let number = panel * shape.words + word;
            #[unroll]
            for row in 0..height {
                let mut scores = Array::<f32>::new(8usize);
                #[unroll]
                for fragment in 0..4usize {
                    let at = comptime!((4 * word + fragment) * shape.strips + row / 2);
                    let pair = sums.index(at)[row % 2];
                    scores[2 * fragment] = pair[0];
                    scores[2 * fragment + 1] = pair[1];
                }
                if marking {
                    let (marks, place) = (mark_bits(&scores, thresholds[row]), top + 8 * row);
                    if lane % 4 == row && place < live {
                        pass.marks[number * pass.queue.most + place] = marks;
                    }
                } else {
                    let best = top2.insert(row, number, &scores);
                    bests[row] = if comptime!(word == 0) { best } else { max(bests[row], best) };
                }
            }
        }
        if comptime!(pass.in_row_blocks) {
            tops[top_of(later_groups)] = max(tops[top_of(later_groups)], own_best(&bests, height));
        }
    }

    if comptime!(!marking) {
        let place = top + lane % height * 8;
        let row = row_at(&pass.queue, place);
        let error = error_bound(frame, pass, first + row);
        let best_two = own_best_two(&top2, height);
        let bounds = score_bounds(frame, error, best_two.best);
        if comptime!(pass.in_row_blocks) {
            let mut rest = mask;
            while rest != 0 {
                let group = rest.trailing_zeros() as usize;
                rest &= rest - 1;
                lower_margin(pass, group, margin(&bounds, tops[top_of(rest.count_ones())]));
            }
        }
        if lane % 4 < height && place < live {
            label_or_defer(pass, first, row, &best_two, &bounds);
        }
    }
}

/// Where this unit keeps its best score in the group that has so many after it.
#[cube]
fn top_of(later_groups: u32) -> usize {
    later_groups as usize * UNITS + UNIT_POS as usize % UNITS
}

/// Reads some steps of this lane's rows.
#[cube]
fn load_rows(
    rows: &Array<Vector<u32, Const<2>>>,
    quads: usize,
    own: &Array<usize>,
    first: usize,
    held: &mut Sequence<Array<Halves>>,
    #[comptime] shape: Shape,
) {
    #[unroll]
    for step in 0..comptime!(shape.held()) {
        // The centres are padded with zeros, so anything finite will do beyond a row's end.
        let quad = min(4 * (first + step) + UNIT_POS as usize % 4, quads - 1);
        #[unroll]
        for row in 0..comptime!(2 * shape.strips) {
            let pairs = rows[own[row] * quads + quad];
            #[unroll]
            for half in 0..2usize {
                held.index_mut(comptime!(step * shape.strips + row / 2))[2 * half + row % 2] =
                    Halves::reinterpret(pairs[half]);
            }
        }
    }
}

/// Adds the products of one of the held blocks with the staged one.
#[cube]
fn multiply(
    held: &Sequence<Array<Halves>>,
    #[comptime] block: usize,
    stage: &Stage,
    sums: &mut Sequence<Array<Sums>>,
    #[comptime] shape: Shape,
) {
    let mma = cmma::MmaDefinition::<f16, f16, f32>::new(16usize, 8usize, 16usize);
    #[unroll]
    for step in 0..shape.steps {
        #[unroll]
        for pair in 0..comptime!(2 * shape.words) {
            let both = stage.columns(pair, step, shape);
            #[unroll]
            for which in 0..2usize {
                let mut columns = Array::<Halves>::new(2usize);
                columns[0] = Halves::reinterpret(both[2 * which]);
                columns[1] = Halves::reinterpret(both[2 * which + 1]);
                #[unroll]
                for strip in 0..shape.strips {
                    mma.execute_inplace(
                        held.index(comptime!((block * shape.steps + step) * shape.strips + strip)),
                        &columns,
                        sums.index_mut(comptime!((2 * pair + which) * shape.strips + strip)),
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
fn own_best(bests: &Array<f32>, #[comptime] height: usize) -> f32 {
    let low = exchange(bests[0], bests[1], 1u32);
    let mut high = low;
    if comptime!(height == 4) {
        high = exchange(bests[2], bests[3], 1u32);
    }
    exchange(low, high, 2u32)
}

#[cube]
fn exchange(first: f32, second: f32, #[comptime] bit: u32) -> f32 {
    let later = UNIT_POS & bit != 0;
    max(select(later, second, first), plane_shuffle_xor(select(later, first, second), bit))
}

/// Of four lanes that share some rows, gives each the two best scores of the row with its number.
#[cube]
fn own_best_two(top2: &Top2, #[comptime] height: usize) -> BestScores {
    let mut best = 0.0f32.runtime();
    let mut second = 0.0f32.runtime();
    let mut centre = 0u32.runtime();
    #[unroll]
    for row in 0..height {
        let local = top2.best_scores(row);
        let number = local.centre / 2 * 8 + UNIT_POS % 4 * 2 + local.centre % 2;
        let best_two = merge_lanes(
            &merge_lanes(&BestScores { best: local.best, second: local.second, centre: number }, 1),
            2,
        );
        if UNIT_POS as usize % height == row {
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
    BestScores {
        best: max(best_two.best, best),
        second: max(max(best_two.second, second), min(best_two.best, best)),
        centre: select(best > best_two.best, centre, best_two.centre),
    }
}
