//! How the engine's squared distances map back to the caller's.

use super::real::{factors, shifted};
use crate::{Embedding, Metric, Norm, Real};

/// Reads the engine's squared distances, taken between rows multiplied by `2^exponent`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unit {
    pub(crate) metric: Metric,
    pub(crate) exponent: i32,
}

impl Unit {
    /// The unit of rows that are multiplied by `2^exponent`.
    pub fn new(metric: Metric, exponent: i32) -> Self {
        Self { metric, exponent }
    }

    /// What the distances measure.
    pub fn metric(self) -> Metric {
        self.metric
    }

    /// The power of two that the rows are multiplied by.
    pub fn exponent(self) -> i32 {
        self.exponent
    }

    /// What the rows are multiplied by, in turn.
    pub fn factors(self) -> [f64; 2] {
        factors(self.exponent)
    }

    /// The distance in the caller's metric and units.
    #[inline]
    pub fn distance(self, squared: f64) -> f64 {
        let [first, second] = self.distance_factors();
        match self.metric {
            Metric::Euclidean => squared.sqrt() * first * second,
            Metric::Haversine => 2.0 * libm::asin((squared.sqrt() * first * second).min(1.0)),
            _ => squared * first * second,
        }
    }

    /// The greatest distance under the metric. Rounding can put opposite rows just beyond it.
    pub fn greatest_distance(self) -> f64 {
        if self.metric == Metric::Cosine { 2.0 } else { f64::INFINITY }
    }

    /// [`Self::distance`], as a search lists it.
    #[inline]
    pub fn listed_distance(self, squared: f64) -> f64 {
        self.distance(squared).min(self.greatest_distance())
    }

    /// What [`Self::distance`] multiplies by, in turn.
    #[inline]
    pub fn distance_factors(self) -> [f64; 2] {
        factors(match self.metric {
            Metric::Cosine => -2 * self.exponent - 1,
            Metric::Haversine => -self.exponent - 1,
            _ => -self.exponent,
        })
    }

    /// The greatest squared distance whose [`Self::listed_distance`] is at most `radius`, which is
    /// not negative. It is found by bisection, so that rounding moves no pair across the radius.
    pub fn squared_within<T: Real>(self, radius: f64) -> T {
        // Floats that are not negative order as their bits do.
        let value = |bits: u64| T::from_f64(f64::from_bits(bits));
        let (mut within, mut beyond) = (0, T::FAR.to_f64().to_bits() + 1);
        while beyond - within > 1 {
            let middle = u64::midpoint(within, beyond);
            let is_within = self.listed_distance(value(middle).to_f64()) <= radius;
            *(if is_within { &mut within } else { &mut beyond }) = middle;
        }
        value(within)
    }

    /// The inverse of [`Self::distance`], but for rounding.
    pub fn squared(self, distance: f64) -> f64 {
        match self.metric {
            Metric::Euclidean => shifted(distance, self.exponent).powi(2),
            Metric::Cosine => shifted(distance, 2 * self.exponent + 1),
            Metric::Haversine => shifted(libm::sin(distance / 2.0), self.exponent + 1).powi(2),
            _ => shifted(distance, self.exponent),
        }
    }

    /// One over the distance, up to a factor that keeps it in range whatever the caller's units.
    #[inline]
    pub fn density(self, squared: f64) -> f64 {
        match self.metric {
            Metric::Euclidean => 1.0 / squared.sqrt(),
            Metric::Cosine | Metric::Haversine => 1.0 / self.distance(squared),
            _ => 1.0 / squared,
        }
    }

    /// A coordinate, as another unit has it.
    pub fn coordinate_in(self, other: Self, value: f64) -> f64 {
        // The whole shift can be beyond two factors.
        let shift = other.exponent - self.exponent;
        shifted(shifted(value, shift / 2), shift - shift / 2)
    }

    /// A squared distance, as another unit has it.
    pub fn squared_in(self, other: Self, squared: f64) -> f64 {
        let once = self.coordinate_in(other, squared);
        if self.metric.norm() == Norm::SquaredL2 { self.coordinate_in(other, once) } else { once }
    }

    /// What turns this unit's densities into another's.
    pub fn density_factor(self, other: Self) -> f64 {
        match self.metric {
            Metric::Cosine | Metric::Haversine => 1.0,
            _ => other.coordinate_in(self, 1.0),
        }
    }
}
