//! Reading rows in the form that searches take.

use crate::parallel::*;
use crate::runtime::stop;
use crate::{
    ArrayAccess, Bits, CHAIN, Embedding, MAX_COLUMNS, Metric, Points, Real, Result, Survey, Unit,
    magnitude, reserve, stride, zeroed_table,
};

/// Rows handed to a thread at a time.
pub(crate) const GRAIN: usize = 1024;

/// Sparse rows are searched as dense ones if they store at least one value in this many.
const NEARLY_DENSE: usize = 4;

/// Reads the rows of points on the host, embedded by a metric.
///
/// An [empty row](Self::empty_rows) reads as one that holds an infinity, so jobs set it aside.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    /// The rows.
    pub points: Points<'a>,
    /// Their distance.
    pub metric: Metric,
}

impl<'a> Reader<'a> {
    /// Some dense rows, of which there is at least one.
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
        if self.is_empty(values) {
            values[0] = f64::INFINITY;
        }
        self.embed::<T>(values);
    }

    /// [`Self::read`], of only the values that the row stores. Returns their columns if it is sparse.
    #[inline]
    pub fn read_stored<T: Real>(&self, row: usize, values: &mut Vec<f64>) -> Option<&'a [u32]> {
        let Some(entries) = self.points.sparse else {
            values.resize(self.width(), 0.0);
            self.read::<T>(row, values);
            return None;
        };
        let columns = entries.read(self.points.array.kind, row, values);
        if self.is_empty(values) {
            *values = vec![f64::INFINITY];
            return Some(&[0]);
        }
        self.embed::<T>(values);
        Some(columns)
    }

    #[inline]
    fn is_empty(&self, values: &[f64]) -> bool {
        self.points.is_sparse() && self.metric == Metric::Cosine && magnitude(values) == 0.0
    }

    /// The sparse rows of zeros, if the metric is cosine. They have no direction, as a document
    /// with no known word has none.
    pub fn empty_rows(&self) -> Vec<u32> {
        let Some(entries) = self.points.sparse.filter(|_| self.metric == Metric::Cosine) else {
            return Vec::new();
        };
        let values = entries.list(self.points.array.kind);
        let is_empty = |&row: &u32| {
            let mut stored = entries.starts[row as usize]..entries.starts[row as usize + 1];
            stored.all(|at| values.kind.real(values.bits(at)) == 0.0)
        };
        (0..self.points.rows() as u32).filter(is_empty).collect()
    }

    /// Whether the rows are to stay sparse. Otherwise a dense copy is small, and quicker to search.
    pub fn stays_sparse(&self) -> bool {
        let [rows, columns] = self.points.array.shape;
        self.points.sparse.is_some_and(|entries| {
            let is_nearly_dense = rows * columns <= NEARLY_DENSE * entries.columns.len();
            columns > MAX_COLUMNS || columns > CHAIN && !is_nearly_dense
        })
    }

    #[inline]
    fn embed<T: Real>(&self, values: &mut [f64]) {
        self.metric.embed(values);
        // Adding zero turns a negative zero positive.
        (values.iter_mut()).for_each(|v| *v = T::from_f64(*v).to_f64() + 0.0);
    }

    /// The survey of all the rows.
    pub fn survey<T: Real>(&self) -> Survey {
        let pieces = (0..self.points.rows()).into_par_iter().step_by(GRAIN);
        let surveys = pieces.map(|first| {
            stop::check();
            let (mut survey, mut values) = (Survey::default(), Vec::new());
            for row in first..self.points.rows().min(first + GRAIN) {
                self.read_stored::<T>(row, &mut values);
                survey.note(row, magnitude(&values));
            }
            survey
        });
        surveys.reduce(Survey::default, Survey::then)
    }

    /// The [`magnitude`] of each of these rows.
    pub fn magnitudes<T: Real>(&self, rows: &[u32]) -> Vec<f64> {
        let each = |values: &mut Vec<f64>, &row: &u32| {
            stop::check_at(row as usize);
            self.read_stored::<T>(row as usize, values);
            magnitude(values)
        };
        rows.par_iter().with_min_len(GRAIN / 4).map_init(Vec::new, each).collect()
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
        // The columns are mixed apart and summed, so that their multiplications overlap.
        let terms =
            values.iter().enumerate().map(|(column, &value)| Self::hash_term(column, value));
        terms.fold(0, u32::wrapping_add)
    }

    /// One value's part in [`Self::hash`].
    #[inline(always)]
    pub(super) fn hash_term(column: usize, value: f64) -> u32 {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let fold = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let salt = ODD.wrapping_mul(column as u64 + 1);
        fold(fold(value.to_bits() ^ salt, ODD), ODD) as u32
    }
}

/// Some of the caller's rows, all finite, as the queries of an index.
#[derive(Clone, Copy)]
pub struct RowQueries<'a> {
    /// All the rows, on the host.
    pub reader: Reader<'a>,
    /// Those that are queries. There is at least one.
    pub rows: &'a [u32],
    /// The unit of the index, which has room for them.
    pub unit: Unit,
}

impl RowQueries<'_> {
    /// Their dense coordinates, if there is room for those and for a search from them.
    pub fn coordinates<T: Real>(self) -> Result<Vec<T>> {
        // A tree's search sorts them in a second copy.
        let (count, stride) = (self.rows.len(), stride(self.reader.width()));
        let bytes = count * ((stride + stride.min(CHAIN)) * size_of::<T>() + 96);
        reserve(bytes, format_args!("a search from {count} rows"))?;
        Ok(self.reader.coordinates(self.rows, self.unit))
    }
}
