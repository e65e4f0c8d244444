//! The distinct points of a table, ready for search.

use rayon::prelude::*;

use crate::real::{exponent, magnitude, shifted};
use crate::{Error, Metric, Points, Real, Result, Unit};

/// The longest row whose squared differences are summed in one chain.
///
/// A longer row is summed in this many chains, column `c` going to chain `c % CHAIN`, and then
/// the upper half of the chains is added to the lower half until one is left. Every step of a
/// chain is one fused multiply-add. Each search keeps to this order, so all get the same bits.
pub const CHAIN: usize = 16;

/// Rows handed to a thread at a time.
const GRAIN: usize = 1024;

/// The distinct finite rows, embedded by the metric and scaled by a power of two.
///
/// They start in the order of their hashes, which is as good as random for a search that tightens
/// its thresholds as it goes, and does not depend on the order of the rows.
pub struct Sites<T> {
    /// One row of `stride` values for each site.
    pub coordinates: Vec<T>,
    /// The number of columns, padded with zeros to a multiple of 4 if it is above [`CHAIN`].
    pub stride: usize,
    /// How many rows each site stands for.
    pub weights: Vec<u32>,
    /// The first of those rows.
    pub rows: Vec<u32>,
}

/// What became of the rows that are not the first of a site.
pub struct Roster {
    /// Each repeated row, after the first row that has its coordinates.
    pub repeats: Vec<[u32; 2]>,
    /// The rows that hold a NaN.
    pub missing: Vec<u32>,
    /// The other rows that hold an infinity.
    pub infinite: Vec<u32>,
    /// How to read distances between the sites.
    pub unit: Unit,
}

impl<T: Real> Sites<T> {
    /// Collapses identical rows, and scales them so that squared distances, times `gain`, are as
    /// far from underflow as they can be without overflow.
    pub fn new(points: Points, metric: Metric, gain: f64) -> Result<(Self, Roster)> {
        let reader = Reader { points, metric };
        let (mut hashed, survey) = reader.survey::<T>();
        if let (Metric::Cosine, Some(row)) = (metric, survey.first_zero) {
            return Err(Error::ZeroVector { row });
        }
        hashed.par_sort_unstable();
        hashed.truncate(points.rows() - survey.missing.len() - survey.infinite.len());
        let (rows, weights, repeats) = reader.collapse::<T>(&hashed);
        drop(hashed);

        let columns = points.columns();
        let growth = exponent(columns as f64 * gain.max(1.0));
        let ceiling = (T::MAX_EXP - growth) / 2 - 4;
        let exponent = match survey.largest {
            0.0 => 0,
            largest => ceiling - exponent(largest),
        };
        let stride = match columns {
            ..=CHAIN => columns,
            _ => columns.next_multiple_of(4),
        };
        let mut coordinates = bytemuck::zeroed_vec(rows.len() * stride);
        (coordinates.par_chunks_mut(GRAIN * stride)).zip(rows.par_chunks(GRAIN)).for_each(
            |(sites, rows)| {
                let mut values = vec![0.0; columns];
                for (site, &row) in sites.chunks_mut(stride).zip(rows) {
                    reader.read::<T>(row as usize, &mut values);
                    for (coordinate, &value) in site.iter_mut().zip(&values) {
                        *coordinate = T::from_f64(shifted(value, exponent));
                    }
                }
            },
        );

        let sites = Self { coordinates, stride, weights, rows };
        let roster = Roster {
            repeats,
            missing: survey.missing,
            infinite: survey.infinite,
            unit: Unit { metric, exponent },
        };
        Ok((sites, roster))
    }

    /// The row with the largest value, if that is so far beyond the others that the squares of
    /// typical differences underflow. A search would then be slow as well as wrong.
    pub fn dwarfing_row(&self) -> Option<usize> {
        // The sites are still in pseudo-random order, so these are random pairs.
        let pairs =
            (1..self.len().min(64)).map(|site| self.site(site).iter().zip(self.site(site - 1)));
        let floor = T::TINY.to_f64().sqrt() * 1024.0;
        let close = pairs
            .clone()
            .filter(|pair| pair.clone().all(|(&a, &b)| (a - b).to_f64().abs() < floor));
        (2 * close.count() > pairs.len()).then(|| {
            let size = |at: usize| self.coordinates[at].to_f64().abs().to_bits();
            let largest = (0..self.coordinates.len()).max_by_key(|&at| size(at)).unwrap_or(0);
            self.rows[largest / self.stride] as usize
        })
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

/// What one pass over the rows finds out.
#[derive(Default)]
struct Survey {
    largest: f64,
    first_zero: Option<usize>,
    missing: Vec<u32>,
    infinite: Vec<u32>,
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
                    let largest = magnitude(&values);
                    *word = u64::MAX;
                    if largest.is_nan() {
                        survey.missing.push(row as u32);
                    } else if largest.is_infinite() {
                        survey.infinite.push(row as u32);
                    } else {
                        *word = hash(&values) << 32 | row as u64;
                        survey.largest = survey.largest.max(largest);
                        survey.first_zero = survey.first_zero.or((largest == 0.0).then_some(row));
                    }
                }
                survey
            })
            .reduce(Survey::default, |mut early, mut late| {
                early.largest = early.largest.max(late.largest);
                early.first_zero = early.first_zero.or(late.first_zero);
                early.missing.append(&mut late.missing);
                early.infinite.append(&mut late.infinite);
                early
            });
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
