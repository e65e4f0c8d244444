//! Nearest neighbours, by the tree.

use cubecl::prelude::*;

use super::walk::{Nodes, Pruning, distance_to, end_point, first_point, next_leaf, seeker, start};
use crate::device::check_loops;
use crate::neighbours::Batch;
use crate::neighbours::heaps::{Heaps, offer};
use crate::neighbours::key::{Graph, far};

#[cube(launch)]
pub fn nearest<F: Float + CubeElement>(
    nodes: &Nodes<F>,
    graph: &Graph<F>,
    batch: &Batch,
    heaps: &mut Heaps<F>,
    alarm: &mut Array<u32>,
    #[comptime] columns: usize,
) {
    if ABSOLUTE_POS < batch.count {
        let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
        let seeker = seeker::<F>(graph, own);
        let mut walk = start::<F>(nodes, own, columns);
        let mut top = far::<F>();
        loop {
            if !next_leaf::<F>(&mut walk, nodes, &seeker, &top, comptime!(Pruning::Nearer)) {
                break;
            }
            let first = first_point::<F>(nodes, walk.node);
            for point in first..end_point::<F>(nodes, first) {
                let distance = distance_to::<F>(&walk, nodes, point);
                offer::<F>(heaps, graph, own, point as u32, distance, &mut top, false);
            }
        }
        check_loops(alarm);
    }
}
