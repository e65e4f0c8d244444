//! Each region's cheapest neighbour, and which of those picks are kept.

use cubecl::prelude::*;
use spanwood_core::superpixels::{Cost, Keep};
use spanwood_core::{NONE, Result};

use super::cost::{CostParams, contrast, of_pixels, of_regions, params};
use super::grid::{Grid, Pixels, area, neighbour};
use super::links::{Links, List, all_units, length, link, slot};
use super::record::{MergeLog, MergeLogLaunch, append};
use crate::device::{Buffer, CUBE, Device, UNITS, check_loops, spread};

const GRADES: usize = Keep::GRADES;
/// The grades that a unit sums.
const RUN: usize = GRADES / UNITS;

/// A pick's key is the cost's bits, and then the exclusive or of the two ends.
pub struct Picks {
    /// The complement of each region's key, so that zeros mean that it has no neighbour.
    pub keys: Buffer<u32>,
    /// The picks of each grade, if only the cheapest are kept. Otherwise zeros.
    pub counts: Buffer<u32>,
}

impl Picks {
    pub fn among_pixels<R: Runtime>(
        device: &Device<R>,
        cost: Cost,
        grid: &Grid,
        colours: &Buffer<u32>,
        keep: Keep,
    ) -> Result<Self> {
        let (keys, counts) = (device.empty(2 * grid.area())?, device.filled(GRADES, 0)?);
        pick_pixels::launch(
            &device.client,
            spread(grid.area()),
            CUBE,
            params(cost),
            grid.arg(),
            colours.arg(),
            keys.arg(),
            (keep == Keep::Cheapest).into(),
            counts.arg(),
        );
        Ok(Self { keys, counts })
    }

    /// Fills empty picks. Returns the slots by which [`Links::contract`] finds repeats.
    pub fn among_regions<R: Runtime>(
        &self,
        device: &Device<R>,
        cost: Cost,
        profiles: &Buffer<f32>,
        links: &Links,
        keep: Keep,
    ) -> Result<Buffer<u32>> {
        let (client, keys) = (&device.client, &self.keys);
        let (costs, slots) =
            (device.empty::<u32>(links.most)?, device.empty(2 * keys.len() + 65_536)?);
        offer_costs::launch(
            client,
            spread(links.units),
            CUBE,
            params(cost),
            profiles.arg(),
            links.arg(),
            costs.arg(),
            keys.arg(),
            keys.arg(),
            slots.arg(),
            device.alarm.arg(),
        );
        offer_ends::launch(
            client,
            spread(links.units),
            CUBE,
            links.arg(),
            costs.arg(),
            keys.arg(),
            keys.arg(),
            (keep == Keep::Cheapest).into(),
            self.counts.arg(),
            device.alarm.arg(),
        );
        Ok(slots)
    }

    /// Records the kept picks, and returns the region that each one joins, or itself.
    pub fn keep_picks<R: Runtime>(
        &self,
        device: &Device<R>,
        keep: Keep,
        log: MergeLogLaunch<R>,
    ) -> Result<Buffer<u32>> {
        let successor = device.empty(self.keys.len() / 2)?;
        let least = if keep == Keep::All { GRADES as u32 } else { 0 };
        let (units, keys, counts) = (spread(successor.len()), self.keys.arg(), self.counts.arg());
        keep_picks::launch(&device.client, units, CUBE, keys, counts, least, log, successor.arg());
        Ok(successor)
    }
}

/// [`Keep::grade`].
#[cube]
fn grade(cost_bits: u32) -> u32 {
    cost_bits >> 20
}

#[cube(launch)]
fn pick_pixels(
    params: &CostParams,
    pixels: &Pixels,
    colours: &Array<u32>,
    keys: &mut Array<u32>,
    counted: u32,
    counts: &mut Array<Atomic<u32>>,
) {
    let pixel = ABSOLUTE_POS;
    if pixel < area(pixels) {
        let mut least = NONE.runtime();
        let mut ends = NONE.runtime();
        for way in 0..2 * pixels.steps {
            let other = neighbour(pixels, pixel, way / 2, way % 2 == 1);
            if other != NONE {
                let apart = contrast(params, colours, pixel, other as usize);
                let cost = u32::reinterpret(of_pixels(params, apart, way >= 4));
                if cost < least || (cost == least && other ^ (pixel as u32) < ends) {
                    least = cost;
                    ends = other ^ pixel as u32;
                }
            }
        }
        keys[2 * pixel] = !least;
        keys[2 * pixel + 1] = !ends;
        if counted == 1 && least != NONE {
            counts[grade(least) as usize].fetch_add(1);
        }
    }
}

