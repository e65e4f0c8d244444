//! The distinct points of a table, ready for search.

use rayon::prelude::*;

use crate::real::magnitude;
use crate::{Metric, Points, Real, Result, Roster, Survey, stride};

/// The longest row whose squared differences are summed in one chain.
///
/// A longer row is summed in this many chains, column `c` going to chain `c % CHAIN`, and then
/// the upper half of the chains is added to the lower half until one is left. Every step of a
/// chain is one fused multiply-add. Each search keeps to this order, so all get the same bits.
pub const CHAIN: usize = 16;

/// Sites that stand for all. They start in pseudo-random order, so the first are a fair sample.
pub const SAMPLE: usize = 255;

/// Rows handed to a thread at a time.
const GRAIN: usize = 1024;

/// The distinct finite rows, embedded by the metric and scaled by a power of two.
///
/// They start in the order of their hashes, which is as good as random for a search that tightens
/// its thresholds as it goes, and does not depend on the order of the rows.
pub struct Sites<T> {
    /// One row of `stride` values for each site.
    pub coordinates: Vec<T>,
    /// See [`stride`].
    pub stride: usize,
    /// How many rows each site stands for.
    pub weights: Vec<u32>,
    /// The first of those rows.
    pub rows: Vec<u32>,
}

impl<T: Real> Sites<T> {
    /// Collapses identical rows of points on the host, and scales them by the roster's unit.
    pub fn new(points: Points, metric: Metric, gain: f64) -> Result<(Self, Roster)> {
        let (reader, columns) = (Reader { points, metric }, points.columns());
        let (mut hashed, survey) = reader.survey::<T>();
        let roster = survey.roster::<T>(columns, metric, gain)?;
        hashed.par_sort_unstable();
        hashed.truncate(points.rows() - roster.missing.len() - roster.infinite.len());
        let (rows, weights, repeats) = reader.collapse::<T>(&hashed);
        drop(hashed);

        let (stride, [first, second]) = (stride(columns), roster.unit.factors());
        let mut coordinates = bytemuck::zeroed_vec(rows.len() * stride);
        (coordinates.par_chunks_mut(GRAIN * stride)).zip(rows.par_chunks(GRAIN)).for_each(
            |(sites, rows)| {
                let mut values = vec![0.0; columns];
                for (site, &row) in sites.chunks_mut(stride).zip(rows) {
                    reader.read::<T>(row as usize, &mut values);
                    for (coordinate, &value) in site.iter_mut().zip(&values) {
                        *coordinate = T::from_f64(value * first * second);
                    }
                }
            },
        );
        Ok((Self { coordinates, stride, weights, rows }, Roster { repeats, ..roster }))
    }

    /// The number of sites.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether no row was finite.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// One site's coordinates.
    #[inline(always)]
    pub fn site(&self, site: usize) -> &[T] {
        &self.coordinates[site * self.stride..][..self.stride]
    }
}

/// Whether the largest value is so far beyond the others that the squares of typical differences
/// underflow. A search would then be slow as well as wrong.
pub(crate) fn underflows<T: Real>(sample: &[T], stride: usize) -> bool {
    let sites = sample.chunks(stride).take(SAMPLE);
    let pairs = sites.clone().zip(sites.skip(1));
    let floor = T::TINY.to_f64().sqrt() * 1024.0;
    let close =
        |(a, b): &(&[T], &[T])| a.iter().zip(*b).all(|(&a, &b)| (a - b).to_f64().abs() < floor);
    2 * pairs.clone().filter(close).count() > pairs.len()
}

struct Reader<'a> {
    points: Points<'a>,
    metric: Metric,
}

impl Reader<'_> {
    /// Reads a row in the form in which equal points have equal bits.
    #[inline]
    fn read<T: Real>(&self, row: usize, values: &mut [f64]) {
        self.points.read(row, values);
        self.metric.embed(values);
        // Adding zero turns a negative zero positive.
        (values.iter_mut()).for_each(|v| *v = T::from_f64(*v).to_f64() + 0.0);
    }

    /// Gives each finite row a word of its hash above its number, and the rest `u64::MAX`.
    fn survey<T: Real>(&self) -> (Vec<u64>, Survey) {
        let mut hashed = vec![0; self.points.rows()];
        let survey = (hashed.par_chunks_mut(GRAIN).enumerate())
            .map(|(chunk, words)| {
                let mut survey = Survey::default();
                let mut values = vec![0.0; self.points.columns()];
                for (row, word) in (chunk * GRAIN..).zip(words) {
                    self.read::<T>(row, &mut values);
                    *word = match survey.note(row, magnitude(&values)) {
                        true => hash(&values) << 32 | row as u64,
                        false => u64::MAX,
                    };
                }
                survey
            })
            .reduce(Survey::default, Survey::then);
        (hashed, survey)
    }

    /// Turns sorted hashes into each site's first row, its weight, and the repeated rows.
    fn collapse<T: Real>(&self, hashed: &[u64]) -> (Vec<u32>, Vec<u32>, Vec<[u32; 2]>) {
        let mut rows = Vec::with_capacity(hashed.len());
        let mut weights = Vec::with_capacity(hashed.len());
        let mut repeats = Vec::new();
        let mut values = vec![0.0; self.points.columns()];
        // The distinct rows that share the current hash: almost always one.
        let mut seen: Vec<(Vec<f64>, u32, u32)> = Vec::new();
        for run in hashed.chunk_by(|a, b| a >> 32 == b >> 32) {
            if let [word] = run {
                rows.push(*word as u32);
                weights.push(1);
                continue;
            }
            for row in run.iter().map(|&word| word as u32) {
                self.read::<T>(row as usize, &mut values);
                match seen.binary_search_by(|(other, ..)| order(other, &values)) {
                    Ok(at) => {
                        repeats.push([seen[at].1, row]);
                        seen[at].2 += 1;
                    }
                    Err(at) => seen.insert(at, (values.clone(), row, 1)),
                }
            }
            for (_, row, weight) in seen.drain(..) {
                rows.push(row);
                weights.push(weight);
            }
        }
        (rows, weights, repeats)
    }
}

fn order(a: &[f64], b: &[f64]) -> std::cmp::Ordering {
    (a.iter().map(|v| v.to_bits())).cmp(b.iter().map(|v| v.to_bits()))
}

/// A hash whose low 32 bits are all well mixed.
#[inline]
fn hash(values: &[f64]) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let fold = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        product as u64 ^ (product >> 64) as u64
    };
    // The columns are mixed apart and summed, so that their multiplications overlap.
    let (mut sum, mut salt) = (0u64, ODD);
    for value in values {
        sum = sum.wrapping_add(fold(fold(value.to_bits() ^ salt, ODD), ODD));
        salt = salt.wrapping_add(ODD);
    }
    sum
}
