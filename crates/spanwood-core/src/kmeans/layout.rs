//! How the caller's rows and centres map to those of a table, wherever that is held.

use crate::parallel::*;
use crate::points::real::{magnitude, shifted};
use crate::points::unique::underflows;
use crate::{
    Embedding, Error, Metric, Real, Result, SAMPLE, Survey, Task, Unit, Weights, stride,
    zeroed_table,
};

/// What squared distances leave room to be multiplied by: a weight below 2, and 2³¹ rows.
const HEADROOM: f64 = (1u64 << 33) as f64;
/// The values that repay handing them to another thread.
const GRAIN: usize = 1 << 16;

/// The shape and the units of a table's rows.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The number of columns, without padding.
    pub columns: usize,
    /// See [`stride`].
    pub stride: usize,
    /// How to read squared distances.
    pub unit: Unit,
    largest_row: usize,
}

/// Up to [`SAMPLE`] rows from all over a table.
pub fn sample_rows(rows: usize) -> Vec<u32> {
    (0..rows as u32).step_by(rows.div_ceil(SAMPLE)).collect()
}

impl Layout {
    /// The layout of a task's rows, of which this is the survey. Its scale suits given centres too.
    pub fn new<T: Real>(task: &Task, mut survey: Survey) -> Result<Self> {
        if task.metric == Metric::Euclidean {
            survey.make_room_for(magnitude(task.plan.given()));
        }
        let columns = task.points.columns();
        let row_map = survey.row_map::<T>(columns, task.metric, HEADROOM)?;
        row_map.check_finite()?;
        let unit = if task.plan.scaled { Unit::new(task.metric, 0) } else { row_map.unit };
        Ok(Self { columns, stride: stride(columns), unit, largest_row: row_map.largest_row })
    }

    /// Fails if the usual differences within a sample of the table, or among the given centres, are
    /// too small to square.
    pub fn check<T: Real>(&self, task: &Task, sample: &[T]) -> Result<()> {
        if task.plan.scaled {
            return Ok(());
        }
        let too_close = |rows: &[T]| {
            let mut distinct: Vec<&[T]> = rows.chunks(self.stride).take(SAMPLE).collect();
            distinct.dedup();
            underflows(&distinct.concat(), self.stride)
        };
        let given = task.plan.given();
        match too_close(sample)
            || too_close(&self.adopt(&given[..given.len().min(SAMPLE * self.columns)]))
        {
            true => Err(Error::huge_value(self.largest_row)),
            false => Ok(()),
        }
    }

    /// The caller's centres as rows of the table. Under the cosine metric, one that has unit length
    /// but for rounding is left alone, so that fitted centres come back as they were.
    pub fn adopt<T: Real>(&self, centres: &[f64]) -> Vec<T> {
        let mut rows = zeroed_table(centres.len() / self.columns * self.stride);
        map_rows((centres, self.columns), (&mut rows, self.stride), |centre, row| {
            let off_unit = || (centre.iter().map(|v| v * v).sum::<f64>() - 1.0).abs();
            if self.unit.metric == Metric::Cosine && off_unit() > 4.0 * f64::from(f32::EPSILON) {
                self.centre_at(&mut centre.to_vec(), row);
            } else {
                self.scale(centre, row);
            }
        });
        rows
    }

    /// Makes the mean of some rows their centre. Under the cosine metric that is its direction, and
    /// if it has none the centre stays as it is.
    pub fn centre_at<T: Real>(&self, mean: &mut [f64], centre: &mut [T]) {
        if self.unit.metric == Metric::Euclidean {
            centre.iter_mut().zip(mean).for_each(|(value, mean)| *value = T::from_f64(*mean));
        } else if magnitude(mean) > 0.0 {
            self.unit.metric.embed(mean);
            self.scale(mean, centre);
        }
    }

    fn scale<T: Real>(&self, values: &[f64], row: &mut [T]) {
        let [first, second] = self.unit.factors();
        row.iter_mut().zip(values).for_each(|(c, value)| *c = T::from_f64(value * first * second));
    }

    /// Rows of the table in the caller's units, without padding.
    pub fn restore<T: Real>(&self, rows: &[T]) -> Vec<f64> {
        let mut values = zeroed_table(rows.len() / self.stride * self.columns);
        map_rows((rows, self.stride), (&mut values, self.columns), |row, values| {
            let restored = |value: &T| shifted(value.to_f64(), -self.unit.exponent);
            values.iter_mut().zip(row).for_each(|(out, value)| *out = restored(value));
        });
        values
    }

    /// A weighted sum of squared distances in the caller's units: of squared distances if they are
    /// Euclidean, and otherwise of distances.
    pub fn inertia(&self, sum: f64, weights: Weights) -> f64 {
        let halving = i32::from(self.unit.metric == Metric::Cosine);
        let total = -2 * self.unit.exponent - weights.exponent - halving;
        // The whole exponent can be beyond even two factors.
        let part = total / 3;
        shifted(shifted(shifted(sum, part), part), total - 2 * part)
    }
}

/// Fills each row of a table from that of another. Each is given with the length of its rows. On a
/// thread of a pool, the whole pool shares many rows.
fn map_rows<A: Sync, B: Send>(
    (from, from_len): (&[A], usize),
    (to, to_len): (&mut [B], usize),
    fill: impl Fn(&[A], &mut [B]) + Sync,
) {
    let fill = |(from, to)| fill(from, to);
    if rayon::current_thread_index().is_some() {
        let rows = from.par_chunks(from_len).zip(to.par_chunks_mut(to_len));
        rows.with_min_len(GRAIN / from_len).for_each(fill);
    } else {
        from.chunks(from_len).zip(to.chunks_mut(to_len)).for_each(fill);
    }
}
