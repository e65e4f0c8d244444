//! From squared distances to the units of the [`filter`](super::filter)'s bounds and gates.

use cubecl::prelude::*;
use spanwood_core::Norm;

use super::cells::Cells;
use crate::Scalar;
use crate::neighbours::key::Graph;
use crate::points::frame::{OPEN, allowance};

#[derive(CubeType, CubeLaunch)]
pub struct Scaling<F: Float + CubeElement> {
    /// That of the frames.
    scale: F,
    /// More than a distance can lose to underflow.
    tiny: F,
    width: usize,
    #[cube(comptime)]
    pub norm: Norm,
}

pub fn scaling<R: Runtime, F: Scalar>(cells: &Cells<R, F>) -> ScalingLaunch<F, R> {
    ScalingLaunch::new(cells.scale, F::TINY, cells.points.stride, cells.norm())
}

/// A squared distance as a bound. It is within the gate for that distance, however either is rounded.
#[cube]
pub fn bound_for<F: Float + CubeElement>(scaling: &Scaling<F>, squared: F) -> f32 {
    let mut bound = squared * scaling.scale;
    if comptime!(scaling.norm == Norm::SquaredL2) {
        bound = F::new(0.5) * bound * scaling.scale;
    }
    f32::cast_from(min(bound, F::new(OPEN * OPEN)))
}

/// The gate of a query that has no use for anything beyond a squared distance.
#[cube]
pub fn gate_for<F: Float + CubeElement>(scaling: &Scaling<F>, limit: F) -> f32 {
    // The constant is far above anything that underflows.
    (bound_for::<F>(scaling, limit + scaling.tiny) + 1e-30) * (1.0 + allowance(scaling.width))
}

/// At least the squared distance of any edge whose reachability is at most this.
#[cube]
pub fn limit_of<F: Float + CubeElement>(scaling: &Scaling<F>, graph: &Graph<F>, reach: F) -> F {
    min((reach + scaling.tiny) / graph.gain * F::new(1.0 + 4.0 * f32::EPSILON), F::max_value())
}
