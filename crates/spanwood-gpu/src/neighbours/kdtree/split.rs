//! Ordering points so that those below each node lie close together.
//!
//! The points lie in stretches, at first just one. In each step every stretch is sorted along its
//! widest column, and parted where two nodes meet, until none reaches past its leaf.
//!
//! The long stretches' sorts take most of the time. While enough steps remain to even out the boxes'
//! shapes, each of those sorts serves [`CUTS_A_SORT`] steps.

use cubecl::prelude::*;
use spanwood_core::{LEAF, Result, Span};

use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::points::UniquePoints;

/// Points looked at to find a stretch's widest column.
const SAMPLE: usize = 64;
/// The sorted runs that one pass merges.
const WAYS: usize = 4;
const CUTS_A_SORT: usize = 2;

#[derive(CubeType, CubeLaunch)]
struct Stretches {
    /// For each position, where its stretch starts and ends.
    starts: Array<u32>,
    ends: Array<u32>,
    /// At the start of each stretch, the column that it is sorted along and where it is parted.
    columns: Array<u32>,
    cuts: Array<u32>,
}

/// The points in the order of the leaves.
pub fn arrange<R: Runtime, F: Scalar>(
    device: &Device<R>,
    points: &UniquePoints<F>,
    span: Span,
) -> Result<Buffer<u32>> {
    let (client, count, stride) = (&device.client, points.len(), points.stride);
    let (each, coordinates) = (|| spread(count), || points.coordinates.arg());
    let (starts, ends) = (device.filled(count, 0u32)?, device.filled(count, count as u32)?);
    let (columns, cuts) = (device.empty::<u32>(count)?, device.filled(count, 0u32)?);
    let stretches = || StretchesLaunch::new(starts.arg(), ends.arg(), columns.arg(), cuts.arg());
    let mut sorted = (device.ascending(count)?, device.empty::<F>(count)?);
    let mut spare = (device.empty(count)?, device.empty(count)?);
    let (mut longest, mut cuts_left) = (count, 0);
    while longest > 0 {
        span.report(1.0 - longest.ilog2() as f32 / count.ilog2().max(1) as f32)?;
        let (order, keys) = (|| sorted.0.arg(), sorted.1.arg());
        narrow::launch::<F, R>(client, each(), CUBE, coordinates(), stride, order(), stretches());
        if cuts_left == 0 {
            load::launch::<F, R>(
                client,
                each(),
                CUBE,
                coordinates(),
                stride,
                order(),
                stretches(),
                keys,
            );
            let mut run = 1;
            while run < longest {
                let (from, to) = ((sorted.0.arg(), sorted.1.arg()), (spare.0.arg(), spare.1.arg()));
                merge::launch::<F, R>(
                    client,
                    each(),
                    CUBE,
                    stretches(),
                    run,
                    from.0,
                    from.1,
                    to.0,
                    to.1,
                );
                std::mem::swap(&mut sorted, &mut spare);
                run *= WAYS;
            }
            let steps_left = (longest / LEAF).max(1).ilog2() as usize;
            cuts_left = if steps_left > 2 * stride + CUTS_A_SORT { CUTS_A_SORT } else { 1 };
        }
        cuts_left -= 1;
        let left = device.filled(1, 0u32)?;
        part::launch::<F, R>(client, each(), CUBE, sorted.1.arg(), stretches(), left.arg());
        longest = device.read(&left)?[0] as usize;
    }
    Ok(sorted.0)
}

/// Makes the last step's cuts, and finds each new stretch's widest column.
#[cube(launch)]
fn narrow<F: Float>(
    coordinates: &Array<F>,
    stride: usize,
    order: &Array<u32>,
    stretches: &mut Stretches,
) {
    let at = ABSOLUTE_POS;
    if at >= order.len() {
        terminate!();
    }
    let cut = stretches.cuts[stretches.starts[at] as usize];
    if at as u32 >= cut {
        stretches.starts[at] = cut;
    } else {
        stretches.ends[at] = cut;
    }
    if at as u32 == stretches.starts[at] {
        let end = stretches.ends[at] as usize;
        let mut widest = F::new(-1.0);
        for column in 0..stride {
            let mut low = F::max_value();
            let mut high = F::min_value();
            for other in range_stepped(at, end, (end - at + SAMPLE - 1) / SAMPLE) {
                let value = coordinates[order[other] as usize * stride + column];
                low = min(low, value);
                high = max(high, value);
            }
            if high - low > widest {
                widest = high - low;
                stretches.columns[at] = column as u32;
            }
        }
    }
}

