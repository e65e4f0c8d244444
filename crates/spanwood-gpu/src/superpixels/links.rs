//! The pairs of regions that touch.
//!
//! The list's length stays on the device. Kernels stride over it, with about a unit for each link
//! that it would have without repeats.

use cubecl::prelude::*;
use spanwood_core::superpixels::{Cost, Linkage};
use spanwood_core::{NONE, Result};

use super::cost::{CostParams, contrast, params};
use super::grid::{Grid, Pixels, area, neighbour};
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::hash::scramble;
use crate::mst::label::Labelling;

/// Every such pair, some more than once.
pub struct Links {
    /// For each link its ends, the lower first. Under the minimum linkage, the bits of the contrast
    /// of two pixels that touch across the border follow them.
    words: Buffer<u32>,
    width: usize,
    count: Buffer<u32>,
    /// A bound on the count.
    pub most: usize,
    /// How many units a kernel should have.
    pub units: usize,
}

/// [`Links`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct List {
    words: Array<u32>,
    width: usize,
    count: Array<u32>,
}

/// [`Links`], in the kernel that makes them.
#[derive(CubeType, CubeLaunch)]
struct ListBuilder {
    words: Array<u32>,
    width: usize,
    count: Array<Atomic<u32>>,
}

impl Links {
    /// `count` must hold a zero.
    fn empty<R: Runtime>(
        device: &Device<R>,
        width: usize,
        most: usize,
        regions: usize,
        count: Buffer<u32>,
    ) -> Result<Self> {
        let words = device.empty(width * most)?;
        Ok(Self { words, width, count, most, units: most.min(4 * regions + 16_384) })
    }

    /// The links between the regions that the pixels have been given.
    pub fn of_pixels<R: Runtime>(
        device: &Device<R>,
        cost: Cost,
        grid: &Grid,
        colours: &Buffer<u32>,
        parts: &Labelling,
        count: Buffer<u32>,
    ) -> Result<Self> {
        let width = 2 + usize::from(cost.linkage == Linkage::Minimum);
        let links = Self::empty(device, width, grid.steps * grid.area(), parts.count, count)?;
        list::launch(
            &device.client,
            spread(grid.area()),
            CUBE,
            params(cost),
            grid.arg(),
            colours.arg(),
            parts.labels.arg(),
            links.builder(),
        );
        Ok(Self { most: device.read(&links.count)?[0] as usize, ..links })
    }

    /// Renames the ends, and drops the links within one region and most repeats. Every link has
    /// been offered to its [`slot`], which holds one of them.
    pub fn contract<R: Runtime>(
        self,
        device: &Device<R>,
        slots: &Buffer<u32>,
        parts: &Labelling,
        count: Buffer<u32>,
    ) -> Result<Self> {
        let kept = Self::empty(device, self.width, self.most, parts.count, count)?;
        let (names, alarm) = (parts.labels.arg(), device.alarm.arg());
        let units = spread(self.units);
        contract_links::launch(
            &device.client,
            units,
            CUBE,
            self.arg(),
            slots.arg(),
            names,
            kept.builder(),
            alarm,
        );
        Ok(kept)
    }

    /// The ends of each, on the host.
    pub fn read<R: Runtime>(&self, device: &Device<R>) -> Result<Vec<[u32; 2]>> {
        let count = device.read(&self.count)?[0] as usize;
        let words = device.read_part(&self.words, 0..count * self.width)?;
        Ok(words.chunks(self.width).map(|link| [link[0], link[1]]).collect())
    }

    pub fn arg<R: Runtime>(&self) -> ListLaunch<R> {
        ListLaunch::new(self.words.arg(), self.width, self.count.arg())
    }

    fn builder<R: Runtime>(&self) -> ListBuilderLaunch<R> {
        ListBuilderLaunch::new(self.words.arg(), self.width, self.count.arg())
    }
}

#[derive(CubeType)]
pub struct Link {
    pub a: u32,
    pub b: u32,
    /// It means nothing under the other linkages, but is the same for the same ends.
    pub contrast: u32,
}

#[cube]
pub fn length(links: &List) -> usize {
    links.count[0] as usize
}

/// The units of this launch.
#[cube]
pub fn all_units() -> usize {
    CUBE_COUNT * CUBE_DIM as usize
}

#[cube]
pub fn link(links: &List, number: usize) -> Link {
    let at = number * links.width;
    Link { a: links.words[at], b: links.words[at + 1], contrast: links.words[at + links.width - 1] }
}

/// The place that a link shares with its repeats.
#[cube]
pub fn slot(link: &Link, slots: usize) -> usize {
    (scramble(link.a) + link.b) as usize % slots
}

#[cube]
fn push(links: &mut ListBuilder, a: u32, b: u32, contrast: u32) {
    if a != b {
        let at = links.count[0].fetch_add(1) as usize * links.width;
        links.words[at] = min(a, b);
        links.words[at + 1] = max(a, b);
        if links.width == 3 {
            links.words[at + 2] = contrast;
        }
    }
}

#[cube(launch)]
fn list(
    params: &CostParams,
    pixels: &Pixels,
    colours: &Array<u32>,
    regions: &Array<u32>,
    links: &mut ListBuilder,
) {
    let pixel = ABSOLUTE_POS;
    if pixel < area(pixels) {
        for step in 0..pixels.steps {
            let other = neighbour(pixels, pixel, step, false.runtime());
            if other != NONE {
                let mut bits = 0u32.runtime();
                if links.width == 3 {
                    bits = u32::reinterpret(contrast(params, colours, pixel, other as usize));
                }
                push(links, regions[pixel], regions[other as usize], bits);
            }
        }
    }
}

#[cube(launch)]
fn contract_links(
    links: &List,
    slots: &Array<u32>,
    names: &Array<u32>,
    kept: &mut ListBuilder,
    alarm: &mut Array<u32>,
) {
    for number in range_stepped(ABSOLUTE_POS, length(links), all_units()) {
        let own = link(links, number);
        let holder = slots[slot(&own, slots.len())] as usize;
        let other = link(links, holder);
        if holder == number || other.a != own.a || other.b != own.b || other.contrast > own.contrast
        {
            push(kept, names[own.a as usize], names[own.b as usize], own.contrast);
        }
    }
    check_loops(alarm);
}
