//! Trying how well a tree prunes.

use cubecl::prelude::*;

use super::walk::{Nodes, Pruning, candidates, distance_to, next_leaf, plain_query, start, take};
use crate::device::check_loops;
use crate::neighbours::key::far;

/// Counts the leaves, up to `most`, that evenly spaced points enter to find their nearest neighbour.
/// In a tree of projections, measuring a point counts as a leaf too.
#[cube(launch)]
pub fn count_leaves<F: Float + CubeElement>(
    nodes: &Nodes<F>,
    most: u32,
    counts: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS < counts.len() {
        let own = ABSOLUTE_POS * (nodes.shape.points / counts.len());
        let query = plain_query::<F>();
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
                    nearest.distance = min(nearest.distance, distance);
                }
            }
            count += 1;
        }
        counts[ABSOLUTE_POS] = count;
        check_loops(alarm);
    }
}
