//! The k nearest neighbours, by the tree.

use cubecl::prelude::*;
use spanwood_core::NONE;

use super::walk::{Nodes, Pruning, candidates, distance_to, next_leaf, plain_query, start, take};
use crate::device::check_loops;
use crate::neighbours::Batch;
use crate::neighbours::heaps::{Heaps, Keep, heap_of, id_of, nearer, offer, slot};
use crate::neighbours::key::far;

/// The most places of a list that a unit keeps in its registers.
pub const MOST_IN_REGISTERS: usize = 32;

fn pruning(keep: Keep) -> Pruning {
    if keep.is_by_row() { Pruning::NoFarther } else { Pruning::Nearer }
}

/// Fills heaps of any size, where they lie.
#[cube(launch_unchecked)]
pub fn in_heaps<F: Float>(
    nodes: &Nodes<F>,
    batch: &Batch,
    heaps: &mut Heaps<F>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS < batch.count {
        let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
        let (heap, query) = (heap_of::<F>(heaps, batch, ABSOLUTE_POS), plain_query::<F>());
        let mut walk = start::<F>(nodes, own);
        let mut top = far::<F>();
        top.distance = heaps.distances[heap];
        loop {
            if !next_leaf::<F>(&mut walk, nodes, &query, &top, comptime!(pruning(heaps.keep))) {
                break;
            }
            let mut near = candidates::<F>(&walk, nodes, query.gain, top.distance);
            while near.bits != 0 {
                let point = take(&mut near);
                let distance = distance_to::<F>(&walk, nodes, point);
                offer::<F>(heaps, heap, own, point as u32, distance, &mut top);
            }
        }
        check_loops(alarm);
    }
}

/// Fills short lists, by insertion into a sorted copy in the unit's registers.
#[cube(launch_unchecked)]
pub fn in_registers<F: Float>(
    nodes: &Nodes<F>,
    batch: &Batch,
    lists: &mut Heaps<F>,
    alarm: &mut Array<u32>,
    #[comptime] places: usize,
) {
    if ABSOLUTE_POS >= batch.count {
        terminate!();
    }
    let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
    let (heap, query) = (heap_of::<F>(lists, batch, ABSOLUTE_POS), plain_query::<F>());
    let mut top = far::<F>();
    top.distance = lists.distances[heap];
    // The worst comes first.
    let mut distances = Array::<F>::new(places);
    let mut ids = Array::<u32>::new(places);
    #[unroll]
    for place in 0..places {
        distances[place] = top.distance;
        ids[place] = NONE;
    }
    let mut walk = start::<F>(nodes, own);
    loop {
        if !next_leaf::<F>(&mut walk, nodes, &query, &top, comptime!(pruning(lists.keep))) {
            break;
        }
        let mut near = candidates::<F>(&walk, nodes, query.gain, top.distance);
        while near.bits != 0 {
            let point = take(&mut near);
            let distance = distance_to::<F>(&walk, nodes, point);
            if distance <= top.distance && point != own {
                let id = id_of::<F>(lists, point as u32);
                // A place that the point beats takes it, or the next place's if it beats that too.
                let mut beats = nearer::<F>(distance, id, distances[0], ids[0], lists.keep);
                #[unroll]
                for place in 0..places {
                    distances[place] = select(beats, distance, distances[place]);
                    ids[place] = select(beats, id, ids[place]);
                    if comptime!(place + 1 < places) {
                        let (next, next_id) = (distances[place + 1], ids[place + 1]);
                        beats = nearer::<F>(distance, id, next, next_id, lists.keep);
                        distances[place] = select(beats, next, distances[place]);
                        ids[place] = select(beats, next_id, ids[place]);
                    }
                }
                top.distance = distances[0];
            }
        }
    }
    #[unroll]
    for place in 0..places {
        let at = slot::<F>(lists, heap, place);
        lists.distances[at] = distances[place];
        lists.ids[at] = ids[place];
    }
    check_loops(alarm);
}

/// The most distances that a unit keeps in its registers, when it needs no ids.
pub const MOST_DISTANCES: usize = 64;

/// Finds the least distance within which the other rows weigh `weight`, which is at most `places`.
#[cube(launch_unchecked)]
pub fn kth_distances<F: Float>(
    nodes: &Nodes<F>,
    batch: &Batch,
    weights: &Array<u32>,
    weight: usize,
    first_query: usize,
    radii: &mut Array<F>,
    alarm: &mut Array<u32>,
    #[comptime] places: usize,
) {
    if ABSOLUTE_POS >= batch.count {
        terminate!();
    }
    let (own, query) = (batch.points[batch.first + ABSOLUTE_POS] as usize, plain_query::<F>());
    // The greatest comes first, and zeros fill the places to spare.
    let mut distances = Array::<F>::new(places);
    #[unroll]
    for place in 0..places {
        distances[place] = select(place < weight, F::max_value(), F::new(0.0));
    }
    let mut top = far::<F>();
    let mut walk = start::<F>(nodes, own);
    loop {
        if !next_leaf::<F>(&mut walk, nodes, &query, &top, comptime!(Pruning::Nearer)) {
            break;
        }
        let mut near = candidates::<F>(&walk, nodes, query.gain, top.distance);
        while near.bits != 0 {
            let point = take(&mut near);
            let distance = distance_to::<F>(&walk, nodes, point);
            let mut copies = weights[point] - u32::cast_from(point == own);
            while copies > 0 && distance < distances[0] {
                #[unroll]
                for place in 0..places {
                    distances[place] = min(distances[place], distance);
                    if comptime!(place + 1 < places) {
                        distances[place] = max(distances[place], distances[place + 1]);
                    }
                }
                copies -= 1;
            }
        }
        top.distance = distances[0];
    }
    radii[own - first_query] = top.distance;
    check_loops(alarm);
}
