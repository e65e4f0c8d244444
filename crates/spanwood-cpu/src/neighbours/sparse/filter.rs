//! Lower bounds on a query's distance to every sparse point, from an inverted index in f32.
//!
//! As in the [dense filter](crate::neighbours::brute), half the squared distance of framed rows is
//! `(|a|² + |b|²) / 2 - a·b`, and each half-norm is shrunk by more than the roundings can add. A pair
//! has no more products than either row has values, so each row's share follows from its own length.
//!
//! A column that few points store has a list of them. A frequent one is held whole, and multiplied a
//! vector at a time. One that most points store is also centred on its median, or a column of years
//! would swamp the others.

use spanwood_core::parallel::*;
use spanwood_core::{Real, Result, SAMPLE, SparseRow, SparseRows, reserve, stop};

use crate::simd::InstructionSet;

/// The points whose products with the frequent columns stay in registers.
pub const BLOCK: usize = 64;
/// A column is frequent if one point in this many stores it.
const FREQUENT: usize = 16;
/// Framed values are clamped to this, so that 2³¹ squares have a finite sum.
const RANGE: f64 = 1e13;

pub struct InvertedIndex<T> {
    /// The columns that any point stores, and where each is held.
    columns: ColumnSet,
    places: Vec<Place>,
    /// The points and the values of the rare columns, a column after another.
    postings: Vec<(u32, f32)>,
    /// For each block of points, its values in each frequent column.
    blocks: Vec<Block>,
    frequent: usize,
    half_norms: Vec<[f32; BLOCK]>,
    frame: Frame<T>,
    /// The most values in a point.
    longest: usize,
}

/// Aligned, so that no vector straddles two cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([f32; BLOCK]);

/// Some columns, ascending, in about as many buckets by their leading bits.
struct ColumnSet {
    columns: Vec<u32>,
    /// Where each bucket starts, and then where the last ends.
    starts: Vec<u32>,
    shift: u32,
}

impl ColumnSet {
    fn new(columns: Vec<u32>, width: usize) -> Self {
        let shift = (width / (columns.len() + 1)).max(1).ilog2();
        let mut starts = vec![0; (width >> shift) + 2];
        columns.iter().for_each(|&column| starts[(column >> shift) as usize + 1] += 1);
        (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        Self { columns, starts, shift }
    }

    #[inline]
    fn position(&self, column: u32) -> Option<usize> {
        let bucket = (column >> self.shift) as usize;
        let [start, end] = [bucket, bucket + 1].map(|bucket| self.starts[bucket] as usize);
        self.columns[start..end].binary_search(&column).ok().map(|at| start + at)
    }
}

#[derive(Clone, Copy)]
enum Place {
    /// Its number among the frequent columns.
    Frequent(usize),
    /// Its postings.
    Rare { start: usize, len: u32 },
}

/// What moves typical values to about 1.
struct Frame<T> {
    /// One row.
    centre: SparseRows<T>,
    scale: f64,
}

impl<T: Real> Frame<T> {
    fn new(points: &SparseRows<T>, centred: impl Iterator<Item = u32>) -> Self {
        let sample = || points.rows().take(SAMPLE);
        let median = |mut values: Vec<f64>| {
            values.sort_unstable_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        };
        let mut centre = SparseRows::new(points.width);
        centre.push(centred.filter_map(|column| {
            let value = |row: SparseRow<T>| {
                row.columns.binary_search(&column).map_or(0.0, |at| row.values[at].to_f64())
            };
            Some((column, T::from_f64(median(sample().map(value).collect())?)))
        }));
        let size = |row: SparseRow<T>| {
            row.union(centre.row(0)).fold(0.0, |most, (_, [a, b])| (a - b).to_f64().abs().max(most))
        };
        let typical = median(sample().map(size).filter(|size| size.is_normal()).collect());
        Self { scale: typical.map_or(1.0, f64::recip), centre }
    }

