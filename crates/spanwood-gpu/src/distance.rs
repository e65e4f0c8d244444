//! The one distance, from one row to many or between two.

use cubecl::prelude::*;
use spanwood_core::CHAIN;

/// The units of a cube that calls [`distances`].
pub const UNITS: usize = 64;

/// The sites as the caller gave them, in vectors of [`vector_size`].
#[derive(CubeType, CubeLaunch)]
pub struct Rows<F: Float, N: Size> {
    pub coordinates: Array<Vector<F, N>>,
    pub stride: usize,
}

/// Rows of one chain are read a value at a time, and longer ones a quarter of the chains at a time.
pub fn vector_size(stride: usize) -> usize {
    if stride > CHAIN { CHAIN / 4 } else { 1 }
}

/// Gives unit `i` the squared distance from `own` to `sites[first + i]`, or to `sites[last]` if
/// that is sooner, summed in the order that [`CHAIN`] describes. The whole cube must call it.
///
/// Four units share a long row, each with four of its chains, so that they read adjacent memory.
#[cube]
pub fn distances<F: Float, N: Size>(
    rows: &Rows<F, N>,
    own: usize,
    sites: &SharedMemory<u32>,
    first: usize,
    last: usize,
) -> F {
    let width = rows.coordinates.vector_size();
    let team = comptime!(if width == 1 { 1usize } else { CHAIN / width });
    let unit = UNIT_POS as usize;
    let length = rows.stride / width;
    let mut starts = Array::<usize>::new(team);
    let mut sums = Array::<Vector<F, N>>::new(team);
    #[unroll]
    for turn in 0..team {
        let site = sites[min(first + (turn * UNITS + unit) / team, last)];
        starts[turn] = site as usize * length;
        sums[turn] = Vector::new(F::new(0.0));
    }
    for link in 0..(length + team - 1 - unit % team) / team {
        let at = link * team + unit % team;
        let values = rows.coordinates[own * length + at];
        #[unroll]
        for turn in 0..team {
            let step = values - rows.coordinates[starts[turn] + at];
            sums[turn] = fma(step, step, sums[turn]);
        }
    }
    if comptime!(team == 1) {
        let sum = sums[0];
        sum[0]
    } else {
        let mut parts = SharedMemory::<Vector<F, N>>::new(team * UNITS);
        #[unroll]
        for turn in 0..team {
            parts[turn * UNITS + unit] = sums[turn];
        }
        sync_cube();
        let at = team * unit;
        total(parts[at], parts[at + 1], parts[at + 2], parts[at + 3])
    }
}

/// The squared distance between two rows of that many vectors of four. It takes one unit.
#[cube]
pub fn between<F: Float>(
    these: &Array<Vector<F, Const<4>>>,
    this: usize,
    those: &Array<Vector<F, Const<4>>>,
    that: usize,
    quads: usize,
) -> F {
    let mut sum = F::new(0.0);
    if quads <= CHAIN / 4 {
        for quad in 0..quads {
            let step = these[this * quads + quad] - those[that * quads + quad];
            #[unroll]
            for lane in 0..4usize {
                sum = fma(step[lane], step[lane], sum);
            }
        }
    } else {
        let mut sums = Array::<Vector<F, Const<4>>>::new(4usize);
        #[unroll]
        for part in 0..4usize {
            sums[part] = Vector::new(F::new(0.0));
        }
        for link in 0..(quads + 3) / 4 {
            // The loads are unconditional, so that they overlap.
            #[unroll]
            for part in 0..4usize {
                let quad = min(4 * link + part, quads - 1);
                let step = these[this * quads + quad] - those[that * quads + quad];
                let step = step * Vector::new(F::cast_from(4 * link + part < quads));
                sums[part] = fma(step, step, sums[part]);
            }
        }
        sum = total(sums[0], sums[1], sums[2], sums[3]);
    }
    sum
}

/// The sum of the chains, which come four at a time.
#[cube]
fn total<F: Float, N: Size>(
    a: Vector<F, N>,
    b: Vector<F, N>,
    c: Vector<F, N>,
    d: Vector<F, N>,
) -> F {
    let sum = (a + c) + (b + d);
    (sum[0] + sum[2]) + (sum[1] + sum[3])
}
