//! The sweep in f16, on NVIDIA's tensor cores. Each warp scores every centre for a few bands of rows.
//!
//! A dot product may take its columns in any order. So each lane frames four adjacent columns of
//! its rows as it reads them, and reads the centres' same four: there is no copy of the rows in f16,
//! and no shared memory. Of a 16 × 8 product, lane `l` holds rows `l / 4` and `l / 4 + 8`, and centres
//! `2 (l % 4)` and the next.

use cubecl::prelude::*;
use half::f16;

use super::filter::{Frame, Pass, STEP, framed, length, row_at, scale, settle, threshold};
use super::leaders::{Lead, Leaders};
use super::table::Rows;
use crate::device::UNITS;

/// The most steps of a row that a lane can hold.
const HELD: usize = 8;

type Halves = Vector<f16, Const<2>>;
type Sums = Vector<f32, Const<2>>;

pub fn tuning(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// What a warp has in its registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Bands of 16 rows.
    bands: usize,
    /// Steps of those rows.
    pub steps: usize,
    /// Whether that is all of them. If not, they are read again for every few groups.
    whole: bool,
    /// The groups of centres that it has sums for.
    pub groups: usize,
}

impl Shape {
    pub fn new(pitch: usize, groups: usize) -> Self {
        match pitch.div_ceil(STEP) {
            steps @ ..=HELD => Self {
                bands: tuning("BANDS", 2),
                steps,
                whole: true,
                groups: tuning("GROUPS", 1).min(groups),
            },
            _ => Self {
                bands: 2,
                steps: tuning("STEPS", 2),
                whole: false,
                groups: if groups > 2 { tuning("LONG", 4) } else { 1 },
            },
        }
    }

    /// The rows of a cube.
    pub fn height(self) -> usize {
        UNITS / 32 * 16 * self.bands
    }
}

#[cube(launch_unchecked)]
pub fn sweep<F: Float>(
    rows: &Rows<F>,
    frame: &Frame<F>,
    centres: &Array<Vector<u32, Const<4>>>,
    starts: &Array<Vector<f32, Const<2>>>,
    pass: &mut Pass,
    #[comptime] shape: Shape,
    #[comptime] marking: bool,
) {
    let height = comptime!(2 * shape.bands);
    let panels = comptime!(4 * shape.groups);
    let (lane, live) = (UNIT_POS as usize % 32, length(&pass.queue));
    let top = ABSOLUTE_POS / 32 * 8 * height;
    if top >= live {
        terminate!();
    }
    let mut own = Array::<usize>::new(height);
    let mut thresholds = Array::<f32>::new(height);
    #[unroll]
    for row in 0..height {
        own[row] = row_at(&pass.queue, top + 8 * row + lane / 4);
        if marking {
            thresholds[row] = threshold(frame, pass, rows.first + own[row]);
        }
    }
    let mut held = Sequence::<Array<Halves>>::new();
    #[unroll]
    for _ in 0..comptime!(shape.steps * shape.bands) {
        held.push(Array::<Halves>::new(4usize));
    }
    let mut sums = Sequence::<Array<Sums>>::new();
    #[unroll]
    for _ in 0..comptime!(panels * shape.bands) {
        sums.push(Array::<Sums>::new(2usize));
    }
    let mut leaders = Leaders::new(height);
    let steps = frame.width / STEP;
    if comptime!(shape.whole) {
        hold(rows, frame, &own, 0, &mut held, shape);
    }

    for tile in 0..pass.groups / shape.groups {
        #[unroll]
        for panel in 0..panels {
            let start = starts[(tile * panels + panel) * 4 + lane % 4];
            #[unroll]
            for row in 0..height {
                sums.index_mut(comptime!(panel * shape.bands + row / 2))[row % 2] = start;
            }
        }
        if comptime!(shape.whole) {
            multiply(
                &held,
                centres,
                tile * (panels / 2 * shape.steps),
                shape.steps,
                &mut sums,
                shape,
            );
        } else {
            for step in range_stepped(0, steps, shape.steps) {
                hold(rows, frame, &own, step, &mut held, shape);
                multiply(
                    &held,
                    centres,
                    tile * (panels / 2) * steps + step,
                    steps,
                    &mut sums,
                    shape,
                );
            }
        }
        #[unroll]
        for group in 0..shape.groups {
            let number = tile * shape.groups + group;
            #[unroll]
            for row in 0..height {
                let mut scores = Array::<f32>::new(8usize);
                #[unroll]
                for panel in 0..4usize {
                    let pair =
                        sums.index(comptime!((4 * group + panel) * shape.bands + row / 2))[row % 2];
                    scores[2 * panel] = pair[0];
                    scores[2 * panel + 1] = pair[1];
                }
                if marking {
                    let (marks, place) = (word(&scores, thresholds[row]), top + 8 * row + lane / 4);
                    if lane % 4 == row % 4 && place < live {
                        pass.marks[number * pass.queue.most + place] = marks;
                    }
                } else {
                    leaders.meet(row, number, &scores);
                }
            }
        }
    }

    if comptime!(!marking) {
        // The four lanes that share some rows settle one each.
        #[unroll]
        for first in 0..height / 4 {
            let mut best = 0.0f32.runtime();
            let mut second = 0.0f32.runtime();
            let mut centre = 0u32.runtime();
            #[unroll]
            for row in 0..4usize {
                let lead = leaders.lead(4 * first + row);
                let lead =
                    Lead { best: lead.best, second: lead.second, centre: centre_of(lead.centre) };
                let lead = joined(&joined(&lead, 1), 2);
                if lane % 4 == row {
                    best = lead.best;
                    second = lead.second;
                    centre = lead.centre;
                }
            }
            let place = top + 8 * (4 * first + lane % 4) + lane / 4;
            if place < live {
                let row = row_at(&pass.queue, place);
                settle(frame, pass, rows.first, row, &Lead { best, second, centre });
            }
        }
    }
}

