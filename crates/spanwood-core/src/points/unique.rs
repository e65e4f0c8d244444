//! The unique points of a table, ready for search.
//!
//! Identical rows collapse into one point, with their number as its weight. The host finds them by
//! sorting hashes, and CUDA in a hash table, with the same bits. wgpu leaves it to the host, since its
//! f64 may be missing or round otherwise. So does any backend if the rows have sample weights, which
//! add to those of the points.

use super::reader::GRAIN;
use super::real::magnitude;
use crate::parallel::*;
use crate::runtime::stop;
use crate::{Error, Reader, Real, Result, RowMap, Source, Survey, reserve, stride};

/// The longest row whose squared differences are summed in one chain.
///
/// A longer row is summed in this many chains, column `c` going to chain `c % CHAIN`, and then
/// the upper half of the chains is added to the lower half until one is left. Every step of a
/// chain is one fused multiply-add. Each search keeps to this order, so all get the same bits.
pub const CHAIN: usize = 16;

/// No row, no point and no component.
pub const NONE: u32 = u32::MAX;

/// The size of a sample of the points. They start in pseudo-random order, so the first will do.
pub const SAMPLE: usize = 255;

/// The distinct finite rows, embedded by the metric and scaled by a power of two.
///
/// They start in the order of their hashes, which is as good as random for a search that tightens
/// its thresholds as it goes, and does not depend on the order of the rows.
#[derive(Clone)]
pub struct UniquePoints<T> {
    /// One row of `stride` values for each point.
    pub coordinates: Vec<T>,
    /// See [`stride`].
    pub stride: usize,
    /// The total weight of the rows that each point stands for.
    pub weights: Vec<u32>,
    /// The first of those rows.
    pub rows: Vec<u32>,
}

impl<T: Real> UniquePoints<T> {
    /// Collapses identical rows of points on the host, and scales them by the row map's unit.
    /// Rows of weight 0 are left out, and the row map has only those that are not finite.
    pub fn new(source: &Source) -> Result<(Self, RowMap)> {
        let Source { reader, weights, .. } = *source;
        let [rows, columns] = reader.points.array().shape;
        reserve(32 * rows, format_args!("sorting {rows} rows"))?;
        let (mut points, repeats, survey) = Self::distinct(reader, weights);
        let row_map = source.row_map::<T>(survey)?;
        let bytes = points.len() * points.stride * size_of::<T>();
        reserve(bytes, format_args!("a copy of {} rows of {columns} columns", points.len()))?;
        points.coordinates = reader.coordinates(&points.rows, row_map.unit);
        Ok((points, RowMap { repeats, ..row_map }))
    }

    /// [`Self::new`], for an index: it also fails if the points cannot be searched.
    pub fn searchable(source: &Source) -> Result<(Self, RowMap)> {
        let (points, row_map) = Self::new(source)?;
        check_spread(&points.coordinates, points.stride, &row_map).map(|()| (points, row_map))
    }

    /// The points as yet without coordinates, the repeated rows, and what sets the scale.
    pub fn distinct(reader: Reader, weights: Option<&[u32]>) -> (Self, Vec<[u32; 2]>, Survey) {
        let weight = |row: u32| weights.map_or(1, |weights| weights[row as usize]);
        let (mut hashed, survey) = survey::<T>(reader, weight);
        hashed.par_sort_unstable();
        hashed.truncate(hashed.partition_point(|&word| word < u64::MAX));
        let (rows, weights, repeats) = collapse::<T>(reader, &hashed, weight);
        let stride = stride(reader.width());
        (Self { coordinates: Vec::new(), stride, weights, rows }, repeats, survey)
    }

    /// Points whose rows count up from 0.
    pub fn numbered(coordinates: Vec<T>, stride: usize, weights: Vec<u32>) -> Self {
        Self { coordinates, stride, rows: (0..weights.len() as u32).collect(), weights }
    }

