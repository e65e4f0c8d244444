//! What a row remembers between passes.
//!
//! It keeps a bound above its distance to its own centre, and one below its distance to the others
//! of each group, as in Yinyang k-means (Ding et al., ICML 2015). The bounds are square roots of the
//! filter's values, so the triangle inequality holds for them.

use spanwood_core::{Frame, NONE};

use super::groups::{GROUPS, Groups};
use crate::simd::Scalar;
use crate::tiles::threshold;

/// Keeps a bound on its side of one rounding.
const NUDGE: f32 = 2.0 * f32::EPSILON;
/// Beyond every value of the filter.
pub const BEYOND: f32 = f32::MAX / 2.0;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub label: u32,
    pub upper: f32,
    pub lower: [f32; GROUPS],
}

impl Bounds {
    pub fn unknown(label: u32) -> Self {
        Self { label, upper: f32::INFINITY, lower: [0.0; GROUPS] }
    }

    /// Whether a group may hold another centre as near as the row's own.
    #[inline(always)]
    pub fn doubts(&self, group: usize) -> bool {
        self.lower[group] <= self.upper
    }
}

/// Makes bounds, and keeps them true as the centres move.
pub struct Ruler<'a, T> {
    frame: &'a Frame<T>,
    /// More than the relative error of the one distance.
    slack: f32,
    /// How far each centre has moved, and the farthest of each group.
    drifts: Vec<f32>,
    group_drifts: [f32; GROUPS],
    /// A bit for each group.
    groups: u32,
}

impl<'a, T: Scalar> Ruler<'a, T> {
    /// For centres that have made moves of these squares.
    pub fn new(frame: &'a Frame<T>, groups: &Groups, moves: &[T]) -> Self {
        let mut ruler = Self {
            frame,
            slack: (frame.centre.len() + 48) as f32 * f32::EPSILON,
            drifts: Vec::new(),
            group_drifts: [0.0; GROUPS],
            groups: (1 << groups.places.len()) - 1,
        };
        for (&squared, &group) in moves.iter().zip(&groups.of) {
            let (drift, group) = (ruler.above(ruler.threshold(squared)), usize::from(group));
            ruler.drifts.push(drift);
            ruler.group_drifts[group] = ruler.group_drifts[group].max(drift);
        }
        ruler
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

    /// A bound below a distance, from the filter's value.
    #[inline(always)]
    pub fn below_value(&self, value: f32) -> f32 {
        value.sqrt() * (1.0 - NUDGE)
    }

    /// Allows for the centres' moves, and returns whether the row now doubts any group.
    #[inline(always)]
    pub fn loosen(&self, bounds: &mut Bounds) -> bool {
        if bounds.label == NONE {
            return true;
        }
        let upper = (bounds.upper + self.drifts[bounds.label as usize]) * (1.0 + NUDGE);
        let (mut lower, mut doubts) = (bounds.lower, 0);
        for (group, (lower, drift)) in lower.iter_mut().zip(self.group_drifts).enumerate() {
            *lower = (*lower - drift) * (1.0 - NUDGE);
            doubts |= u32::from(*lower <= upper) << group;
        }
        (bounds.upper, bounds.lower) = (upper, lower);
        doubts & self.groups != 0
    }
}
