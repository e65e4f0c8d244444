//! Framed rows rounded to 8 bits, and laid out as tensor cores read them.
//!
//! Each row is integers times a step of its own. The [`pipe`](crate::pipe) describes their layout.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use super::cells::Cells;
use super::filter::PANEL;
use crate::Scalar;
use crate::device::{Buffer, CUBE, spread};
use crate::pipe::SLAB;
use crate::points::distance::vector_size;
use crate::points::frame::{Frames, PADDING, Quad, add_product, framed_quad, half_norm, rounding};

/// The units that share a row: one for each word of a slab.
const TEAM: usize = SLAB / 4;
/// The least magnitude that sets a step, so that the square of a step does not underflow.
const LEAST: f32 = 1e-15;

#[derive(Clone)]
pub struct Codes {
    pub words: Buffer<u32>,
    /// For each row a quad: its shrunk half-norm, its squared rounding error, and its step.
    pub terms: Buffer<f32>,
    pub slabs: usize,
}

impl Codes {
    /// The codes of some blocks' points, each block in its cell's frame. Those that are [`NONE`] pad.
    /// The coordinates start with those of the point `first`.
    pub fn new<R: Runtime, F: Scalar>(
        cells: &Cells<R, F>,
        (coordinates, first): (&Buffer<F>, usize),
        blocks: &Buffer<u32>,
        points: &Buffer<u32>,
    ) -> Result<Self> {
        let (device, stride) = (&cells.device, cells.points.stride);
        let (slabs, rows) = (stride.div_ceil(SLAB), points.len());
        let (words, terms) = (device.empty(rows * slabs * SLAB / 4)?, device.empty(4 * rows)?);
        // SAFETY: the points are whole blocks, a cube's rows are in one, and each has room for its slabs.
        unsafe {
            encode::launch_unchecked::<F, R>(
                &device.client,
                spread(TEAM * rows),
                CUBE,
                vector_size(stride),
                cells.frames(coordinates),
                first,
                blocks.arg(),
                points.arg(),
                slabs,
                words.arg(),
                terms.arg(),
            );
        }
        Ok(Self { words, terms, slabs })
    }
}

#[cube(launch_unchecked)]
fn encode<F: Float + CubeElement, N: Size>(
    frames: &Frames<F, N>,
    first: usize,
    blocks: &Array<Vector<u32, Const<4>>>,
    points: &Array<u32>,
    slabs: usize,
    words: &mut Array<u32>,
    terms: &mut Array<Quad>,
) {
    let (row, member) = (ABSOLUTE_POS / TEAM, ABSOLUTE_POS % TEAM);
    if row >= points.len() {
        terminate!();
    }
    let (block, is_real) = (blocks[row / PANEL], points[row] != NONE);
    let (cell, point) = (block[0] as usize, select(is_real, points[row] as usize - first, 0usize));
    let mut largest = LEAST.runtime();
    for slab in 0..slabs {
        let values = Quad::abs(framed_quad::<F, N>(frames, cell, point, slab * TEAM + member));
        largest = max(largest, max(max(values[0], values[1]), max(values[2], values[3])));
    }
    #[unroll]
    for bit in 0..TEAM.ilog2() {
        largest = max(largest, plane_shuffle_xor(largest, comptime!(1u32 << bit)));
    }

    let (step, inverse) = (largest / 127.0, 127.0 / largest);
    let mut norm = 0.0f32.runtime();
    let mut moved = 0.0f32.runtime();
    for slab in 0..slabs {
        let values = framed_quad::<F, N>(frames, cell, point, slab * TEAM + member);
        // Adding this rounds a small number to an integer, and leaves that in the low bits.
        let rounder = Quad::new(12_582_912.0f32);
        let rounded = fma(values, Quad::new(inverse), rounder);
        let codes = rounded - rounder;
        let lost = fma(codes, Quad::new(-step), values);
        norm = add_product(norm, codes, codes);
        moved = add_product(moved, lost, lost);
        let mut word = 0u32.runtime();
        #[unroll]
        for lane in 0..4usize {
            word |= (u32::reinterpret(rounded[lane]) & 255) << comptime!(8 * lane as u32);
        }
        words[((row / PANEL * slabs + slab) * PANEL + row % PANEL) * TEAM + member] = word;
    }
    #[unroll]
    for bit in 0..TEAM.ilog2() {
        norm += plane_shuffle_xor(norm, comptime!(1u32 << bit));
        moved += plane_shuffle_xor(moved, comptime!(1u32 << bit));
    }
    if member == 0 {
        let (squared, width) = (norm * step * step, 4 * frames.quads);
        let error = rounding(squared, moved, width);
        let mut own = Quad::new(step);
        own[0] = select(is_real, half_norm(squared, width), PADDING);
        own[1] = error * error;
        terms[row] = own;
    }
}
