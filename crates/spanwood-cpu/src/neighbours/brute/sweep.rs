//! One pass over every pair that has a query at either end.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use spanwood_core::{CHAIN, Result, Span, UniquePoints};

use super::BruteForce;
use super::filter::{Floats, fold, frame_by, framed, into_lane, threshold_by};
use crate::distance::{distance_by, with_norm};
use crate::simd::{Isa, Kernel, MAX_LANES, Scalar, Vector, set_bits};

/// The f32 values in a block of queries, which should stay in the second-level cache.
const BLOCK_VALUES: usize = 96 << 10;
/// The points that stream past a block in one task: enough to repay transposing it.
const STREAM: usize = 4096;

/// Keeps what the queries want of the pairs that pass the filter.
pub trait Collector<T>: Sync {
    /// Shows the query at this position a point.
    /// Returns the squared distance beyond which it has no more use for any.
    fn offer(&self, query: usize, point: u32, distance: T) -> f64;
}

/// The points that a sweep searches from.
#[derive(Clone, Copy)]
pub enum SweepQueries<'a, T> {
    /// Some of the points, ascending, and every point's component.
    Among(&'a [u32], &'a [u32]),
    /// Some of these queries, which are not among the points.
    Apart(&'a [u32], &'a UniquePoints<T>),
}

/// Offers each query every point of another component that it may have a use for.
///
/// The queries are put first and each meets only what comes after it. So a pair of queries that
/// are points is multiplied once and serves both. Rows are framed as they are needed, not stored.
pub fn sweep<T: Scalar>(
    search: BruteForce<T>,
    queries: SweepQueries<T>,
    collector: &dyn Collector<T>,
    span: Span,
) -> Result<()> {
    let points = 0..search.points.len() as u32;
    let (SweepQueries::Among(asking, _) | SweepQueries::Apart(asking, _)) = queries;
    let mut order = asking.to_vec();
    let first_point = if let SweepQueries::Among(..) = queries {
        let mut placed = asking.iter().peekable();
        order.extend(points.filter(|point| placed.next_if_eq(&point).is_none()));
        0
    } else {
        order.extend(points);
        asking.len()
    };
    let count = order.len();
    let thresholds = asking.iter().map(|_| AtomicU32::new(f32::INFINITY.to_bits())).collect();
    let sweep = Sweep { search, order, queries, collector, thresholds };

    let fits = (BLOCK_VALUES / search.points.stride).min(512);
    let streams = (count - first_point).div_ceil(STREAM);
    let shared = asking.len() * streams / (4 * rayon::current_num_threads());
    let width = fits.min(shared.max(1)).next_multiple_of(2 * MAX_LANES);
    let starts = || (0..asking.len()).step_by(width);
    let counter = span.counter(starts().map(|start| count - start.max(first_point)).sum());
    let starts: Vec<usize> = starts().collect();
    starts.into_par_iter().with_max_len(1).try_for_each(|start| {
        let streams = (start.max(first_point)..count).into_par_iter().step_by(STREAM);
        streams.with_max_len(1).try_for_each(|from| {
            let block = start..asking.len().min(start + width);
            let stream = from..count.min(from + STREAM);
            search.instructions.run(Task(&sweep, block, stream.clone()));
            counter.advance(stream.len())
        })
    })
}

struct Sweep<'a, T> {
    search: BruteForce<'a, T>,
    /// The point at each position.
    order: Vec<u32>,
    queries: SweepQueries<'a, T>,
    collector: &'a dyn Collector<T>,
    /// The bits of each query's threshold. A stale one is only looser.
    thresholds: Vec<AtomicU32>,
}

impl<T: Scalar> Sweep<'_, T> {
    #[inline(always)]
    fn point(&self, position: usize) -> &[T] {
        let points = match self.queries {
            SweepQueries::Apart(asking, points) if position < asking.len() => points,
            _ => self.search.points,
        };
        points.point(self.order[position] as usize)
    }

    #[inline(always)]
    fn component(&self, position: usize) -> f32 {
        f32::from_id(match self.queries {
            SweepQueries::Among(_, components) => components[self.order[position] as usize],
            SweepQueries::Apart(asking, _) => u32::from(position < asking.len()),
        })
    }

    /// A point that is no query wants nothing.
    #[inline(always)]
    fn threshold(&self, position: usize) -> f32 {
        let bits = self.thresholds.get(position).map(|bits| bits.load(Relaxed));
        bits.map_or(f32::NEG_INFINITY, f32::from_bits)
    }

    /// Measures a pair that passed the filter, for each end that may want it.
    #[inline(always)]
    fn verify<S: Isa>(&self, isa: S, a: usize, b: usize) {
        let (norm, frame) = (self.search.norm, self.search.frame);
        let ends = [self.point(a), self.point(b)];
        let distance = with_norm!(norm => distance_by(isa, norm, ends[0], ends[1]));
        let framed = (0.5 * framed(norm, frame, distance.to_f64())) as f32;
        for (query, other) in [(a, b), (b, a)] {
            if framed <= self.threshold(query) {
                let limit = self.collector.offer(query, self.order[other], distance);
                self.thresholds[query].store(threshold_by(norm, frame, limit).to_bits(), Relaxed);
            }
        }
    }
}

