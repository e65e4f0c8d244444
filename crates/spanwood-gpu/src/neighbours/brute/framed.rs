//! The framed rows, laid out as the panels read them.
//!
//! Rows are cut into *slabs* of 64 bytes. One slab of all a panel's rows is a *block*, and the blocks
//! of a panel follow each other. So a cube reads whole cache lines, in order, which is what limits it.

use cubecl::prelude::*;
use half::f16;
use spanwood_core::{Frame, Result};

use super::filter::{PADDING, PANEL, framed_value, half_norm, query_point, rounding};
use super::tensor;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::neighbours::{Batch, Queries};
use crate::points::UniquePoints;

/// The vectors of four words in a slab, and in a block.
pub const QUADS: usize = 4;
pub const BLOCK: usize = QUADS * PANEL;

#[derive(Clone)]
pub struct Framed {
    pub words: Buffer<u32>,
    /// Whether they are in f16, for tensor cores, rather than f32.
    pub on_tensor_cores: bool,
    /// The length of a row, which is padded with zeros to whole slabs.
    pub width: usize,
    pub slabs: usize,
}

impl Framed {
    /// The points in a frame, and their [terms](super::filter::Filter::terms).
    pub fn new<R: Runtime, F: Scalar>(
        device: &Device<R>,
        points: &UniquePoints<F>,
        Frame { centre, scale }: &Frame<F>,
    ) -> Result<(Self, Buffer<f32>)> {
        let on_tensor_cores = tensor::supports(device, points.norm);
        let (each, rows) =
            (if on_tensor_cores { 32 } else { 16 }, points.len().next_multiple_of(PANEL));
        let slabs = points.stride.div_ceil(each);
        let (width, terms) = (slabs * each, device.empty(2 * rows)?);
        let (words, arg, launch): (_, _, fn(_, _, _, _, _, _, _, _, _)) = if on_tensor_cores {
            let values = device.empty::<f16>(rows * width)?;
            (values.clone().cast(values.len() / 2), values.arg(), frame::launch::<F, f16, R>)
        } else {
            let values = device.empty(rows * width)?;
            (values.clone(), values.arg(), frame::launch::<F, f32, R>)
        };
        let (client, from, centre) =
            (&device.client, points.coordinates.arg(), device.upload(centre)?);
        launch(client, spread(rows), CUBE, from, centre.arg(), *scale, width, arg, terms.arg());
        Ok((Self { words, on_tensor_cores, width, slabs }, terms))
    }

    /// The rows of some points. The last is repeated to fill its panel.
    pub fn gather<R: Runtime>(&self, device: &Device<R>, points: &Queries) -> Result<Self> {
        let vectors = points.range.len().div_ceil(PANEL) * self.slabs * BLOCK;
        let (words, from) = (device.empty(4 * vectors)?, self.words.arg());
        gather::launch(
            &device.client,
            spread(vectors),
            CUBE,
            from,
            points.arg(),
            self.slabs,
            words.arg(),
        );
        Ok(Self { words, ..*self })
    }
}

/// Makes some points mere padding, which no gate lets through.
#[cube(launch)]
pub fn pad(points: &Array<u32>, terms: &mut Array<f32>) {
    if ABSOLUTE_POS < points.len() {
        let point = points[ABSOLUTE_POS] as usize;
        terms[2 * point + 1] = PADDING;
    }
}

/// Where one slab of a row starts, in slabs.
#[cube]
pub fn spot(row: usize, slab: usize, slabs: usize) -> usize {
    (row / PANEL * slabs + slab) * PANEL + row % PANEL
}

#[cube(launch)]
fn gather(
    from: &Array<Vector<u32, Const<4>>>,
    points: &Batch,
    slabs: usize,
    to: &mut Array<Vector<u32, Const<4>>>,
) {
    let (at, block) = (ABSOLUTE_POS, ABSOLUTE_POS / BLOCK);
    if at < to.len() {
        let point = query_point(points, block / slabs * PANEL + at % BLOCK / QUADS);
        to[at] = from[spot(point, block % slabs, slabs) * QUADS + at % QUADS];
    }
}

/// Frames and rounds each row, padding it to `width`, and the rows to whole panels.
#[cube(launch)]
fn frame<F: Float + CubeElement, Stored: Float>(
    coordinates: &Array<F>,
    centre: &Array<F>,
    scale: F,
    width: usize,
    framed: &mut Array<Stored>,
    terms: &mut Array<f32>,
) {
    let point = ABSOLUTE_POS;
    if 2 * point >= terms.len() {
        terminate!();
    }
    let (stride, size) = (centre.len(), Stored::type_size());
    let each = comptime!(16 * QUADS / size);
    let real = point < coordinates.len() / stride;
    let mut norm = 0.0f32.runtime();
    let mut moved = 0.0f32.runtime();
    for column in 0..width {
        let mut value = 0.0f32.runtime();
        if real && column < stride {
            value = framed_value::<F>(coordinates[point * stride + column], centre[column], scale);
        }
        let stored = Stored::cast_from(value);
        let rounded = f32::cast_from(stored);
        framed[spot(point, column / each, width / each) * each + column % each] = stored;
        norm += rounded * rounded;
        moved += (value - rounded) * (value - rounded);
    }
    terms[2 * point] = rounding(norm, moved, width);
    terms[2 * point + 1] = select(real, half_norm(norm, width), PADDING);
}
