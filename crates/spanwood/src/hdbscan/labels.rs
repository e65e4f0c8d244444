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
    /// The cluster of the condensed tree that each label stands for.
    pub clusters: Vec<u32>,
}

impl Labels {
    /// The rows that are in a cluster, ascending, each with its label.
    pub fn members(&self) -> impl Iterator<Item = (usize, usize)> {
        let rows = self.labels.iter().enumerate();
        rows.filter_map(|(row, &label)| Some((row, usize::try_from(label).ok()?)))
    }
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

/// Renumbers the labels from 0 to below `bound` in order of appearance, and returns the old
/// number of each.
pub(super) fn number_by_first_row(labels: &mut [i32], bound: usize) -> Vec<u32> {
    let (mut numbers, mut old) = (vec![NOISE; bound], Vec::new());
    for label in labels.iter_mut().filter(|label| **label >= 0) {
        let number = &mut numbers[*label as usize];
        if *number == NOISE {
            *number = old.len() as i32;
            old.push(*label as u32);
        }
        *label = *number;
    }
    old
}
