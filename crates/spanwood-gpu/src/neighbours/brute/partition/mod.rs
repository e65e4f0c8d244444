//! The points in cells that lie together: a complete tree of hyperplanes.
//!
//! A node orders its points along the direction between the two means of a sample, and splits them
//! between two panels, where they are sparse. It is known by the first cell of its second child, so
//! the nodes just above the cells are the odd numbers. The partition decides only how much is skipped,
//! never a result.

mod locate;

use cubecl::prelude::*;
use spanwood_core::{Frame, Result};

use super::filter::PANEL;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, UNITS, check_loops, cubes, spread};
use crate::points::UniquePoints;
use crate::points::distance::vector_size;
use crate::points::frame::{Frames, Quad, add_product, allowance, framed_quad};
use crate::sort::{pair, sort_pairs};

/// Each query keeps a bound to each cell, so they are few.
pub const MOST_CELLS: usize = 128;
/// The fewest points in a cell: enough to repay framing a query for it.
const LEAST_POINTS: usize = 2048;
/// The points that set a node's direction, and the iterations of 2-means on them.
const NODE_SAMPLE: usize = 256;
const ITERATIONS: usize = 4;

#[derive(Clone)]
pub struct Partition<F> {
    /// The frame that the hyperplanes are in.
    centre: Buffer<F>,
    pub scale: F,
    /// Each node's direction, which is at most 1 long, and where along it the node is split.
    directions: Buffer<f32>,
    splits: Buffer<f32>,
    /// The first panel of each cell, and the end of the last.
    pub starts: Buffer<u32>,
    levels: usize,
    points: usize,
}

/// How the places are cut into cells.
#[derive(CubeType, CubeLaunch)]
struct Shape {
    starts: Array<u32>,
    levels: usize,
    points: usize,
}

/// The levels of a tree for that many points.
pub fn levels<R: Runtime>(device: &Device<R>, points: usize) -> usize {
    // The bounds are one buffer.
    let most = MOST_CELLS.min(device.most_values::<f32>() / points.next_multiple_of(PANEL));
    (points / LEAST_POINTS).min(most).max(1).ilog2() as usize
}

impl<F: Scalar> Partition<F> {
    /// A tree of that many levels, and the points in the order of its cells.
    pub fn new<R: Runtime>(
        device: &Device<R>,
        points: &UniquePoints<F>,
        frame: &Frame<F>,
        levels: usize,
    ) -> Result<(Self, UniquePoints<F>)> {
        let (client, count, pitch) =
            (&device.client, points.len(), points.stride.next_multiple_of(4));
        let (mut centre, scale) = (frame.centre.clone(), frame.scale);
        centre.resize(pitch, F::ZERO);
        let [directions, splits] =
            [pitch << levels, 1 << levels].map(|len| device.filled(len, 0.0));
        let (centre, directions, splits) = (Buffer::small(client, &centre), directions?, splits?);
        let starts = Buffer::small(
            client,
            &[vec![0; 1 << levels], vec![count.div_ceil(PANEL) as u32]].concat(),
        );
        let tree = Self { centre, scale, directions, splits, starts, levels, points: count };
        if levels == 0 {
            return Ok((tree, points.clone()));
        }
        let (mut order, width) = (device.ascending(count)?, vector_size(points.stride));

        // A node's height is 1 just above the cells. Sorting at height 0 shuffles each cell again.
        for height in (0..=levels).rev() {
            if height > 0 {
                find_directions::launch::<F, R>(
                    client,
                    cubes(1 << (levels - height)),
                    CubeDim::new_1d(NODE_SAMPLE as u32),
                    width,
                    points.in_frames(&points.coordinates, &tree.centre, scale),
                    tree.shape(),
                    height,
                    order.arg(),
                    tree.directions.arg(),
                    device.alarm.arg(),
                );
            }
            let keys = device.empty::<f32>(2 * count)?;
            project::launch::<F, R>(
                client,
                spread(count),
                CUBE,
                width,
                points.in_frames(&points.coordinates, &tree.centre, scale),
                tree.shape(),
                height,
                order.arg(),
                tree.directions.arg(),
                keys.arg(),
            );
            let (keys, sorted) = sort_pairs(device, keys)?;
            order = device.gather(&order, &sorted, 1)?;
            if height > 0 {
                let (nodes, splits) = (cubes(1 << (levels - height)), tree.splits.arg());
                split::launch(client, nodes, CUBE, tree.shape(), height, keys.arg(), splits);
            }
        }
        Ok((tree, points.reordered(device, &order)?))
    }

    fn shape<R: Runtime>(&self) -> ShapeLaunch<R> {
        ShapeLaunch::new(self.starts.arg(), self.levels, self.points)
    }
}

/// The first place of a cell.
#[cube]
fn start_of(shape: &Shape, cell: usize) -> usize {
    min(shape.starts[cell] as usize * PANEL, shape.points)
}

/// The first cell of the node of that height which holds a place.
#[cube]
fn cell_at(shape: &Shape, place: usize, height: usize) -> usize {
    let mut cell = 0usize.runtime();
    for level in 0..shape.levels - height {
        let node = node_above(cell, shape.levels - level);
        cell = select(place >= start_of(shape, node), node, cell);
    }
    cell
}

/// The node of that height above a cell.
#[cube]
fn node_above(cell: usize, height: usize) -> usize {
    ((cell >> (height - 1)) | 1) << (height - 1)
}

