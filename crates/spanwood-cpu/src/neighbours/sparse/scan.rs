//! One query's pass over the sparse points: the filter discards, and the one distance decides.

use std::ops::Range;

use spanwood_core::parallel::*;
use spanwood_core::{Result, Span, SparseRow, SparseRows, reserve};

use super::filter::{BLOCK, InvertedIndex};
use crate::distance::sparse_distance;
use crate::simd::{InstructionSet, Scalar};

/// The most queries whose bounds are found together, and about the most bounds that they may have.
const BATCH: usize = 64;
const BOUNDS: usize = 1 << 23;
/// The blocks whose best points are measured first, which brings most limits close to their last.
const LEADING: usize = 32;

/// Sparse points and their filter.
#[derive(Clone, Copy)]
pub struct Scanner<'a, T> {
    pub instructions: InstructionSet,
    pub points: &'a SparseRows<T>,
    pub filter: &'a InvertedIndex<T>,
}

impl<T: Scalar> Scanner<'_, T> {
    /// What `answer` makes of the scan of each of these rows of `queries`.
    pub fn each<R: Send>(
        self,
        queries: &SparseRows<T>,
        rows: &[u32],
        span: Span,
        answer: impl Fn(u32, Scan<T>) -> R + Sync,
    ) -> Result<Vec<R>> {
        let (blocks, counter) = (self.filter.block_count(), span.counter(rows.len()));
        let threads = rayon::current_num_threads();
        let count = self.points.len();
        let batch = rows.len().div_ceil(threads).min(BOUNDS / count).clamp(1, BATCH);
        reserve(4 * count * batch * threads, format_args!("a search among {count} rows"))?;
        let scratch = || bytemuck::zeroed_vec(batch * blocks);
        let batches = rows.par_chunks(batch).map_init(scratch, |bounds, rows| {
            let query = |row: u32| queries.row(row as usize);
            self.filter.bounds(self.instructions, rows.iter().copied().map(query), bounds);
            let answers = rows.iter().zip(bounds.chunks_mut(blocks)).map(|(&row, bounds)| {
                let bounds = &mut bounds.as_flattened_mut()[..count];
                answer(row, Scan { scanner: self, query: query(row), bounds })
            });
            let answers = Vec::from_iter(answers);
            counter.advance(rows.len()).map(|()| answers)
        });
        Ok(batches.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

/// A query, and a lower bound on its distance to each point.
pub struct Scan<'a, T> {
    scanner: Scanner<'a, T>,
    query: SparseRow<'a, T>,
    bounds: &'a mut [f32],
}

impl<T: Scalar> Scan<'_, T> {
    /// Leaves out one point.
    pub fn exclude(&mut self, point: u32) {
        self.bounds[point as usize] = f32::INFINITY;
    }

    /// Leaves out the points of one component.
    pub fn exclude_component(&mut self, components: &[u32], own: u32) {
        for (bound, &component) in self.bounds.iter_mut().zip(components) {
            *bound = if component == own { f32::INFINITY } else { *bound };
        }
    }

    /// The points within a squared radius, of those that are `wanted`. None is measured before its
    /// turn.
    pub fn within(&self, radius: T, wanted: impl Fn(u32) -> bool) -> impl Iterator<Item = u32> {
        let (Scanner { instructions, points, filter }, query) = (self.scanner, self.query);
        let threshold = filter.threshold(query, radius.to_f64());
        let passed = (0..).zip(&*self.bounds).filter(move |&(_, &bound)| bound <= threshold);
        passed.map(|(point, _)| point).filter(move |&point| {
            wanted(point)
                && sparse_distance(instructions, query, points.row(point as usize)) <= radius
        })
    }

    /// Offers each point that may be within a squared distance, and its own. `offer` returns the
    /// distance beyond which it has no more use for any.
    pub fn run(&mut self, limit: T, offer: impl FnMut(u32, T) -> f64) {
        self.run_among(0..self.bounds.len(), limit, offer);
    }

    /// [`Self::run`], among some of the points.
    pub fn run_among(
        &mut self,
        some: Range<usize>,
        limit: T,
        mut offer: impl FnMut(u32, T) -> f64,
    ) {
        let (Scanner { instructions, points, filter }, query) = (self.scanner, self.query);
        let (first, bounds) = (some.start, &mut self.bounds[some]);
        let mut measure = |at: usize| {
            let distance = sparse_distance(instructions, query, points.row(first + at));
            filter.threshold(query, offer((first + at) as u32, distance))
        };
        // Read as integers, negative bounds come first and the others keep their order.
        let order = |bound: f32| bound.to_bits() as i32;
        let mut blocks = Vec::with_capacity(bounds.len().div_ceil(BLOCK));
        instructions.enter(
            #[inline(always)]
            || {
                for (number, block) in bounds.chunks(BLOCK).enumerate() {
                    let least =
                        block.iter().fold(i32::MAX, |least, &bound| least.min(order(bound)));
                    blocks.push((least, number * BLOCK));
                }
            },
        );
        let leading = LEADING.min(blocks.len());
        blocks.select_nth_unstable(leading - 1);
        blocks[..leading].sort_unstable();

        let (mut threshold, mut measured) = (filter.threshold(query, limit.to_f64()), Vec::new());
        for &(least, start) in &blocks[..leading] {
            if least > order(threshold) {
                break;
            }
            let at = (start..).find(|&at| order(bounds[at]) == least).expect("it is in the block");
            threshold = measure(at);
            measured.push((at, std::mem::replace(&mut bounds[at], f32::INFINITY)));
        }
        for (least, start) in blocks {
            if least <= order(threshold) {
                for (at, &bound) in bounds.iter().enumerate().skip(start).take(BLOCK) {
                    if bound <= threshold {
                        threshold = measure(at);
                    }
                }
            }
        }
        measured.into_iter().for_each(|(at, bound)| bounds[at] = bound);
    }
}
