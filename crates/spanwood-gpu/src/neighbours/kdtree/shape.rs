//! Which points lie below which node. It follows from their number alone.

use cubecl::prelude::*;
use spanwood_core::LEAF;

/// The points of a plane, or of several: two sibling leaves.
const PAIR: usize = 2 * LEAF;

/// A tree that is numbered as [`LEAF`] describes. The leaves are even in number, so that every
/// [`PAIR`] of points has one parent, and the last leaf may be empty.
#[derive(Clone, Copy)]
pub struct TreeShape {
    pub points: usize,
    pub leaves: usize,
    /// The depth of the deepest leaves.
    pub height: usize,
}

impl TreeShape {
    pub fn new(points: usize) -> Self {
        let leaves = 2 * points.div_ceil(PAIR);
        Self { points, leaves, height: leaves.next_power_of_two().ilog2() as usize }
    }

    pub fn arg<R: Runtime>(self) -> ShapeLaunch<R> {
        ShapeLaunch::new(self.points, self.leaves, self.height)
    }
}

/// [`TreeShape`], in a kernel.
///
/// A *slot* is a place for a node at the deepest level. A leaf above that level takes two.
#[derive(CubeType, CubeLaunch)]
pub struct Shape {
    pub points: usize,
    pub leaves: usize,
    pub height: usize,
}

/// The first node of a level.
#[cube]
pub fn first_node(depth: usize) -> usize {
    1usize.runtime() << depth
}

/// The first point of a leaf node.
#[cube]
pub fn first_point(shape: &Shape, node: usize) -> usize {
    let deepest = first_node(shape.height);
    (node + select(node < deepest, shape.leaves, 0usize) - deepest) * LEAF
}

/// The first point below a node, which is given by its place in its level, or the end of them all.
#[cube]
pub fn start_of(shape: &Shape, depth: usize, place: usize) -> usize {
    let (slot, deep) = (place << (shape.height - depth), deep_leaves(shape));
    min(min(slot, (slot + deep) / 2) * LEAF, shape.points)
}

/// The place in its level of the node above a point.
#[cube]
pub fn place_above(shape: &Shape, depth: usize, point: usize) -> usize {
    let leaf = point / LEAF;
    (2 * leaf - min(leaf, deep_leaves(shape))) >> (shape.height - depth)
}

#[cube]
fn deep_leaves(shape: &Shape) -> usize {
    2 * shape.leaves - first_node(shape.height)
}
