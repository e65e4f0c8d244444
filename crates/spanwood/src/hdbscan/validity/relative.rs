//! An approximation of DBCV from the condensed tree alone.

use spanwood_core::NONE;

use super::{mean, validity};
use crate::NOISE;
use crate::hdbscan::Clustering;

impl Clustering {
    /// A quick stand-in for [`Dbcv`](crate::Dbcv), after that of the `hdbscan` package. Higher is
    /// better, but in many dimensions it is no guide to the best settings.
    ///
    /// A cluster's sparseness is the reachability at which it first loses rows. Its separation is
    /// that of its birth if that edge leads to another cluster, and twice the tree's heaviest edge
    /// if it leads to noise. A lone cluster has twice its lightest edge to noise.
    ///
    /// Which row an edge leads to can depend on a tie, so the two cases are weighed by their
    /// chances, which cannot. Where a cluster's siblings hold no noise, there is no doubt.
    pub fn relative_validity(&self) -> f64 {
        let (tree, hierarchy, chosen) = (self.tree(), self.condensed(), &self.selection().clusters);
        let (clusters, distance) = (&hierarchy.clusters, |reach| tree.unit.distance(reach));
        let root = clusters.len() - 1;
        // The highest reachability at which each cluster loses rows. A chosen root's noise is apart.
        let mut first_losses: Vec<f64> = clusters.iter().map(|cluster| cluster.death).collect();
        let (mut sizes, mut to_noise) = (vec![0_u32; chosen.len()], f64::INFINITY);
        for (exit, &row) in hierarchy.exits.iter().zip(&tree.rows) {
            let (id, label) = (exit.cluster as usize, self.labels()[row as usize]);
            if label == NOISE && self.selection().chosen[id] != NONE {
                to_noise = to_noise.min(exit.reach);
                continue;
            }
            let id = if label == NOISE { id } else { chosen[label as usize] as usize };
            first_losses[id] = first_losses[id].max(exit.reach);
            if label != NOISE {
                sizes[label as usize] += tree.weight(row as usize);
            }
        }

        // The clustered rows within each cluster; and of all its children, the rows, and those
        // clustered ones that an edge from a sibling may lead to.
        let (mut held, mut families) = (vec![0; root + 1], vec![[0, 0]; root + 1]);
        chosen.iter().zip(&sizes).for_each(|(&id, &size)| held[id as usize] = size);
        for (id, cluster) in clusters[..root].iter().enumerate() {
            // A row that leaves at the very reachability of the split is the bridge.
            let is_bridged =
                self.selection().chosen[id] == NONE && first_losses[id] == cluster.birth;
            let [rows, reachable] = &mut families[cluster.parent as usize];
            *rows += cluster.size;
            *reachable += if is_bridged { 0 } else { held[id] };
            held[cluster.parent as usize] += held[id];
        }

        let heaviest = tree.edges.last().map_or(clusters[root].death, |edge| edge.key.reach);
        let score = |&id: &u32| {
            let cluster = &clusters[id as usize];
            let against = |separation| validity(separation, distance(first_losses[id as usize]));
            if chosen.len() == 1 {
                return against(2.0 * distance(to_noise.min(cluster.birth).min(heaviest)));
            }
            let family = families[cluster.parent as usize];
            let [rows, reachable] = family.map(|rows| f64::from(rows - cluster.size));
            let chance = reachable / rows;
            let [near, far] = [distance(cluster.birth), 2.0 * distance(heaviest)].map(against);
            chance * near + (1.0 - chance) * far
        };
        let sized = chosen.iter().map(score).zip(sizes.into_iter().map(f64::from));
        mean(sized, f64::from(clusters[root].size))
    }
}
