//! How distances are measured, and how the engine's squared distances map back to them.

use std::fmt;
use std::str::FromStr;

use crate::real::{factors, magnitude, shifted};
use crate::{Error, Result};

/// The distance between two points.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// The straight-line distance.
    #[default]
    Euclidean,
    /// One minus the cosine of the angle between two vectors.
    Cosine,
}

#[doc(hidden)]
impl Metric {
    /// What dividing a distance by `alpha` does to the engine's squared distance.
    pub fn gain(self, alpha: f64) -> f64 {
        match self {
            Self::Euclidean => 1.0 / (alpha * alpha),
            Self::Cosine => 1.0 / alpha,
        }
    }

    /// Moves a row to where squared differences measure this metric.
    /// A row that is not finite, or has no direction, stays as it is.
    #[inline]
    pub fn embed(self, row: &mut [f64]) {
        if self == Self::Euclidean {
            return;
        }
        let largest = magnitude(row);
        if largest > 0.0 && largest.is_finite() {
            // Dividing by the largest value first keeps the squares in range,
            // and makes exact multiples of a vector identical.
            row.iter_mut().for_each(|v| *v /= largest);
            let length = row.iter().map(|v| v * v).sum::<f64>().sqrt();
            row.iter_mut().for_each(|v| *v /= length);
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Euclidean => "euclidean",
            Self::Cosine => "cosine",
        })
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "euclidean" => Ok(Self::Euclidean),
            "cosine" => Ok(Self::Cosine),
            _ => Err(Error::parameter("metric", format!("{name:?}"), "euclidean or cosine")),
        }
    }
}

/// Reads the engine's squared distances, taken between rows multiplied by `2^exponent`.
#[derive(Debug, Clone, Copy)]
pub struct Unit {
    pub(crate) metric: Metric,
    pub(crate) exponent: i32,
}

impl Unit {
    /// What the rows are multiplied by, in turn.
    pub fn factors(self) -> [f64; 2] {
        factors(self.exponent)
    }

    /// The distance in the caller's metric and units.
    #[inline]
    pub fn distance(self, squared: f64) -> f64 {
        match self.metric {
            Metric::Euclidean => shifted(squared.sqrt(), -self.exponent),
            Metric::Cosine => shifted(squared, -2 * self.exponent - 1),
        }
    }

    /// One over the distance, up to a factor that keeps it in range whatever the caller's units.
    #[inline]
    pub fn density(self, squared: f64) -> f64 {
        match self.metric {
            Metric::Euclidean => 1.0 / squared.sqrt(),
            Metric::Cosine => 1.0 / self.distance(squared),
        }
    }
}
