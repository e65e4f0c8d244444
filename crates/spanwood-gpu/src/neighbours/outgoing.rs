//! What a search for the edges that leave components keeps.

use cubecl::prelude::*;

use crate::Scalar;
use crate::device::Buffer;

/// Each point's cheapest known edge out of its component, and a bound on the others.
#[derive(CubeType, CubeLaunch)]
pub struct BestEdges<F: Float> {
    /// The edge's other end, or [`NONE`](spanwood_core::NONE) if it knows no outsider.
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
