//! Spanning trees from distances that the caller gives.

mod dense;
mod matrix;
mod sparse;

pub(super) use dense::spanning_tree;
pub(super) use matrix::Matrix;
use spanwood_core::{Edge, Metric, ReachabilityTree, Roster, Unit};

use super::SpanningTree;

/// The tree whose nodes are these of `count` rows. Its keys are in the caller's own units.
fn assemble(
    rows: Vec<u32>,
    cores: Vec<f64>,
    edges: Vec<Edge<f64>>,
    count: usize,
    weights: Option<&[u32]>,
) -> SpanningTree {
    let roster = Roster {
        repeats: Vec::new(),
        missing: Vec::new(),
        infinite: Vec::new(),
        largest_row: 0,
        unit: Unit::new(Metric::Precomputed, 0),
    };
    SpanningTree::new(ReachabilityTree { cores, edges, rows }, roster, count, weights)
}
