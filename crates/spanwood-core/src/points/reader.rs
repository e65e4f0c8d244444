//! Reading rows in the form that searches take.

use rayon::prelude::*;

use crate::runtime::stop;
use crate::{
    ArrayAccess, Embedding, Metric, Points, Real, Survey, Unit, magnitude, stride, zeroed_table,
};

/// Rows handed to a thread at a time.
pub(crate) const GRAIN: usize = 1024;

/// Reads the rows of points on the host, embedded by a metric.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    /// The rows.
    pub points: Points<'a>,
    /// Their distance.
    pub metric: Metric,
}

impl Reader<'_> {
    /// Some of the rows, of which there is at least one.
    pub fn part(self, rows: std::ops::Range<usize>) -> Self {
        let points = Points::from_array(self.points.array().part(rows));
        Self { points: points.expect("a part of a table is a table"), ..self }
    }

    /// The length of an embedded row.
    pub fn width(&self) -> usize {
        self.metric.width(self.points.columns())
    }

    /// Reads a row in the form in which equal points have equal bits.
    #[inline]
    pub fn read<T: Real>(&self, row: usize, values: &mut [f64]) {
        let (given, added) = values.split_at_mut(self.points.columns());
        self.points.read(row, given);
        if let [added] = added {
            *added = 0.0;
        }
        self.metric.embed(values);
        // Adding zero turns a negative zero positive.
        (values.iter_mut()).for_each(|v| *v = T::from_f64(*v).to_f64() + 0.0);
    }

    /// The survey of all the rows.
    pub fn survey<T: Real>(&self) -> Survey {
        let pieces = (0..self.points.rows()).into_par_iter().step_by(GRAIN);
        let surveys = pieces.map(|first| {
            stop::check();
            let (mut survey, mut values) = (Survey::default(), vec![0.0; self.width()]);
            for row in first..self.points.rows().min(first + GRAIN) {
                self.read::<T>(row, &mut values);
                survey.note(row, magnitude(&values));
            }
            survey
        });
        surveys.reduce(Survey::default, Survey::then)
    }

    /// The coordinates that these rows have as points, one after another.
    pub fn coordinates<T: Real>(&self, rows: &[u32], unit: Unit) -> Vec<T> {
        self.scaled(rows.len(), |at| rows[at] as usize, unit)
    }

    /// [`Self::coordinates`] of all the rows.
    pub fn all_coordinates<T: Real>(&self, unit: Unit) -> Vec<T> {
        self.scaled(self.points.rows(), |row| row, unit)
    }

    fn scaled<T: Real>(
        &self,
        count: usize,
        row_at: impl Fn(usize) -> usize + Sync,
        unit: Unit,
    ) -> Vec<T> {
        let (stride, [first, second]) = (stride(self.width()), unit.factors());
        let mut coordinates = zeroed_table(count * stride);
        coordinates.par_chunks_mut(GRAIN * stride).enumerate().for_each(|(piece, points)| {
            stop::check();
            let mut values = vec![0.0; self.width()];
            for (at, point) in (piece * GRAIN..).zip(points.chunks_mut(stride)) {
                self.read::<T>(row_at(at), &mut values);
                for (coordinate, &value) in point.iter_mut().zip(&values) {
                    *coordinate = T::from_f64(value * first * second);
                }
            }
        });
        coordinates
    }

    /// What `work` makes of each of these rows, given its number and its values.
    pub fn map<T: Real, V: Send>(
        &self,
        rows: &[u32],
        work: impl Fn(usize, &mut [f64]) -> V + Sync,
    ) -> Vec<V> {
        let each = |values: &mut Vec<f64>, &row: &u32| {
            stop::check_at(row as usize);
            self.read::<T>(row as usize, values);
            work(row as usize, values)
        };
        let grain = (16 * GRAIN / self.width()).clamp(1, GRAIN);
        rows.par_iter().with_min_len(grain).map_init(|| vec![0.0; self.width()], each).collect()
    }

    /// The hash of a row that has been read. New points ascend by it.
    #[inline]
    pub fn hash(values: &[f64]) -> u32 {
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
        sum as u32
    }
}
