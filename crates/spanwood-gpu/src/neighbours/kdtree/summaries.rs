//! What each node holds of the points below it: their box, and their least core distances.

use cubecl::prelude::*;
use spanwood_core::{LEAF, NONE};

use super::shape::{Shape, first_node, first_point};
use crate::neighbours::key::Graph;

/// The levels of the subtree that one cube summarises. It has a unit for each node of the lowest.
pub const LEVELS: usize = 8;

/// The points of a leaf. An empty one borrows the last of the one before.
#[cube]
fn points_of(shape: &Shape, leaf: usize) -> (usize, usize) {
    let first = first_point(shape, leaf);
    (min(first, shape.points - 1), min(first + LEAF, shape.points))
}

/// This unit's node, at some levels above the lowest of its cube's subtree; or 0 if it has none.
#[cube]
fn node_at(shape: &Shape, lowest: usize, rise: usize) -> usize {
    let width = first_node(min(lowest, LEVELS - 1)) >> rise;
    let (first, place) = (first_node(lowest) >> rise, CUBE_POS * width + UNIT_POS as usize);
    let exists = (UNIT_POS as usize) < width && place < first && first + place < 2 * shape.leaves;
    select(exists, first + place, 0usize)
}

/// Finds the boxes of the nodes at depth `lowest` and just above.
#[cube(launch)]
pub fn find_boxes<F: Float>(
    shape: &Shape,
    lowest: usize,
    coordinates: &Array<F>,
    columns: usize,
    boxes: &mut Array<F>,
) {
    for rise in 0..LEVELS {
        let node = node_at(shape, lowest, rise);
        for column in 0..select(node > 0, columns, 0usize) {
            let mut low = F::max_value();
            let mut high = F::min_value();
            if node >= shape.leaves {
                let (first, end) = points_of(shape, node);
                for point in first..end {
                    low = min(low, coordinates[point * columns + column]);
                    high = max(high, coordinates[point * columns + column]);
                }
            } else {
                for child in 2 * node..2 * node + 2 {
                    low = min(low, boxes[2 * (child * columns + column)]);
                    high = max(high, boxes[2 * (child * columns + column) + 1]);
                }
            }
            boxes[2 * (node * columns + column)] = low;
            boxes[2 * (node * columns + column) + 1] = high;
        }
        sync_storage();
    }
}

/// The least core distance of some points, that point's component, and the least outside it.
#[derive(CubeType)]
struct LeastCores<F: Float> {
    least: F,
    owner: u32,
    outside: F,
}

#[cube]
fn include<F: Float>(all: &mut LeastCores<F>, least: F, owner: u32, outside: F) {
    let is_lower = least < all.least;
    let of_other = select(is_lower, min(outside, all.least), min(all.outside, least));
    all.outside = select(owner == all.owner, min(all.outside, outside), of_other);
    all.owner = select(is_lower, owner, all.owner);
    all.least = min(all.least, least);
}

/// Finds the [`LeastCores`] of the nodes at depth `lowest` and just above.
#[cube(launch)]
pub fn find_least_cores<F: Float + CubeElement>(
    shape: &Shape,
    lowest: usize,
    graph: &Graph<F>,
    cores: &mut Array<F>,
    owners: &mut Array<u32>,
) {
    for rise in 0..LEVELS {
        let (node, far) = (node_at(shape, lowest, rise), F::max_value());
        if node > 0 {
            let mut all = LeastCores::<F> {
                least: F::max_value(),
                owner: NONE.runtime(),
                outside: F::max_value(),
            };
            if node >= shape.leaves {
                let (first, end) = points_of(shape, node);
                for point in first..end {
                    include::<F>(&mut all, graph.cores[point], graph.components[point], far);
                }
            } else {
                for child in 2 * node..2 * node + 2 {
                    include::<F>(&mut all, cores[2 * child], owners[child], cores[2 * child + 1]);
                }
            }
            cores[2 * node] = all.least;
            cores[2 * node + 1] = all.outside;
            owners[node] = all.owner;
        }
        sync_storage();
    }
}
