//! The kernels of a round: what each point knows, which point wins, and which must search again.

use cubecl::prelude::*;
use spanwood_core::NONE;

use crate::neighbours::heaps::{Heaps, slot};
use crate::neighbours::key::{Graph, Key, assign, before, far, key, load, store};
use crate::neighbours::outgoing::{BestEdges, pick_listed};

/// Sets the first floors, from the lists' radii if `listed` is 1 and otherwise from nothing.
#[cube(launch)]
pub fn begin<F: Float + CubeElement>(
    graph: &Graph<F>,
    lists: &Heaps<F>,
    listed: u32,
    best: &mut BestEdges<F>,
) {
    let point = ABSOLUTE_POS;
    if point < best.picks.len() {
        let radius = select(listed == 1, lists.distances[slot::<F>(lists, point, 0)], F::new(0.0));
        let mut floor = far::<F>();
        if radius < F::max_value() {
            assign::<F>(&mut floor, &key::<F>(graph.cores[point], radius, graph.gain));
        }
        store::<F>(&mut best.floors, point, &floor);
        // A point is inside its own component, so the first round will look at its list.
        best.picks[point] = point as u32;
    }
}

/// Replaces each pick that has joined its own component by the best listed outsider.
#[cube(launch)]
pub fn pick_from_lists<F: Float + CubeElement>(
    graph: &Graph<F>,
    lists: &Heaps<F>,
    best: &mut BestEdges<F>,
) {
    let point = ABSOLUTE_POS;
    if point >= best.picks.len() {
        terminate!();
    }
    let pick = best.picks[point];
    if pick != NONE {
        if graph.components[pick as usize] == graph.components[point] {
            pick_listed::<F>(graph, lists, point, best);
        }
    }
}

/// Makes the point with the cheapest pick each component's winner.
///
/// Picks are compared through their points' numbers, so a 32-bit swap serves keys of any width. A
/// unit that swaps out a better point swaps it back in, so the best is the last to be stored.
#[cube(launch)]
pub fn elect<F: Float>(
    components: &Array<u32>,
    picks: &Array<u32>,
    keys: &Array<F>,
    winners: &mut Array<Atomic<u32>>,
) {
    let point = ABSOLUTE_POS;
    if point >= picks.len() {
        terminate!();
    }
    if picks[point] != NONE {
        let winner = &winners[components[point] as usize];
        let mut held = point as u32;
        let mut rival = winner.load();
        if before::<F>(&winning_key::<F>(keys, held), &winning_key::<F>(keys, rival)) {
            loop {
                rival = winner.swap(held);
                if !before::<F>(&winning_key::<F>(keys, rival), &winning_key::<F>(keys, held)) {
                    break;
                }
                held = rival;
            }
        }
    }
}

#[cube]
fn winning_key<F: Float>(keys: &Array<F>, winner: u32) -> Key<F> {
    let mut key = far::<F>();
    if winner != NONE {
        assign::<F>(&mut key, &load::<F>(keys, winner as usize));
    }
    key
}

/// Collects the points whose floor is below their component's best edge, and notes that edge's key.
/// The largest component would be the costliest to search from, and the others will find it.
#[cube(launch)]
pub fn find_active<F: Float>(
    components: &Array<u32>,
    best: &BestEdges<F>,
    winners: &Array<u32>,
    largest: u32,
    bounds: &mut Array<F>,
    count: &mut Array<Atomic<u32>>,
    active: &mut Array<u32>,
) {
    let point = ABSOLUTE_POS;
    if point < winners.len() {
        store::<F>(bounds, point, &winning_key::<F>(&best.keys, winners[point]));
    }
    if point < best.picks.len() {
        let component = components[point];
        let bound = winning_key::<F>(&best.keys, winners[component as usize]);
        if component != largest && before::<F>(&load::<F>(&best.floors, point), &bound) {
            active[count[0].fetch_add(1) as usize] = point as u32;
        }
    }
}

/// As [`find_active`], for one point of each component, or [`NONE`].
#[cube(launch)]
pub fn find_active_among<F: Float>(
    points: &Array<u32>,
    floors: &Array<F>,
    largest: u32,
    bounds: &Array<F>,
    count: &mut Array<Atomic<u32>>,
    active: &mut Array<u32>,
) {
    let component = ABSOLUTE_POS;
    if component < points.len() && component as u32 != largest {
        let floor = winning_key::<F>(floors, points[component]);
        if before::<F>(&floor, &load::<F>(bounds, component)) {
            active[count[0].fetch_add(1) as usize] = points[component];
        }
    }
}

/// Writes the picks of the first `count` winners as the words of the tree's edges from `first` on.
#[cube(launch)]
pub fn record<F: Float>(
    best: &BestEdges<F>,
    kept: &Array<u32>,
    count: usize,
    first: usize,
    edges: &mut Array<u32>,
) {
    if ABSOLUTE_POS < count {
        let point = kept[ABSOLUTE_POS] as usize;
        let size = F::type_size();
        let at = (first + ABSOLUTE_POS) * comptime!(2 + size / 2);
        edges[at] = point as u32;
        edges[at + 1] = best.picks[point];
        #[unroll]
        for half in 0..2usize {
            let value = best.keys[2 * point + half];
            if comptime!(size == 4) {
                edges[at + 2 + half] = u32::reinterpret(value);
            } else {
                let bits = u64::reinterpret(value);
                edges[at + 2 + 2 * half] = bits as u32;
                edges[at + 3 + 2 * half] = (bits >> 32) as u32;
            }
        }
    }
}
