//! Drawing rows in proportion to their costs, which are integers.

use cubecl::prelude::*;
use spanwood_core::{Real, Result};

use super::sums::weight;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, UNITS, check_loops, cubes};

/// The most blocks of rows. Each is summed by one cube.
const BLOCKS: usize = 1024;

#[derive(CubeType, CubeLaunch)]
pub struct Costs<F: Float, W: Float> {
    /// Each row's squared distance to its nearest centre so far.
    pub nearest: Array<F>,
    weights: Array<W>,
    /// The largest of those times its weight.
    largest: Array<W>,
}

/// A row's cost at a squared distance. If every cost is zero, this is zero too.
#[cube]
pub fn cost<F: Float, W: Float>(costs: &Costs<F, W>, row: usize, distance: F) -> u32 {
    let (largest, most) = (costs.largest[0], u32::MAX.runtime());
    let share = weight(&costs.weights, row) * W::cast_from(distance) / largest;
    let whole = select(share < W::new(1.0), u32::cast_from(share * W::cast_from(most)), most);
    select(largest > W::new(0.0), whole, 0u32)
}

pub struct WeightedSampler<'a, R: Runtime, W> {
    device: &'a Device<R>,
    /// The rows in a block, and the blocks.
    block: usize,
    blocks: usize,
    draws: Buffer<u64>,
    used: usize,
    pub largest: Buffer<W>,
}

impl<'a, R: Runtime, W: Scalar> WeightedSampler<'a, R, W> {
    pub fn new(device: &'a Device<R>, rows: usize, draws: &[u64]) -> Result<Self> {
        let lacking =
            |_| device.unavailable("k-means++ needs 64-bit integers; start from random rows");
        device.require::<u64>().map_err(lacking)?;
        let block = rows.div_ceil(BLOCKS).max(UNITS);
        // Every weight is below this.
        let largest = device.filled(1, <W as Real>::from_f64(2.0))?;
        Ok(Self {
            device,
            block,
            blocks: rows.div_ceil(block),
            draws: device.upload(draws)?,
            used: 0,
            largest,
        })
    }

    /// A row for each of the next draws.
    pub fn draw<F: Scalar>(
        &mut self,
        costs: impl Fn(&Self) -> CostsLaunch<F, W, R>,
        count: usize,
    ) -> Result<Buffer<u32>> {
        let (device, block) = (self.device, self.block);
        let (client, alarm) = (&device.client, || device.alarm.arg());
        let (sums, rows) = (device.empty::<u64>(self.blocks)?, device.empty(count)?);
        sum_costs::launch::<F, W, R>(
            client,
            cubes(self.blocks),
            CUBE,
            costs(self),
            block,
            sums.arg(),
            alarm(),
        );
        let (draws, first) = (self.draws.arg(), self.used);
        find_row::launch::<F, W, R>(
            client,
            cubes(count),
            CUBE,
            costs(self),
            block,
            sums.arg(),
            draws,
            first,
            rows.arg(),
            alarm(),
        );
        self.used += count;
        Ok(rows)
    }

    /// Finds the largest cost again.
    pub fn rescale<F: Scalar>(&self, nearest: &Buffer<F>, weights: &Buffer<W>) -> Result<()> {
        let (device, blocks) = (self.device, self.blocks);
        let (client, alarm) = (&device.client, || device.alarm.arg());
        let (maxima, one) =
            (device.empty::<W>(blocks)?, device.filled(1, <W as Real>::from_f64(1.0))?);
        block_max::launch::<F, W, R>(
            client,
            cubes(blocks),
            CUBE,
            nearest.arg(),
            weights.arg(),
            self.block,
            maxima.arg(),
            alarm(),
        );
        block_max::launch::<W, W, R>(
            client,
            cubes(1),
            CUBE,
            maxima.arg(),
            one.arg(),
            blocks,
            self.largest.arg(),
            alarm(),
        );
        Ok(())
    }
}