    /// A copy of some of the points.
    pub fn take(&self, points: &[u32]) -> Self {
        let of = |values: &[u32]| points.iter().map(|&point| values[point as usize]).collect();
        let mut coordinates = Vec::with_capacity(points.len() * self.stride);
        points.iter().for_each(|&point| coordinates.extend_from_slice(self.point(point as usize)));
        Self { coordinates, stride: self.stride, weights: of(&self.weights), rows: of(&self.rows) }
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether no row was finite.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// One point's coordinates.
    #[inline(always)]
    pub fn point(&self, point: usize) -> &[T] {
        &self.coordinates[point * self.stride..][..self.stride]
    }
}

/// Fails if the points, whose first coordinates these are, [underflow](underflows).
pub fn check_spread<T: Real>(sample: &[T], stride: usize, row_map: &RowMap) -> Result<()> {
    match underflows(sample, stride) {
        true => Err(Error::huge_value(row_map.largest_row)),
        false => Ok(()),
    }
}

/// Whether the largest value is so far beyond the others that the squares of typical differences
/// underflow. A search would then be slow as well as wrong.
pub(crate) fn underflows<T: Real>(sample: &[T], stride: usize) -> bool {
    let points = sample.chunks(stride).take(SAMPLE);
    let pairs = points.clone().zip(points.skip(1));
    mostly_underflow(pairs.map(|(a, b)| a.iter().zip(b).map(|(&a, &b)| a - b)))
}

/// Whether most of some pairs have only differences whose squares underflow.
pub(super) fn mostly_underflow<T: Real>(
    pairs: impl Iterator<Item = impl Iterator<Item = T>>,
) -> bool {
    let floor = T::TINY.to_f64().sqrt() * 1024.0;
    let are_close = pairs.map(|mut steps| steps.all(|step| step.to_f64().abs() < floor));
    are_close.map(|is_close| if is_close { 1 } else { -1 }).sum::<i32>() > 0
}

/// Gives each finite row that has weight its hash above its number, and the rest `u64::MAX`.
fn survey<T: Real>(reader: Reader, weight: impl Fn(u32) -> u32 + Sync) -> (Vec<u64>, Survey) {
    let mut hashed = vec![0; reader.points.rows()];
    let survey = (hashed.par_chunks_mut(GRAIN).enumerate())
        .map(|(chunk, words)| {
            stop::check();
            let mut survey = Survey::default();
            let mut values = vec![0.0; reader.width()];
            for (row, word) in (chunk * GRAIN..).zip(words) {
                reader.read::<T>(row, &mut values);
                let largest = magnitude(&values);
                let absent = weight(row as u32) == 0 && largest.is_finite();
                *word = match !absent && survey.note(row, largest) {
                    true => u64::from(Reader::hash(&values)) << 32 | row as u64,
                    false => u64::MAX,
                };
            }
            survey
        })
        .reduce(Survey::default, Survey::then);
    (hashed, survey)
}

/// Turns sorted hashes into each point's first row, its weight, and the repeated rows.
fn collapse<T: Real>(
    reader: Reader,
    hashed: &[u64],
    weight: impl Fn(u32) -> u32,
) -> (Vec<u32>, Vec<u32>, Vec<[u32; 2]>) {
    let mut rows = Vec::with_capacity(hashed.len());
    let mut weights = Vec::with_capacity(hashed.len());
    let mut repeats = Vec::new();
    let mut values = vec![0.0; reader.width()];
    // The distinct rows that share the current hash: almost always one.
    let mut seen: Vec<(Vec<f64>, u32, u32)> = Vec::new();
    for run in hashed.chunk_by(|a, b| a >> 32 == b >> 32) {
        if let [word] = run {
            rows.push(*word as u32);
            weights.push(weight(*word as u32));
            continue;
        }
        for row in run.iter().map(|&word| word as u32) {
            stop::check_at(repeats.len());
            reader.read::<T>(row as usize, &mut values);
            match seen.binary_search_by(|(other, ..)| order(other, &values)) {
                Ok(at) => {
                    repeats.push([seen[at].1, row]);
                    seen[at].2 += weight(row);
                }
                Err(at) => seen.insert(at, (values.clone(), row, weight(row))),
            }
        }
        for (_, row, weight) in seen.drain(..) {
            rows.push(row);
            weights.push(weight);
        }
    }
    (rows, weights, repeats)
}

fn order(a: &[f64], b: &[f64]) -> std::cmp::Ordering {
    (a.iter().map(|v| v.to_bits())).cmp(b.iter().map(|v| v.to_bits()))
}
