//! Ordering points so that those below each node lie close together.
//!
//! Level by level, every node's points are sorted along its widest column. Ties go by a sum of
//! the other columns, with weights that fall with their widths. Parting ties at random, as between the
//! zeros of a category's flag, would leave two boxes that overlap in every other column.
//!
//! It is a counting sort, into bins between the values of a sorted sample, and it leaves a bin's points
//! in no order. So siblings may overlap by one bin, which costs a little time and changes no result.
//! While enough levels remain to even out the boxes' shapes, one sort serves two of them.

use cubecl::prelude::*;
use spanwood_core::{CHAIN, LEAF, Result, Span};

use super::shape::{Shape, TreeShape, place_above, start_of};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, cubes, spread};
use crate::scan::{PrefixSums, Sums, sum_before};
use crate::sort::{pair, precedes};

/// The points in a node's sample, and the units of the cube that sorts it.
const SAMPLE: usize = 64;
/// The most bins between two points of a sample.
const MOST_BINS: usize = 32;

/// The ratio of one column's weight to that of the next wider one.
const FALL: f32 = 0.25;

/// How the nodes of one level are sorted.
#[derive(CubeType, CubeLaunch)]
struct Samples<F: Float> {
    depth: usize,
    /// Each node's widest column.
    columns: Array<u32>,
    /// For each node and column, its least value and its weight in breaking ties.
    scales: Array<Vector<F, Const<2>>>,
    /// The keys of each node's sample, ascending.
    keys: Array<Vector<F, Const<2>>>,
}

/// Some coordinates in the order of the leaves, with zeros to the end of the last leaf, and that order.
pub fn arrange<R: Runtime, F: Scalar>(
    device: &Device<R>,
    unordered: &Buffer<F>,
    [count, stride]: [usize; 2],
    span: Span,
) -> Result<(Buffer<F>, Buffer<u32>)> {
    let client = &device.client;
    let shape = TreeShape::new(count);
    let padded = || device.filled(shape.leaves * LEAF * stride, F::ZERO);
    let targets = [(padded()?, device.empty(count)?), (padded()?, device.empty(count)?)];
    let (mut coordinates, mut order) = (unordered.clone(), device.ascending(count)?);
    let (bins, ranks) = (device.empty::<u32>(count)?, device.empty::<u32>(count)?);
    let next = |depth: &usize| Some(depth + 1 + usize::from(shape.height > depth + 2 * stride + 2));
    let depths = std::iter::successors(Some(0), next).take_while(|&depth| depth < shape.height);
    for (depth, target) in depths.zip(targets.iter().cycle()) {
        span.report(depth as f32 / shape.height as f32)?;
        // Only the first nodes of the last inner level may have children.
        let nodes = (1 << depth).min(shape.leaves - (1 << depth));
        let between = (LEAF << (shape.height - depth)).div_ceil(SAMPLE).min(MOST_BINS);
        let columns: Buffer<u32> = device.empty(nodes)?;
        let scales: Buffer<F> = device.empty(2 * stride * nodes)?;
        let keys: Buffer<F> = device.empty(2 * SAMPLE * nodes)?;
        let samples = || SamplesLaunch::new(depth, columns.arg(), scales.arg(), keys.arg());
        let (cube, from) = (CubeDim::new_1d(SAMPLE as u32), || coordinates.arg());
        sample::launch::<F, R>(client, cubes(nodes), cube, shape.arg(), from(), stride, samples());
        let sizes = device.filled(nodes * (SAMPLE + 1) * between, 0u32)?;
        count_bins::launch::<F, R>(
            client,
            spread(count),
            CUBE,
            shape.arg(),
            from(),
            stride,
            samples(),
            between,
            sizes.arg(),
            bins.arg(),
            ranks.arg(),
        );
        scatter::launch::<F, R>(
            client,
            spread(count * stride),
            CUBE,
            PrefixSums::new(device, &sizes)?.arg(),
            bins.arg(),
            ranks.arg(),
            stride,
            from(),
            order.arg(),
            target.0.arg(),
            target.1.arg(),
        );
        (coordinates, order) = target.clone();
    }
    Ok((coordinates, order))
}

/// What a point of a node is sorted by.
#[cube]
fn key_of<F: Float>(
    samples: &Samples<F>,
    node: usize,
    coordinates: &Array<F>,
    stride: usize,
    point: usize,
) -> Vector<F, Const<2>> {
    let mut others = F::new(0.0);
    for column in 0..stride {
        let scale = samples.scales[node * stride + column];
        others += (coordinates[point * stride + column] - scale[0]) * scale[1];
    }
    pair::<F>(coordinates[point * stride + samples.columns[node] as usize], others)
}

