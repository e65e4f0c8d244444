//! Rows in a [`Frame`](spanwood_core::Frame), in f32, and what their rounding can do to a distance.

use cubecl::prelude::*;

use super::distance::Rows;

/// Greater than any framed Euclidean distance. Its square is greater than any under the other norms.
pub const OPEN: f32 = 1e12;
/// [`Frames`] clamp coordinates to this, so that 65,536 columns are nearer than [`OPEN`] under L2.
const RANGE: f32 = (1u32 << 27) as f32;
/// The half-norm of a row that only pads a panel. It is far above the square of [`OPEN`].
pub const PADDING: f32 = 1e30;

/// Four columns of a framed row.
pub type Quad = Vector<f32, Const<4>>;

/// Points, and some frames that have one scale.
#[derive(CubeType, CubeLaunch)]
pub struct Frames<F: Float + CubeElement, N: Size> {
    pub rows: Rows<F, N>,
    /// The centres, each padded with zeros to that many quads.
    centres: Array<Vector<F, Const<4>>>,
    pub quads: usize,
    scale: F,
}

/// Four columns of a point in one of the frames. Beyond its last column they are 0.
#[cube]
pub fn framed_quad<F: Float + CubeElement, N: Size>(
    frames: &Frames<F, N>,
    frame: usize,
    point: usize,
    quad: usize,
) -> Quad {
    let (stride, last) = (frames.rows.stride, min(quad, frames.quads - 1));
    let centre = frames.centres[frame * frames.quads + last];
    let width = frames.rows.coordinates.vector_size();
    let mut framed = Quad::empty();
    if comptime!(width == 4) {
        let values = frames.rows.coordinates[point * frames.quads + last];
        #[unroll]
        for lane in 0..4usize {
            let value = framed_value::<F>(values[lane], centre[lane], frames.scale, RANGE);
            framed[lane] = select(quad < frames.quads, value, 0.0);
        }
    } else {
        #[unroll]
        for lane in 0..4usize {
            let column = 4 * quad + lane;
            let values = frames.rows.coordinates[point * stride + min(column, stride - 1)];
            let value = framed_value::<F>(values[0], centre[lane], frames.scale, RANGE);
            framed[lane] = select(column < stride, value, 0.0);
        }
    }
    framed
}

#[cube]
pub fn framed_value<F: Float>(value: F, centre: F, scale: F, range: f32) -> f32 {
    let most = F::cast_from(range);
    f32::cast_from(min(max((value - centre) * scale, -most), most))
}

/// Adds the product of two quads to a sum.
#[cube]
pub fn add_product(sum: f32, a: Quad, b: Quad) -> f32 {
    fma(a[3], b[3], fma(a[2], b[2], fma(a[1], b[1], fma(a[0], b[0], sum))))
}

/// The root of a squared distance, in the frame's units.
#[cube]
pub fn framed_distance<F: Float>(squared: F, scale: F) -> f32 {
    f32::sqrt(f32::cast_from(min(squared * scale * scale, F::new(OPEN * OPEN))))
}

/// The relative error allowed for any sum over a row: a product can lose 2.2 ε a column, on tensor cores
/// in f16, a half-norm 0.5 ε, and the one distance less than 0.1 ε.
#[cube]
pub fn allowance(width: usize) -> f32 {
    f32::cast_from(width + 64) * (3.0 * f32::EPSILON)
}

/// How far rounding moved a row, given the sums of the squares of its stored values and its errors.
#[cube]
pub fn rounding(norm: f32, moved: f32, width: usize) -> f32 {
    // Framing itself rounds twice in f32, and the constant is far above anything that underflows.
    (f32::sqrt(moved) + f32::sqrt(norm) * (2.0 * f32::EPSILON) + 1e-15) * (1.0 + allowance(width))
}

/// Half a squared length. Summing `a·b` errs by a small multiple of the two rows' half-norms, so
/// each is shrunk by that multiple.
#[cube]
pub fn half_norm(norm: f32, width: usize) -> f32 {
    0.5 * (1.0 - allowance(width)) * norm
}
