//! One pass over every pair that has a query at either end.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use spanwood_core::{CHAIN, Result, Span};

use super::Tiles;
use super::filter::{Floats, frame_lane, frame_site, products, threshold};
use crate::distance::distance;
use crate::simd::{Isa, Kernel, MAX_LANES, Scalar, Vector, set_bits};

/// The f32 values in a block of queries, which should stay in the second-level cache.
const BLOCK_VALUES: usize = 96 << 10;
/// The sites that stream past a block in one task: enough to repay transposing it.
const STREAM: usize = 4096;

/// Keeps what the queries want of the pairs that pass the filter.
pub trait Keeper<T>: Sync {
    /// Shows the query at this position a site.
    /// Returns the squared distance beyond which it has no more use for any.
    fn offer(&self, query: usize, site: u32, distance: T) -> f64;
}

/// Offers each query every site of another component that it may have a use for.
///
/// The queries, which ascend, are put first and each meets only what comes after it. So a pair of
/// queries is multiplied once and serves both. Rows are framed as they are needed, not stored.
pub fn sweep<T: Scalar>(
    tiles: Tiles<T>,
    queries: &[u32],
    components: &[u32],
    keeper: &impl Keeper<T>,
    span: Span,
) -> Result<()> {
    let count = tiles.problem.sites.len();
    let mut order = queries.to_vec();
    let mut placed = queries.iter().peekable();
    order.extend((0..count as u32).filter(|site| placed.next_if_eq(&site).is_none()));
    let open = |_| AtomicU32::new(f32::INFINITY.to_bits());
    let sweep =
        Sweep { tiles, order, components, keeper, thresholds: queries.iter().map(open).collect() };

    let fits = (BLOCK_VALUES / tiles.problem.sites.stride).min(512);
    let shared = queries.len() * count.div_ceil(STREAM) / (4 * rayon::current_num_threads());
    let width = fits.min(shared.max(1)).next_multiple_of(2 * MAX_LANES);
    let starts = || (0..queries.len()).step_by(width);
    let counter = span.counter(starts().map(|start| count - start).sum());
    let starts: Vec<usize> = starts().collect();
    starts.into_par_iter().with_max_len(1).try_for_each(|start| {
        let streams = (start..count).into_par_iter().step_by(STREAM);
        streams.with_max_len(1).try_for_each(|from| {
            let block = start..queries.len().min(start + width);
            let stream = from..count.min(from + STREAM);
            tiles.instructions.run(Task(&sweep, block, stream.clone()));
            counter.advance(stream.len())
        })
    })
}

struct Sweep<'a, T, K> {
    tiles: Tiles<'a, T>,
    /// The site at each position.
    order: Vec<u32>,
    components: &'a [u32],
    keeper: &'a K,
    /// The bits of each query's threshold. A stale one is only looser.
    thresholds: Vec<AtomicU32>,
}

impl<T: Scalar, K: Keeper<T>> Sweep<'_, T, K> {
    #[inline(always)]
    fn site(&self, position: usize) -> &[T] {
        self.tiles.problem.sites.site(self.order[position] as usize)
    }

    #[inline(always)]
    fn component(&self, position: usize) -> f32 {
        f32::from_id(self.components[self.order[position] as usize])
    }

    /// A site that is no query wants nothing.
    #[inline(always)]
    fn threshold(&self, position: usize) -> f32 {
        let bits = self.thresholds.get(position).map(|bits| bits.load(Relaxed));
        bits.map_or(f32::NEG_INFINITY, f32::from_bits)
    }

    /// Measures a pair that passed the filter, for each end that may want it.
    #[inline(always)]
    fn verify<S: Isa>(&self, isa: S, a: usize, b: usize) {
        let distance = distance(isa, self.site(a), self.site(b));
        let scale = self.tiles.frame.scale.to_f64();
        let framed = (0.5 * distance.to_f64() * scale * scale) as f32;
        for (query, other) in [(a, b), (b, a)] {
            if framed <= self.threshold(query) {
                let limit = self.keeper.offer(query, self.order[other], distance);
                self.thresholds[query].store(threshold(self.tiles.frame, limit).to_bits(), Relaxed);
            }
        }
    }
}

/// The pairs between a block of queries and a stretch of later positions.
struct Task<'a, T, K>(&'a Sweep<'a, T, K>, Range<usize>, Range<usize>);

impl<T: Scalar, K: Keeper<T>> Kernel for Task<'_, T, K> {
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

impl<T: Scalar, K: Keeper<T>> Task<'_, T, K> {
    #[inline(always)]
    fn panel<S: Isa>(&self, isa: S, positions: Range<usize>) -> Panel<S> {
        let (sweep, lanes) = (self.0, Floats::<S>::LANES);
        let zeros = [Floats::<S>::splat(isa, 0.0); 2];
        let mut panel = Panel {
            positions: positions.clone(),
            columns: vec![zeros; sweep.tiles.problem.sites.stride.next_multiple_of(CHAIN)],
            norms: zeros,
            thresholds: zeros,
            components: zeros,
        };
        for (at, position) in positions.enumerate() {
            let (half, lane) = (at / lanes, at % lanes);
            panel.norms[half].lanes_mut()[lane] =
                frame_lane(sweep.tiles.frame, sweep.site(position), &mut panel.columns, at);
            panel.thresholds[half].lanes_mut()[lane] = sweep.threshold(position);
            panel.components[half].lanes_mut()[lane] = sweep.component(position);
        }
        panel
    }

    #[inline(always)]
    fn stream<S: Isa, const ROWS: usize>(self, isa: S) {
        let Self(sweep, block, stream) = &self;
        let lanes = Floats::<S>::LANES;
        let mut panels = Vec::new();
        for first in block.clone().step_by(2 * lanes) {
            panels.push(self.panel(isa, first..block.end.min(first + 2 * lanes)));
        }
        let chains = sweep.tiles.problem.sites.stride.div_ceil(CHAIN);
        let mut rows = vec![[[0.0; CHAIN]; ROWS]; chains];
        let (mut norms, mut thresholds) = ([0.0; ROWS], [0.0; ROWS]);

        for first in stream.clone().step_by(ROWS) {
            let positions = first..stream.end.min(first + ROWS);
            for (row, position) in positions.clone().enumerate() {
                let store = |chain: usize, values: &[f32; CHAIN]| rows[chain][row] = *values;
                norms[row] = frame_site(sweep.tiles.frame, sweep.site(position), store);
                thresholds[row] = sweep.threshold(position);
            }
            for panel in &mut panels {
                if panel.positions.start >= positions.end {
                    break;
                }
                let sums = products(isa, &rows, &panel.columns);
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
                    let fellows = panel.components[0].same(component)
                        | panel.components[1].same(component) << lanes;
                    for at in set_bits(passed[row] & !fellows) {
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
