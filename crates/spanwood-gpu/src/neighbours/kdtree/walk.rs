//! A query's walk through the tree. It needs no stack, only a bit for each level.
//!
//! Queries that lie close together walk as a *packet*: the units of a plane vote, and all enter a node
//! that any of them wants. They visit more nodes, but never part ways, and each load serves them all.

use cubecl::prelude::*;
use spanwood_core::{LEAF, Norm};

use super::projection::{ErrorBound, error_bound, lower_bound};
use super::shape::{Shape, first_point};
use crate::neighbours::key::{Graph, Key, assign, before, far, key};
use crate::points::distance::{between, extend};

/// A tree and its points.
#[derive(CubeType, CubeLaunch)]
pub struct Nodes<F: Float> {
    /// The points' own, or their projections.
    pub coordinates: Array<F>,
    /// The same buffer, which reaches to the end of the last leaf.
    quads: Array<Vector<F, Const<4>>>,
    /// For each node and column, the least coordinate and the greatest.
    boxes: Array<Vector<F, Const<2>>>,
    /// For each node, the least core distance below it, and the least outside that point's component.
    least_cores: Array<Vector<F, Const<2>>>,
    /// That component.
    owners: Array<u32>,
    pub shape: Shape,
    /// If the tree is of projections, the points' own rows, which have that many vectors.
    rows: Array<Vector<F, Const<4>>>,
    row_quads: usize,
    #[cube(comptime)]
    pub is_projected: bool,
    #[cube(comptime)]
    pub columns: usize,
    #[cube(comptime)]
    norm: Norm,
    /// Whether the queries walk in packets.
    #[cube(comptime)]
    in_packets: bool,
}