#[cube(launch)]
fn load<F: Float>(
    coordinates: &Array<F>,
    stride: usize,
    order: &Array<u32>,
    stretches: &Stretches,
    keys: &mut Array<F>,
) {
    let at = ABSOLUTE_POS;
    if at < order.len() {
        let column = stretches.columns[stretches.starts[at] as usize] as usize;
        keys[at] = coordinates[order[at] as usize * stride + column];
    }
}

/// The end of the sorted keys that are below a value, or with `ties`, no higher.
#[cube]
fn bound<F: Float>(keys: &Array<F>, start: usize, end: usize, value: F, ties: bool) -> usize {
    let mut low = start;
    let mut high = end;
    while low < high {
        let middle = (low + high) / 2;
        let key = keys[middle];
        let before = key < value || ties && key == value;
        low = select(before, middle + 1, low);
        high = select(before, high, middle);
    }
    low
}

/// Merges sorted runs within each stretch. A key's new place is its rank among all the runs.
#[cube(launch)]
fn merge<F: Float>(
    stretches: &Stretches,
    run: usize,
    order: &Array<u32>,
    keys: &Array<F>,
    merged_order: &mut Array<u32>,
    merged_keys: &mut Array<F>,
) {
    let at = ABSOLUTE_POS;
    if at < order.len() {
        let (offset, end) = (at - stretches.starts[at] as usize, stretches.ends[at] as usize);
        let (own, key) = (offset / run % WAYS, keys[at]);
        let mut place = at - own * run;
        let mut start = place - offset % run;
        for way in 0..WAYS {
            let next = min(start + run, end);
            if way != own {
                place += bound::<F>(keys, start, next, key, way < own) - start;
            }
            start = next;
        }
        merged_order[place] = order[at];
        merged_keys[place] = key;
    }
}

/// Chooses each stretch's cut, and notes the longest part that will reach past its leaf.
/// A stretch within one leaf is cut at its start.
#[cube(launch)]
fn part<F: Float>(keys: &Array<F>, stretches: &mut Stretches, longest: &mut Array<Atomic<u32>>) {
    let start = ABSOLUTE_POS;
    if start >= keys.len() {
        terminate!();
    }
    if stretches.starts[start] as usize != start {
        terminate!();
    }
    let end = stretches.ends[start] as usize;
    let mut cut = start;
    let mut first = 0usize.runtime();
    let mut leaves = (keys.len() + LEAF - 1) / LEAF;
    // Go down to the highest node whose children meet within the stretch.
    while leaves > 1 && cut == start {
        let full = (1u32.runtime() << (31 - u32::leading_zeros(leaves as u32))) as usize;
        let left = min(full, leaves - full / 2);
        let border = first + left * LEAF;
        if border >= end {
            leaves = left;
        } else if border > start {
            cut = border;
        } else {
            first = border;
            leaves -= left;
        }
    }
    // Parting a long run of equal values would leave two boxes that overlap in every other column,
    // so the cut moves to the nearer end of the run.
    let low = bound::<F>(keys, start, end, keys[cut], false);
    let high = bound::<F>(keys, start, end, keys[cut], true);
    if cut > start && high - low > max((end - start) / 4, 4 * LEAF) {
        if low > start && (high == end || cut - low <= high - cut) {
            cut = low;
        } else if high < end {
            cut = high;
        }
    }
    stretches.cuts[start] = cut as u32;
    let length = max(unfinished(start, cut), unfinished(cut, end));
    if length > 0 {
        longest[0].fetch_max(length as u32);
    }
}

/// The length of a stretch, or 0 if it is within one leaf.
#[cube]
fn unfinished(start: usize, end: usize) -> usize {
    select(end > (start / LEAF + 1) * LEAF, end - start, 0usize)
}
