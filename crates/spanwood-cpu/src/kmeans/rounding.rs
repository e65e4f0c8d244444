//! Bounds on distances. They are square roots of the filter's values, so the triangle inequality
//! holds for them.

use spanwood_core::{Frame, Norm};

use crate::neighbours::brute::{rounding_error, threshold};
use crate::simd::Scalar;

/// A relative margin that covers one rounding in f32.
const MARGIN: f32 = 2.0 * f32::EPSILON;
/// Greater than every value of the filter.
pub const FAR: f32 = f32::MAX / 2.0;

/// Directed rounding: up for upper bounds, and down for lower ones.
#[derive(Clone, Copy)]
pub struct BoundRounding<'a, T> {
    frame: &'a Frame<T>,
    /// More than the relative error of the one distance.
    error: f32,
}

impl<'a, T: Scalar> BoundRounding<'a, T> {
    pub fn new(frame: &'a Frame<T>) -> Self {
        Self { frame, error: rounding_error(frame) }
    }

    /// The filter's value at or below which a centre may be this near.
    #[inline(always)]
    pub fn threshold(&self, squared: T) -> f32 {
        threshold(Norm::SquaredL2, self.frame, squared.to_f64())
    }

    /// An upper bound on the distance that has this threshold. It allows for the one distance's
    /// error, so a centre that is truly farther is also computed to be.
    #[inline(always)]
    pub fn upper(&self, threshold: f32) -> f32 {
        threshold.sqrt() * (1.0 + self.error)
    }

    /// A lower bound on a distance, from its square.
    #[inline(always)]
    pub fn lower(&self, squared: T) -> f32 {
        let scale = self.frame.scale.to_f64();
        let value = (0.5 * (squared.to_f64() - T::TINY.to_f64()) * scale * scale) as f32;
        (value - f32::MIN_POSITIVE).clamp(0.0, FAR).sqrt() * (1.0 - self.error)
    }
}

/// The root of the filter's value, rounded down: a lower bound on the distance.
#[inline(always)]
pub fn sqrt_down(value: f32) -> f32 {
    value.sqrt() * (1.0 - MARGIN)
}

/// `upper + other`, rounded up.
#[inline(always)]
pub fn add_up(upper: f32, other: f32) -> f32 {
    (upper + other) * (1.0 + MARGIN)
}

/// `lower - upper`, rounded down if it is positive.
#[inline(always)]
pub fn sub_down(lower: f32, upper: f32) -> f32 {
    (lower - upper) * (1.0 - MARGIN)
}
