//! The kernels of a round: what each point knows, and which point wins.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use super::contract::Components;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::neighbours::key::{Graph, GraphBuffers, Key, assign, before, far, key, load, store};
use crate::neighbours::outgoing::{BestEdgeBuffers, BestEdges};

/// The components of some points, and what each point knows of its edges out of them.
pub struct RoundState<'a, R: Runtime, F> {
    pub device: &'a Device<R>,
    pub components: Components,
    /// Its components are those above.
    pub graph: GraphBuffers<F>,
    pub best: BestEdgeBuffers<F>,
}

impl<'a, R: Runtime, F: Scalar> RoundState<'a, R, F> {
    /// Every point alone.
    pub fn new(device: &'a Device<R>, cores: Buffer<F>, gain: F) -> Result<Self> {
        let (count, components) = (cores.len(), Components::new(device, cores.len())?);
        let graph = GraphBuffers { cores, components: components.of.clone(), gain };
        let (picks, keys, floors) =
            (device.empty(count)?, device.empty(2 * count)?, device.empty(2 * count)?);
        let best = BestEdgeBuffers { picks, keys, floors };
        begin::launch::<F, R>(&device.client, spread(count), CUBE, graph.arg(), best.arg());
        Ok(Self { device, components, graph, best })
    }

    /// Of the items that have a pick, makes that with the least key the winner of each group.
    pub fn elect(
        &self,
        groups: &Buffer<u32>,
        picks: &Buffer<u32>,
        keys: &Buffer<F>,
        winners: &Buffer<u32>,
    ) {
        let (client, cubes) = (&self.device.client, spread(picks.len()));
        let (groups, picks, keys) = (groups.arg(), picks.arg(), keys.arg());
        elect::launch::<F, R>(
            client,
            cubes,
            CUBE,
            groups,
            picks,
            keys,
            winners.arg(),
            winners.arg(),
        );
    }

    /// Makes the point with the cheapest pick each component's winner.
    pub fn elect_picks(&self) {
        let Components { of, winners, .. } = &self.components;
        self.elect(of, &self.best.picks, &self.best.keys, winners);
    }
}

/// No edge has a lower reachability than its ends' core distances.
#[cube(launch)]
fn begin<F: Float + CubeElement>(graph: &Graph<F>, best: &mut BestEdges<F>) {
    let point = ABSOLUTE_POS;
    if point < best.picks.len() {
        store::<F>(&mut best.floors, point, &key::<F>(graph.cores[point], F::new(0.0), graph.gain));
        // A point is inside its own component, so the first round will replace this.
        best.picks[point] = point as u32;
    }
}

/// Picks are compared through their points' numbers, so a 32-bit swap serves keys of any width. A
/// unit that swaps out a better point swaps it back in, so the best is the last to be stored.
/// `seen` and `winners` are one buffer, and a stale winner only costs a swap.
#[cube(launch)]
fn elect<F: Float>(
    components: &Array<u32>,
    picks: &Array<u32>,
    keys: &Array<F>,
    seen: &mut Array<u32>,
    winners: &mut Array<Atomic<u32>>,
) {
    let point = ABSOLUTE_POS;
    if point >= picks.len() {
        terminate!();
    }
    if picks[point] != NONE {
        let winner = &winners[components[point] as usize];
        let mut held = point as u32;
        let mut rival = seen[components[point] as usize];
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
pub fn winning_key<F: Float>(keys: &Array<F>, winner: u32) -> Key<F> {
    let mut key = far::<F>();
    if winner != NONE {
        assign::<F>(&mut key, &load::<F>(keys, winner as usize));
    }
    key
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
