//! Undoing the splits whose branches do not persist.

use spanwood_core::NONE;
use spanwood_core::parallel::*;

use super::CondensedTree;
use crate::mst::spanning_tree::GRAIN;

impl CondensedTree {
    /// Removes the branches whose highest density is less than `threshold` above that of
    /// their birth. A branch that has no lasting sibling carries its parent on.
    ///
    /// The rows of a lost branch keep their densities in a leaf. Any other cluster ends at a split,
    /// which they might outlast, so there they leave where their branch was born.
    pub(super) fn prune(&mut self, threshold: f64) {
        let (old, unit) = (&self.clusters, self.unit);
        let root = old.len() - 1;
        let parent = |id: usize| old[id].parent as usize;
        let density = |reach: f64| 1.0 / unit.distance(reach);
        let mut deepest: Vec<f64> = old.iter().map(|cluster| cluster.death).collect();
        let (mut lasts, mut lasting_children) = (vec![true; root + 1], vec![0_u32; root + 1]);
        for id in 0..root {
            lasts[id] = density(deepest[id]) - density(old[id].birth) >= threshold;
            lasting_children[parent(id)] += u32::from(lasts[id]);
            deepest[parent(id)] = deepest[parent(id)].min(deepest[id]);
        }

        let is_kept = |id: usize| id == root || lasts[id] && lasting_children[parent(id)] > 1;
        let kept: Vec<usize> = (0..=root).filter(|&id| is_kept(id)).collect();
        let mut numbers = vec![NONE; root + 1];
        (0..).zip(&kept).for_each(|(number, &id)| numbers[id] = number);
        let mut is_leaf = vec![true; kept.len()];
        for id in (0..root).rev() {
            match numbers[id] {
                NONE => numbers[id] = numbers[parent(id)],
                _ => is_leaf[numbers[parent(id)] as usize] = false,
            }
        }
        // The reachability at which a cluster's rows leave, if not at their own.
        let mut floors = vec![None; root + 1];
        for id in (0..root).rev().filter(|&id| !lasts[id] && !is_leaf[numbers[id] as usize]) {
            floors[id] = floors[parent(id)].or(Some(old[id].birth));
        }

        let mut clusters: Vec<_> = kept.iter().map(|&id| old[id].clone()).collect();
        for cluster in clusters.iter_mut().filter(|cluster| cluster.parent != NONE) {
            cluster.parent = numbers[cluster.parent as usize];
        }
        for id in (0..root).filter(|&id| floors[id].is_none()) {
            let death = &mut clusters[numbers[id] as usize].death;
            *death = death.min(old[id].death);
        }

        self.exits.par_iter_mut().with_min_len(GRAIN).for_each(|exit| {
            let id = exit.cluster as usize;
            (exit.cluster, exit.reach) = (numbers[id], floors[id].unwrap_or(exit.reach));
        });
        self.clusters = clusters;
    }
}
