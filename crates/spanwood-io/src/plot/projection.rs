//! The first two principal components, good enough for a picture and quick at any size.

use crate::statistics::{median, quantile};

/// The sample holds about this many values, and at least `FEWEST_ROWS` rows.
const SAMPLE_VALUES: usize = 1 << 20;
const FEWEST_ROWS: usize = 1000;

/// A row this many times further out than nine tenths of the rows would take an axis for itself.
const FAR: f64 = 10.0;

/// Power iteration is slow only between directions of like variance, where either will do.
const MOST_STEPS: usize = 100;

/// A map from rows to the plane in which they spread most.
pub struct Projection {
    centre: Vec<f64>,
    axes: [Vec<f64>; 2],
    /// Each axis's share of the variance.
    pub shares: [f64; 2],
}

impl Projection {
    /// Fits an even sample of the rows, less those that are not finite or lie far out.
    pub fn fit<Row>(rows: usize, width: usize, row: impl Fn(usize) -> Row) -> Self
    where
        Row: Iterator<Item = f64>,
    {
        let step = rows.div_ceil((SAMPLE_VALUES / width).max(FEWEST_ROWS));
        let mut sample: Vec<Vec<f64>> =
            (0..rows).step_by(step).map(|at| row(at).collect()).collect();
        sample.retain(|row| row.iter().all(|value| value.is_finite()));
        drop_far_rows(&mut sample, width);

        let count = sample.len() as f64;
        let centre: Vec<f64> =
            (0..width).map(|column| sample.iter().map(|row| row[column] / count).sum()).collect();
        // Rescaled, so that squares neither overflow nor vanish.
        let extent =
            sample.iter().map(|row| greatest_gap(row, &centre)).fold(f64::MIN_POSITIVE, f64::max);
        for row in &mut sample {
            row.iter_mut().zip(&centre).for_each(|(value, mean)| *value = (*value - mean) / extent);
        }

        let total = sample.iter().map(|row| dot(row, row)).sum::<f64>().max(f64::MIN_POSITIVE);
        let mut shares = [0.0; 2];
        let axes = [0, 1].map(|rank| {
            let axis = leading_axis(&sample, width);
            for row in &mut sample {
                let along = dot(row, &axis);
                shares[rank] += along * along / total;
                add_multiple(row, -along, &axis);
            }
            axis
        });
        Self { centre, axes, shares }
    }

    /// A row's place in the plane.
    pub fn apply(&self, row: impl Iterator<Item = f64>) -> [f64; 2] {
        row.enumerate().fold([0.0; 2], |sums, (column, value)| {
            [0, 1].map(|rank| sums[rank] + (value - self.centre[column]) * self.axes[rank][column])
        })
    }
}

fn drop_far_rows(sample: &mut Vec<Vec<f64>>, width: usize) {
    if sample.is_empty() {
        return;
    }
    let middle: Vec<f64> = (0..width)
        .map(|column| median(&mut sample.iter().map(|row| row[column]).collect::<Vec<_>>()))
        .collect();
    let usual =
        quantile(&mut sample.iter().map(|row| greatest_gap(row, &middle)).collect::<Vec<_>>(), 0.9);
    if usual > 0.0 {
        sample.retain(|row| greatest_gap(row, &middle) <= FAR * usual);
    }
}

/// The unit vector along which centred rows spread most, or zero if they do not spread.
fn leading_axis(rows: &[Vec<f64>], width: usize) -> Vec<f64> {
    // Any start that is not orthogonal to the answer will do. A mixture of the rows with uneven
    // weights lies in their span, so the second axis stays orthogonal to the first.
    let mut weights: Vec<f64> =
        (1..=rows.len()).map(|at| (at as f64).sqrt().fract() - 0.4).collect();
    let mut axis = vec![0.0; width];
    for _ in 0..MOST_STEPS {
        let mut next = vec![0.0; width];
        rows.iter().zip(&weights).for_each(|(row, &weight)| add_multiple(&mut next, weight, row));
        let length = dot(&next, &next).sqrt();
        // What is left of collinear rows after their first axis is rounding error.
        if length < 1e-20 {
            return vec![0.0; width];
        }
        // The sign is free: make the greatest entry positive.
        let greatest = next.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()));
        let divisor = length.copysign(greatest.unwrap_or(1.0));
        next.iter_mut().for_each(|value| *value /= divisor);
        let change = greatest_gap(&next, &axis);
        axis = next;
        if change < 1e-6 {
            break;
        }
        weights = rows.iter().map(|row| dot(row, &axis)).collect();
    }
    axis
}

fn greatest_gap(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_multiple(sum: &mut [f64], factor: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(rows: &[[f64; 3]]) -> Projection {
        Projection::fit(rows.len(), 3, |at| rows[at].into_iter())
    }

    /// The point (a, b) of a tilted plane that misses the origin.
    fn in_plane(a: f64, b: f64) -> [f64; 3] {
        [100.0 + 0.6 * a, 0.8 * a, b - 7.0]
    }

    #[test]
    fn a_tilted_plane_is_recovered_despite_outliers_and_scale() {
        for scale in [1e-200, 1.0, 1e200] {
            let corners = [(-2.0, -1.0), (-2.0, 1.0), (2.0, -1.0), (2.0, 1.0)].repeat(5);
            let mut rows: Vec<_> = corners.into_iter().map(|(a, b)| in_plane(a, b)).collect();
            rows.extend([[1e15, 0.0, 0.0], [f64::NAN, 0.0, 0.0]]);
            let scaled = |row: [f64; 3]| row.map(|value| value * scale);
            let projection = fit(&rows.into_iter().map(scaled).collect::<Vec<_>>());
            let found = projection.apply(scaled(in_plane(1.5, -0.5)).into_iter());
            assert!(
                greatest_gap(&found.map(|value| value / scale), &[1.5, -0.5]) < 1e-5,
                "{found:?}"
            );
            assert!(greatest_gap(&projection.shares, &[0.8, 0.2]) < 1e-6);
        }
    }

    #[test]
    fn rows_that_span_less_than_a_plane_lie_on_the_axes() {
        let line = fit(&[in_plane(-1.0, 0.0), in_plane(0.0, 0.0), in_plane(1.0, 0.0)]);
        assert!(greatest_gap(&line.apply(in_plane(1.0, 0.0).into_iter()), &[1.0, 0.0]) < 1e-9);
        let point = fit(&[[1.0, 2.0, 3.0]; 4]);
        assert_eq!(point.apply([1.0, 2.0, 3.0].into_iter()), [0.0, 0.0]);
        assert_eq!(point.shares, [0.0, 0.0]);
    }
}
