//! Choosing flat clusters from the condensed tree.

use spanwood_core::{NONE, named};

use super::Hdbscan;
use super::cluster::Cluster;
use super::condense::CondensedTree;

/// Children replace their parent only if they are more stable by this factor, so that rounding
/// does not settle an exact tie.
const MARGIN: f64 = 1.0 + 1e-9;

/// How clusters are chosen from the hierarchy. It is written `eom` or `leaf`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Selection {
    /// The clusters with the most stability in total.
    #[default]
    ExcessOfMass,
    /// The smallest clusters: those that never split.
    Leaf,
}

named!(Selection, "cluster_selection_method", ExcessOfMass = "eom", Leaf = "leaf");

impl Hdbscan {
    /// For each cluster, the chosen cluster that it is or lies in, or [`NONE`]. The root, unlike the
    /// others, may be smaller than `min_size`, and is then no cluster.
    pub(super) fn select(&self, tree: &CondensedTree, min_size: usize) -> Vec<u32> {
        let mut marked = match self.cluster_selection_method {
            Selection::ExcessOfMass => self.excess_of_mass(tree),
            Selection::Leaf => leaves(tree),
        };
        let root = tree.clusters.len() - 1;
        marked[root] &= self.allow_single_cluster && tree.clusters[root].size as usize >= min_size;
        let chosen = topmost(tree, &marked);
        if self.cluster_selection_epsilon == 0.0 {
            return chosen;
        }
        topmost(tree, &self.merge_close(tree, &chosen))
    }

    /// Marks the clusters that are at least as stable as the best choice below them.
    fn excess_of_mass(&self, tree: &CondensedTree) -> Vec<bool> {
        // The root is born where it first loses a row, or splits.
        let birth = |cluster: &Cluster| match cluster.parent {
            NONE => tree.exits.iter().map(|exit| exit.reach).fold(cluster.death, f64::max),
            _ => cluster.birth,
        };
        let limit = self.cluster_selection_epsilon_max;
        let is_tight = |cluster| limit.is_infinite() || tree.unit.distance(birth(cluster)) <= limit;
        let mut below = vec![0.0; tree.clusters.len()];
        (tree.clusters.iter().enumerate())
            .map(|(id, cluster)| {
                let stability = cluster.stability(f64::INFINITY);
                let wins = cluster.size as usize <= self.max_cluster_size.unwrap_or(usize::MAX)
                    && is_tight(cluster)
                    && below[id] <= stability * MARGIN;
                if cluster.parent != NONE {
                    below[cluster.parent as usize] += if wins { stability } else { below[id] };
                }
                wins
            })
            .collect()
    }

    /// Marks each chosen cluster or, if it was born below epsilon, its first ancestor born above.
    fn merge_close(&self, tree: &CondensedTree, chosen: &[u32]) -> Vec<bool> {
        let root = tree.clusters.len() - 1;
        let birth = |id: usize| tree.unit.distance(tree.clusters[id].birth);
        let mut ancestors = vec![root; root + 1];
        let mut marked = vec![false; root + 1];
        marked[root] = chosen[root] != NONE;
        for id in (0..root).rev() {
            let parent = tree.clusters[id].parent as usize;
            ancestors[id] = if parent == root {
                if self.allow_single_cluster { root } else { id }
            } else if birth(parent) > self.cluster_selection_epsilon {
                parent
            } else {
                ancestors[parent]
            };
            if chosen[id] as usize == id {
                marked
                    [if birth(id) < self.cluster_selection_epsilon { ancestors[id] } else { id }] =
                    true;
            }
        }
        marked
    }
}

/// Marks the clusters that never split.
pub(super) fn leaves(tree: &CondensedTree) -> Vec<bool> {
    let mut leaves = vec![true; tree.clusters.len()];
    for cluster in tree.clusters.iter().filter(|cluster| cluster.parent != NONE) {
        leaves[cluster.parent as usize] = false;
    }
    leaves
}

/// For each cluster, the highest marked one among itself and its ancestors, or [`NONE`].
fn topmost(tree: &CondensedTree, marked: &[bool]) -> Vec<u32> {
    let mut top = vec![NONE; marked.len()];
    for (id, cluster) in tree.clusters.iter().enumerate().rev() {
        top[id] = match top.get(cluster.parent as usize) {
            Some(&above) if above != NONE => above,
            _ if marked[id] => id as u32,
            _ => NONE,
        };
    }
    top
}
