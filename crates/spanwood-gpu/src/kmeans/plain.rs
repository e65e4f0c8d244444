//! The sweep in f32, for any GPU. Each unit scores every centre for two rows, a group at a time.

use cubecl::prelude::*;

use super::filter::{Frame, GROUP, Pass, framed, length, row_at, scale, settle, threshold};
use super::leaders::Leaders;
use super::stage::slot;
use super::table::Rows;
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
    let mut own = Array::<usize>::new(HEIGHT);
    let mut thresholds = Array::<f32>::new(HEIGHT);
    #[unroll]
    for row in 0..HEIGHT {
        own[row] = row_at(&pass.queue, top + row);
        if marking {
            thresholds[row] = threshold(frame, pass, rows.first + own[row]);
        }
    }
    let mut leaders = Leaders::new(HEIGHT);
    let mut sums = Array::<f32>::new(HEIGHT * GROUP);
    let mut held = Array::<Vector<f32, Const<4>>>::new(HEIGHT);

    for group in 0..pass.groups {
        #[unroll]
        for at in 0..HEIGHT * GROUP {
            sums[at] = starts[group * GROUP + at % GROUP];
        }
        for quad in 0..rows.quads {
            #[unroll]
            for row in 0..HEIGHT {
                held[row] =
                    framed(rows.values[own[row] * rows.quads + quad], frame.origin[quad], scale);
            }
            let first = slot(group * GROUP, quad, frame.width, 1usize, 1usize);
            #[unroll]
            for centre in 0..GROUP {
                let columns = centres[first + slot(centre, 0usize, frame.width, 1usize, 1usize)];
                #[unroll]
                for row in 0..HEIGHT {
                    let (values, at) = (held[row], row * GROUP + centre);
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
                for centre in 0..GROUP {
                    marks |= u32::cast_from(sums[row * GROUP + centre] >= thresholds[row])
                        << centre as u32;
                }
                if top + row < live {
                    pass.marks[group * pass.queue.most + top + row] = marks;
                }
            } else {
                #[unroll]
                for lot in 0..GROUP / 8 {
                    let mut scores = Array::<f32>::new(8usize);
                    #[unroll]
                    for place in 0..8usize {
                        scores[place] = sums[row * GROUP + 8 * lot + place];
                    }
                    leaders.meet(row, GROUP / 8 * group + lot, &scores);
                }
            }
        }
    }

    if comptime!(!marking) {
        #[unroll]
        for row in 0..HEIGHT {
            if top + row < live {
                settle(frame, pass, rows.first, own[row], &leaders.lead(row));
            }
        }
    }
    check_loops(alarm);
}
