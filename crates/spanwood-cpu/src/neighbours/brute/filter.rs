//! Lower bounds on distances, from dot products in f32.
//!
//! For framed rows `a` and `b`, half the squared distance is `(|a|² + |b|²) / 2 - a·b`. Every
//! rounding on either side, the one distance's own included, is at most a small multiple of
//! `|a|² + |b|²`. So shrinking each row's half-norm by that multiple leaves a lower bound.
//!
//! The other norms take the same form, a term for each row less one for the pair. Half of
//! `Σ|a - b|` is `(Σa + Σb) / 2 - Σ min(a, b)`, whose roundings are small beside `Σ|a| + Σ|b|`.
//! Half of `max |a - b|` is all the pair's, and its roundings are small beside `max |a| + max |b|`.

use spanwood_core::{CHAIN, Frame, Norm, Real};

use crate::simd::{Isa, Lanes, Singles, Vector};

/// Framed coordinates are clamped to this, so that 65,536 squares have a finite sum.
pub const RANGE: f64 = 1e15;

/// One vector of the filter.
pub type Floats<S> = Lanes<f32, S>;

/// Hands `store` a point's framed coordinates, a chain at a time, and returns its shrunk half-norm.
#[inline(always)]
pub fn frame_point<T: Real>(
    frame: &Frame<T>,
    point: &[T],
    mut store: impl FnMut(usize, &[f32; CHAIN]),
) -> f32 {
    let mut squares = [0.0f32; CHAIN];
    let ((chains, rest), (centres, centre)) =
        (point.as_chunks::<CHAIN>(), frame.centre.as_chunks::<CHAIN>());
    for (chain, (values, centre)) in chains.iter().zip(centres).enumerate() {
        store(chain, &frame_chain(values, centre, frame.scale, &mut squares));
    }
    if !rest.is_empty() {
        store(chains.len(), &frame_chain(rest, centre, frame.scale, &mut squares));
    }
    // In units of ε/2 for d columns: the product loses d, the norms d/16 + 17, the one distance
    // d/8 + 40, framing 8 and the final sums 4.
    let error = (point.len() + 48) as f32 * f32::EPSILON;
    0.5 * (1.0 - error) * squares.iter().sum::<f32>()
}

/// [`frame_point`], returning the row's term under any norm.
#[inline(always)]
pub fn frame_by<T: Real>(
    norm: Norm,
    frame: &Frame<T>,
    point: &[T],
    mut store: impl FnMut(usize, &[f32; CHAIN]),
) -> f32 {
    if norm == Norm::SquaredL2 {
        return frame_point(frame, point, store);
    }
    // In units of ε/2 for d columns: the minima lose d, the terms and the one distance d/16 + 17
    // each, and framing and the final sums 8. The largest difference loses only those last.
    let error = (point.len() + 48) as f32 * f32::EPSILON;
    let mut terms = [0.0f32; CHAIN];
    frame_point(frame, point, |chain, values| {
        store(chain, values);
        for (term, value) in terms.iter_mut().zip(values) {
            *term = match norm {
                Norm::L1 => *term + (0.5 * value - error * value.abs()),
                _ => term.smaller(-8.0 * f32::EPSILON * value.abs()),
            };
        }
    });
    match norm {
        Norm::L1 => terms.iter().sum(),
        _ => terms.into_iter().fold(0.0, f32::smaller),
    }
}

/// What stores framed coordinates in one lane of a panel.
#[inline(always)]
pub fn into_lane<S: Isa>(
    panel: &mut [[Singles<S>; 2]],
    at: usize,
) -> impl FnMut(usize, &[f32; CHAIN]) {
    let (chains, lanes) = (panel.as_chunks_mut::<CHAIN>().0, Floats::<S>::LANES);
    move |chain, values| {
        for (column, &value) in chains[chain].iter_mut().zip(values) {
            column[at / lanes].lanes_mut()[at % lanes] = value;
        }
    }
}

#[inline(always)]
fn frame_chain<T: Real>(
    values: &[T],
    centre: &[T],
    scale: T,
    squares: &mut [f32; CHAIN],
) -> [f32; CHAIN] {
    let range = T::from_f64(RANGE);
    let mut framed = [0.0; CHAIN];
    for ((framed, &value), &centre) in framed.iter_mut().zip(values).zip(centre) {
        let value = ((value - centre) * scale).larger(T::ZERO - range).smaller(range);
        *framed = value.to_f64() as f32;
    }
    for (sum, value) in squares.iter_mut().zip(framed) {
        *sum += value * value;
    }
    framed
}

/// The bound at or below which a pair may be within this squared distance.
#[inline(always)]
pub fn threshold<T: Real>(frame: &Frame<T>, distance: f64) -> f32 {
    threshold_by(Norm::SquaredL2, frame, distance)
}

/// [`threshold`] under any norm.
#[inline(always)]
pub fn threshold_by<T: Real>(norm: Norm, frame: &Frame<T>, distance: f64) -> f32 {
    // The added terms cover underflow, and the factor the rounding of the gain and of this line.
    (framed(norm, frame, distance + T::TINY.to_f64()) * 0.500_001) as f32 + f32::MIN_POSITIVE
}

/// A squared distance at the frame's scale.
#[inline(always)]
pub fn framed<T: Real>(norm: Norm, frame: &Frame<T>, distance: f64) -> f64 {
    let scale = frame.scale.to_f64();
    distance * scale * if norm == Norm::SquaredL2 { scale } else { 1.0 }
}

/// The dot products of `ROWS` rows with the two vectors of queries in a panel, all in registers; or
/// what stands for them under another norm.
#[inline(always)]
pub fn fold<S: Isa, const ROWS: usize>(
    isa: S,
    norm: Norm,
    rows: &[[[f32; CHAIN]; ROWS]],
    panel: &[[Floats<S>; 2]],
) -> [[Floats<S>; 2]; ROWS] {
    let mut sums = [[Floats::<S>::splat(isa, 0.0); 2]; ROWS];
    for (rows, columns) in rows.iter().zip(panel.as_chunks::<CHAIN>().0) {
        for (column, queries) in columns.iter().enumerate() {
            for (sums, row) in sums.iter_mut().zip(rows) {
                let value = Floats::<S>::splat(isa, row[column]);
                for (sum, &query) in sums.iter_mut().zip(queries) {
                    *sum = match norm {
                        Norm::SquaredL2 => value.fused(query, *sum),
                        Norm::L1 => *sum + value.min(query),
                        Norm::LInf => sum.max((value - query).abs()),
                    };
                }
            }
        }
    }
    if norm == Norm::LInf {
        for sum in sums.as_flattened_mut() {
            *sum = *sum * Vector::splat(isa, -0.5);
        }
    }
    sums
}
