//! The grid of pixels, and which of them touch.

use cubecl::prelude::*;
use spanwood_core::superpixels::Scene;
use spanwood_core::{NONE, Result};

use crate::device::{Buffer, Device};

pub struct Grid {
    size: [usize; 2],
    /// A byte for each pixel, or one word of ones if they all take part.
    mask: Buffer<u32>,
    /// The later neighbours that a pixel may have. It has as many earlier ones.
    pub steps: usize,
    /// The first pixel that takes part.
    pub first: u32,
}

/// A [`Grid`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct Pixels {
    pub width: u32,
    pub height: u32,
    mask: Array<u32>,
    pub steps: u32,
}

impl Grid {
    pub fn new<R: Runtime>(device: &Device<R>, scene: &Scene) -> Result<Self> {
        let mask = match scene.mask {
            None => device.filled(1, 0x0101_0101)?,
            Some(mask) => device.upload_words(bytemuck::cast_slice(mask))?,
        };
        let first = (0..).find(|&pixel| scene.holds(pixel)).unwrap_or(0) as u32;
        Ok(Self { size: scene.image.size(), mask, steps: 2 << u8::from(scene.diagonals), first })
    }

    /// The number of pixels, those outside the mask included.
    pub fn area(&self) -> usize {
        self.size[0] * self.size[1]
    }

    pub fn arg<R: Runtime>(&self) -> PixelsLaunch<R> {
        let [width, height] = self.size.map(|side| side as u32);
        PixelsLaunch::new(width, height, self.mask.arg(), self.steps as u32)
    }
}

#[cube]
pub fn area(pixels: &Pixels) -> usize {
    (pixels.width * pixels.height) as usize
}

/// Whether a pixel takes part.
#[cube]
pub fn holds(pixels: &Pixels, pixel: usize) -> bool {
    (pixels.mask[min(pixel / 4, pixels.mask.len() - 1)] >> (8 * (pixel % 4)) as u32) % 2 == 1
}

/// The pixel one step on or back, or [`NONE`] unless both take part. The steps go right, down,
/// and then down to the left and to the right.
#[cube]
pub fn neighbour(pixels: &Pixels, pixel: usize, step: u32, back: bool) -> u32 {
    let (x, y) = (pixel as u32 % pixels.width, pixel as u32 / pixels.width);
    // A step off the top or the left wraps around, to beyond the far side.
    let across = u32::cast_from(step == 0 || step == 3) - u32::cast_from(step == 2);
    let down = u32::cast_from(step > 0);
    let (column, row) = (select(back, x - across, x + across), select(back, y - down, y + down));
    let mut found = NONE.runtime();
    if column < pixels.width && row < pixels.height {
        let other = row * pixels.width + column;
        found = select(holds(pixels, pixel) && holds(pixels, other as usize), other, found);
    }
    found
}
