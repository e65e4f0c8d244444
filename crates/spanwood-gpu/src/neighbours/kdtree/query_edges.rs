//! The cheapest edge from a query that is not among the points, by the tree.

use cubecl::prelude::*;

use super::walk::{Nodes, Pruning, candidates, distance_to, next_leaf, query_of, start, take};
use crate::device::check_loops;
use crate::neighbours::Batch;
use crate::neighbours::heaps::{Heaps, edge_key, heap_of, offer_edge};
use crate::neighbours::key::{Graph, far};
use crate::points::distance::Rows;

#[cube(launch)]
pub fn cheapest<F: Float + CubeElement, N: Size>(
    nodes: &Nodes<F>,
    rows: &Rows<F, N>,
    graph: &Graph<F>,
    batch: &Batch,
    best: &mut Heaps<F>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS < batch.count {
        let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
        let query = query_of::<F>(graph, own);
        let heap = heap_of::<F>(best, batch, ABSOLUTE_POS);
        let mut walk = start::<F>(nodes, own);
        let mut top = far::<F>();
        loop {
            if !next_leaf::<F>(&mut walk, nodes, &query, &top, comptime!(Pruning::NoCostlier)) {
                break;
            }
            let mut near = candidates::<F>(&walk, nodes, query.gain, top.reach);
            while near.bits != 0 {
                let point = take(&mut near);
                let distance = distance_to::<F>(&walk, nodes, point);
                let key = edge_key::<F>(graph, own, point as u32, distance);
                offer_edge::<F, N>(best, rows, heap, point as u32, &key, &mut top);
            }
        }
        check_loops(alarm);
    }
}
