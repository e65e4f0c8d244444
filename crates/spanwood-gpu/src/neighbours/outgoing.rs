//! What a search for the edges that leave components is given, and what it keeps.

use cubecl::prelude::*;
use spanwood_core::NONE;

use super::Queries;
use super::heaps::{Heaps, rank_at, slot};
use super::key::{Graph, assign, before, far, store};
use crate::Scalar;
use crate::device::Buffer;

/// Each point's cheapest known edge out of its component, and a bound on the others.
#[derive(CubeType, CubeLaunch)]
pub struct BestEdges<F: Float> {
    /// The edge's other end, or [`NONE`] if it knows no outsider.
    pub picks: Array<u32>,
    /// The edge's key.
    pub keys: Array<F>,
    /// No edge to an outsider that it does not know has a lower key. Components only grow, so this stays true.
    pub floors: Array<F>,
}

/// The buffers behind [`BestEdges`].
pub struct BestEdgeBuffers<F> {
    pub picks: Buffer<u32>,
    pub keys: Buffer<F>,
    pub floors: Buffer<F>,
}

impl<F: Scalar> BestEdgeBuffers<F> {
    pub fn arg<R: Runtime>(&self) -> BestEdgesLaunch<F, R> {
        BestEdgesLaunch::new(self.picks.arg(), self.keys.arg(), self.floors.arg())
    }
}

/// The points to search from: those whose floor is below their component's bound.
pub struct ActivePoints<F> {
    pub points: Buffer<u32>,
    pub count: usize,
    /// For each component, the key that an outgoing edge must be below to be of use.
    pub bounds: Buffer<F>,
    /// A component that wants no edge.
    pub skipped: u32,
}

impl<F> ActivePoints<F> {
    pub fn queries(&self) -> Queries<'_> {
        Queries { points: &self.points, range: 0..self.count }
    }
}

/// Makes a point's best listed outsider its pick.
#[cube]
pub fn pick_listed<F: Float + CubeElement>(
    graph: &Graph<F>,
    lists: &Heaps<F>,
    point: usize,
    best: &mut BestEdges<F>,
) {
    let mut least = far::<F>();
    let mut pick = NONE.runtime();
    for place in 0..lists.places {
        let at = slot::<F>(lists, point, place);
        let other = lists.ids[at];
        if other != NONE {
            if graph.components[other as usize] != graph.components[point] {
                let key = rank_at::<F>(lists, graph, point, at);
                if before::<F>(&key, &least) {
                    assign::<F>(&mut least, &key);
                    pick = other;
                }
            }
        }
    }
    best.picks[point] = pick;
    store::<F>(&mut best.keys, point, &least);
}
