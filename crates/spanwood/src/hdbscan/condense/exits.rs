//! The cluster that each node falls out of.

use spanwood_core::parallel::*;
use spanwood_core::{NONE, stop, table};

use super::Exit;
use super::branches::{Branches, Step};
use super::kruskal::RankedEdge;
use super::parts::Parts;
use crate::mst::spanning_tree::GRAIN;
use crate::prefetch::prefetch;

/// Falls that are placed in the time of a cache miss.
const AHEAD: usize = 32;

pub fn exits(nodes: usize, parts: &Parts, branches: &Branches) -> Vec<Exit> {
    let mut of_roots = table(nodes, |_| NONE);
    (0..).zip(&parts.seeds).for_each(|(leaf, &seed)| of_roots[seed as usize] = leaf);
    for level in &parts.levels {
        let pieces = of_roots.par_chunks_mut(level.width).zip(level.falls());
        pieces.with_max_len(1).for_each(|(clusters, falls)| {
            let mut steps = branches.steps.clone();
            for (at, &RankedEdge { ends: [root, member], rank, .. }) in falls.iter().enumerate() {
                if let Some(&RankedEdge { ends: [root, member], .. }) = falls.get(at + AHEAD) {
                    prefetch(clusters, root);
                    parts.prefetch(member);
                }
                clusters[root as usize] = climb(&mut steps, parts.leaf(member), rank);
            }
        });
    }
    let mut exits = table(nodes, |_| Exit { cluster: NONE, reach: 0.0 });
    exits.par_chunks_mut(GRAIN).enumerate().for_each(|(at, exits)| {
        stop::check();
        for (node, exit) in (at * GRAIN..).zip(exits) {
            let root = parts.root(node);
            *exit = Exit { cluster: of_roots[root], reach: parts.exit(root) };
        }
    });
    exits
}

/// The cluster that holds another's rows after the cut of that rank. It halves the path, so the
/// ranks must not fall.
#[inline(always)]
fn climb(steps: &mut [Step], leaf: u32, rank: u32) -> u32 {
    // Nearly always it is the leaf, or the cluster that was found for the leaf last time.
    let step = steps[leaf as usize];
    let mut id = std::hint::select_unpredictable(step.cut <= rank, step.above, leaf);
    while steps[id as usize].cut <= rank {
        let next = steps[steps[id as usize].above as usize];
        if next.cut <= rank {
            steps[id as usize].above = next.above;
        }
        id = steps[id as usize].above;
        steps[leaf as usize].above = id;
    }
    id
}
