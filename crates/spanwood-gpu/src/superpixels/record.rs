//! An image's merges on the device, and the labels that some of them give.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::superpixels::{HEAD, Merge};
use spanwood_core::{NONE, Result};

use super::grid::{Grid, Pixels, holds};
use super::tallies::Tallies;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::mst::label::label;

/// The words of a [`Merge`].
const WORDS: usize = 3;

pub struct Record {
    merges: Buffer<u32>,
    count: Buffer<u32>,
}

/// A [`Record`] in a kernel, with the tallies that hold the regions' heads.
#[derive(CubeType, CubeLaunch)]
pub struct MergeLog {
    merges: Array<u32>,
    count: Array<Atomic<u32>>,
    halves: Array<u32>,
    /// The halves in a tally, or 0 if each region is its own head.
    width: usize,
}

impl Record {
    pub fn new<R: Runtime>(device: &Device<R>, pixels: usize) -> Result<Self> {
        Ok(Self { merges: device.empty(WORDS * pixels)?, count: device.filled(1, 0)? })
    }

    /// The record as an argument of a kernel that adds to it. Without tallies, regions are pixels.
    pub fn arg<R: Runtime>(&self, tallies: Option<&Tallies>) -> MergeLogLaunch<R> {
        let halves = tallies.map_or(&self.merges, |tallies| &tallies.halves);
        let width = tallies.map_or(0, |tallies| 2 * tallies.cost.words());
        MergeLogLaunch::new(self.merges.arg(), self.count.arg(), halves.arg(), width)
    }

    pub fn read<R: Runtime>(&self, device: &Device<R>, merges: Range<usize>) -> Result<Vec<Merge>> {
        let words = device.read_part(&self.merges, WORDS * merges.start..WORDS * merges.end)?;
        Ok(bytemuck::pod_collect_to_vec(&words))
    }

    /// Each pixel's region after the first `count` merges and `more`, or -1 outside the mask.
    pub fn label<R: Runtime>(
        &self,
        device: &Device<R>,
        grid: &Grid,
        count: usize,
        more: &[Merge],
    ) -> Result<Buffer<i32>> {
        let successor = device.ascending(grid.area())?;
        let words = device.upload::<u32>(bytemuck::cast_slice(more))?;
        for (merges, count) in [(&self.merges, count), (&words, more.len())] {
            set_successors::launch(
                &device.client,
                spread(count),
                CUBE,
                merges.arg(),
                count,
                successor.arg(),
            );
        }
        hide_outside(device, grid, &successor);
        let labels = label(device, &successor)?.labels;
        set_outside::launch(
            &device.client,
            spread(grid.area()),
            CUBE,
            grid.arg(),
            NONE,
            labels.arg(),
        );
        Ok(labels.cast(grid.area()))
    }
}

/// Points the pixels outside the mask at the first one within it. Its part is the first either way,
/// so they change neither the parts' count nor their numbers.
pub fn hide_outside<R: Runtime>(device: &Device<R>, grid: &Grid, successor: &Buffer<u32>) {
    let units = spread(grid.area());
    set_outside::launch(&device.client, units, CUBE, grid.arg(), grid.first, successor.arg());
}

#[cube]
fn head(log: &MergeLog, region: usize) -> u32 {
    if log.width == 0 { region as u32 } else { log.halves[region * log.width + 2 * HEAD] }
}

#[cube]
pub fn append(log: &mut MergeLog, from: usize, to: usize, cost_bits: u32) {
    let (at, first, second) =
        (WORDS * log.count[0].fetch_add(1) as usize, head(log, from), head(log, to));
    log.merges[at] = first;
    log.merges[at + 1] = second;
    log.merges[at + 2] = cost_bits;
}

#[cube(launch)]
fn set_successors(merges: &Array<u32>, count: usize, successor: &mut Array<u32>) {
    if ABSOLUTE_POS < count {
        let from = merges[WORDS * ABSOLUTE_POS] as usize;
        successor[from] = merges[WORDS * ABSOLUTE_POS + 1];
    }
}

#[cube(launch)]
fn set_outside(pixels: &Pixels, value: u32, values: &mut Array<u32>) {
    if ABSOLUTE_POS < values.len() && !holds(pixels, ABSOLUTE_POS) {
        values[ABSOLUTE_POS] = value;
    }
}