/// Reads and frames some steps of this lane's rows.
#[cube]
fn hold<F: Float>(
    rows: &Rows<F>,
    frame: &Frame<F>,
    own: &Array<usize>,
    first: usize,
    held: &mut Sequence<Array<Halves>>,
    #[comptime] shape: Shape,
) {
    let scale = scale(frame);
    #[unroll]
    for step in 0..shape.steps {
        // The centres are padded with zeros, so anything finite will do beyond a row's end.
        let quad = min(4 * (first + step) + UNIT_POS as usize % 4, rows.quads - 1);
        let origin = frame.origin[quad];
        #[unroll]
        for row in 0..comptime!(2 * shape.bands) {
            let values = framed(rows.values[own[row] * rows.quads + quad], origin, scale);
            #[unroll]
            for half in 0..2usize {
                let mut pair = Halves::empty();
                pair[0] = f16::cast_from(values[2 * half]);
                pair[1] = f16::cast_from(values[2 * half + 1]);
                held.index_mut(comptime!(step * shape.bands + row / 2))[2 * half + row % 2] = pair;
            }
        }
    }
}

/// Adds the products of what is held with a tile of centres, each sixteen of which have `steps`.
#[cube]
fn multiply(
    held: &Sequence<Array<Halves>>,
    centres: &Array<Vector<u32, Const<4>>>,
    first: usize,
    steps: usize,
    sums: &mut Sequence<Array<Sums>>,
    #[comptime] shape: Shape,
) {
    let mma = cmma::MmaDefinition::<f16, f16, f32>::new(16usize, 8usize, 16usize);
    #[unroll]
    for step in 0..shape.steps {
        #[unroll]
        for pair in 0..comptime!(2 * shape.groups) {
            let both = centres[(first + pair * steps + step) * 32 + UNIT_POS as usize % 32];
            #[unroll]
            for which in 0..2usize {
                let mut columns = Array::<Halves>::new(2usize);
                columns[0] = Halves::reinterpret(both[2 * which]);
                columns[1] = Halves::reinterpret(both[2 * which + 1]);
                #[unroll]
                for band in 0..shape.bands {
                    mma.execute_inplace(
                        held.index(comptime!(step * shape.bands + band)),
                        &columns,
                        sums.index_mut(comptime!((2 * pair + which) * shape.bands + band)),
                    );
                }
            }
        }
    }
}

/// The centre whose score this lane met at that number.
#[cube]
fn centre_of(number: u32) -> u32 {
    number / 2 * 8 + UNIT_POS % 4 * 2 + number % 2
}

/// A row's marks for a group, from the scores of its four lanes.
#[cube]
fn word(scores: &Array<f32>, threshold: f32) -> u32 {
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

/// The lead of this lane and another together.
#[cube]
fn joined(lead: &Lead, other: u32) -> Lead {
    let best = plane_shuffle_xor(lead.best, other);
    let second = plane_shuffle_xor(lead.second, other);
    let centre = plane_shuffle_xor(lead.centre, other);
    Lead {
        best: max(lead.best, best),
        second: max(max(lead.second, second), min(lead.best, best)),
        centre: select(best > lead.best, centre, lead.centre),
    }
}
