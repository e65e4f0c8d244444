//! Nearest neighbours, by the tree.

use cubecl::prelude::*;

use super::walk::{Nodes, Worth, distance_to, end_site, first_site, next_leaf, seeker, start};
use crate::device::check_loops;
use crate::key::{Graph, far};
use crate::neighbours::{Heaps, offer};
use crate::search::Batch;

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
        let own = batch.sites[batch.first + ABSOLUTE_POS] as usize;
        let seeker = seeker::<F>(graph, own);
        let mut walk = start::<F>(nodes, own, columns);
        let mut top = far::<F>();
        loop {
            if !next_leaf::<F>(&mut walk, nodes, &seeker, &top, comptime!(Worth::Nearer)) {
                break;
            }
            let first = first_site::<F>(nodes, walk.node);
            for site in first..end_site::<F>(nodes, first) {
                let distance = distance_to::<F>(&walk, nodes, site);
                offer::<F>(heaps, graph, own, site as u32, distance, &mut top, false);
            }
        }
        check_loops(alarm);
    }
}
