//! One query's walk through the tree. It needs no stack, only a bit for each level.

use cubecl::prelude::*;
use spanwood_core::{LEAF, Norm};

use crate::neighbours::key::{Graph, Key, before, key};
use crate::points::distance::extend;

/// A tree, numbered as [`LEAF`] describes, and its points.
#[derive(CubeType, CubeLaunch)]
pub struct Nodes<F: Float> {
    pub coordinates: Array<F>,
    /// For each node, its least coordinates and then its greatest.
    pub boxes: Array<F>,
    /// The least core distance below each node.
    pub least_cores: Array<F>,
    /// The component that holds all of a node's points, if one does.
    pub owners: Array<u32>,
    pub points: usize,
    pub leaves: usize,
    /// The first node of the deepest level.
    pub deepest: usize,
    #[cube(comptime)]
    norm: Norm,
}

/// The first point of a leaf node.
#[cube]
pub fn first_point<F: Float>(nodes: &Nodes<F>, node: usize) -> usize {
    (node + select(node < nodes.deepest, nodes.leaves, 0usize) - nodes.deepest) * LEAF
}

/// One past the last point of the leaf that starts at `first`.
#[cube]
pub fn end_point<F: Float>(nodes: &Nodes<F>, first: usize) -> usize {
    min(first + LEAF, nodes.points)
}

/// A query, and how far it has come.
#[derive(CubeType)]
pub struct Walk<F: Float> {
    query: Array<F>,
    /// The node last looked at, or 0 before the root.
    pub node: usize,
    /// Bit `i` is set if the sibling of the ancestor `i` levels up is still to be looked at.
    trail: u32,
    #[cube(comptime)]
    columns: usize,
}

/// What makes a node worth entering, beside its distance.
#[derive(CubeType)]
pub struct Query<F: Float> {
    pub core: F,
    pub gain: F,
    pub component: u32,
}

#[cube]
pub fn query_of<F: Float + CubeElement>(graph: &Graph<F>, point: usize) -> Query<F> {
    Query::<F> { core: graph.cores[point], gain: graph.gain, component: graph.components[point] }
}

/// A query for which only distances count.
#[cube]
pub fn plain_query<F: Float>() -> Query<F> {
    Query::<F> { core: F::new(0.0), gain: F::new(1.0), component: 0u32.runtime() }
}

#[cube]
pub fn start<F: Float>(nodes: &Nodes<F>, point: usize, #[comptime] columns: usize) -> Walk<F> {
    let mut query = Array::<F>::new(columns);
    #[unroll]
    for column in 0..columns {
        query[column] = nodes.coordinates[point * columns + column];
    }
    Walk::<F> { query, node: 0usize.runtime(), trail: 0u32.runtime(), columns }
}

/// The one distance from the query to a point.
#[cube]
pub fn distance_to<F: Float>(walk: &Walk<F>, nodes: &Nodes<F>, point: usize) -> F {
    let mut sum = F::new(0.0);
    #[unroll]
    for column in 0..walk.columns {
        let step = walk.query[column] - nodes.coordinates[point * walk.columns + column];
        sum = extend::<F>(sum, step, nodes.norm);
    }
    sum
}

/// The one distance to the nearest point of a node's box. Rounding never reverses an order, so it
/// is at most the computed distance to anything inside, with no allowance for error.
#[cube]
fn gap<F: Float>(walk: &Walk<F>, nodes: &Nodes<F>, node: usize) -> F {
    let mut sum = F::new(0.0);
    #[unroll]
    for column in 0..walk.columns {
        let at = 2 * node * walk.columns + column;
        let value = walk.query[column];
        let step = value - min(max(value, nodes.boxes[at]), nodes.boxes[at + walk.columns]);
        sum = extend::<F>(sum, step, nodes.norm);
    }
    sum
}

/// What a node must be able to hold, beside a limit, to be entered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pruning {
    /// A nearer point.
    Nearer,
    /// One that is no farther.
    NoFarther,
    /// An outsider with a lower key.
    Cheaper,
    /// One with a key that is no higher.
    NoCostlier,
}

/// Moves to the next leaf that is worth entering, nearer children first. Returns whether there is one.
#[cube]
pub fn next_leaf<F: Float>(
    walk: &mut Walk<F>,
    nodes: &Nodes<F>,
    query: &Query<F>,
    limit: &Key<F>,
    #[comptime] pruning: Pruning,
) -> bool {
    let mut wanted = false.runtime();
    loop {
        let mut distance = F::new(0.0);
        if wanted {
            let left = gap::<F>(walk, nodes, 2 * walk.node);
            let right = gap::<F>(walk, nodes, 2 * walk.node + 1);
            walk.node = 2 * walk.node + usize::cast_from(right < left);
            walk.trail = 2 * walk.trail + 1;
            distance = min(left, right);
        } else if walk.node == 0 {
            walk.node = 1;
        } else {
            if walk.trail == 0 {
                break;
            }
            let levels = u32::trailing_zeros(walk.trail);
            walk.node = (walk.node >> levels as usize) ^ 1;
            walk.trail = (walk.trail >> levels) ^ 1;
            distance = gap::<F>(walk, nodes, walk.node);
        }
        if comptime!(pruning == Pruning::Cheaper || pruning == Pruning::NoCostlier) {
            let least =
                key::<F>(max(query.core, nodes.least_cores[walk.node]), distance, query.gain);
            let within = if comptime!(pruning == Pruning::Cheaper) {
                before::<F>(&least, limit)
            } else {
                !before::<F>(limit, &least)
            };
            wanted = within && nodes.owners[walk.node] != query.component;
        } else if comptime!(pruning == Pruning::Nearer) {
            wanted = distance < limit.distance;
        } else {
            wanted = distance <= limit.distance;
        }
        if wanted && walk.node >= nodes.leaves {
            break;
        }
    }
    wanted
}
