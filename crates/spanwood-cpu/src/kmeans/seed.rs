//! Greedy k-means++.
//!
//! A row's cost is its weight times its squared distance to the nearest centre so far. Costs are
//! rounded down to multiples of 2⁻³² of the largest, so that their sums do not depend on the order.

use rayon::prelude::*;
use spanwood_core::{Result, Span, Table};

use super::{PIECE, measure};
use crate::distance::distance;
use crate::simd::{InstructionSet, Isa, Kernel, Scalar, set_bits};

#[derive(Clone, Copy)]
struct Nearest<T> {
    distance: T,
    /// The step that chose that centre.
    step: u32,
    /// A bit for each of this step's candidates that is nearer.
    improved: u32,
}

pub fn spread_out<T: Scalar>(
    instructions: InstructionSet,
    table: &Table<T>,
    count: usize,
    draws: impl Fn(usize) -> Vec<u64>,
    span: Span,
) -> Result<Vec<u32>> {
    // With no centre every row is equally far, so the first is drawn by weight alone.
    let start = Nearest { distance: T::from_f64(1.0), step: 0, improved: 1 };
    let (mut nearest, mut chosen) = (vec![start; table.rows()], Vec::with_capacity(count));
    let (mut costs, counter) = (Costs { table, largest: 2.0 }, span.counter(count));
    for step in 0..count {
        let candidates = costs.draw(&nearest, &draws(step));
        let best = match step {
            0 => 0,
            _ => costs.best(instructions, &mut nearest, &chosen, &candidates),
        };
        chosen.push(candidates[best]);
        let centre = table.row(candidates[best] as usize);
        let pieces = nearest.par_chunks_mut(PIECE).enumerate().with_min_len(8);
        let largest = pieces.map(|(piece, nearest)| {
            let first = piece * PIECE;
            instructions.run(Adopt { table, first, nearest, centre, step: step as u32, best })
        });
        costs.largest = largest.reduce(|| 0.0, f64::max);
        counter.advance(1)?;
    }
    Ok(chosen)
}

#[derive(Clone, Copy)]
struct Costs<'a, T> {
    table: &'a Table<'a, T>,
    largest: f64,
}

impl<T: Scalar> Costs<'_, T> {
    /// A row's cost at a squared distance. If every cost is zero, this is zero too.
    #[inline(always)]
    fn of(&self, row: usize, distance: T) -> u64 {
        let share = self.table.weights.of(row) * distance.to_f64() / self.largest;
        u64::from((share * f64::from(u32::MAX)) as u32)
    }

    /// A row for each draw, in proportion to its cost. If none has any, the first will do.
    fn draw(&self, nearest: &[Nearest<T>], draws: &[u64]) -> Vec<u32> {
        let costs = |piece: usize| {
            let rows = piece * PIECE..nearest.len().min((piece + 1) * PIECE);
            rows.map(|row| self.of(row, nearest[row].distance))
        };
        let pieces = (0..nearest.len().div_ceil(PIECE)).into_par_iter().with_min_len(8);
        let sums: Vec<u64> = pieces.map(|piece| costs(piece).sum()).collect();
        let total: u64 = sums.iter().sum();
        let row = |&draw: &u64| {
            let mut left = ((u128::from(draw) * u128::from(total)) >> 64) as u64;
            let mut reaches = |cost: u64| left.checked_sub(cost).map(|rest| left = rest).is_none();
            let piece = sums.iter().position(|&sum| reaches(sum))?;
            Some((piece * PIECE + costs(piece).position(reaches)?) as u32)
        };
        draws.iter().map(|draw| row(draw).unwrap_or(0)).collect()
    }

    /// The first of the candidates that lower the total cost most.
    fn best(
        self,
        instructions: InstructionSet,
        nearest: &mut [Nearest<T>],
        chosen: &[u32],
        candidates: &[u32],
    ) -> usize {
        let (row, trials) = (|row: u32| self.table.row(row as usize), candidates.len());
        let pair = |at: usize| [row(chosen[at / trials]), row(candidates[at % trials])];
        let gaps = &measure(instructions, chosen.len() * trials, pair);
        let candidates = &self.table.take(candidates);
        let gains = nearest.par_chunks_mut(PIECE).enumerate().map(|(piece, nearest)| {
            instructions.run(Try { costs: self, first: piece * PIECE, nearest, candidates, gaps })
        });
        let gains = gains.reduce(|| [0; 32], |a, b| std::array::from_fn(|at| a[at] + b[at]));
        (0..trials).fold(0, |best, at| if gains[at] > gains[best] { at } else { best })
    }
}

/// What each candidate would take off some rows' costs.
struct Try<'a, T> {
    costs: Costs<'a, T>,
    first: usize,
    nearest: &'a mut [Nearest<T>],
    candidates: &'a [T],
    /// For each centre so far, its squared distance to each candidate.
    gaps: &'a [T],
}

impl<T: Scalar> Kernel for Try<'_, T> {
    type Output = [u64; 32];

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> [u64; 32] {
        let (table, mut gains) = (self.costs.table, [0; 32]);
        let (stride, trials) = (table.stride, self.candidates.len() / table.stride);
        for (row, nearest) in (self.first..).zip(self.nearest) {
            // A candidate over twice as far from a row's centre as the row is cannot be nearer.
            // The margin is more than the one distance's error in the longest rows.
            let reach = nearest.distance * T::from_f64(4.01) + T::TINY;
            let gaps = self.gaps[nearest.step as usize * trials..][..trials].iter().enumerate();
            nearest.improved = 0;
            for trial in
                set_bits(gaps.fold(0, |open, (at, &gap)| open | u32::from(gap <= reach) << at))
            {
                let squared =
                    distance(isa, table.row(row), &self.candidates[trial * stride..][..stride]);
                if squared < nearest.distance {
                    nearest.improved |= 1 << trial;
                    gains[trial] +=
                        self.costs.of(row, nearest.distance) - self.costs.of(row, squared);
                }
            }
        }
        gains
    }
}

/// Makes a candidate the centre of the rows that it improves. It gives their largest cost, unrounded.
struct Adopt<'a, T> {
    table: &'a Table<'a, T>,
    first: usize,
    nearest: &'a mut [Nearest<T>],
    centre: &'a [T],
    step: u32,
    best: usize,
}

impl<T: Scalar> Kernel for Adopt<'_, T> {
    type Output = f64;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> f64 {
        let mut largest = 0.0f64;
        for (row, nearest) in (self.first..).zip(self.nearest) {
            if nearest.improved >> self.best & 1 == 1 {
                nearest.distance = distance(isa, self.table.row(row), self.centre);
                nearest.step = self.step;
            }
            largest = largest.max(self.table.weights.of(row) * nearest.distance.to_f64());
        }
        largest
    }
}
