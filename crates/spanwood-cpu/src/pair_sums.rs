//! [`PairSums`] by blocks, with each pair measured once.
//!
//! The pairs of blocks `(a, b)` are taken in the order of `a + b`. Those with one total share no
//! block, so they run in parallel, and each point still meets the others in their order.

use std::ops::Range;
use std::sync::Mutex;

use spanwood_core::parallel::*;
use spanwood_core::threads::lock;
use spanwood_core::{Length, PairSums, Result, Span, Term};

use crate::distance::{GROUP, group_distances};
use crate::packet::Packet;
use crate::simd::{InstructionSet, Isa, Kernel, Lanes, MAX_LANES, Vector, transpose};

/// About the values in a block, which should stay in the second-level cache.
const BLOCK_VALUES: usize = 1 << 15;
/// The fewest points in a block, and the most.
const BLOCK_POINTS: [usize; 2] = [32, 512];

type Doubles<S> = Lanes<f64, S>;

pub fn pair_sums(instructions: InstructionSet, task: &PairSums, span: Span) -> Result<Vec<f64>> {
    let count = task.weights.len();
    let size = (BLOCK_VALUES / task.stride).clamp(BLOCK_POINTS[0], BLOCK_POINTS[1]);
    let size = size.next_multiple_of(GROUP);
    let (blocks, wanted) = (count.div_ceil(size), task.wanted.div_ceil(size));
    let points = |block: usize| block * size..count.min((block + 1) * size);
    let zeros = |block| Mutex::new(vec![0.0; points(block).len().next_multiple_of(GROUP)]);
    let sums = Vec::from_iter((0..wanted).map(zeros));
    let counter = span.counter((0..wanted).map(|block| blocks - block).sum());
    for total in 0..wanted + blocks - 1 {
        let firsts = total.saturating_sub(blocks - 1)..wanted.min(total / 2 + 1);
        firsts.into_par_iter().try_for_each(|a| {
            let b = total - a;
            let mut theirs = sums.get(b).filter(|_| a != b).map(lock);
            instructions.run(BlockPair {
                task,
                rows: points(a),
                columns: points(b),
                row_sums: &mut lock(&sums[a]),
                column_sums: theirs.as_mut().map(|sums| &mut sums[..]),
            });
            counter.advance(1)
        })?;
    }
    Ok(sums.iter().flat_map(|sums| std::mem::take(&mut *lock(sums))).take(task.wanted).collect())
}

/// Adds the terms between two blocks to their sums, which fill whole groups.
struct BlockPair<'a> {
    task: &'a PairSums<'a>,
    rows: Range<usize>,
    columns: Range<usize>,
    row_sums: &'a mut [f64],
    /// If there are any, the rows fill whole groups too.
    column_sums: Option<&'a mut [f64]>,
}

impl Kernel for BlockPair<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { task, rows, columns, row_sums, mut column_sums } = self;
        let PairSums { coordinates, stride, norm, weights, .. } = *task;
        let (lanes, terms) = (Doubles::<S>::LANES, Terms::new(isa, task));
        let scales = match task.term {
            Term::InversePower { scales, .. } => scales,
            Term::Length => weights,
        };
        let [row_scales, row_weights] = [scales, weights].map(|all| padded(&all[rows.clone()]));
        let [column_scales, column_weights] =
            [scales, weights].map(|all| padded(&all[columns.clone()]));
        let mut packet = Packet::<f64, S>::new(isa, stride);
        let numbers = Vec::from_iter(rows.map(|row| row as u32));
        for (number, own) in numbers.chunks(lanes).enumerate() {
            let row = number * lanes;
            packet.fill(coordinates, own);
            let (packet, own_weights) = (&packet.columns[..stride], &row_weights[row..][..lanes]);
            let scale = Doubles::<S>::load(isa, &row_scales[row..]);
            let mut sum = Doubles::<S>::load(isa, &row_sums[row..]);
            for (group, weights) in column_weights.as_chunks::<GROUP>().0.iter().enumerate() {
                let points = [columns.start + group * GROUP, columns.end];
                let shared = terms.shared(group_distances(isa, norm, packet, coordinates, points));
                for (term, &weight) in terms.finish(shared, [scale; GROUP]).iter().zip(weights) {
                    sum = term.fused(Vector::splat(isa, weight), sum);
                }
                let Some(column_sums) = &mut column_sums else { continue };

                // Each square of values is transposed, which puts a column in each lane.
                let (mut transposed, mut scales) = (shared, shared);
                for first in (0..GROUP / lanes).map(|square| square * lanes) {
                    let mut square = [sum; MAX_LANES];
                    square[..lanes].copy_from_slice(&shared[first..first + lanes]);
                    transpose::<f64, S>(&mut square);
                    transposed[first..first + lanes].copy_from_slice(&square[..lanes]);
                    let scale = Vector::load(isa, &column_scales[group * GROUP + first..]);
                    scales[first..first + lanes].fill(scale);
                }
                let theirs = terms.finish(transposed, scales);
                for first in (0..GROUP / lanes).map(|square| square * lanes) {
                    let sums = &mut column_sums[group * GROUP + first..][..lanes];
                    let mut sum = Doubles::<S>::load(isa, sums);
                    for lane in 0..lanes {
                        sum =
                            theirs[first + lane].fused(Vector::splat(isa, own_weights[lane]), sum);
                    }
                    sums.copy_from_slice(sum.lanes());
                }
            }
            row_sums[row..][..lanes].copy_from_slice(sum.lanes());
        }
    }
}

