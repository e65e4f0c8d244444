//! Sums over all the pairs of a cluster, for its medoid and its DBCV.

use spanwood_core::{PairSums, Result, Span};

use crate::Device;

/// The sums, from the device if they are enough work for one.
pub(super) fn pair_sums(device: Device, task: &PairSums, span: Span) -> Result<Vec<f64>> {
    let seconds = pairs(task.wanted, task.weights.len()) * (task.stride as f64 + 8.0) * 3e-11;
    device.run_if_large(seconds, |backend| backend.pair_sums(task, span))
}

/// About the pairs that the sums of some among that many points take.
pub(super) fn pairs(wanted: usize, points: usize) -> f64 {
    wanted as f64 * (points as f64 - wanted as f64 / 2.0)
}
