//! Each component's cheapest outgoing edge, by the tree.
//!
//! The units of a component share the least reachability found so far, as a 32-bit code that is
//! rounded up. It only prunes: the winner is chosen afterwards, from whole keys.

use cubecl::prelude::*;
use spanwood_core::NONE;

use super::walk::{Nodes, Pruning, candidates, distance_to, next_leaf, query_of, start, take};
use crate::device::check_loops;
use crate::neighbours::Batch;
use crate::neighbours::heaps::edge_key;
use crate::neighbours::key::{Graph, Key, assign, before, far, key, load, store};
use crate::neighbours::outgoing::BestEdges;

/// The leaves that a walk enters between two looks at what its component has found since.
const LEAVES_A_LOOK: u32 = 16;

/// Drops the picks that have joined their own components, and gives every component a first bound:
/// from the other picks, and from the edges between points that are next in order.
/// `known` and `reaches` are one buffer.
#[cube(launch)]
pub fn first_bounds<F: Float + CubeElement>(
    nodes: &Nodes<F>,
    graph: &Graph<F>,
    best: &mut BestEdges<F>,
    known: &mut Array<u32>,
    reaches: &mut Array<Atomic<u32>>,
) {
    let point = ABSOLUTE_POS;
    if point >= nodes.shape.points {
        terminate!();
    }
    let (own, pick) = (graph.components[point], best.picks[point]);
    if pick != NONE {
        let other = graph.components[pick as usize];
        if other == own {
            best.picks[point] = NONE;
        } else {
            offer::<F>(known, reaches, own, other, load::<F>(&best.keys, point).reach);
        }
    }
    let next = min(point + 1, nodes.shape.points - 1);
    if graph.components[next] != own {
        let distance = distance_to::<F>(&start::<F>(nodes, point), nodes, next);
        let key = edge_key::<F>(graph, point, next as u32, distance);
        offer::<F>(known, reaches, own, graph.components[next], key.reach);
    }
}

/// Lowers two components' bounds to the reachability of an edge between them.
#[cube]
fn offer<F: Float>(known: &Array<u32>, reaches: &mut Array<Atomic<u32>>, a: u32, b: u32, reach: F) {
    let code = encode::<F>(reach);
    if code < known[a as usize] {
        reaches[a as usize].fetch_min(code);
    }
    if code < known[b as usize] {
        reaches[b as usize].fetch_min(code);
    }
}

/// Looks for an outsider that beats all that the query's component knows, if its floor allows one.
/// The largest component would be the costliest to search from, and the others will find it.
/// `known` and `reaches` are one buffer.
#[cube(launch_unchecked)]
pub fn cheapest_outgoing<F: Float + CubeElement>(
    nodes: &Nodes<F>,
    graph: &Graph<F>,
    batch: &Batch,
    largest: u32,
    known: &mut Array<u32>,
    reaches: &mut Array<Atomic<u32>>,
    best: &mut BestEdges<F>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= batch.count {
        terminate!();
    }
    let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
    let query = query_of::<F>(graph, own);
    let mut limit = far::<F>();
    if best.picks[own] != NONE {
        assign::<F>(&mut limit, &load::<F>(&best.keys, own));
    }
    tighten::<F>(&mut limit, known[query.component as usize]);
    if query.component == largest || !before::<F>(&load::<F>(&best.floors, own), &limit) {
        terminate!();
    }
    let shared = &reaches[query.component as usize];
    let mut walk = start::<F>(nodes, own);
    let mut leaves = 0u32.runtime();
    loop {
        if !next_leaf::<F>(&mut walk, nodes, &query, &limit, comptime!(Pruning::Cheaper)) {
            break;
        }
        let mut pick = NONE.runtime();
        let mut near = candidates::<F>(&walk, nodes, query.gain, limit.reach);
        while near.bits != 0 {
            let point = take(&mut near);
            if graph.components[point] != query.component {
                let distance = distance_to::<F>(&walk, nodes, point);
                let key = key::<F>(max(query.core, graph.cores[point]), distance, query.gain);
                if before::<F>(&key, &limit) {
                    assign::<F>(&mut limit, &key);
                    pick = point as u32;
                }
            }
        }
        leaves += 1;
        if pick != NONE {
            best.picks[own] = pick;
            store::<F>(&mut best.keys, own, &limit);
            let code = encode::<F>(limit.reach);
            tighten::<F>(&mut limit, shared.fetch_min(code));
        } else if leaves % LEAVES_A_LOOK == LEAVES_A_LOOK - 1 {
            // An atomic load queues behind those of the whole component, so it is not made often.
            tighten::<F>(&mut limit, shared.load());
        }
    }
    if walk.least_reach > limit.reach {
        limit.reach = walk.least_reach;
        limit.distance = F::new(0.0);
    }
    if before::<F>(&load::<F>(&best.floors, own), &limit) {
        store::<F>(&mut best.floors, own, &limit);
    }
    check_loops(alarm);
}

/// The top 32 bits of a float that is not negative order as it does.
#[cube]
fn encode<F: Float>(reach: F) -> u32 {
    let size = F::type_size();
    if comptime!(size == 4) {
        u32::reinterpret(reach)
    } else {
        (u64::reinterpret(reach) >> 32) as u32 + 1
    }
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
