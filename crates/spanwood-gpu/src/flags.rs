//! A set of numbers as bits, which knows each member's place among the others.

use cubecl::prelude::*;
use spanwood_core::Result;

use crate::device::{Buffer, CUBE, Device, UNITS, cubes, spread};

/// The words that a unit counts, and that a cube does.
const RUN: usize = 16;
const BLOCK: usize = RUN * UNITS;

/// The words of an empty set of numbers below `bound`, for kernels to [`insert`] into.
pub fn no_members<R: Runtime>(device: &Device<R>, bound: usize) -> Result<Buffer<u32>> {
    device.filled(bound.div_ceil(32).max(1), 0)
}

#[cube]
pub fn insert(words: &mut Array<Atomic<u32>>, number: usize) {
    words[number / 32].fetch_or(1u32.runtime() << (number % 32) as u32);
}

/// A finished set.
pub struct Flags {
    pub count: usize,
    words: Buffer<u32>,
    within: Buffer<u32>,
    blocks: Buffer<u32>,
}

/// [`Flags`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct Ranks {
    words: Array<u32>,
    /// The members before each word in its block.
    within: Array<u32>,
    /// The members before each block but the first.
    blocks: Array<u32>,
}

impl Flags {
    /// Counts the members, and waits for the answer.
    pub fn new<R: Runtime>(device: &Device<R>, words: Buffer<u32>) -> Result<Self> {
        let (client, count) = (&device.client, words.len().div_ceil(BLOCK));
        let (within, mut blocks) = (device.empty(words.len())?, device.empty(count)?);
        let mut total = device.empty::<u32>(count)?;
        scan::launch(client, cubes(count), CUBE, words.arg(), 1, RUN, within.arg(), total.arg());
        if count > 1 {
            (blocks, total) = sums_before(device, &total)?;
        }
        Ok(Self { count: device.read(&total)?[0] as usize, words, within, blocks })
    }

    pub fn arg<R: Runtime>(&self) -> RanksLaunch<R> {
        RanksLaunch::new(self.words.arg(), self.within.arg(), self.blocks.arg())
    }

    /// The members, ascending.
    pub fn members<R: Runtime>(&self, device: &Device<R>) -> Result<Buffer<u32>> {
        let members = device.empty(self.count)?;
        list::launch(
            &device.client,
            spread(32 * self.words.len()),
            CUBE,
            self.arg(),
            members.arg(),
        );
        Ok(members)
    }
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

/// How many members are below a number.
#[cube]
pub fn rank(ranks: &Ranks, number: usize) -> u32 {
    let at = number / 32;
    let below = ranks.words[at] & ((1u32.runtime() << (number % 32) as u32) - 1);
    select(at < BLOCK, 0u32, ranks.blocks[at / BLOCK]) + ranks.within[at] + below.count_ones()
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

#[cube(launch)]
fn list(ranks: &Ranks, members: &mut Array<u32>) {
    let number = ABSOLUTE_POS;
    if number / 32 < ranks.words.len() {
        if (ranks.words[number / 32] >> (number % 32) as u32) % 2 == 1 {
            members[rank(ranks, number) as usize] = number as u32;
        }
    }
}
