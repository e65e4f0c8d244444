//! Each region's sums over its pixels. A unit takes one word of one node.

use cubecl::prelude::*;
use spanwood_core::Result;
use spanwood_core::superpixels::{COLOURS, Cost, HEAD, X, Y};

use super::cost::{CostParams, MAXIMUM, params};
use super::grid::{Grid, Pixels, holds};
use super::rounding::divided;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::mst::label::Labelling;
use crate::sum::add_halves;

pub struct Tallies {
    /// Each region's tally, with each word as its low half and then its high one.
    pub halves: Buffer<u32>,
    pub cost: Cost,
}

impl Tallies {
    pub fn add_pixels<R: Runtime>(
        &self,
        device: &Device<R>,
        grid: &Grid,
        colours: &Buffer<u32>,
        parts: &Labelling,
    ) {
        add_pixels::launch(
            &device.client,
            spread(grid.area() * self.cost.words()),
            CUBE,
            params(self.cost),
            grid.arg(),
            colours.arg(),
            parts.labels.arg(),
            parts.closes.arg(),
            self.halves.arg(),
        );
    }

    pub fn add_regions<R: Runtime>(&self, device: &Device<R>, old: Self, parts: &Labelling) {
        add_regions::launch(
            &device.client,
            spread(old.halves.len() / 2),
            CUBE,
            params(self.cost),
            old.halves.arg(),
            parts.labels.arg(),
            parts.closes.arg(),
            self.halves.arg(),
        );
    }

    pub fn profiles<R: Runtime>(&self, device: &Device<R>) -> Result<Buffer<f32>> {
        let profiles = device.empty(self.halves.len() / 2)?;
        let (units, params) = (spread(profiles.len()), params(self.cost));
        profile::launch(&device.client, units, CUBE, params, self.halves.arg(), profiles.arg());
        Ok(profiles)
    }
}

#[cube]
fn is_maximum(params: &CostParams, word: usize) -> bool {
    params.linkage == MAXIMUM && word >= COLOURS
}

/// Puts a node's word in its part's tally. The one node of a part that points at itself closes it,
/// and gives it its head.
#[cube]
fn add(
    params: &CostParams,
    halves: &mut Array<Atomic<u32>>,
    part: u32,
    closes: u32,
    word: usize,
    low: u32,
    high: u32,
) {
    let at = 2 * (part as usize * params.words + word);
    if is_maximum(params, word) {
        halves[at].fetch_max(low);
    } else if word != HEAD || closes == 1 {
        add_halves(halves, at, 1usize, low, high);
    }
}

#[cube(launch)]
fn add_pixels(
    params: &CostParams,
    pixels: &Pixels,
    colours: &Array<u32>,
    labels: &Array<u32>,
    closes: &Array<u32>,
    halves: &mut Array<Atomic<u32>>,
) {
    let (pixel, word) = (ABSOLUTE_POS / params.words, ABSOLUTE_POS % params.words);
    if pixel < labels.len() && holds(pixels, pixel) {
        let mut value = select(word == HEAD, pixel as u32, 1u32);
        if word == X || word == Y {
            value = select(word == X, pixel as u32 % pixels.width, pixel as u32 / pixels.width);
        } else if is_maximum(params, word) {
            let colour = colours[pixel * params.channels + (word - COLOURS) / 2];
            value = select((word - COLOURS) % 2 == 1, 65_535 - colour, colour);
        } else if word >= COLOURS {
            value = colours[pixel * params.channels + word - COLOURS];
        }
        add(params, halves, labels[pixel], closes[pixel], word, value, 0u32.runtime());
    }
}

#[cube(launch)]
fn add_regions(
    params: &CostParams,
    old: &Array<u32>,
    labels: &Array<u32>,
    closes: &Array<u32>,
    halves: &mut Array<Atomic<u32>>,
) {
    let (region, word) = (ABSOLUTE_POS / params.words, ABSOLUTE_POS % params.words);
    if region < labels.len() {
        let (low, high) = (old[2 * ABSOLUTE_POS], old[2 * ABSOLUTE_POS + 1]);
        add(params, halves, labels[region], closes[region], word, low, high);
    }
}

#[cube(launch)]
fn profile(params: &CostParams, halves: &Array<u32>, profiles: &mut Array<f32>) {
    let (at, word) = (ABSOLUTE_POS, ABSOLUTE_POS % params.words);
    if at < profiles.len() {
        // The product is exact, so it does not matter whether a driver fuses it.
        let sum =
            f32::cast_from(halves[2 * at + 1]) * 4_294_967_296.0 + f32::cast_from(halves[2 * at]);
        let size = f32::cast_from(halves[2 * (at - word)]);
        profiles[at] = select(word == 0 || is_maximum(params, word), sum, divided(sum, size));
    }
}
