//! Bounds on distances. They are square roots of the filter's values, so the triangle inequality
//! holds for them.

use spanwood_core::Frame;

use crate::neighbours::brute::threshold;
use crate::simd::Scalar;

/// Keeps a bound on its side of one rounding.
const NUDGE: f32 = 2.0 * f32::EPSILON;
/// Beyond every value of the filter.
pub const BEYOND: f32 = f32::MAX / 2.0;

/// Rounds every bound to its safe side.
#[derive(Clone, Copy)]
pub struct BoundRounding<'a, T> {
    frame: &'a Frame<T>,
    /// More than the relative error of the one distance.
    slack: f32,
}

impl<'a, T: Scalar> BoundRounding<'a, T> {
    pub fn new(frame: &'a Frame<T>) -> Self {
        Self { frame, slack: (frame.centre.len() + 48) as f32 * f32::EPSILON }
    }

    /// The filter's value at or below which a centre may be this near.
    #[inline(always)]
    pub fn threshold(&self, squared: T) -> f32 {
        threshold(self.frame, squared.to_f64())
    }

    /// A bound above the distance that has this threshold, by enough that whatever is beyond it is
    /// also computed to be.
    #[inline(always)]
    pub fn above(&self, threshold: f32) -> f32 {
        threshold.sqrt() * (1.0 + self.slack)
    }

    /// A bound below a distance, from its square.
    #[inline(always)]
    pub fn below(&self, squared: T) -> f32 {
        let scale = self.frame.scale.to_f64();
        let value = (0.5 * (squared.to_f64() - T::TINY.to_f64()) * scale * scale) as f32;
        (value - f32::MIN_POSITIVE).clamp(0.0, BEYOND).sqrt() * (1.0 - self.slack)
    }
}

/// A bound below a distance, from the filter's value.
#[inline(always)]
pub fn root(value: f32) -> f32 {
    value.sqrt() * (1.0 - NUDGE)
}

/// A bound above the sum of two distances.
#[inline(always)]
pub fn plus(upper: f32, other: f32) -> f32 {
    (upper + other) * (1.0 + NUDGE)
}

/// A bound below the difference of two distances, if it is positive.
#[inline(always)]
pub fn minus(lower: f32, upper: f32) -> f32 {
    (lower - upper) * (1.0 - NUDGE)
}
