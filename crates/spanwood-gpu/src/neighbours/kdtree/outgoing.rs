//! Each component's cheapest outgoing edge, by the tree.
//!
//! The units of a component share the least reachability found so far, as a 32-bit code that is
//! rounded up. It only prunes: the winner is chosen afterwards, from whole keys.

use cubecl::prelude::*;
use spanwood_core::NONE;

use super::walk::{
    Nodes, Pruning, distance_to, end_point, first_point, next_leaf, query_of, start,
};
use crate::device::check_loops;
use crate::neighbours::Batch;
use crate::neighbours::heaps::edge_key;
use crate::neighbours::key::{Graph, Key, assign, before, far, load, store};
use crate::neighbours::outgoing::BestEdges;

/// Fills in the least core distance and the owner of the nodes of one level.
#[cube(launch)]
pub fn summarise<F: Float + CubeElement>(
    graph: &Graph<F>,
    from: usize,
    to: usize,
    nodes: &mut Nodes<F>,
) {
    let node = from + ABSOLUTE_POS;
    if node >= to {
        terminate!();
    }
    if node < nodes.leaves {
        let owner = nodes.owners[2 * node];
        nodes.least_cores[node] = min(nodes.least_cores[2 * node], nodes.least_cores[2 * node + 1]);
        nodes.owners[node] = select(owner == nodes.owners[2 * node + 1], owner, NONE);
    } else {
        let first = first_point::<F>(nodes, node);
        let mut least = graph.cores[first];
        let mut owner = graph.components[first];
        for point in first..end_point::<F>(nodes, first) {
            least = min(least, graph.cores[point]);
            owner = select(owner == graph.components[point], owner, NONE);
        }
        nodes.least_cores[node] = least;
        nodes.owners[node] = owner;
    }
}

/// Gives every component a first bound, from the edges between points that are next in order.
/// Without it, all the units of a component that knows no outsider would start with none.
#[cube(launch)]
pub fn first_bounds<F: Float + CubeElement>(
    nodes: &Nodes<F>,
    graph: &Graph<F>,
    reaches: &mut Array<Atomic<u32>>,
    #[comptime] columns: usize,
) {
    let point = ABSOLUTE_POS;
    if point + 1 < nodes.points {
        if graph.components[point] != graph.components[point + 1] {
            let distance = distance_to::<F>(&start::<F>(nodes, point, columns), nodes, point + 1);
            let key = edge_key::<F>(graph, point, point as u32 + 1, distance);
            publish::<F>(&reaches[graph.components[point] as usize], key.reach);
            publish::<F>(&reaches[graph.components[point + 1] as usize], key.reach);
        }
    }
}

/// Looks for an outsider that beats all that the query's component knows.
#[cube(launch)]
pub fn cheapest_outgoing<F: Float + CubeElement>(
    nodes: &Nodes<F>,
    graph: &Graph<F>,
    batch: &Batch,
    bounds: &Array<F>,
    reaches: &mut Array<Atomic<u32>>,
    best: &mut BestEdges<F>,
    alarm: &mut Array<u32>,
    #[comptime] columns: usize,
) {
    if ABSOLUTE_POS >= batch.count {
        terminate!();
    }
    let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
    let query = query_of::<F>(graph, own);
    let mut walk = start::<F>(nodes, own, columns);
    let mut limit = far::<F>();
    assign::<F>(&mut limit, &load::<F>(bounds, query.component as usize));
    let shared = &reaches[query.component as usize];
    for leaf in 0..nodes.leaves {
        // An atomic load queues behind those of the whole component, so it is not made often.
        if leaf % 8 == 0 {
            tighten::<F>(&mut limit, shared.load());
        }
        if !next_leaf::<F>(&mut walk, nodes, &query, &limit, comptime!(Pruning::Cheaper)) {
            break;
        }
        let first = first_point::<F>(nodes, walk.node);
        for point in first..end_point::<F>(nodes, first) {
            let key =
                edge_key::<F>(graph, own, point as u32, distance_to::<F>(&walk, nodes, point));
            if before::<F>(&key, &limit) && graph.components[point] != query.component {
                assign::<F>(&mut limit, &key);
                best.picks[own] = point as u32;
                store::<F>(&mut best.keys, own, &key);
                publish::<F>(shared, key.reach);
            }
        }
    }
    if before::<F>(&load::<F>(&best.floors, own), &limit) {
        store::<F>(&mut best.floors, own, &limit);
    }
    check_loops(alarm);
}

/// Shares a reachability: the top 32 bits of a non-negative float order as it does.
#[cube]
fn publish<F: Float>(shared: &Atomic<u32>, reach: F) {
    let size = F::type_size();
    let code = if comptime!(size == 4) {
        u32::reinterpret(reach)
    } else {
        (u64::reinterpret(reach) >> 32) as u32 + 1
    };
    shared.fetch_min(code);
}

/// Lowers a limit to just after every key of a shared reachability.
#[cube]
fn tighten<F: Float>(limit: &mut Key<F>, code: u32) {
    let size = F::type_size();
    let reach = if comptime!(size == 4) {
        F::reinterpret(code)
    } else {
        F::reinterpret((code as u64) << 32)
    };
    if code != NONE && reach < limit.reach {
        limit.reach = reach;
        limit.distance = F::max_value();
    }
}
