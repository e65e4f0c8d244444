//! Lower bounds on distances from a few principal axes.
//!
//! A projection on orthonormal axes lengthens nothing, so the gap between two boxes in it bounds
//! the Euclidean distance of whatever they hold. That is at most the L1 distance, and at most √d
//! times the L∞ one.

use spanwood_core::{Frame, Norm, Real, UniquePoints, direction, principal_axes};

use super::framing::{Floats, frame_point, framed_zeros, rounding_error};
use crate::simd::{Isa, Scalar, Vector};

/// The axes.
pub const AXES: usize = 16;
/// The fewest points that the axes are found from, and the most.
const SAMPLED: [usize; 2] = [2 * AXES, 1024];

pub struct Projection {
    /// For each column, its share in each axis.
    columns: Vec<[f32; AXES]>,
    norm: Norm,
    error: f32,
}

/// A framed point along the axes.
#[derive(Clone, Copy)]
pub struct Projected {
    pub coordinates: [f32; AXES],
    /// More than the rounding error of each.
    error: f32,
}

/// A box along the axes.
#[derive(Clone, Copy)]
pub struct Extent {
    low: [f32; AXES],
    high: [f32; AXES],
}

impl Projected {
    pub const ORIGIN: Self = Self { coordinates: [0.0; AXES], error: 0.0 };

    /// A box that holds the exact projection.
    #[inline(always)]
    pub fn extent(&self) -> Extent {
        let (mut low, mut high) = (self.coordinates, self.coordinates);
        for axis in 0..AXES {
            (low[axis], high[axis]) = (low[axis] - self.error, high[axis] + self.error);
        }
        Extent { low, high }
    }
}

impl Extent {
    /// The box of some points, of which there is at least one.
    pub fn of<'a>(points: impl Iterator<Item = &'a Projected>) -> Self {
        let join = |a: Self, b: Self| Self {
            low: std::array::from_fn(|axis| a.low[axis].smaller(b.low[axis])),
            high: std::array::from_fn(|axis| a.high[axis].larger(b.high[axis])),
        };
        points.map(Projected::extent).reduce(join).expect("there is a point")
    }
}

impl Projection {
    /// No axes, for points that are too few to skip any of.
    pub fn none<T>(norm: Norm, frame: &Frame<T>) -> Self {
        Self { columns: Vec::new(), norm, error: rounding_error(frame) }
    }

    /// Finds the axes from the first points.
    pub fn new<T: Scalar>(norm: Norm, frame: &Frame<T>, points: &UniquePoints<T>) -> Self {
        // The sample is copied in f64, so very wide rows have the least.
        let count = (points.len() / 32).min((1 << 19) / points.stride);
        let count = count.clamp(SAMPLED[0], SAMPLED[1]).min(points.len());
        let sample = (0..count).map(|point| direction(&frame.centre, points.point(point)));
        let axes = principal_axes(&Vec::from_iter(sample), AXES);
        let share = |column: usize, axis| axes.get(axis).map_or(0.0, |a: &Vec<f64>| a[column]);
        let column = |at| std::array::from_fn(|axis| share(at, axis) as f32);
        Self { columns: (0..points.stride).map(column).collect(), ..Self::none(norm, frame) }
    }

    /// Projects the points of this frame, one for each place in `out`.
    #[inline(always)]
    pub fn project<T: Scalar, S: Isa>(
        &self,
        isa: S,
        frame: &Frame<T>,
        points: &UniquePoints<T>,
        which: &[u32],
        out: &mut [Projected],
    ) {
        let (mut framed, lanes) = (framed_zeros(frame), Floats::<S>::LANES);
        for (&point, out) in which.iter().zip(out) {
            frame_point(isa, frame, points.point(point as usize), &mut framed);
            for first in (0..AXES).step_by(lanes) {
                let mut sums = [Floats::<S>::splat(isa, 0.0); 4];
                for (values, columns) in framed.chunks_exact(4).zip(self.columns.chunks(4)) {
                    for ((sum, &value), column) in sums.iter_mut().zip(values).zip(columns) {
                        let shares = Floats::<S>::load(isa, &column[first..]);
                        *sum = shares.fused(Vector::splat(isa, value), *sum);
                    }
                }
                let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
                out.coordinates[first..first + lanes].copy_from_slice(sum.lanes());
            }
            let mut squares = Floats::<S>::splat(isa, 0.0);
            for values in framed.chunks_exact(lanes) {
                let values = Floats::<S>::load(isa, values);
                squares = values.fused(values, squares);
            }
            // In units of ε/2 of the length, for d columns: the sums lose d/4 + 2, and framing, the
            // axes and the box's corners 4. The added term covers what underflows.
            out.error = 0.25 * self.error * squares.sum().sqrt() + 1e-18;
        }
    }

    /// A lower bound on half the framed squared distance between what two boxes hold, as a filter's is.
    #[inline(always)]
    pub fn bound<S: Isa>(&self, isa: S, a: &Extent, b: &Extent) -> f32 {
        let zero = Floats::<S>::splat(isa, 0.0);
        let mut squares = zero;
        for at in (0..AXES / Floats::<S>::LANES).map(|vector| vector * Floats::<S>::LANES) {
            let above = Floats::<S>::load(isa, &a.low[at..]) - Vector::load(isa, &b.high[at..]);
            let below = Floats::<S>::load(isa, &b.low[at..]) - Vector::load(isa, &a.high[at..]);
            let gaps = above.max(below).max(zero);
            squares = gaps.fused(gaps, squares);
        }
        let squares = squares.sum();
        // What is taken from the squares covers their underflow, which a root would magnify.
        let length = || (squares - f32::MIN_POSITIVE).max(0.0).sqrt();
        let half = 0.5 * (1.0 - self.error);
        match self.norm {
            Norm::SquaredL2 => half * squares,
            Norm::L1 => half * length(),
            Norm::LInf => half * length() / (self.columns.len().max(1) as f32).sqrt(),
        }
    }
}
