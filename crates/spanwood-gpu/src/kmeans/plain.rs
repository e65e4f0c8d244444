//! The sweep in f32, for any GPU. Each unit scores every centre for two rows, a word at a time.

use cubecl::prelude::*;

use super::filter::{
    Frame, Pass, WORD, error_bound, framed, group_mask, label_or_defer, length, lower_margin,
    margin, row_at, scale, score_bounds, threshold,
};
use super::groups::GROUPS;
use super::stage::slot;
use super::table::Rows;
use super::top2::{LOWEST, Top2};
use crate::device::check_loops;

/// The rows of a unit.
pub const HEIGHT: usize = 2;

#[cube(launch)]
pub fn sweep<F: Float>(
    rows: &Rows<F>,
    frame: &Frame<F>,
    centres: &Array<Vector<f32, Const<4>>>,
    starts: &Array<f32>,
    pass: &mut Pass,
    alarm: &mut Array<u32>,
    #[comptime] marking: bool,
) {
    let (top, live, scale) = (ABSOLUTE_POS * HEIGHT, length(&pass.queue), scale(frame));
    if top >= live {
        terminate!();
    }
    let mask = group_mask(pass);
    let mut own = Array::<usize>::new(HEIGHT);
    let mut thresholds = Array::<f32>::new(HEIGHT);
    #[unroll]
    for row in 0..HEIGHT {
        own[row] = row_at(&pass.queue, top + row);
        if marking {
            thresholds[row] = threshold(frame, pass, rows.first + own[row]);
        }
    }
    let mut top2 = Top2::new(HEIGHT);
    let mut sums = Array::<f32>::new(HEIGHT * WORD);
    let mut held = Array::<Vector<f32, Const<4>>>::new(HEIGHT);
    let mut tops = Array::<f32>::new(HEIGHT * GROUPS);

    let mut rest = mask;
    while rest != 0 {
        let group = rest.trailing_zeros() as usize;
        rest &= rest - 1;
        #[unroll]
        for row in 0..HEIGHT {
            tops[row * GROUPS + group] = LOWEST;
        }
        for word in group * pass.per_group..min((group + 1) * pass.per_group, pass.words) {
            #[unroll]
            for at in 0..HEIGHT * WORD {
                sums[at] = starts[word * WORD + at % WORD];
            }
            for quad in 0..rows.quads {
                #[unroll]
                for row in 0..HEIGHT {
                    held[row] = framed(
                        rows.values[own[row] * rows.quads + quad],
                        frame.origin[quad],
                        scale,
                    );
                }
                let first = slot(word * WORD, quad, frame.width, 1usize);
                #[unroll]
                for centre in 0..WORD {
                    let columns = centres[first + slot(centre, 0usize, frame.width, 1usize)];
                    #[unroll]
                    for row in 0..HEIGHT {
                        let (values, at) = (held[row], row * WORD + centre);
                        let sum = fma(values[1], columns[1], fma(values[0], columns[0], sums[at]));
                        sums[at] = fma(values[3], columns[3], fma(values[2], columns[2], sum));
                    }
                }
            }
            #[unroll]
            for row in 0..HEIGHT {
                if marking {
                    let mut marks = 0u32.runtime();
                    #[unroll]
                    for centre in 0..WORD {
                        marks |= u32::cast_from(sums[row * WORD + centre] >= thresholds[row])
                            << centre as u32;
                    }
                    if top + row < live {
                        pass.marks[word * pass.queue.most + top + row] = marks;
                    }
                } else {
                    #[unroll]
                    for run in 0..WORD / 8 {
                        let mut scores = Array::<f32>::new(8usize);
                        #[unroll]
                        for place in 0..8usize {
                            scores[place] = sums[row * WORD + 8 * run + place];
                        }
                        let best = top2.insert(row, WORD / 8 * word + run, &scores);
                        tops[row * GROUPS + group] = max(tops[row * GROUPS + group], best);
                    }
                }
            }
        }
    }

    if comptime!(!marking) {
        #[unroll]
        for row in 0..HEIGHT {
            if top + row < live {
                let best_two = top2.best_scores(row);
                let error = error_bound(frame, pass, rows.first + own[row]);
                let bounds = score_bounds(frame, error, best_two.best);
                label_or_defer(pass, rows.first, own[row], &best_two, &bounds);
                rest = if comptime!(pass.in_row_blocks) { mask } else { 0u32.runtime() };
                while rest != 0 {
                    let group = rest.trailing_zeros() as usize;
                    rest &= rest - 1;
                    lower_margin(pass, group, margin(&bounds, tops[row * GROUPS + group]));
                }
            }
        }
    }
    check_loops(alarm);
}
