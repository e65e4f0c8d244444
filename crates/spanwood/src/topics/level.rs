//! One labelling of a graph's nodes, and the ways to make another from it.

use std::collections::HashMap;

use spanwood_core::{table, zeroed_table};

/// A labelling of a graph's nodes, numbered from 0 in the order of their first nodes.
#[derive(Debug, Clone, PartialEq)]
pub struct Level {
    pub labels: Vec<u32>,
    pub clusters: usize,
}

impl Level {
    pub fn new(mut labels: Vec<u32>) -> Self {
        Self { clusters: renumber(&mut labels), labels }
    }

    /// The sum of a value of the nodes over each cluster.
    pub fn sums<V: Copy + Into<u64>>(&self, values: &[V]) -> Vec<u64> {
        let mut sums = vec![0; self.clusters];
        self.labels.iter().zip(values).for_each(|(&label, &v)| sums[label as usize] += v.into());
        sums
    }

    pub fn members(&self) -> Members {
        Members::new(self.labels.iter().copied(), self.clusters)
    }

    /// The level in which each cluster has the label that it is given.
    pub fn merged(&self, labels: &[u32]) -> Self {
        Self::new(self.labels.iter().map(|&cluster| labels[cluster as usize]).collect())
    }

    /// The clusters of some of the nodes.
    pub fn of_nodes(&self, nodes: &[u32]) -> Self {
        let mut numbers = HashMap::with_capacity(nodes.len() / 4);
        let labels = nodes.iter().map(|&node| {
            let next = numbers.len() as u32;
            *numbers.entry(self.labels[node as usize]).or_insert(next)
        });
        Self { labels: labels.collect(), clusters: numbers.len() }
    }

    /// Merges each cluster of too few rows into the largest, which is the first on ties.
    pub fn with_small_in_largest(&self, sizes: &[u32], least_size: u64) -> Self {
        let rows = self.sums(sizes);
        let largest = (0..self.clusters).rev().max_by_key(|&cluster| rows[cluster]).unwrap_or(0);
        let label = |cluster| if rows[cluster] < least_size { largest } else { cluster } as u32;
        self.merged(&Vec::from_iter((0..self.clusters).map(label)))
    }
}

/// The nodes of each cluster, ascending.
pub struct Members {
    nodes: Vec<u32>,
    /// Where each cluster's nodes start, and then where the last one's end.
    starts: Vec<u32>,
    /// Each node's place among those of its cluster.
    pub ranks: Vec<u32>,
}

impl Members {
    /// Those of that many clusters, given each node's.
    pub fn new(labels: impl Iterator<Item = u32> + Clone, clusters: usize) -> Self {
        let mut starts = vec![0; clusters + 1];
        let ranks = Vec::from_iter(labels.clone().map(|label| {
            starts[label as usize] += 1;
            starts[label as usize] - 1
        }));
        starts.iter_mut().fold(0, |total, start| total + std::mem::replace(start, total));
        let mut nodes = zeroed_table(ranks.len());
        for (node, (label, rank)) in (0..).zip(labels.zip(&ranks)) {
            nodes[(starts[label as usize] + rank) as usize] = node;
        }
        Self { nodes, starts, ranks }
    }

    #[inline]
    pub fn of(&self, cluster: usize) -> &[u32] {
        &self.nodes[self.starts[cluster] as usize..self.starts[cluster + 1] as usize]
    }
}

/// Numbers the labels from 0 in the order of their first nodes, and returns how many there are.
fn renumber(labels: &mut [u32]) -> usize {
    let bound = labels.iter().max().map_or(0, |&last| last as usize + 1);
    let (mut numbers, mut count) = (table(bound, |_| u32::MAX), 0);
    for label in labels {
        if numbers[*label as usize] == u32::MAX {
            (numbers[*label as usize], count) = (count, count + 1);
        }
        *label = numbers[*label as usize];
    }
    count as usize
}
