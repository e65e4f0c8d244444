//! What the condensed tree says beyond the labels: outlier scores, persistence and exemplars.
//!
//! Identical rows are infinitely dense, so each score is scaled by the highest finite density.

use spanwood_core::NONE;

use super::condense::CondensedTree;
use super::labels::Labels;
use super::select::leaves;
use super::spanning_tree::SpanningTree;

/// GLOSH: how far short each row's density falls of the highest below the cluster that it leaves.
pub(super) fn outlier_scores(tree: &SpanningTree, hierarchy: &CondensedTree) -> Vec<f64> {
    let peaks = peaks(hierarchy);
    let score = |(&node, core): (&u32, &f64)| match node {
        NONE if core.is_nan() => f64::NAN,
        NONE => 1.0,
        _ => {
            let exit = hierarchy.exits[node as usize];
            let (density, peak) = (tree.unit.density(exit.reach), peaks[exit.cluster as usize]);
            if density < peak { (peak - density) / peak } else { 0.0 }
        }
    };
    tree.nodes.iter().zip(&tree.core_distances).map(score).collect()
}

/// Each chosen cluster's stability, over what it would have if all its rows lived through every
/// density in the tree.
pub(super) fn persistence(hierarchy: &CondensedTree, labels: &Labels) -> Vec<f64> {
    let peak = hierarchy.clusters.iter().map(|cluster| cluster.peak).fold(0.0, f64::max);
    let mut sizes = vec![0_u32; labels.clusters.len()];
    labels.members().for_each(|(_, label)| sizes[label] += 1);
    let score = |(&id, size): (&u32, u32)| match peak {
        0.0 => 1.0,
        _ => hierarchy.clusters[id as usize].stability(peak) / (f64::from(size) * peak),
    };
    labels.clusters.iter().zip(sizes).map(score).collect()
}

/// For each chosen cluster, the rows that are the last to leave a leaf within it.
pub(super) fn exemplars(
    tree: &SpanningTree,
    hierarchy: &CondensedTree,
    labels: &Labels,
) -> Vec<Vec<usize>> {
    let leaves = leaves(hierarchy);
    let mut exemplars = vec![Vec::new(); labels.clusters.len()];
    for (row, label) in labels.members() {
        let exit = hierarchy.exits[tree.nodes[row] as usize];
        let id = exit.cluster as usize;
        if leaves[id] && exit.reach == hierarchy.clusters[id].death {
            exemplars[label].push(row);
        }
    }
    exemplars
}

/// For each cluster, the highest finite density at which anything leaves it or a descendant.
fn peaks(hierarchy: &CondensedTree) -> Vec<f64> {
    let mut peaks: Vec<f64> = hierarchy.clusters.iter().map(|cluster| cluster.peak).collect();
    for (id, cluster) in hierarchy.clusters.iter().enumerate() {
        if cluster.parent != NONE {
            peaks[cluster.parent as usize] = peaks[cluster.parent as usize].max(peaks[id]);
        }
    }
    peaks
}
