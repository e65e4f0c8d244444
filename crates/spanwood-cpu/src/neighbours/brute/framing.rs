//! Rows and distances at the scale of a [`Frame`], in f32.

use spanwood_core::{CHAIN, Frame, Norm, Real};

use crate::simd::{Isa, Lanes, Scalar, Vector};

/// Framed coordinates are clamped to this, so that 65,536 squares have a finite sum.
pub const RANGE: f64 = 1e15;
/// The points whose median is the centre of a [`local_frame`].
const LOCAL_SAMPLE: usize = 15;

/// One vector of a filter.
pub type Floats<S> = Lanes<f32, S>;

/// A frame that is centred on some points, at the scale of another.
pub fn local_frame<'a, T: Real>(
    whole: &Frame<T>,
    points: impl ExactSizeIterator<Item = &'a [T]>,
) -> Frame<T> {
    let step = points.len().div_ceil(LOCAL_SAMPLE);
    let sample = Vec::from_iter(points.step_by(step)).concat();
    Frame { scale: whole.scale, ..Frame::new(&sample, whole.centre.len()) }
}

/// Room for a framed point: its columns, and zeros up to a multiple of [`CHAIN`].
pub fn framed_zeros<T>(frame: &Frame<T>) -> Vec<f32> {
    vec![0.0; frame.centre.len().next_multiple_of(CHAIN)]
}

/// Frames a point into [`framed_zeros`], and returns the largest magnitude there.
#[inline(always)]
pub fn frame_point<T: Scalar, S: Isa>(
    isa: S,
    frame: &Frame<T>,
    point: &[T],
    framed: &mut [f32],
) -> f32 {
    let lanes = Lanes::<T, S>::LANES;
    let (whole, mut largest) = (point.len() / lanes * lanes, Vector::splat(isa, T::ZERO));
    let vectors = point.chunks_exact(lanes).zip(frame.centre.chunks_exact(lanes));
    for ((values, centre), framed) in vectors.zip(framed.chunks_exact_mut(lanes)) {
        let offsets = Lanes::<T, S>::load(isa, values) - Vector::load(isa, centre);
        frame_vector(isa, offsets, frame.scale, framed, &mut largest);
    }
    if whole < point.len() {
        let offsets = Lanes::<T, S>::load_few(isa, &point[whole..])
            - Vector::load_few(isa, &frame.centre[whole..]);
        frame_vector(isa, offsets, frame.scale, &mut framed[whole..][..lanes], &mut largest);
    }
    largest.largest().to_f64() as f32
}

#[inline(always)]
fn frame_vector<T: Scalar, S: Isa>(
    isa: S,
    offsets: Lanes<T, S>,
    scale: T,
    framed: &mut [f32],
    largest: &mut Lanes<T, S>,
) {
    let values = clamp::<T, S>(isa, offsets * Vector::splat(isa, scale));
    *largest = largest.max(values.abs());
    framed.iter_mut().zip(values.lanes()).for_each(|(out, value)| *out = value.to_f64() as f32);
}

/// Brings framed coordinates within [`RANGE`]. That moves no two points further apart.
#[inline(always)]
pub fn clamp<T: Scalar, S: Isa>(isa: S, values: Lanes<T, S>) -> Lanes<T, S> {
    values.max(Vector::splat(isa, T::from_f64(-RANGE))).min(Vector::splat(isa, T::from_f64(RANGE)))
}

/// More than the relative error of the one distance, and of an f32 sum over the columns beside it.
#[inline(always)]
pub fn rounding_error<T>(frame: &Frame<T>) -> f32 {
    (frame.centre.len() + 48) as f32 * f32::EPSILON
}

/// The bound at or below which a pair may be within this squared distance.
#[inline(always)]
pub fn threshold<T: Real>(norm: Norm, frame: &Frame<T>, distance: f64) -> f32 {
    let scale = frame.scale.to_f64();
    let scale = if norm == Norm::SquaredL2 { scale * scale } else { scale };
    // The added terms cover underflow, and the factor the rounding of this line.
    ((distance + T::TINY.to_f64()) * scale * 0.500_001) as f32 + f32::MIN_POSITIVE
}