/// The pairs between a block of queries and a stretch of later positions.
struct Task<'a, T>(&'a Sweep<'a, T>, Range<usize>, Range<usize>);

impl<T: Scalar> Kernel for Task<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        // Two sums for each row, and a few registers to spare.
        if S::REGISTER_COUNT >= 32 {
            self.stream::<S, 12>(isa);
        } else {
            self.stream::<S, 6>(isa);
        }
    }
}

/// Two vectors of queries.
struct Panel<S: Isa> {
    positions: Range<usize>,
    columns: Vec<[Floats<S>; 2]>,
    norms: [Floats<S>; 2],
    thresholds: [Floats<S>; 2],
    components: [Floats<S>; 2],
}

impl<T: Scalar> Task<'_, T> {
    #[inline(always)]
    fn panel<S: Isa>(&self, isa: S, positions: Range<usize>) -> Panel<S> {
        let (sweep, lanes) = (self.0, Floats::<S>::LANES);
        let zeros = [Floats::<S>::splat(isa, 0.0); 2];
        let mut panel = Panel {
            positions: positions.clone(),
            columns: vec![zeros; sweep.search.points.stride.next_multiple_of(CHAIN)],
            norms: zeros,
            thresholds: zeros,
            components: zeros,
        };
        for (at, position) in positions.enumerate() {
            let (half, lane) = (at / lanes, at % lanes);
            let (norm, store) = (sweep.search.norm, into_lane(&mut panel.columns, at));
            panel.norms[half].lanes_mut()[lane] =
                frame_by(norm, sweep.search.frame, sweep.point(position), store);
            panel.thresholds[half].lanes_mut()[lane] = sweep.threshold(position);
            panel.components[half].lanes_mut()[lane] = sweep.component(position);
        }
        panel
    }

    #[inline(always)]
    fn stream<S: Isa, const ROWS: usize>(self, isa: S) {
        let Self(sweep, block, stream) = &self;
        let (lanes, norm) = (Floats::<S>::LANES, sweep.search.norm);
        let mut panels = Vec::new();
        for first in block.clone().step_by(2 * lanes) {
            panels.push(self.panel(isa, first..block.end.min(first + 2 * lanes)));
        }
        let chains = sweep.search.points.stride.div_ceil(CHAIN);
        let mut rows = vec![[[0.0; CHAIN]; ROWS]; chains];
        let (mut norms, mut thresholds) = ([0.0; ROWS], [0.0; ROWS]);

        for first in stream.clone().step_by(ROWS) {
            let positions = first..stream.end.min(first + ROWS);
            for (row, position) in positions.clone().enumerate() {
                let store = |chain: usize, values: &[f32; CHAIN]| rows[chain][row] = *values;
                norms[row] = frame_by(norm, sweep.search.frame, sweep.point(position), store);
                thresholds[row] = sweep.threshold(position);
            }
            for panel in &mut panels {
                if panel.positions.start >= positions.end {
                    break;
                }
                let sums = with_norm!(norm => fold(isa, norm, &rows, &panel.columns));
                let mut passed = [0; ROWS];
                for row in 0..ROWS {
                    for (half, sum) in sums[row].into_iter().enumerate() {
                        let bound = panel.norms[half] + Vector::splat(isa, norms[row]) - sum;
                        let either =
                            panel.thresholds[half].max(Vector::splat(isa, thresholds[row]));
                        passed[row] |= bound.at_most(either) << (half * lanes);
                    }
                }
                let rows_hit = (0..positions.len())
                    .fold(0, |hit, row| hit | u32::from(passed[row] != 0) << row);
                for row in set_bits(rows_hit) {
                    let position = first + row;
                    let component = Vector::splat(isa, sweep.component(position));
                    let same_component = panel.components[0].same(component)
                        | panel.components[1].same(component) << lanes;
                    for at in set_bits(passed[row] & !same_component) {
                        let query = panel.positions.start + at;
                        if query < panel.positions.end.min(position) {
                            sweep.verify(isa, query, position);
                            panel.thresholds[at / lanes].lanes_mut()[at % lanes] =
                                sweep.threshold(query);
                        }
                    }
                    thresholds[row] = sweep.threshold(position);
                }
            }
        }
    }
}
