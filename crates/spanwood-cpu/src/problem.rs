//! What the searches among points work on.

use std::sync::Arc;

use spanwood_core::{Norm, Sites};

pub struct Problem<T> {
    /// The distinct points: in the order of a tree's leaves, or in pseudo-random order for tiles.
    pub sites: Arc<Sites<T>>,
    pub norm: Norm,
    /// The weight that a core distance encloses, the site's own included. At most the total.
    pub min_samples: usize,
    /// What a squared distance is multiplied by before it is compared with core distances.
    pub gain: T,
}
