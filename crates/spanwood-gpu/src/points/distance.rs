//! The one distance, by one unit or by a team of them.

use cubecl::prelude::*;
use spanwood_core::{CHAIN, Norm};

use crate::device::UNITS;

/// The points as the caller gave them, in vectors of [`vector_size`].
#[derive(CubeType, CubeLaunch)]
pub struct Rows<F: Float, N: Size> {
    pub coordinates: Array<Vector<F, N>>,
    pub stride: usize,
    #[cube(comptime)]
    pub norm: Norm,
}

/// Takes one more difference into a chain.
#[cube]
pub fn extend<F: Float>(chain: F, step: F, #[comptime] norm: Norm) -> F {
    if comptime!(norm == Norm::SquaredL2) {
        fma(step, step, chain)
    } else {
        join::<F>(chain, F::abs(step), norm)
    }
}

#[cube]
fn join<F: Float>(a: F, b: F, #[comptime] norm: Norm) -> F {
    if comptime!(norm == Norm::LInf) { max(a, b) } else { a + b }
}

/// [`extend`], for a chain in each lane.
#[cube]
fn extend_each<F: Float, N: Size>(
    chains: Vector<F, N>,
    steps: Vector<F, N>,
    #[comptime] norm: Norm,
) -> Vector<F, N> {
    if comptime!(norm == Norm::SquaredL2) {
        fma(steps, steps, chains)
    } else {
        join_each::<F, N>(chains, Vector::abs(steps), norm)
    }
}

#[cube]
fn join_each<F: Float, N: Size>(
    a: Vector<F, N>,
    b: Vector<F, N>,
    #[comptime] norm: Norm,
) -> Vector<F, N> {
    if comptime!(norm == Norm::LInf) { max(a, b) } else { a + b }
}

/// Rows of one chain are read a value at a time, and longer ones a quarter of the chains at a time.
pub fn vector_size(stride: usize) -> usize {
    if stride > CHAIN { CHAIN / 4 } else { 1 }
}

/// The units that share a pair whose rows are in vectors of that size. Each has some of its chains,
/// so that they read adjacent memory.
pub fn team(vector_size: usize) -> usize {
    if vector_size == 1 { 1 } else { CHAIN / vector_size }
}

/// The squared distance between the two points of this unit's [`team`], summed in the order that
/// [`CHAIN`] describes. The whole cube must call it.
#[cube]
pub fn team_distance<F: Float, N: Size>(
    rows: &Rows<F, N>,
    this: usize,
    others: &Rows<F, N>,
    that: usize,
) -> F {
    let width = rows.coordinates.vector_size();
    let (team, unit) = (comptime!(team(width)), UNIT_POS as usize);
    let length = rows.stride / width;
    let mut sums = Vector::<F, N>::new(F::new(0.0));
    for at in range_stepped(unit % team, length, team) {
        let step = rows.coordinates[this * length + at] - others.coordinates[that * length + at];
        sums = extend_each::<F, N>(sums, step, rows.norm);
    }
    if comptime!(team == 1) {
        sums[0]
    } else {
        let mut parts = SharedMemory::<Vector<F, N>>::new(UNITS);
        parts[unit] = sums;
        sync_cube();
        let at = unit / team * team;
        total(parts[at], parts[at + 1], parts[at + 2], parts[at + 3], rows.norm)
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
    between_by::<F>(these, this * quads, 1usize, those, that, quads, comptime!(Norm::SquaredL2))
}

/// As [`between`], by any norm, where the first row's vectors are `apart` from `start` on.
#[cube]
pub fn between_by<F: Float>(
    these: &Array<Vector<F, Const<4>>>,
    start: usize,
    apart: usize,
    those: &Array<Vector<F, Const<4>>>,
    that: usize,
    quads: usize,
    #[comptime] norm: Norm,
) -> F {
    let mut sum = F::new(0.0);
    if quads <= CHAIN / 4 {
        for quad in 0..quads {
            let step = these[start + quad * apart] - those[that * quads + quad];
            #[unroll]
            for lane in 0..4usize {
                sum = extend::<F>(sum, step[lane], norm);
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
                let step = these[start + quad * apart] - those[that * quads + quad];
                let step = step * Vector::new(F::cast_from(4 * link + part < quads));
                sums[part] = extend_each::<F, Const<4>>(sums[part], step, norm);
            }
        }
        sum = total(sums[0], sums[1], sums[2], sums[3], norm);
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
    #[comptime] norm: Norm,
) -> F {
    let sum = join_each::<F, N>(join_each::<F, N>(a, c, norm), join_each::<F, N>(b, d, norm), norm);
    join::<F>(join::<F>(sum[0], sum[2], norm), join::<F>(sum[1], sum[3], norm), norm)
}

/// Whether one point's coordinates come before another's.
#[cube]
pub fn comes_first<F: Float, N: Size>(rows: &Rows<F, N>, a: u32, b: u32) -> bool {
    let width = rows.coordinates.vector_size();
    let length = rows.stride / width;
    let mut first = false.runtime();
    let mut decided = false.runtime();
    for at in 0..length {
        let (own, other) = (
            rows.coordinates[a as usize * length + at],
            rows.coordinates[b as usize * length + at],
        );
        #[unroll]
        for lane in 0..width {
            first = select(decided, first, own[lane] < other[lane]);
            decided = decided || own[lane] != other[lane];
        }
        if decided {
            break;
        }
    }
    first
}
