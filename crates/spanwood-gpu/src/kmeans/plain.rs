//! The sweep in f32, for any GPU. Each unit scores every centre for two rows, a group at a time.

use cubecl::prelude::*;

use super::bands::BANDS;
use super::filter::{
    Frame, GROUP, Pass, doubt, framed, length, margin, narrow, route, row_at, scale, settle,
    standing, threshold,
};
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
    let route = route(pass);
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
    let mut sums = Array::<f32>::new(HEIGHT * GROUP);
    let mut held = Array::<Vector<f32, Const<4>>>::new(HEIGHT);
    let mut tops = Array::<f32>::new(HEIGHT * BANDS);

    let mut rest = route;
    while rest != 0 {
        let band = rest.trailing_zeros() as usize;
        rest &= rest - 1;
        #[unroll]
        for row in 0..HEIGHT {
            tops[row * BANDS + band] = LOWEST;
        }
        for group in band * pass.span..min((band + 1) * pass.span, pass.groups) {
            #[unroll]
            for at in 0..HEIGHT * GROUP {
                sums[at] = starts[group * GROUP + at % GROUP];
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
                let first = slot(group * GROUP, quad, frame.width, 1usize, 1usize);
                #[unroll]
                for centre in 0..GROUP {
                    let columns =
                        centres[first + slot(centre, 0usize, frame.width, 1usize, 1usize)];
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
                        let best = top2.meet(row, GROUP / 8 * group + lot, &scores);
                        tops[row * BANDS + band] = max(tops[row * BANDS + band], best);
                    }
                }
            }
        }
    }

    if comptime!(!marking) {
        #[unroll]
        for row in 0..HEIGHT {
            if top + row < live {
                let lead = top2.lead(row);
                let standing =
                    standing(frame, doubt(frame, pass, rows.first + own[row]), lead.best);
                settle(pass, rows.first, own[row], &lead, &standing);
                rest = if comptime!(pass.in_row_blocks) { route } else { 0u32.runtime() };
                while rest != 0 {
                    let band = rest.trailing_zeros() as usize;
                    rest &= rest - 1;
                    narrow(pass, band, margin(&standing, tops[row * BANDS + band]));
                }
            }
        }
    }
    check_loops(alarm);
}
