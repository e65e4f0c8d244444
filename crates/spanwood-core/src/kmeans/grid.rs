//! Sums of rows in fixed point.
//!
//! Integers add in any order, and a row that leaves a cluster takes away exactly what it brought.
//! So a sum depends only on which rows are in it, and only the rows that move need be visited.

use crate::parallel::*;
use crate::points::real::{exponent, factors};
use crate::{Real, ScaledRows, Weights};

/// What each word of a sum is worth, in the next. It leaves room for the carries of 2³¹ terms.
const BASE: f64 = (1u64 << 32) as f64;
/// The most words in a sum. What is under 2⁻²⁵⁶ of a column's largest term is rounded off.
const MAX_WORDS: usize = 8;

/// How to hold the sums of a table's columns, and then of its weights, as integers.
#[derive(Clone)]
pub struct Grid {
    /// For each sum, two factors that bring every weighted term within a half.
    pub factors: Vec<[f64; 2]>,
    /// The words of each sum: enough for every digit of every term.
    pub words: usize,
}

impl Grid {
    /// Adding this rounds a number to the nearest integer, ties to even, and leaves that in the low
    /// bits.
    pub const ROUNDER: f64 = (3u64 << 51) as f64;

    /// The grid for these rows, with their weights or without.
    pub fn new<T: Real>(table: &ScaledRows<T>) -> Self {
        Self::spanning::<T>(&Self::ranges(&table.coordinates, table.stride, table.weights))
    }

    /// What [`Self::spanning`] needs to know of some rows.
    pub fn ranges<T: Real>(coordinates: &[T], stride: usize, weights: Weights) -> Vec<[f64; 2]> {
        let empty = || vec![[f64::MAX, 0.0]; stride + 1];
        let widen = |[least, most]: &mut [f64; 2], size: f64| {
            (*least, *most) =
                (if size > 0.0 { size.smaller(*least) } else { *least }, size.larger(*most));
        };
        let rows = coordinates.par_chunks(stride).enumerate().with_min_len(1024);
        let ranges = rows.fold(empty, |mut ranges, (row, values)| {
            ranges.iter_mut().zip(values).for_each(|(range, v)| widen(range, v.to_f64().abs()));
            widen(&mut ranges[stride], weights.of(row));
            ranges
        });
        ranges.reduce(empty, Self::both)
    }

    /// The ranges of two sets of rows together.
    pub fn both(a: Vec<[f64; 2]>, b: Vec<[f64; 2]>) -> Vec<[f64; 2]> {
        a.iter().zip(b).map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]).collect()
    }

    /// The grid for the least magnitude that is not zero, and the greatest, of each column and then
    /// of the weights. Of a column only their exponents matter.
    pub fn spanning<T: Real>(ranges: &[[f64; 2]]) -> Self {
        let span = |&[least, most]: &[f64; 2]| {
            if most > 0.0 { exponent(most) - exponent(least) } else { 0 }
        };
        let weights = ranges[ranges.len() - 1];
        let digits = if size_of::<T>() == 4 && weights == [1.0; 2] { 24 } else { 53 };
        // No weighted term exceeds a half, so no digit needs more than 32 bits and a sign.
        let spare = 2 + i32::from(weights[1] > 1.0);
        let bits = ranges.iter().map(span).max().unwrap_or(0) + span(&weights) + digits + spare;
        let top = |&[_, most]: &[f64; 2]| factors(-exponent(most.max(f64::MIN_POSITIVE)) - spare);
        Self {
            factors: ranges.iter().map(top).collect(),
            words: (bits as usize).div_ceil(32).min(MAX_WORDS),
        }
    }

    /// The words that hold one cluster's sums.
    pub fn size(&self) -> usize {
        self.words * self.factors.len()
    }

    /// Adds a row to a cluster's sums. With its weight negated, this takes it away again.
    #[inline(always)]
    pub fn add<T: Real>(&self, sums: &mut [i64], row: &[T], weight: f64) {
        #[inline(always)]
        fn add<T: Real>(
            words: usize,
            sums: &mut [i64],
            row: &[T],
            factors: &[[f64; 2]],
            weight: f64,
        ) {
            for ((words, value), [first, second]) in
                sums.chunks_exact_mut(words).zip(row).zip(factors)
            {
                let mut rest = value.to_f64() * first * second * weight;
                for word in words {
                    rest *= BASE;
                    let rounded = rest + Grid::ROUNDER;
                    *word += rounded.to_bits() as i64 - Grid::ROUNDER.to_bits() as i64;
                    rest -= rounded - Grid::ROUNDER;
                }
            }
        }
        // With the words a constant, the columns are added a vector at a time.
        match self.words {
            2 => add(2, sums, row, &self.factors, weight),
            3 => add(3, sums, row, &self.factors, weight),
            4 => add(4, sums, row, &self.factors, weight),
            words => add(words, sums, row, &self.factors, weight),
        }
        let (sums, factors) = (&mut sums[row.len() * self.words..], &self.factors[row.len()..]);
        add(self.words, sums, &[1.0], factors, weight);
    }

    /// One cluster's sums, given each word of each of them.
    pub fn assemble(&self, word: impl Fn(usize, usize) -> i64) -> Vec<i64> {
        (0..self.size()).map(|at| word(at / self.words, at % self.words)).collect()
    }

    /// Whether a cluster has no weight.
    pub fn is_empty(&self, sums: &[i64]) -> bool {
        sums[sums.len() - self.words..].iter().all(|&word| word == 0)
    }

    /// The weighted mean of a cluster that has weight.
    pub fn mean(&self, sums: &[i64]) -> Vec<f64> {
        let total = |(words, [first, second]): (&[i64], &[f64; 2])| {
            words.iter().rev().fold(0.0, |rest, &word| (rest + word as f64) / BASE) / first / second
        };
        let mut totals: Vec<f64> = sums.chunks(self.words).zip(&self.factors).map(total).collect();
        let weight = totals.pop().unwrap_or(1.0);
        totals.iter_mut().for_each(|total| *total /= weight);
        totals
    }
}
