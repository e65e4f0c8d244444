//! The kernels of a round: what each site knows, which site wins, and which must search again.

use cubecl::prelude::*;
use spanwood_core::NONE;

use crate::key::{Graph, Key, assign, before, far, key, load, store};
use crate::neighbours::{Heaps, entry, slot};

/// Each site's cheapest known edge out of its component, and what is known of the others.
#[derive(CubeType, CubeLaunch)]
pub struct Memory<F: Float> {
    /// The edge's other end, or [`NONE`] if no listed neighbour is outside.
    pub picks: Array<u32>,
    /// The edge's key.
    pub keys: Array<F>,
    /// No edge to an unlisted outsider has a lower key. Components only grow, so this stays true.
    pub floors: Array<F>,
}

/// Sets the first floors, from the lists' radii if `listed` is 1 and otherwise from nothing.
#[cube(launch)]
pub fn begin<F: Float + CubeElement>(
    graph: &Graph<F>,
    lists: &Heaps<F>,
    listed: u32,
    memory: &mut Memory<F>,
) {
    let site = ABSOLUTE_POS;
    if site < memory.picks.len() {
        let radius = select(listed == 1, lists.distances[slot::<F>(lists, site, 0)], F::new(0.0));
        let mut floor = far::<F>();
        if radius < F::max_value() {
            assign::<F>(&mut floor, &key::<F>(graph.cores[site], radius, graph.gain));
        }
        store::<F>(&mut memory.floors, site, &floor);
        // A site is inside its own component, so the first round will look at its list.
        memory.picks[site] = site as u32;
    }
}

/// Replaces each pick that has joined its own component by the best listed outsider.
#[cube(launch)]
pub fn recall<F: Float + CubeElement>(graph: &Graph<F>, lists: &Heaps<F>, memory: &mut Memory<F>) {
    let site = ABSOLUTE_POS;
    if site >= memory.picks.len() {
        terminate!();
    }
    let pick = memory.picks[site];
    if pick != NONE {
        if graph.components[pick as usize] == graph.components[site] {
            pick_listed::<F>(graph, lists, site, memory);
        }
    }
}

/// Makes a site's best listed outsider its pick.
#[cube]
pub fn pick_listed<F: Float + CubeElement>(
    graph: &Graph<F>,
    lists: &Heaps<F>,
    site: usize,
    memory: &mut Memory<F>,
) {
    let mut best = far::<F>();
    let mut pick = NONE.runtime();
    for place in 0..lists.places {
        let other = lists.sites[slot::<F>(lists, site, place)];
        if other != NONE {
            if graph.components[other as usize] != graph.components[site] {
                let key = entry::<F>(lists, graph, site, place, true);
                if before::<F>(&key, &best) {
                    assign::<F>(&mut best, &key);
                    pick = other;
                }
            }
        }
    }
    memory.picks[site] = pick;
    store::<F>(&mut memory.keys, site, &best);
}

/// Makes the site with the cheapest pick each component's winner.
///
/// Picks are compared through their sites' numbers, so a 32-bit swap serves keys of any width. A
/// unit that unseats a better site takes it up and puts it back, so the best ends in the seat.
#[cube(launch)]
pub fn elect<F: Float>(
    components: &Array<u32>,
    picks: &Array<u32>,
    keys: &Array<F>,
    winners: &mut Array<Atomic<u32>>,
) {
    let site = ABSOLUTE_POS;
    if site >= picks.len() {
        terminate!();
    }
    if picks[site] != NONE {
        let seat = &winners[components[site] as usize];
        let mut held = site as u32;
        let mut rival = seat.load();
        if before::<F>(&winning_key::<F>(keys, held), &winning_key::<F>(keys, rival)) {
            loop {
                rival = seat.swap(held);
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

/// Collects the sites whose floor is below their component's best edge, and notes that edge's key.
/// The largest component would be the dearest to search from, and the others will find it.
#[cube(launch)]
pub fn doubt<F: Float>(
    components: &Array<u32>,
    memory: &Memory<F>,
    winners: &Array<u32>,
    largest: u32,
    bounds: &mut Array<F>,
    count: &mut Array<Atomic<u32>>,
    doubtful: &mut Array<u32>,
) {
    let site = ABSOLUTE_POS;
    if site < winners.len() {
        store::<F>(bounds, site, &winning_key::<F>(&memory.keys, winners[site]));
    }
    if site < memory.picks.len() {
        let component = components[site];
        let best = winning_key::<F>(&memory.keys, winners[component as usize]);
        if component != largest && before::<F>(&load::<F>(&memory.floors, site), &best) {
            doubtful[count[0].fetch_add(1) as usize] = site as u32;
        }
    }
}

/// As [`doubt`], for one site of each component, or [`NONE`].
#[cube(launch)]
pub fn doubt_among<F: Float>(
    sites: &Array<u32>,
    floors: &Array<F>,
    largest: u32,
    bounds: &Array<F>,
    count: &mut Array<Atomic<u32>>,
    doubtful: &mut Array<u32>,
) {
    let component = ABSOLUTE_POS;
    if component < sites.len() && component as u32 != largest {
        let floor = winning_key::<F>(floors, sites[component]);
        if before::<F>(&floor, &load::<F>(bounds, component)) {
            doubtful[count[0].fetch_add(1) as usize] = sites[component];
        }
    }
}

/// Writes the picks of the first `count` winners as the words of the tree's edges from `first` on.
#[cube(launch)]
pub fn record<F: Float>(
    memory: &Memory<F>,
    kept: &Array<u32>,
    count: usize,
    first: usize,
    edges: &mut Array<u32>,
) {
    if ABSOLUTE_POS < count {
        let site = kept[ABSOLUTE_POS] as usize;
        let size = F::type_size();
        let at = (first + ABSOLUTE_POS) * comptime!(2 + size / 2);
        edges[at] = site as u32;
        edges[at + 1] = memory.picks[site];
        #[unroll]
        for half in 0..2usize {
            let value = memory.keys[2 * site + half];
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
