//! Prefix sums of words, which wrap around.

use cubecl::prelude::*;
use spanwood_core::Result;

use crate::device::{Buffer, CUBE, Device, UNITS, cubes};

/// The values that a unit sums, and that a cube does.
const RUN: usize = 16;
const BLOCK: usize = RUN * UNITS;

/// The sum of the values before each.
pub struct PrefixSums {
    within: Buffer<u32>,
    blocks: Buffer<u32>,
    /// The sum of them all.
    pub total: Buffer<u32>,
}

/// [`PrefixSums`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct Sums {
    /// The sum before each value in its block.
    within: Array<u32>,
    /// The sum before each block but the first.
    blocks: Array<u32>,
}

impl PrefixSums {
    pub fn new<R: Runtime>(device: &Device<R>, values: &Buffer<u32>) -> Result<Self> {
        Self::of(device, values, false)
    }

    /// The sums of the numbers of set bits.
    pub fn of_bits<R: Runtime>(device: &Device<R>, words: &Buffer<u32>) -> Result<Self> {
        Self::of(device, words, true)
    }

    fn of<R: Runtime>(device: &Device<R>, values: &Buffer<u32>, bits: bool) -> Result<Self> {
        let count = values.len().div_ceil(BLOCK);
        let (within, mut total) = (device.empty(values.len())?, device.empty(count)?);
        let (values, before, totals) = (values.arg(), within.arg(), total.arg());
        scan::launch(&device.client, cubes(count), CUBE, values, bits.into(), RUN, before, totals);
        let mut blocks = total.clone();
        if count > 1 {
            (blocks, total) = sums_before(device, &total)?;
        }
        Ok(Self { within, blocks, total })
    }

    pub fn arg<R: Runtime>(&self) -> SumsLaunch<R> {
        SumsLaunch::new(self.within.arg(), self.blocks.arg())
    }
}

#[cube]
pub fn sum_before(sums: &Sums, at: usize) -> u32 {
    select(at < BLOCK, 0u32, sums.blocks[at / BLOCK]) + sums.within[at]
}

/// The sum of the values before each, and the sum of all. One cube does it, so they should be few.
pub fn sums_before<R: Runtime>(
    device: &Device<R>,
    values: &Buffer<u32>,
) -> Result<(Buffer<u32>, Buffer<u32>)> {
    let (before, total) = (device.empty(values.len())?, device.empty(1)?);
    let run = values.len().div_ceil(UNITS);
    scan::launch(&device.client, cubes(1), CUBE, values.arg(), 0, run, before.arg(), total.arg());
    Ok((before, total))
}

/// Each cube sums `run` values a unit, or their set bits, and notes the sum before each value.
#[cube(launch)]
fn scan(
    values: &Array<u32>,
    bits: u32,
    run: usize,
    before: &mut Array<u32>,
    totals: &mut Array<u32>,
) {
    let unit = UNIT_POS as usize;
    let first = min(ABSOLUTE_POS * run, values.len());
    let end = min(first + run, values.len());
    let mut sum = 0u32.runtime();
    for at in first..end {
        sum += select(bits == 1, values[at].count_ones(), values[at]);
    }
    let mut sums = SharedMemory::<u32>::new(UNITS);
    sums[unit] = sum;
    sync_cube();
    sum = 0;
    for earlier in 0..unit {
        sum += sums[earlier];
    }
    for at in first..end {
        before[at] = sum;
        sum += select(bits == 1, values[at].count_ones(), values[at]);
    }
    if unit == UNITS - 1 && CUBE_POS < totals.len() {
        totals[CUBE_POS] = sum;
    }
}
