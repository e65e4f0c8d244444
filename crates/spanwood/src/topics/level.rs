//! One labelling of a graph's nodes, and the ways to make another from it.

use super::dendrogram::closest;
use super::graph::{Link, LinkGraph, renumber, sum_by_node};
use crate::mst::disjoint_sets::DisjointSets;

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

    /// The level in which each cluster has the label that it is given.
    pub fn merged(&self, labels: &[u32]) -> Self {
        Self::new(self.labels.iter().map(|&cluster| labels[cluster as usize]).collect())
    }

    /// The level in which two nodes are together if they are in both of these.
    pub fn intersection(&self, other: &Self) -> Self {
        let pairs =
            self.labels.iter().zip(&other.labels).map(|(&a, &b)| u64::from(a) << 32 | u64::from(b));
        let mut numbers = std::collections::HashMap::new();
        let labels = Vec::from_iter(pairs.map(|pair| {
            let next = numbers.len() as u32;
            *numbers.entry(pair).or_insert(next)
        }));
        Self { labels, clusters: numbers.len() }
    }

    /// Merges each cluster of too few rows into its closest, for as long as one has a link.
    pub fn without_small(mut self, graph: &LinkGraph, sizes: &[u32], least_size: u64) -> Self {
        loop {
            let (rows, volumes) = (self.sums(sizes), self.sums(&graph.volumes));
            let mut links = vec![Vec::new(); self.clusters];
            let nodes = graph.links.iter().zip(&self.labels);
            for (own, &label) in nodes.filter(|&(_, &label)| rows[label as usize] < least_size) {
                let relabelled =
                    own.iter().map(|link| Link { node: self.labels[link.node as usize], ..*link });
                links[label as usize].extend(relabelled.filter(|link| link.node != label));
            }
            if links.iter().all(Vec::is_empty) {
                return self;
            }
            let mut sets = DisjointSets::new(self.clusters);
            for (cluster, own) in (0..).zip(&mut links).filter(|(_, own)| !own.is_empty()) {
                sum_by_node(own);
                sets.unite(cluster, closest(own, &volumes).node);
            }
            self = self.merged(&Vec::from_iter((0..self.clusters as u32).map(|c| sets.find(c))));
        }
    }

    /// Merges each cluster of too few rows into the largest that lies in the same cluster above.
    pub fn without_small_within(&self, above: &Self, sizes: &[u32], least_size: u64) -> Self {
        let (rows, pairs) = (self.sums(sizes), || self.labels.iter().zip(&above.labels));
        let mut largest = vec![None::<u32>; above.clusters];
        for (&cluster, &parent) in pairs() {
            let best = largest[parent as usize]
                .filter(|&best| rows[best as usize] >= rows[cluster as usize]);
            largest[parent as usize] = best.or(Some(cluster));
        }
        let label = |(&cluster, &parent): (&u32, &u32)| {
            largest[parent as usize]
                .filter(|_| rows[cluster as usize] < least_size)
                .unwrap_or(cluster)
        };
        Self::new(pairs().map(label).collect())
    }
}
