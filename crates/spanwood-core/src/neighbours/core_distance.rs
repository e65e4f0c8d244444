//! The core distance: the radius that holds some weight.

use crate::Real;

/// How many neighbours are listed for each point, to give its core distance and its first edges.
pub const LISTED: usize = 16;

/// Whether a list of [`LISTED`] neighbours is sure to hold every core distance.
pub fn lists_hold_cores(min_samples: usize, points: usize) -> bool {
    min_samples.min(points) - 1 <= LISTED
}

/// Keeps the least of some distances, up to a total weight of `rank`, and returns the last of them.
/// No distance is negative, each weighs at least 1, and together they weigh enough.
pub fn keep_nearest<T: Real>(distances: &mut Vec<(T, u32)>, rank: usize) -> T {
    // Floats that are not negative order as their bits do.
    let order = |&(distance, _): &(T, u32)| distance.to_f64().to_bits();
    if distances.len() >= rank {
        distances.select_nth_unstable_by_key(rank - 1, order);
        distances.truncate(rank);
    }
    if distances.iter().any(|&(_, weight)| weight > 1) {
        distances.sort_unstable_by_key(order);
        let mut wanted = rank as u32;
        distances.retain_mut(|(_, weight)| {
            *weight = wanted.min(*weight);
            wanted -= *weight;
            *weight > 0
        });
    }
    distances[distances.len() - 1].0
}
