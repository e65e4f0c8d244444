//! What it costs to merge two regions, in kernels. It mirrors [`Cost`].

use cubecl::prelude::*;
use spanwood_core::superpixels::{COLOURS, Cost, Linkage, SIZE, X, Y};

use super::rounding::{divided, fused};

const WARD: u32 = Linkage::Ward as u32;
pub const MINIMUM: u32 = Linkage::Minimum as u32;
pub const MAXIMUM: u32 = Linkage::Maximum as u32;

/// A [`Cost`].
#[derive(CubeType, CubeLaunch)]
pub struct CostParams {
    pub linkage: u32,
    pub channels: usize,
    pub words: usize,
    pull: f32,
}

pub fn params<R: Runtime>(cost: Cost) -> CostParamsLaunch<R> {
    CostParamsLaunch::new(cost.linkage as u32, cost.channels, cost.words(), cost.pull)
}

#[cube]
fn plus_square(sum: f32, difference: f32) -> f32 {
    fused(difference, difference, sum)
}

#[cube]
pub fn contrast(params: &CostParams, colours: &Array<u32>, a: usize, b: usize) -> f32 {
    let mut sum = 0.0f32.runtime();
    for channel in 0..params.channels {
        let first = f32::cast_from(colours[a * params.channels + channel]);
        sum = plus_square(sum, first - f32::cast_from(colours[b * params.channels + channel]));
    }
    sum
}

#[cube]
pub fn of_pixels(params: &CostParams, contrast: f32, diagonal: bool) -> f32 {
    combine(params, contrast, 0.5f32.runtime(), select(diagonal, 2.0f32, 1.0f32))
}

#[cube]
pub fn of_regions(
    params: &CostParams,
    profiles: &Array<f32>,
    first: u32,
    second: u32,
    contrast: f32,
) -> f32 {
    let (a, b) = (first as usize * params.words, second as usize * params.words);
    let mut colour = 0.0f32.runtime();
    if params.linkage == MINIMUM {
        colour = contrast;
    } else {
        for channel in 0..params.channels {
            let difference = if params.linkage == MAXIMUM {
                let (own, other) = (a + COLOURS + 2 * channel, b + COLOURS + 2 * channel);
                max(profiles[own] + profiles[other + 1], profiles[other] + profiles[own + 1])
                    - 65_535.0
            } else {
                profiles[a + COLOURS + channel] - profiles[b + COLOURS + channel]
            };
            colour = plus_square(colour, difference);
        }
    }
    let (across, down) = (profiles[a + X] - profiles[b + X], profiles[a + Y] - profiles[b + Y]);
    let (own, other) = (profiles[a + SIZE], profiles[b + SIZE]);
    combine(params, colour, divided(own * other, own + other), plus_square(across * across, down))
}

#[cube]
fn combine(params: &CostParams, colour: f32, mass: f32, apart: f32) -> f32 {
    if params.linkage == WARD {
        fused(mass, colour, params.pull * apart)
    } else {
        fused(params.pull, divided(apart, mass), colour)
    }
}