/// Some values, and zeros up to a whole group.
fn padded(values: &[f64]) -> Vec<f64> {
    let mut padded = values.to_vec();
    padded.resize(values.len().next_multiple_of(GROUP), 0.0);
    padded
}

/// From squared distances to terms, a group of vectors at a time.
struct Terms<S> {
    isa: S,
    length: Length,
    power: Option<Power>,
}

#[derive(Clone, Copy)]
struct Power {
    exponent: f64,
    whole: Option<u32>,
    least_base: f64,
}

impl<S: Isa> Terms<S> {
    #[inline(always)]
    fn new(isa: S, task: &PairSums) -> Self {
        let power = match task.term {
            Term::Length => None,
            Term::InversePower { exponent, .. } => Some(Power {
                exponent: exponent.0,
                whole: exponent.whole(),
                least_base: exponent.least_base(),
            }),
        };
        Self { isa, length: task.length, power }
    }

    /// What the two ends of a pair have in common: its length, or one over that.
    #[inline(always)]
    fn shared(&self, mut values: [Doubles<S>; GROUP]) -> [Doubles<S>; GROUP] {
        match self.length {
            Length::Squared => {}
            Length::Root => {
                for value in &mut values {
                    *value = value.sqrt();
                }
            }
            length => values = each_lane::<S>(values, &|squared| length.of(squared)),
        }
        if self.power.is_some() {
            let (zero, one) = (Vector::splat(self.isa, 0.0), Doubles::<S>::splat(self.isa, 1.0));
            let normal = Vector::splat(self.isa, f64::MIN_POSITIVE);
            for value in &mut values {
                *value = value.if_below(normal, zero, one / *value);
            }
        }
        values
    }

    /// The terms of the ends that have these scales.
    #[inline(always)]
    fn finish(
        &self,
        mut bases: [Doubles<S>; GROUP],
        scales: [Doubles<S>; GROUP],
    ) -> [Doubles<S>; GROUP] {
        let Some(Power { exponent, whole, least_base }) = self.power else { return bases };
        for at in 0..GROUP {
            bases[at] = (bases[at] * scales[at]).max(Vector::splat(self.isa, least_base));
        }
        let Some(whole) = whole else {
            return each_lane::<S>(bases, &|base| base.min(1.0).powf(exponent));
        };
        let mut powers = bases;
        for bit in (0..whole.ilog2()).rev() {
            for power in &mut powers {
                *power = *power * *power;
            }
            if whole >> bit & 1 == 1 {
                for at in 0..GROUP {
                    powers[at] = powers[at] * bases[at];
                }
            }
        }
        powers
    }
}

/// Applies a function that has no vector form.
#[inline(always)]
fn each_lane<S: Isa>(
    mut vectors: [Doubles<S>; GROUP],
    function: &dyn Fn(f64) -> f64,
) -> [Doubles<S>; GROUP] {
    // A copy goes through memory, so that the vectors stay in registers on the other paths.
    let mut values = [[0.0; MAX_LANES]; GROUP];
    for (values, vector) in values.iter_mut().zip(&vectors) {
        values[..Doubles::<S>::LANES].copy_from_slice(vector.lanes());
    }
    apply(&mut values, Doubles::<S>::LANES, function);
    for (values, vector) in values.iter().zip(&mut vectors) {
        vector.lanes_mut().copy_from_slice(&values[..Doubles::<S>::LANES]);
    }
    vectors
}

#[cold]
#[inline(never)]
fn apply(values: &mut [[f64; MAX_LANES]], lanes: usize, function: &dyn Fn(f64) -> f64) {
    values.iter_mut().flat_map(|row| &mut row[..lanes]).for_each(|value| *value = function(*value));
}
