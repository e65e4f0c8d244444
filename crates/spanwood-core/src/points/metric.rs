//! How distances are measured.

use super::real::{magnitude, vectorised};
use crate::named;

/// The distance between two points.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// The straight-line distance.
    #[default]
    Euclidean,
    /// One minus the cosine of the angle between two vectors.
    Cosine,
    /// The sum of the absolute differences.
    Manhattan,
    /// The largest absolute difference.
    Chebyshev,
    /// The angle between two places on a sphere, each a latitude and then a longitude. All three
    /// are in radians.
    Haversine,
    /// The values are distances already: a row has one to each fitted row, or infinity where it is
    /// not known. Only the CPU has it.
    Precomputed,
}

/// How a search combines the differences between two points.
///
/// What it finds is called a squared distance throughout, though only the first of these is one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Norm {
    /// The sum of their squares.
    SquaredL2,
    /// The sum of their sizes.
    L1,
    /// The largest of their sizes.
    LInf,
}

named!(
    Metric,
    "metric",
    Euclidean = "euclidean",
    Cosine = "cosine",
    Manhattan = "manhattan",
    Chebyshev = "chebyshev",
    Haversine = "haversine",
    Precomputed = "precomputed"
);

/// A metric as the searches see it: an embedding of the rows, and a norm between those.
pub trait Embedding: Copy {
    /// What measures this metric between embedded rows.
    fn norm(self) -> Norm;

    /// What dividing a distance by `alpha` does to the engine's squared distance.
    fn gain(self, alpha: f64) -> f64;

    /// The length of an embedded row of that many columns.
    fn width(self, columns: usize) -> usize;

    /// Moves a row to where [`Self::norm`] measures this metric. It is [`Self::width`] long.
    /// A row that is not finite, or has no direction, stays as it is.
    fn embed(self, row: &mut [f64]);
}

impl Embedding for Metric {
    #[inline]
    fn norm(self) -> Norm {
        match self {
            Self::Euclidean | Self::Cosine | Self::Haversine => Norm::SquaredL2,
            Self::Manhattan | Self::Precomputed => Norm::L1,
            Self::Chebyshev => Norm::LInf,
        }
    }

    fn gain(self, alpha: f64) -> f64 {
        match self {
            Self::Euclidean => 1.0 / (alpha * alpha),
            _ => 1.0 / alpha,
        }
    }

    fn width(self, columns: usize) -> usize {
        columns + usize::from(self == Self::Haversine)
    }

    #[inline]
    fn embed(self, row: &mut [f64]) {
        match (self, row) {
            (Self::Cosine, row) => normalise(row),
            (Self::Haversine, [x, y, z]) if x.is_finite() && y.is_finite() => {
                let ((height, radius), (east, front)) = (libm::sincos(*x), libm::sincos(*y));
                (*x, *y, *z) = (radius * front, radius * east, height);
            }
            _ => {}
        }
    }
}

#[inline]
fn normalise(row: &mut [f64]) {
    let largest = magnitude(row);
    if largest > 0.0 && largest.is_finite() {
        // Dividing by the largest value first keeps the squares in range,
        // and makes exact multiples of a vector identical.
        vectorised(
            row.len(),
            #[inline(always)]
            || {
                row.iter_mut().for_each(|v| *v /= largest);
                let length = row.iter().map(|v| v * v).sum::<f64>().sqrt();
                row.iter_mut().for_each(|v| *v /= length);
            },
        );
    }
}
