//! Trying how well a tree prunes.

use cubecl::prelude::*;

use super::walk::{
    Nodes, Pruning, candidates, distance_to, next_leaf, plain_query, start, take, worst_error,
};
use crate::device::check_loops;
use crate::neighbours::key::far;

/// Counts the leaves, up to `most`, that evenly spaced points enter to find their nearest neighbour.
///
/// In a tree of projections, measuring a point counts as a leaf too. One point that is far from the
/// rest could need to measure all the others, so these walks look as much farther as that one would.
#[cube(launch)]
pub fn count_leaves<F: Float + CubeElement>(
    nodes: &Nodes<F>,
    most: u32,
    counts: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS < counts.len() {
        let own = ABSOLUTE_POS * (nodes.shape.points / counts.len());
        let (query, error) = (plain_query::<F>(), worst_error::<F>(nodes));
        let mut walk = start::<F>(nodes, own);
        let mut nearest = far::<F>();
        let mut count = 0u32.runtime();
        while count < most {
            if !next_leaf::<F>(&mut walk, nodes, &query, &nearest, comptime!(Pruning::Nearer)) {
                break;
            }
            let mut near = candidates::<F>(&walk, nodes, query.gain, nearest.distance);
            while near.bits != 0 {
                let point = take(&mut near);
                let distance = distance_to::<F>(&walk, nodes, point);
                count += u32::cast_from(comptime!(nodes.is_projected));
                if point != own {
                    nearest.distance = min(nearest.distance, distance + error);
                }
            }
            count += 1;
        }
        counts[ABSOLUTE_POS] = count;
        check_loops(alarm);
    }
}