/// Offers a word of a key, and returns whether it was the first. `seen` and `keys` are one buffer,
/// and a stale read of it only costs an atomic maximum.
#[cube]
fn offer_word(seen: &mut Array<u32>, keys: &mut Array<Atomic<u32>>, at: usize, word: u32) -> bool {
    let mut first = false.runtime();
    if !word > seen[at] {
        first = keys[at].fetch_max(!word) == 0;
    }
    first
}

/// Finds the first word of each key. WGSL has no 64-bit atomics, so the second needs its own pass.
#[cube(launch)]
fn offer_costs(
    params: &CostParams,
    profiles: &Array<f32>,
    links: &List,
    costs: &mut Array<u32>,
    seen: &mut Array<u32>,
    keys: &mut Array<Atomic<u32>>,
    slots: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    for number in range_stepped(ABSOLUTE_POS, length(links), all_units()) {
        let own = link(links, number);
        let cost = of_regions(params, profiles, own.a, own.b, f32::reinterpret(own.contrast));
        let bits = u32::reinterpret(cost);
        costs[number] = bits;
        offer_word(seen, keys, 2 * own.a as usize, bits);
        offer_word(seen, keys, 2 * own.b as usize, bits);
        // Whichever link writes last will do.
        let place = slot(&own, slots.len());
        slots[place] = number as u32;
    }
    check_loops(alarm);
}

#[cube(launch)]
fn offer_ends(
    links: &List,
    costs: &Array<u32>,
    seen: &mut Array<u32>,
    keys: &mut Array<Atomic<u32>>,
    counted: u32,
    counts: &mut Array<Atomic<u32>>,
    alarm: &mut Array<u32>,
) {
    for number in range_stepped(ABSOLUTE_POS, length(links), all_units()) {
        let own = link(links, number);
        #[unroll]
        for end in 0..2u32 {
            let at = 2 * select(end == 0, own.a, own.b) as usize;
            if costs[number] == !seen[at] {
                if offer_word(seen, keys, at + 1, own.a ^ own.b) && counted == 1 {
                    counts[grade(costs[number]) as usize].fetch_add(1);
                }
            }
        }
    }
    check_loops(alarm);
}

/// [`Keep::bound`] of the cheapest picks, or 0 if none are counted. Each cube works it out, which
/// takes less time than a launch.
#[cube]
fn bound(counts: &Array<u32>) -> u32 {
    let (unit, first) = (UNIT_POS as usize, UNIT_POS as usize * RUN);
    // Each unit's sum, and then the bound. With two arrays, a wide load of the sums can also cover
    // the bound while it is being written, which compute-sanitizer reports as a race.
    let mut shared = SharedMemory::<u32>::new(UNITS + 1);
    let mut own = 0u32.runtime();
    for at in first..first + RUN {
        own += counts[at];
    }
    shared[unit] = own;
    if unit == 0 {
        shared[UNITS] = 0;
    }
    sync_cube();
    if own > 0 {
        let mut before = 0u32.runtime();
        let mut total = 0u32.runtime();
        for other in 0..UNITS {
            before += select(other < unit, shared[other], 0u32);
            total += shared[other];
        }
        let wanted = (total + 2) / 3;
        for at in first..first + RUN {
            if before < wanted && before + counts[at] >= wanted {
                shared[UNITS] = at as u32 + 1;
            }
            before += counts[at];
        }
    }
    sync_cube();
    shared[UNITS]
}

/// Keeps the picks whose grades are below `least`, or below the bound of `counts`.
#[cube(launch)]
fn keep_picks(
    keys: &Array<u32>,
    counts: &Array<u32>,
    least: u32,
    log: &mut MergeLog,
    successor: &mut Array<u32>,
) {
    let (region, limit) = (ABSOLUTE_POS, max(least, bound(counts)));
    if region < successor.len() {
        let (cost, ends) = (!keys[2 * region], !keys[2 * region + 1]);
        let other = region ^ select(grade(cost) < limit, ends, 0u32) as usize;
        let stays = other == region || (!keys[2 * other + 1] == ends && region < other);
        successor[region] = select(stays, region, other) as u32;
        if !stays {
            append(log, region, other, cost);
        }
    }
}