/// A query, and how far it has come.
#[derive(CubeType)]
pub struct Walk<F: Float> {
    point: usize,
    query: Array<F>,
    error: ErrorBound<F>,
    /// The node last looked at, or 0 before the root.
    node: usize,
    /// Bit `i` is set if the sibling of the ancestor `i` levels up is still to be looked at.
    trail: u32,
    /// Once it has ended, no edge to an outsider has a lower reachability, if it is pruned by keys.
    pub least_reach: F,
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
pub fn start<F: Float>(nodes: &Nodes<F>, point: usize) -> Walk<F> {
    let mut query = Array::<F>::new(nodes.columns);
    let mut squared_length = F::new(0.0);
    #[unroll]
    for column in 0..nodes.columns {
        query[column] = nodes.coordinates[point * nodes.columns + column];
        if comptime!(nodes.is_projected) {
            squared_length += query[column] * query[column];
        }
    }
    Walk::<F> {
        point,
        query,
        error: error_bound::<F>(squared_length, nodes.row_quads),
        node: 0usize.runtime(),
        trail: 0u32.runtime(),
        least_reach: F::max_value(),
    }
}

/// The one distance from the query to a point.
#[cube]
pub fn distance_to<F: Float>(walk: &Walk<F>, nodes: &Nodes<F>, point: usize) -> F {
    let mut sum = F::new(0.0);
    if comptime!(nodes.is_projected) {
        sum = between(&nodes.rows, walk.point, &nodes.rows, point, nodes.row_quads);
    } else {
        #[unroll]
        for column in 0..nodes.columns {
            let step = walk.query[column] - nodes.coordinates[point * nodes.columns + column];
            sum = extend::<F>(sum, step, nodes.norm);
        }
    }
    sum
}

/// About the most that any point's squared distances can be above their lower bounds.
#[cube]
pub fn worst_error<F: Float>(nodes: &Nodes<F>) -> F {
    let mut error = F::new(0.0);
    if comptime!(nodes.is_projected) {
        let mut squared_length = F::new(0.0);
        let mut largest = F::new(0.0);
        #[unroll]
        for column in 0..nodes.columns {
            // The root has no box, so these are its children's.
            let (left, right) =
                (nodes.boxes[2 * nodes.columns + column], nodes.boxes[3 * nodes.columns + column]);
            largest = max(max(left[1], right[1]), -min(left[0], right[0]));
            squared_length += largest * largest;
        }
        // The last column has the residuals.
        error = largest + error_bound::<F>(squared_length, nodes.row_quads).absolute;
    }
    error * error
}

/// Whether one of the [`candidates`] for a squared radius is within it.
#[cube]
pub fn is_in_reach<F: Float>(walk: &Walk<F>, nodes: &Nodes<F>, point: usize, radius: F) -> bool {
    if comptime!(nodes.is_projected) {
        distance_to::<F>(walk, nodes, point) <= radius
    } else {
        true.runtime()
    }
}

/// At most the one distance, given that in the tree's coordinates.
#[cube]
fn at_least<F: Float>(walk: &Walk<F>, nodes: &Nodes<F>, sum: F) -> F {
    if comptime!(nodes.is_projected) { lower_bound::<F>(&walk.error, sum) } else { sum }
}

/// A lower bound on the distances into a node's box. Rounding never reverses an order, so only a
/// projection needs an allowance for error.
#[cube]
fn gap<F: Float>(walk: &Walk<F>, nodes: &Nodes<F>, node: usize) -> F {
    let mut sum = F::new(0.0);
    #[unroll]
    for column in 0..nodes.columns {
        let (value, ends) = (walk.query[column], nodes.boxes[node * nodes.columns + column]);
        sum = extend::<F>(sum, value - min(max(value, ends[0]), ends[1]), nodes.norm);
    }
    at_least::<F>(walk, nodes, sum)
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

impl Pruning {
    fn is_by_key(self) -> bool {
        matches!(self, Self::Cheaper | Self::NoCostlier)
    }
}

/// The limit of a walk that has no use for anything beyond a squared radius.
#[cube]
pub fn within<F: Float>(radius: F) -> Key<F> {
    let mut limit = far::<F>();
    assign::<F>(&mut limit, &Key::<F> { reach: radius, distance: radius });
    limit
}

/// Lowers a limit below everything. The query stays in its packet, and wants no more nodes.
#[cube]
pub fn stop<F: Float>(limit: &mut Key<F>) {
    limit.reach = F::new(-1.0);
    limit.distance = F::new(-1.0);
}

/// A lower bound on the keys of the query's edges into a node, or on its distances.
#[cube]
fn bound<F: Float>(
    walk: &Walk<F>,
    nodes: &Nodes<F>,
    query: &Query<F>,
    node: usize,
    #[comptime] pruning: Pruning,
) -> Key<F> {
    let distance = gap::<F>(walk, nodes, node);
    if comptime!(pruning.is_by_key()) {
        let cores = nodes.least_cores[node];
        let core = select(nodes.owners[node] == query.component, cores[1], cores[0]);
        key::<F>(max(query.core, core), distance, query.gain)
    } else {
        Key::<F> { reach: distance, distance }
    }
}

#[cube]
fn is_within<F: Float>(bound: &Key<F>, limit: &Key<F>, #[comptime] pruning: Pruning) -> bool {
    match pruning {
        Pruning::Nearer => bound.distance < limit.distance,
        Pruning::NoFarther => bound.distance <= limit.distance,
        Pruning::Cheaper => before::<F>(bound, limit),
        Pruning::NoCostlier => !before::<F>(limit, bound),
    }
}

/// Whether any query of the packet says so.
#[cube]
fn any(vote: bool, #[comptime] in_packets: bool) -> bool {
    if comptime!(in_packets) { plane_any(vote) } else { vote }
}

/// How many do.
#[cube]
fn votes(vote: bool, #[comptime] in_packets: bool) -> u32 {
    if comptime!(in_packets) {
        let bits = plane_ballot(vote);
        bits[0].count_ones() + bits[1].count_ones() + bits[2].count_ones() + bits[3].count_ones()
    } else {
        u32::cast_from(vote)
    }
}

/// Takes a bound on the walk's node into its least reach, unless that node's children will give theirs.
#[cube]
fn note<F: Float>(walk: &mut Walk<F>, nodes: &Nodes<F>, enters: bool, reach: F) {
    if !enters || walk.node >= nodes.shape.leaves {
        walk.least_reach = min(walk.least_reach, reach);
    }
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
    let mut enters = walk.node == 0;
    walk.node = max(walk.node, 1);
    loop {
        if enters {
            let left = bound::<F>(walk, nodes, query, 2 * walk.node, pruning);
            let right = bound::<F>(walk, nodes, query, 2 * walk.node + 1, pruning);
            let wants_left = is_within::<F>(&left, limit, pruning);
            let wants_right = is_within::<F>(&right, limit, pruning);
            let prefers_right = wants_right && (!wants_left || right.distance < left.distance);
            let for_right = votes(prefers_right, nodes.in_packets);
            let for_left = votes(wants_left && !prefers_right, nodes.in_packets);
            let goes_right = for_right > for_left;
            let returns = any(select(goes_right, wants_left, wants_right), nodes.in_packets);
            enters = for_left + for_right > 0;
            walk.node = 2 * walk.node + usize::cast_from(goes_right);
            walk.trail = 2 * walk.trail + u32::cast_from(returns);
            note::<F>(walk, nodes, enters, select(goes_right, right.reach, left.reach));
            if !returns {
                let other = select(goes_right, left.reach, right.reach);
                walk.least_reach = min(walk.least_reach, other);
            }
        } else {
            if walk.trail == 0 {
                break;
            }
            let levels = u32::trailing_zeros(walk.trail);
            walk.node = (walk.node >> levels as usize) ^ 1;
            walk.trail = (walk.trail >> levels) ^ 1;
            let least = bound::<F>(walk, nodes, query, walk.node, pruning);
            enters = any(is_within::<F>(&least, limit, pruning), nodes.in_packets);
            note::<F>(walk, nodes, enters, least.reach);
        }
        if enters && walk.node >= nodes.shape.leaves {
            break;
        }
    }
    enters
}

/// Some points of a leaf: bit `i` stands for point `first + i`.
#[derive(CubeType)]
pub struct Candidates {
    first: usize,
    pub bits: u32,
}

/// The points of the walk's leaf whose distance times the gain is at most `reach`. A tree of
/// projections may give others too.
///
/// Each unit then takes its own in turn, so a plane spends as many turns as the unit that has most.
#[cube]
pub fn candidates<F: Float>(walk: &Walk<F>, nodes: &Nodes<F>, gain: F, reach: F) -> Candidates {
    let first = first_point(&nodes.shape, walk.node);
    let mut bits = 0u32.runtime();
    for quad in 0..LEAF / 4 {
        let mut near = 0u32.runtime();
        let mut values = Array::<Vector<F, Const<4>>>::new(nodes.columns);
        #[unroll]
        for part in 0..nodes.columns {
            values[part] = nodes.quads[(first / 4 + quad) * nodes.columns + part];
        }
        #[unroll]
        for point in 0..4usize {
            let mut sum = F::new(0.0);
            #[unroll]
            for column in 0..nodes.columns {
                let at = comptime!(point * nodes.columns + column);
                let part = values[comptime!(at / 4)];
                sum = extend::<F>(sum, walk.query[column] - part[comptime!(at % 4)], nodes.norm);
            }
            let is_near = at_least::<F>(walk, nodes, sum) * gain <= reach;
            near |= select(is_near, comptime!(1u32 << point), 0u32);
        }
        bits |= near << (4 * quad) as u32;
    }
    let count = min(LEAF, nodes.shape.points - min(first, nodes.shape.points));
    Candidates { first, bits: bits & ((1u32.runtime() << count as u32) - 1) }
}

/// Takes the first of the candidates, of which there must be one.
#[cube]
pub fn take(candidates: &mut Candidates) -> usize {
    let point = candidates.first + u32::trailing_zeros(candidates.bits) as usize;
    candidates.bits &= candidates.bits - 1;
    point
}
