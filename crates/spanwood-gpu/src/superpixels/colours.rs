//! Each pixel's colour: stretched, converted and smoothed. It mirrors [`Stretch`] and [`Lab`].

use cubecl::prelude::*;
use spanwood_core::Result;
use spanwood_core::superpixels::{Lab, Scene, Stretch};

use super::grid::{Grid, Pixels, holds};
use super::rounding::{divided, fused};
use crate::device::{Buffer, CUBE, Device, spread};
use crate::raw::{Imported, Raw, bits};

const TOP: u32 = Stretch::TOP as u32;
const PLAIN: u32 = Stretch::PLAIN as u32;

/// A word for each channel of each pixel.
pub fn find<R: Runtime>(
    device: &Device<R>,
    scene: &Scene,
    list: &spanwood_core::Array,
    Stretch { low, span }: Stretch,
    grid: &Grid,
) -> Result<Buffer<u32>> {
    let (client, channels) = (&device.client, scene.cost.channels);
    let (values, count) = (Imported::new(device, list)?, list.rows());
    let colours = device.empty(count)?;
    let plain = if scene.lab.is_some() { 1 } else { PLAIN };
    let (values, levels) = (values.arg(), colours.arg());
    stretch::launch(client, spread(count), CUBE, values, low, span, plain, levels);

    if let Some(lab) = scene.lab {
        let linear = device.upload_words(bytemuck::cast_slice(&lab.linear))?;
        let root = device.upload_words(bytemuck::cast_slice(&lab.root[..]))?;
        let units = spread(grid.area());
        convert::launch(client, units, CUBE, linear.arg(), root.arg(), channels, colours.arg());
    }
    if scene.taps.len() > 1 {
        let (taps, across) = (Buffer::small(client, &scene.taps), device.empty(count)?);
        for (axis, (from, to)) in (0..).zip([(&colours, &across), (&across, &colours)]) {
            let (from, to, taps) = (from.arg(), to.arg(), taps.arg());
            blur::launch(client, spread(count), CUBE, grid.arg(), channels, axis, taps, from, to);
        }
    }
    Ok(colours)
}

#[cube]
fn value(values: &Raw, at: usize) -> f32 {
    let (high, bytes) = (bits(values, at, 0).high, values.format.bytes);
    select(bytes == 4, f32::reinterpret(high), f32::cast_from(high >> (32 - 8 * bytes)))
}

/// Gives each value its level, times `factor`. One outside the mask gets some level.
#[cube(launch)]
fn stretch(values: &Raw, low: f32, span: f32, factor: u32, levels: &mut Array<u32>) {
    if ABSOLUTE_POS < levels.len() {
        let above = min(max(fma(value(values, ABSOLUTE_POS), 0.5f32, -low), 0.0f32), span);
        let share = divided(above, span);
        let level = u32::cast_from(fused(share, comptime!(TOP as f32).runtime(), 0.5f32.runtime()));
        levels[ABSOLUTE_POS] = min(level, TOP) * factor;
    }
}

/// An entry of a table of 16-bit values.
#[cube]
fn entry(table: &Array<u32>, at: u32) -> u32 {
    (table[at as usize / 2] >> (16 * (at % 2))) % 65_536
}

/// The cube root of X, Y or Z.
#[cube]
fn cube_root(root: &Array<u32>, red: u32, green: u32, blue: u32, #[comptime] axis: usize) -> u32 {
    let light = red * comptime!(Lab::XYZ[axis][0])
        + green * comptime!(Lab::XYZ[axis][1])
        + blue * comptime!(Lab::XYZ[axis][2]);
    entry(root, (light + 16_384) >> 15)
}

const LIGHTNESS: u32 = Lab::GAINS[0] as u32;
const REDNESS: u32 = Lab::GAINS[1] as u32;
const YELLOWNESS: u32 = Lab::GAINS[2] as u32;
const MIDDLE: u32 = 1 << 27;

/// Replaces grey or RGB levels by CIELAB.
#[cube(launch)]
fn convert(linear: &Array<u32>, root: &Array<u32>, channels: usize, colours: &mut Array<u32>) {
    let at = ABSOLUTE_POS * channels;
    if at < colours.len() {
        let red = entry(linear, colours[at]);
        let green = entry(linear, colours[at + channels / 2]);
        let blue = entry(linear, colours[at + channels - 1]);
        let y = cube_root(root, red, green, blue, 1usize);
        colours[at] = (y * LIGHTNESS) >> 12;
        if channels == 3 {
            colours[at + 1] =
                ((cube_root(root, red, green, blue, 0usize) - y) * REDNESS + MIDDLE) >> 12;
            colours[at + 2] =
                ((y - cube_root(root, red, green, blue, 2usize)) * YELLOWNESS + MIDDLE) >> 12;
        }
    }
}

/// Smooths along the rows (axis 0) or the columns.
#[cube(launch)]
fn blur(
    pixels: &Pixels,
    channels: usize,
    axis: u32,
    taps: &Array<u32>,
    colours: &Array<u32>,
    smoothed: &mut Array<u32>,
) {
    if ABSOLUTE_POS < colours.len() {
        let (pixel, channel) = (ABSOLUTE_POS / channels, ABSOLUTE_POS % channels);
        let step = select(axis == 0, 1u32, pixels.width) as usize;
        let side = select(axis == 0, pixels.width, pixels.height) as usize;
        let (own, reach) = (pixel / step % side, taps.len() - 1);
        let mut sum = 0u32.runtime();
        let mut weight = 0u32.runtime();
        for along in own - min(own, reach)..min(own + reach + 1, side) {
            let other = pixel + along * step - own * step;
            let tap =
                taps[max(along, own) - min(along, own)] * u32::cast_from(holds(pixels, other));
            weight += tap;
            sum += tap * colours[other * channels + channel];
        }
        smoothed[ABSOLUTE_POS] = (sum + weight / 2) / max(weight, 1);
    }
}
