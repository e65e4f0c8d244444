//! The cheapest edge from a query that is not among the points, by the tree.

use cubecl::prelude::*;

use super::walk::{Nodes, Pruning, distance_to, end_point, first_point, next_leaf, seeker, start};
use crate::device::check_loops;
use crate::neighbours::Batch;
use crate::neighbours::heaps::{Heaps, offer_link, rank};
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
    #[comptime] columns: usize,
) {
    if ABSOLUTE_POS < batch.count {
        let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
        let seeker = seeker::<F>(graph, own);
        let mut walk = start::<F>(nodes, own, columns);
        let mut top = far::<F>();
        loop {
            if !next_leaf::<F>(&mut walk, nodes, &seeker, &top, comptime!(Pruning::NoDearer)) {
                break;
            }
            let first = first_point::<F>(nodes, walk.node);
            for point in first..end_point::<F>(nodes, first) {
                let key = rank::<F>(
                    graph,
                    own,
                    point as u32,
                    distance_to::<F>(&walk, nodes, point),
                    true,
                );
                offer_link::<F, N>(best, rows, own, point as u32, &key, &mut top);
            }
        }
        check_loops(alarm);
    }
}