/// Each cube draws a node's sample, chooses its columns, and sorts it by counting.
#[cube(launch)]
fn sample<F: Float>(
    shape: &Shape,
    coordinates: &Array<F>,
    stride: usize,
    samples: &mut Samples<F>,
) {
    let (node, unit) = (min(CUBE_POS, samples.columns.len() - 1), UNIT_POS as usize);
    let start = min(start_of(shape, samples.depth, node), shape.points - 1);
    let length = start_of(shape, samples.depth, node + 1) - start;
    let point = start + length / SAMPLE * unit + length % SAMPLE * unit / SAMPLE;
    let mut values = SharedMemory::<F>::new(SAMPLE * CHAIN);
    for column in 0..stride {
        values[unit * stride + column] = coordinates[point * stride + column];
    }
    sync_cube();
    let mut widths = SharedMemory::<F>::new(CHAIN);
    let mut low = F::max_value();
    if unit < stride {
        let mut high = F::min_value();
        for other in 0..SAMPLE {
            low = min(low, values[other * stride + unit]);
            high = max(high, values[other * stride + unit]);
        }
        widths[unit] = high - low;
    }
    sync_cube();
    if unit < stride {
        let mut weight = F::new(1.0);
        for column in 0..stride {
            let is_wider =
                widths[column] > widths[unit] || (widths[column] == widths[unit] && column < unit);
            weight *= select(is_wider, F::new(FALL), F::new(1.0));
        }
        if weight == F::new(1.0) {
            samples.columns[node] = unit as u32;
            weight = F::new(0.0);
        }
        samples.scales[node * stride + unit] = pair::<F>(low, weight);
    }
    sync_storage();
    let key = key_of::<F>(samples, node, coordinates, stride, point);
    let mut keys = SharedMemory::<Vector<F, Const<2>>>::new(SAMPLE);
    keys[unit] = key;
    sync_cube();
    let mut rank = 0usize.runtime();
    for other in 0..SAMPLE {
        let ties = other < unit && !precedes::<F>(key, keys[other]);
        rank += usize::cast_from(precedes::<F>(keys[other], key) || ties);
    }
    samples.keys[node * SAMPLE + rank] = key;
}

/// Finds each point's bin, and gives it a rank there. A point of a node that is a leaf has no bin.
#[cube(launch)]
fn count_bins<F: Float>(
    shape: &Shape,
    coordinates: &Array<F>,
    stride: usize,
    samples: &Samples<F>,
    between: usize,
    sizes: &mut Array<Atomic<u32>>,
    bins: &mut Array<u32>,
    ranks: &mut Array<u32>,
) {
    let point = ABSOLUTE_POS;
    if point >= shape.points {
        terminate!();
    }
    let node = place_above(shape, samples.depth, point);
    if node >= samples.columns.len() {
        // The sum before the first bin is 0, so it stays where it is.
        bins[point] = 0;
        ranks[point] = point as u32;
        terminate!();
    }
    let key = key_of::<F>(samples, node, coordinates, stride, point);
    // The last of the sample that is not after it, or else the first.
    let mut below = node * SAMPLE;
    #[unroll]
    for halvings in 1..comptime!(SAMPLE.ilog2() + 1) {
        let probe = below + comptime!(SAMPLE >> halvings);
        below = select(precedes::<F>(key, samples.keys[probe]), below, probe);
    }
    let (low, high) = (samples.keys[below], samples.keys[min(below + 1, (node + 1) * SAMPLE - 1)]);
    let is_lowest = precedes::<F>(key, low);
    let mut step = point % between;
    if !is_lowest && precedes::<F>(low, high) {
        let share = select(
            low[0] < high[0],
            (key[0] - low[0]) / (high[0] - low[0]),
            (key[1] - low[1]) / (high[1] - low[1]),
        );
        step = min(usize::cast_from(share * F::cast_from(between)), between - 1);
    }
    let bin = (below + node + usize::cast_from(!is_lowest)) * between + step;
    bins[point] = bin as u32;
    ranks[point] = sizes[bin].fetch_add(1);
}

/// Each unit moves one coordinate, so that a point's are written together.
#[cube(launch)]
fn scatter<F: Float>(
    starts: &Sums,
    bins: &Array<u32>,
    ranks: &Array<u32>,
    stride: usize,
    coordinates: &Array<F>,
    order: &Array<u32>,
    sorted_coordinates: &mut Array<F>,
    sorted_order: &mut Array<u32>,
) {
    let (point, column) = (ABSOLUTE_POS / stride, ABSOLUTE_POS % stride);
    if point < bins.len() {
        let place = (sum_before(starts, bins[point] as usize) + ranks[point]) as usize;
        sorted_coordinates[place * stride + column] = coordinates[ABSOLUTE_POS];
        if column == 0 {
            sorted_order[place] = order[point];
        }
    }
}
