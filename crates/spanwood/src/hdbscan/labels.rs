//! Each row's label and probability.

use rayon::prelude::*;
use spanwood_core::NONE;

use super::condense::{CondensedTree, Exit};
use super::spanning_tree::{GRAIN, SpanningTree};

/// The label of a row that is in no cluster.
pub const NOISE: i32 = -1;
/// The label of a row that holds an infinity and no NaN. Its probability is 0.
pub const INFINITE: i32 = -2;
/// The label of a row that holds a NaN. Its probability is NaN.
pub const MISSING: i32 = -3;

#[derive(Debug, Clone)]
pub(super) struct Labels {
    pub labels: Vec<i32>,
    pub probabilities: Vec<f64>,
    pub clusters: usize,
}

/// Labels the rows, given the chosen cluster that each cluster lies in.
pub(super) fn assign(
    tree: &SpanningTree,
    hierarchy: &CondensedTree,
    chosen: &[u32],
    epsilon: f64,
) -> Labels {
    let member = |exit: Exit| {
        let id = chosen[exit.cluster as usize];
        let cluster = hierarchy.clusters.get(id as usize)?;
        // Every row starts in the root, so as a cluster it keeps only those that stay long enough.
        let stays = cluster.parent != NONE
            || match epsilon {
                0.0 => exit.reach <= cluster.death,
                _ => tree.unit.distance(exit.reach) <= epsilon,
            };
        let probability = (tree.unit.density(exit.reach) / cluster.peak).min(1.0);
        stays.then_some((id as i32, probability))
    };
    let (mut labels, probabilities): (Vec<i32>, Vec<f64>) = (tree.nodes.par_iter())
        .zip(&tree.core_distances)
        .with_min_len(GRAIN)
        .map(|(&node, core)| match node {
            NONE if core.is_nan() => (MISSING, f64::NAN),
            NONE => (INFINITE, 0.0),
            _ => member(hierarchy.exits[node as usize]).unwrap_or((NOISE, 0.0)),
        })
        .unzip();
    Labels { clusters: number_by_first_row(&mut labels, chosen.len()), labels, probabilities }
}

/// Renumbers the labels from 0 to below `bound` in order of appearance, and counts them.
pub(super) fn number_by_first_row(labels: &mut [i32], bound: usize) -> usize {
    let (mut numbers, mut count) = (vec![NOISE; bound], 0);
    for label in labels.iter_mut().filter(|label| **label >= 0) {
        let number = &mut numbers[*label as usize];
        if *number == NOISE {
            (*number, count) = (count, count + 1);
        }
        *label = *number;
    }
    count as usize
}
