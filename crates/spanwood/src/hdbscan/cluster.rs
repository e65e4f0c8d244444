//! One cluster of the condensed tree, and its stability.

use spanwood_core::NONE;

/// A node of the condensed tree. Its reachabilities are squared, as the keys are.
#[derive(Debug, Clone)]
pub(super) struct Cluster {
    /// [`NONE`] for the root.
    pub parent: u32,
    /// Its rows, those of its descendants included.
    pub size: u32,
    /// The reachability at which it parts from its siblings.
    pub birth: f64,
    /// The other half of that key.
    pub birth_distance: f64,
    /// The reachability at which it splits, or loses its last rows.
    pub death: f64,
    /// The highest finite density at which anything leaves it.
    pub peak: f64,
    /// Σ (λ at which a row leaves it - λ at its birth), over all but the `infinite`.
    pub mass: f64,
    /// The rows that it keeps through every density, and the density of its birth.
    pub infinite: (u32, f64),
    /// The identical rows that it keeps down to a distance of zero.
    pub identical: u32,
}

impl Cluster {
    /// An empty cluster that dies at `reach`.
    pub fn new(reach: f64) -> Self {
        Self {
            parent: NONE,
            size: 0,
            birth: f64::INFINITY,
            birth_distance: f64::INFINITY,
            death: reach,
            peak: 0.0,
            mass: 0.0,
            infinite: (0, 0.0),
            identical: 0,
        }
    }

    /// Its size integrated over the densities that it lives through, with `ceiling` in the place
    /// of an infinite one.
    pub fn stability(&self, ceiling: f64) -> f64 {
        match self.infinite {
            (0, _) => self.mass,
            (rows, density) => self.mass + f64::from(rows) * (ceiling - density),
        }
    }
}
