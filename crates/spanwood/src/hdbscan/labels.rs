//! Each row's label and probability.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{NONE, stop, table};

use super::condense::{CondensedTree, Exit};
use super::place::Place;
use crate::mst::spanning_tree::{GRAIN, SpanningTree};
use crate::prefetch::prefetch;
use crate::{INFINITE, MISSING, NOISE};

#[derive(Debug, Clone)]
pub(super) struct Labels {
    pub labels: Vec<i32>,
    pub probabilities: Vec<f64>,
    /// The cluster of the condensed tree that each label stands for.
    pub clusters: Vec<u32>,
    /// For each cluster of the condensed tree, the chosen one that it is or lies in, or [`NONE`].
    pub chosen: Vec<u32>,
    /// The label of each chosen cluster.
    numbers: Vec<i32>,
    epsilon: f64,
}

impl Labels {
    /// The rows that are in a cluster and have weight, ascending, each with its label.
    pub fn members(&self, tree: &SpanningTree) -> impl Iterator<Item = (usize, usize)> {
        let rows = self.labels.iter().enumerate().filter(|&(row, _)| tree.weight(row) > 0);
        rows.filter_map(|(row, &label)| Some((row, usize::try_from(label).ok()?)))
    }

    /// The label and probability of a point that leaves the hierarchy at this place.
    pub fn of(&self, hierarchy: &CondensedTree, place: Place) -> (i32, f64) {
        let found = member(hierarchy, &self.chosen, self.epsilon, place);
        found.map_or((NOISE, 0.0), |(id, probability)| (self.numbers[id as usize], probability))
    }
}

/// The chosen cluster that a point is in, and its probability.
#[inline(always)]
fn member(
    hierarchy: &CondensedTree,
    chosen: &[u32],
    epsilon: f64,
    Place { exit, density }: Place,
) -> Option<(i32, f64)> {
    let id = chosen[exit.cluster as usize];
    let cluster = hierarchy.clusters.get(id as usize)?;
    // Every row starts in the root, so as a cluster it keeps only those that stay long enough.
    let stays = cluster.parent != NONE
        || match epsilon {
            0.0 => exit.reach <= cluster.death,
            _ => hierarchy.unit.distance(exit.reach) <= epsilon,
        };
    stays.then_some((id as i32, (density / cluster.peak).min(1.0)))
}

/// Labels the rows, given the chosen cluster that each cluster lies in.
pub(super) fn assign(
    tree: &SpanningTree,
    hierarchy: &CondensedTree,
    chosen: Vec<u32>,
    epsilon: f64,
) -> Labels {
    let member = |exit: Exit| member(hierarchy, &chosen, epsilon, hierarchy.place_at(exit));
    let (mut labels, mut probabilities) =
        (table(tree.nodes.len(), |_| 0), table(tree.nodes.len(), |_| 0.0));
    let outputs = labels.par_chunks_mut(GRAIN).zip(probabilities.par_chunks_mut(GRAIN));
    let inputs = tree.nodes.par_chunks(GRAIN).zip(tree.core_distances.par_chunks(GRAIN));
    outputs.zip(inputs).for_each(|((labels, probabilities), (nodes, cores))| {
        stop::check();
        for (at, &node) in nodes.iter().enumerate() {
            // Rows lie in no order among the nodes.
            prefetch(&hierarchy.exits, nodes.get(at + 32).copied().unwrap_or(node));
            (labels[at], probabilities[at]) = match hierarchy.exits.get(node as usize) {
                Some(&exit) => member(exit).unwrap_or((NOISE, 0.0)),
                None if cores[at].is_nan() => (MISSING, f64::NAN),
                None if cores[at].is_finite() => (NOISE, 0.0),
                None => (INFINITE, 0.0),
            };
        }
    });
    let clusters = number_by_first_row(&mut labels, chosen.len());
    let mut numbers = vec![NOISE; chosen.len()];
    (0..).zip(&clusters).for_each(|(label, &id)| numbers[id as usize] = label);
    let mut all = Labels { labels, probabilities, clusters, chosen, numbers, epsilon };
    for point in &tree.weightless {
        let found = all.of(hierarchy, hierarchy.place(tree, point.anchor));
        (all.labels[point.row as usize], all.probabilities[point.row as usize]) = found;
    }
    all
}

/// Renumbers the labels from 0 to below `bound` in order of appearance, and returns the old
/// number of each.
pub(super) fn number_by_first_row(labels: &mut [i32], bound: usize) -> Vec<u32> {
    // The negative labels have places too, so that the only branch is the rare one.
    let place = |label: i32| MISSING.abs_diff(MISSING.max(label)) as usize;
    let first_rows = table(place(0) + bound, |_| AtomicU32::new(NONE));
    labels.par_iter().enumerate().with_min_len(GRAIN).for_each(|(row, &label)| {
        let first_row = &first_rows[place(label)];
        if (row as u32) < first_row.load(Relaxed) {
            first_row.fetch_min(row as u32, Relaxed);
        }
    });
    let first_row = |label: &u32| first_rows[place(*label as i32)].load(Relaxed);
    let mut old: Vec<u32> = (0..bound as u32).filter(|label| first_row(label) != NONE).collect();
    old.par_sort_unstable_by_key(first_row);

    let mut numbers: Vec<i32> = (MISSING..bound as i32).collect();
    (0..).zip(&old).for_each(|(number, &label)| numbers[place(label as i32)] = number);
    labels.par_iter_mut().with_min_len(GRAIN).for_each(|label| *label = numbers[place(*label)]);
    old
}