/// Each cube runs 2-means on a sample of one node's points, which has a point for each unit.
#[cube(launch)]
fn find_directions<F: Float + CubeElement, N: Size>(
    frames: &Frames<F, N>,
    shape: &Shape,
    height: usize,
    order: &Array<u32>,
    directions: &mut Array<Quad>,
    alarm: &mut Array<u32>,
) {
    let (unit, quads, cell) = (UNIT_POS as usize, frames.quads, CUBE_POS << height);
    let (start, end) = (start_of(shape, cell), start_of(shape, (CUBE_POS + 1) << height));
    let (own, first) =
        (order[start + (end - start) / NODE_SAMPLE * unit], node_above(cell, height) * quads);
    let mut sample = SharedMemory::<u32>::new(NODE_SAMPLE);
    let mut values = SharedMemory::<f32>::new(NODE_SAMPLE);
    sample[unit] = own;
    // The first direction leads to one point from all the others.
    let mut along = f32::cast_from(unit == 0);
    let mut squared = 0.0f32.runtime();
    for _ in 0..ITERATIONS {
        let side = f32::cast_from(along > mean(&mut values, along));
        let weight = side - mean(&mut values, side);
        values[unit] = weight;
        sync_cube();
        for quad in range_stepped(unit, quads, NODE_SAMPLE) {
            let mut sum = Quad::new(0.0f32);
            for eight in 0..NODE_SAMPLE / 8 {
                #[unroll]
                for at in 0..8usize {
                    let point = sample[8 * eight + at] as usize;
                    let framed = framed_quad::<F, N>(frames, 0usize, point, quad);
                    sum = fma(framed, Quad::new(values[8 * eight + at]), sum);
                }
            }
            directions[first + quad] = sum;
        }
        sync_storage();
        sync_cube();
        along = 0.0;
        squared = 0.0;
        for quad in 0..quads {
            let direction = directions[first + quad];
            let framed = framed_quad::<F, N>(frames, 0usize, own as usize, quad);
            along = add_product(along, direction, framed);
            squared = add_product(squared, direction, direction);
        }
        sync_storage();
    }
    let factor = (1.0 - allowance(4 * quads)) / f32::sqrt(squared + 1e-30);
    for quad in range_stepped(unit, quads, NODE_SAMPLE) {
        directions[first + quad] *= Quad::new(factor);
    }
    check_loops(alarm);
}

/// The mean of the units' values. The whole cube must call it.
#[cube]
fn mean(values: &mut SharedMemory<f32>, own: f32) -> f32 {
    values[UNIT_POS as usize] = own;
    sync_cube();
    let mut sum = 0.0f32.runtime();
    for unit in 0..NODE_SAMPLE {
        sum += values[unit];
    }
    sync_cube();
    sum / comptime!(NODE_SAMPLE as f32)
}

/// Gives each place its key: its node, and how far along the node's direction its point is.
#[cube(launch)]
fn project<F: Float + CubeElement, N: Size>(
    frames: &Frames<F, N>,
    shape: &Shape,
    height: usize,
    order: &Array<u32>,
    directions: &Array<Quad>,
    keys: &mut Array<Vector<f32, Const<2>>>,
) {
    if ABSOLUTE_POS < order.len() {
        let (point, cell) = (order[ABSOLUTE_POS] as usize, cell_at(shape, ABSOLUTE_POS, height));
        let mut along = f32::cast_from(point);
        if height > 0 {
            let first = node_above(cell, height) * frames.quads;
            along = 0.0;
            for quad in 0..frames.quads {
                let framed = framed_quad::<F, N>(frames, 0usize, point, quad);
                along = add_product(along, directions[first + quad], framed);
            }
        }
        keys[ABSOLUTE_POS] = pair::<f32>(f32::cast_from(cell >> height), along);
    }
}

/// Each cube splits one node. Each child has from a third to twice its even share of
/// all the panels, and within that the split is where the points are sparsest, and near their middle.
#[cube(launch)]
fn split(shape: &mut Shape, height: usize, sorted_keys: &Array<f32>, splits: &mut Array<f32>) {
    let (cell, unit) = (CUBE_POS << height, UNIT_POS as usize);
    let (start, end) =
        (shape.starts[cell] as usize, shape.starts[(CUBE_POS + 1) << height] as usize);
    let share = ((shape.points + PANEL - 1) / PANEL) >> (shape.levels + 1 - height);
    let most = 2 * share + 1;
    let least = min(max(max(end - start, most) - most, (share + 2) / 3), (end - start) / 2);
    // The bits of the best score, and the first panel that has it.
    let best = SharedMemory::<Atomic<u32>>::new(2usize);
    if unit == 0 {
        best[0].store(0);
        best[1].store(u32::MAX);
    }
    let mut own = 0.0f32.runtime();
    let mut chosen = (start + end) / 2;
    for panel in range_stepped(start + least + unit, end - least + 1, UNITS) {
        let (before, after) =
            (panel * PANEL - PANEL / 2, min(panel * PANEL + PANEL / 2, shape.points - 1));
        let balance = f32::cast_from(panel - start) * f32::cast_from(end - panel);
        let score = f32::sqrt(sorted_keys[2 * after + 1] - sorted_keys[2 * before + 1]) * balance;
        chosen = select(score > own, panel, chosen);
        own = max(own, score);
    }
    sync_cube();
    best[0].fetch_max(u32::reinterpret(own));
    sync_cube();
    if best[0].load() == u32::reinterpret(own) {
        best[1].fetch_min(chosen as u32);
    }
    sync_cube();
    if unit == 0 {
        let (node, panel) = (node_above(cell, height), best[1].load());
        shape.starts[node] = panel;
        splits[node] = sorted_keys[2 * panel as usize * PANEL + 1];
    }
}
