//! Where a point that is not in the tree would leave it.

use spanwood_core::{Key, NONE};

use super::cluster::Cluster;
use super::condense::{CondensedTree, Exit};
use crate::mst::spanning_tree::{Anchor, SpanningTree};

/// An exit, and its density.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub exit: Exit,
    pub density: f64,
}

impl CondensedTree {
    #[inline]
    pub fn place_at(&self, exit: Exit) -> Place {
        Place { exit, density: self.unit.density(exit.reach) }
    }

    /// A point leaves with its anchor's row, unless the edge between them is cut first.
    pub fn place(&self, tree: &SpanningTree, anchor: Anchor) -> Place {
        let Exit { mut cluster, reach } = self.exits[tree.nodes[anchor.row as usize] as usize];
        let outside = |id: u32| {
            let Cluster { parent, birth, birth_distance, .. } = self.clusters[id as usize];
            parent != NONE && anchor.key >= Key { reach: birth, distance: birth_distance }
        };
        // Births rise towards the root, so a point that is outside a cluster is outside all below.
        while outside(cluster) {
            let jump = self.jumps.get_or_init(|| jumps(&self.clusters))[cluster as usize];
            cluster = if outside(jump) { jump } else { self.clusters[cluster as usize].parent };
        }
        let exit = Exit { cluster, reach: reach.max(anchor.key.reach) };
        Place { exit, density: self.unit.density(reach).min(anchor.density) }
    }
}

/// An ancestor of each cluster, such that any other is logarithmically many jumps and steps away.
/// Two jumps of one length make one, as in skew-binary numbers.
fn jumps(clusters: &[Cluster]) -> Vec<u32> {
    let root = clusters.len() - 1;
    let (mut jumps, mut lengths) = (vec![root as u32; root + 1], vec![0; root + 1]);
    for id in (0..root).rev() {
        let parent = clusters[id].parent as usize;
        let next = jumps[parent] as usize;
        (jumps[id], lengths[id]) = match lengths[parent] == lengths[next] && parent != root {
            true => (jumps[next], 2 * lengths[next] + 1),
            false => (parent as u32, 1_u32),
        };
    }
    jumps
}