/// The largest weighted value of each block.
#[cube(launch)]
fn block_max<F: Float, W: Float>(
    values: &Array<F>,
    weights: &Array<W>,
    block: usize,
    maxima: &mut Array<W>,
    alarm: &mut Array<u32>,
) {
    let (unit, first) = (UNIT_POS as usize, CUBE_POS * block);
    let mut largest = W::new(0.0);
    for at in range_stepped(first + unit, min(first + block, values.len()), UNITS) {
        largest = max(largest, weight(weights, at) * W::cast_from(values[at]));
    }
    let mut parts = SharedMemory::<W>::new(UNITS);
    parts[unit] = largest;
    sync_cube();
    if unit == 0 {
        for other in 1..UNITS {
            largest = max(largest, parts[other]);
        }
        maxima[CUBE_POS] = largest;
    }
    check_loops(alarm);
}

#[cube]
fn row_cost<F: Float, W: Float>(costs: &Costs<F, W>, row: usize) -> u64 {
    u64::cast_from(cost(costs, row, costs.nearest[row]))
}

/// The sum of every unit's part. The whole cube must call it.
#[cube]
fn total(parts: &mut SharedMemory<u64>, part: u64) -> u64 {
    parts[UNIT_POS as usize] = part;
    sync_cube();
    let mut total = 0u64.runtime();
    for unit in 0..UNITS {
        total += parts[unit];
    }
    sync_cube();
    total
}

#[cube(launch)]
fn sum_costs<F: Float, W: Float>(
    costs: &Costs<F, W>,
    block: usize,
    sums: &mut Array<u64>,
    alarm: &mut Array<u32>,
) {
    let first = CUBE_POS * block;
    let mut part = 0u64.runtime();
    for row in
        range_stepped(first + UNIT_POS as usize, min(first + block, costs.nearest.len()), UNITS)
    {
        part += row_cost(costs, row);
    }
    let total = total(&mut SharedMemory::<u64>::new(UNITS), part);
    if UNIT_POS == 0 {
        sums[CUBE_POS] = total;
    }
    check_loops(alarm);
}

/// Each cube finds the row at which the running cost passes its draw's share of the whole. It narrows
/// down the blocks, and then that block's rows, giving each unit a run of what is left.
#[cube(launch)]
fn find_row<F: Float, W: Float>(
    costs: &Costs<F, W>,
    block: usize,
    sums: &Array<u64>,
    draws: &Array<u64>,
    first_draw: usize,
    rows: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    let unit = UNIT_POS as usize;
    let mut parts = SharedMemory::<u64>::new(UNITS);
    let mut part = 0u64.runtime();
    for at in range_stepped(unit, sums.len(), UNITS) {
        part += sums[at];
    }
    let whole = total(&mut parts, part);
    let mut left = high_product(draws[first_draw + CUBE_POS], whole);
    let mut first = 0usize.runtime();
    let mut end = sums.len();
    let mut run = sums.len();
    #[unroll]
    for level in 0..2usize {
        if comptime!(level == 1) {
            first *= block;
            end = min(first + block, costs.nearest.len());
            run = block;
        }
        while run > 1 {
            run = (run + UNITS - 1) / UNITS;
            part = 0;
            for at in min(first + unit * run, end)..min(first + (unit + 1) * run, end) {
                if comptime!(level == 0) {
                    part += sums[at];
                } else {
                    part += row_cost(costs, at);
                }
            }
            parts[unit] = part;
            sync_cube();
            // If no row has any cost, the first will do.
            for other in 0..UNITS {
                if left < parts[other] || whole == 0 {
                    break;
                }
                left -= parts[other];
                first += run;
            }
            end = min(first + run, end);
            sync_cube();
        }
    }
    if unit == 0 {
        rows[CUBE_POS] = first as u32;
    }
    check_loops(alarm);
}

/// The upper half of a 128-bit product.
#[cube]
fn high_product(a: u64, b: u64) -> u64 {
    let mask = u64::cast_from(u32::MAX.runtime());
    let middle = (a >> 32) * (b & mask) + (((a & mask) * (b & mask)) >> 32);
    let other = (a & mask) * (b >> 32) + (middle & mask);
    (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32)
}
