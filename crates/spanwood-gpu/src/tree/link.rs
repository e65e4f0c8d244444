//! The cheapest edge from a point that is not among the sites, by the tree.

use cubecl::prelude::*;

use super::walk::{Nodes, Worth, distance_to, end_site, first_site, next_leaf, seeker, start};
use crate::device::check_loops;
use crate::distance::Rows;
use crate::key::{Graph, far};
use crate::neighbours::{Heaps, offer_link, rank};
use crate::search::Batch;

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
        let own = batch.sites[batch.first + ABSOLUTE_POS] as usize;
        let seeker = seeker::<F>(graph, own);
        let mut walk = start::<F>(nodes, own, columns);
        let mut top = far::<F>();
        loop {
            if !next_leaf::<F>(&mut walk, nodes, &seeker, &top, comptime!(Worth::NoDearer)) {
                break;
            }
            let first = first_site::<F>(nodes, walk.node);
            for site in first..end_site::<F>(nodes, first) {
                let key =
                    rank::<F>(graph, own, site as u32, distance_to::<F>(&walk, nodes, site), true);
                offer_link::<F, N>(best, rows, own, site as u32, &key, &mut top);
            }
        }
        check_loops(alarm);
    }
}