    /// Hands `store` a row's framed values, and returns its shrunk half-norm.
    #[inline]
    fn apply(&self, row: SparseRow<T>, mut store: impl FnMut(u32, f32)) -> f32 {
        let (mut squares, mut len) = (0.0, 0.0);
        for (column, [value, centre]) in row.union(self.centre.row(0)) {
            let value = ((value.to_f64() - centre.to_f64()) * self.scale).clamp(-RANGE, RANGE);
            (squares, len) = (squares + value * value, len + 1.0);
            store(column, value as f32);
        }
        // In units of ε for n values: the sums lose n + 2, and framing 4. Twice that covers the
        // terms of higher order, for as long as it is small.
        let error = 2.0 * (len + 8.0) * f64::from(f32::EPSILON);
        if error < 0.5 { (0.5 * (1.0 - error) * squares) as f32 } else { f32::MIN / 4.0 }
    }
}

impl<T: Real> InvertedIndex<T> {
    pub fn new(points: &SparseRows<T>) -> Result<Self> {
        let (count, stored) = (points.len(), points.columns.len());
        let purpose = format!("an index of {count} sparse rows");
        reserve(4 * stored + 40 * stored.min(points.width), format_args!("{purpose}"))?;
        let mut all = points.columns.clone();
        all.par_sort_unstable();
        let (mut columns, mut places, mut centred) = (Vec::new(), Vec::new(), Vec::new());
        let (mut frequent, mut rare) = (0, 0);
        for run in all.chunk_by(|a, b| a == b) {
            columns.push(run[0]);
            if run.len() * FREQUENT >= count.max(BLOCK) {
                places.push(Place::Frequent(frequent));
                centred.extend((2 * run.len() > count).then_some(run[0]));
                frequent += 1;
            } else {
                places.push(Place::Rare { start: rare, len: 0 });
                rare += run.len();
            }
        }
        drop(all);
        let columns = ColumnSet::new(columns, points.width);

        let block_count = count.div_ceil(BLOCK);
        reserve(8 * rare + 4 * BLOCK * block_count * (frequent + 1), format_args!("{purpose}"))?;
        let frame = Frame::new(points, centred.into_iter());
        let (mut postings, mut blocks) =
            (vec![(0, 0.0); rare], vec![Block([0.0; BLOCK]); block_count * frequent]);
        let mut half_norms = vec![[0.0; BLOCK]; block_count];
        for (point, row) in points.rows().enumerate() {
            stop::check_at(point);
            let (block, lane) = (point / BLOCK, point % BLOCK);
            half_norms[block][lane] = frame.apply(row, |column, value| {
                match &mut places[columns.position(column).expect("a point stores it")] {
                    Place::Frequent(number) => blocks[block * frequent + *number].0[lane] = value,
                    Place::Rare { start, len } => {
                        postings[*start + *len as usize] = (point as u32, value);
                        *len += 1;
                    }
                }
            });
        }
        let longest = points.rows().map(|row| row.values.len()).max().unwrap_or(0);
        Ok(Self { columns, places, postings, blocks, frequent, half_norms, frame, longest })
    }

    /// The blocks that one query's bounds take.
    pub fn block_count(&self) -> usize {
        self.half_norms.len()
    }

    /// Fills in the bounds of a few queries, one after another. They share each block's reads.
    pub fn bounds<'a>(
        &self,
        instructions: InstructionSet,
        queries: impl Iterator<Item = SparseRow<'a, T>>,
        bounds: &mut [[f32; BLOCK]],
    ) {
        let framed = Vec::from_iter(queries.map(|query| self.framed(query)));
        instructions.enter(
            #[inline(always)]
            || {
                for (block, half_norms) in self.half_norms.iter().enumerate() {
                    let columns = &self.blocks[block * self.frequent..][..self.frequent];
                    for (at, query) in framed.iter().enumerate() {
                        let mut sums = *half_norms;
                        for sum in &mut sums {
                            *sum += query.half_norm;
                        }
                        for &(number, value) in &query.frequent {
                            for (sum, other) in sums.iter_mut().zip(&columns[number].0) {
                                *sum -= value * other;
                            }
                        }
                        bounds[at * self.block_count() + block] = sums;
                    }
                }
            },
        );
        for (query, bounds) in framed.iter().zip(bounds.chunks_mut(self.block_count())) {
            let bounds = bounds.as_flattened_mut();
            for &(postings, value) in &query.rare {
                postings.iter().for_each(|&(point, other)| bounds[point as usize] -= value * other);
            }
        }
    }

    fn framed(&self, query: SparseRow<T>) -> FramedQuery<'_> {
        let (mut frequent, mut rare) = (Vec::new(), Vec::new());
        let half_norm = self.frame.apply(query, |column, value| {
            match self.columns.position(column).map(|at| self.places[at]) {
                Some(Place::Frequent(number)) => frequent.push((number, value)),
                Some(Place::Rare { start, len }) => {
                    rare.push((&self.postings[start..][..len as usize], value));
                }
                None => {}
            }
        });
        FramedQuery { half_norm, frequent, rare }
    }

    /// The bound at or below which a point may be within this squared distance of the query.
    #[inline]
    pub fn threshold(&self, query: SparseRow<T>, distance: f64) -> f32 {
        // The factor covers the rounding of the one distance, and the added terms its underflow.
        let terms = (self.longest + query.values.len() + 16) as f64;
        let distance = (distance + terms * T::TINY.to_f64()) * (1.0 + terms * epsilon::<T>());
        let framed = (0.500_001 * distance * self.frame.scale * self.frame.scale) as f32;
        (framed + terms as f32 * f32::MIN_POSITIVE).min(f32::MAX)
    }
}

/// The gap from 1 to the next value.
pub fn epsilon<T: Real>() -> f64 {
    T::from_f64(1.0).next_up().to_f64() - 1.0
}

/// A query's values, each with the index's values in its column.
struct FramedQuery<'a> {
    half_norm: f32,
    frequent: Vec<(usize, f32)>,
    rare: Vec<(&'a [(u32, f32)], f32)>,
}
