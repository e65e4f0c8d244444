//! What the condensed tree says beyond the labels: outlier scores, persistence and exemplars.
//!
//! Identical rows are infinitely dense, so each score is scaled by the highest finite density.

use spanwood_core::{NONE, stop};

use super::condense::CondensedTree;
use super::labels::Labels;
use super::place::Place;
use super::select::leaves;
use crate::mst::spanning_tree::SpanningTree;

/// GLOSH: 1 - λ(point) / λmax, with λmax over the cluster that it leaves and its descendants.
pub(super) struct Glosh {
    /// For each cluster, the highest finite density at which anything leaves it or a descendant.
    peaks: Vec<f64>,
}

impl Glosh {
    pub fn new(hierarchy: &CondensedTree) -> Self {
        let mut peaks: Vec<f64> = hierarchy.clusters.iter().map(|cluster| cluster.peak).collect();
        for (id, cluster) in hierarchy.clusters.iter().enumerate() {
            if cluster.parent != NONE {
                peaks[cluster.parent as usize] = peaks[cluster.parent as usize].max(peaks[id]);
            }
        }
        Self { peaks }
    }

    /// A point has no place if it is not finite, and is `missing` if it holds a NaN.
    pub fn score(&self, place: Option<Place>, missing: bool) -> f64 {
        let Some(Place { exit, density }) = place else {
            return if missing { f64::NAN } else { 1.0 };
        };
        let peak = self.peaks[exit.cluster as usize];
        if density < peak { (peak - density) / peak } else { 0.0 }
    }
}

pub(super) fn outlier_scores(tree: &SpanningTree, hierarchy: &CondensedTree) -> Vec<f64> {
    let glosh = Glosh::new(hierarchy);
    let score = |(&node, core): (&u32, &f64)| {
        stop::check_at(node as usize);
        let place = hierarchy.exits.get(node as usize).map(|&exit| hierarchy.place_at(exit));
        glosh.score(place, core.is_nan())
    };
    let mut scores: Vec<f64> = tree.nodes.iter().zip(&tree.core_distances).map(score).collect();
    for point in &tree.weightless {
        scores[point.row as usize] = glosh.score(Some(hierarchy.place(tree, point.anchor)), false);
    }
    scores
}

/// Each chosen cluster's stability, over what it would have if all its rows lived through every
/// density in the tree. The root's stability counts its noise too, and may be more than that.
pub(super) fn persistence(
    tree: &SpanningTree,
    hierarchy: &CondensedTree,
    labels: &Labels,
) -> Vec<f64> {
    let peak = hierarchy.clusters.iter().map(|cluster| cluster.peak).fold(0.0, f64::max);
    let mut sizes = vec![0_u32; labels.clusters.len()];
    labels.members(tree).for_each(|(row, label)| sizes[label] += tree.weight(row));
    let score = |(&id, size): (&u32, u32)| match peak {
        0.0 => 1.0,
        _ => hierarchy.clusters[id as usize].stability(peak) / (f64::from(size) * peak),
    };
    labels.clusters.iter().zip(sizes).map(|cluster| score(cluster).min(1.0)).collect()
}

/// For each chosen cluster, the rows that are the last to leave a leaf within it.
pub(super) fn exemplars(
    tree: &SpanningTree,
    hierarchy: &CondensedTree,
    labels: &Labels,
) -> Vec<Vec<usize>> {
    let leaves = leaves(hierarchy);
    let mut exemplars = vec![Vec::new(); labels.clusters.len()];
    for (row, label) in labels.members(tree) {
        let exit = hierarchy.exits[tree.nodes[row] as usize];
        let id = exit.cluster as usize;
        if leaves[id] && exit.reach == hierarchy.clusters[id].death {
            exemplars[label].push(row);
        }
    }
    exemplars
}
