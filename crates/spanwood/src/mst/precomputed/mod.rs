//! Spanning trees from distances that the caller gives.
//!
//! A dense matrix is read a row at a time by Prim's algorithm, since a list of its edges would be
//! several times its size. A sparse one's pairs, sorted by distance, go to the spanning forest with
//! reachability for weight. Ties there go to the earlier edge, so that is the order of the keys.

mod dense;
mod matrix;
pub mod sparse;

pub(crate) use dense::spanning_tree;
pub(crate) use matrix::Matrix;
use spanwood_core::{Edge, Metric, ReachabilityTree, RowMap, Unit};

use super::spanning_tree::SpanningTree;

/// The tree whose nodes are these of `count` rows. Its keys are in the caller's own units.
fn assemble(
    rows: Vec<u32>,
    cores: Vec<f64>,
    edges: Vec<Edge<f64>>,
    count: usize,
    weights: Option<&[u32]>,
) -> SpanningTree {
    let row_map = RowMap {
        repeats: Vec::new(),
        missing: Vec::new(),
        infinite: Vec::new(),
        empty: Vec::new(),
        largest_row: 0,
        unit: Unit::new(Metric::Precomputed, 0),
    };
    SpanningTree::new(&ReachabilityTree { cores, edges, rows }, &row_map, count, weights)
}
