//! The principal axes of a sample, and the subspace that some points nearly lie in.
//!
//! A projection on orthonormal axes lengthens nothing, so distances in it are lower bounds. The axes
//! decide only how much a search skips, never a result.

use crate::{Real, dot, vectorised};

/// The steps of subspace iteration. Better axes would only skip a little more.
const ITERATIONS: usize = 3;
/// The most axes of a [`Subspace`]. A k-d tree in more prunes too little.
const MOST_AXES: usize = 11;
/// The points among which its origin is chosen, that its axes are found from, and that test them.
const SAMPLED: [usize; 3] = [8, 32, 32];
/// The greatest share of the squared lengths that its axes may leave out, and one that is as good as
/// none.
const MOST_LEFT_OUT: f64 = 1e-2;
const NEGLIGIBLE: f64 = 1e-9;

/// The unit vector from an origin to a point, or zero. Outliers then count no more than others.
pub fn direction<T: Real>(origin: &[T], point: &[T]) -> Vec<f64> {
    unit(point.iter().zip(origin).map(|(value, origin)| value.to_f64() - origin.to_f64()).collect())
}

/// Up to that many axes of some directions, roughly by falling variance. Those beyond their rank are
/// zero. A projection on them lengthens no vector.
pub fn principal_axes(directions: &[Vec<f64>], count: usize) -> Vec<Vec<f64>> {
    let mut axes = directions[..count.min(directions.len())].to_vec();
    vectorised(
        usize::MAX,
        #[inline(always)]
        || {
            for _ in 0..ITERATIONS {
                for axis in &mut axes {
                    let mut image = vec![0.0; axis.len()];
                    for direction in directions {
                        add_multiple(&mut image, dot(direction, axis), direction);
                    }
                    *axis = image;
                }
                orthonormalise(&mut axes);
            }
        },
    );
    // By Gershgorin's theorem the axes stretch no square by more than this, however they came out.
    let overlaps = axes.iter().map(|a| axes.iter().map(|b| dot(a, b).abs()).sum::<f64>());
    let shrink = 1.0 / overlaps.fold(1.0, f64::max).sqrt();
    axes.iter_mut().flatten().for_each(|value| *value *= shrink);
    axes
}

/// An affine subspace of a few dimensions.
pub struct Subspace {
    /// One of the points.
    pub origin: Vec<f64>,
    /// See [`principal_axes`].
    pub axes: Vec<Vec<f64>>,
}

impl Subspace {
    /// The points that [`Self::near`] looks at.
    pub const SAMPLE: usize = SAMPLED[0] + SAMPLED[1] + SAMPLED[2];

    /// The least subspace that most of a sample lies in, but for noise, if that has few dimensions.
    pub fn near(sample: &[f64], stride: usize) -> Option<Self> {
        let points = Vec::from_iter(sample.chunks(stride));
        let (first, others) = points.get(..Self::SAMPLE)?.split_at(SAMPLED[0]);
        // A mean would follow an outlier, and the columns' medians need not be in the subspace.
        let spread = |a: &[f64]| first.iter().map(|b| f64::rough_distance(a, b).sqrt()).sum();
        let origin = first.iter().min_by(|a, b| f64::total_cmp(&spread(a), &spread(b)))?;
        let (fitted, tested) = others.split_at(SAMPLED[1]);
        let directions =
            |points: &[&[f64]]| Vec::from_iter(points.iter().map(|point| direction(origin, point)));
        let mut axes = principal_axes(&directions(fitted), MOST_AXES);

        // For each number of axes, what they leave out of the squared lengths of all but a few points.
        let squares = Vec::from_iter(tested.iter().map(|point| f64::rough_distance(origin, point)));
        let (mut residuals, tested) = (squares.clone(), directions(tested));
        let left_out = Vec::from_iter(axes.iter().map(|axis| {
            for ((residual, square), direction) in residuals.iter_mut().zip(&squares).zip(&tested) {
                *residual -= square * dot(axis, direction).powi(2);
            }
            upper_octile(&residuals) / upper_octile(&squares)
        }));
        let enough = (4.0 * left_out[MOST_AXES - 1]).clamp(NEGLIGIBLE, MOST_LEFT_OUT);
        axes.truncate(1 + left_out.iter().position(|&share| share <= enough)?);
        Some(Self { origin: origin.to_vec(), axes })
    }
}

/// The value that an eighth of them are above.
fn upper_octile(values: &[f64]) -> f64 {
    *values.to_vec().select_nth_unstable_by(values.len() * 7 / 8 - 1, f64::total_cmp).1
}

/// Gram-Schmidt, twice over. An axis that the earlier ones all but span becomes zero.
#[inline(always)]
fn orthonormalise(axes: &mut [Vec<f64>]) {
    for at in 0..axes.len() {
        let mut axis = unit(std::mem::take(&mut axes[at]));
        for earlier in axes[..at].iter().chain(&axes[..at]) {
            let overlap = dot(&axis, earlier);
            add_multiple(&mut axis, -overlap, earlier);
        }
        axes[at] = if dot(&axis, &axis) > 1e-24 { unit(axis) } else { vec![0.0; axis.len()] };
    }
}

/// The same direction at unit length, or zero.
fn unit(mut vector: Vec<f64>) -> Vec<f64> {
    let inverse = 1.0 / dot(&vector, &vector).sqrt();
    let factor = if inverse.is_finite() { inverse } else { 0.0 };
    vector.iter_mut().for_each(|value| *value *= factor);
    vector
}

#[inline(always)]
fn add_multiple(sum: &mut [f64], factor: f64, vector: &[f64]) {
    sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += factor * value);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    /// The axes found for points that fill that many of 40 dimensions. One in 16 has other noise.
    fn axes(filled: usize, [noise, rare]: [f64; 2]) -> Option<usize> {
        let draw = |stream, at| Random(1).branch(stream).branch(at).uniform() - 0.5;
        let value = |at: usize| {
            let (row, column) = (at / 40, at % 40);
            let terms = (0..filled).map(|axis| draw(axis + 1, row) * draw(axis + 100, column));
            7.0 + terms.sum::<f64>() + draw(0, at) * if row % 16 == 0 { rare } else { noise }
        };
        let sample = Vec::from_iter((0..40 * Subspace::SAMPLE).map(value));
        Subspace::near(&sample, 40).map(|subspace| subspace.axes.len())
    }

    #[test]
    fn a_subspace_has_the_dimensions_that_most_points_fill() {
        assert_eq!([1, 3, 5].map(|filled| axes(filled, [0.0; 2])), [1, 3, 5].map(Some));
        assert_eq!(axes(5, [1e-3; 2]), Some(5));
        assert_eq!([axes(20, [0.0; 2]), axes(3, [1.0; 2])], [None, None]);
        // An outlier that the axes are found from may take one of its own. Two are.
        assert!(matches!(axes(5, [1e-3, 1e6]), Some(5..=7)));
    }
}
