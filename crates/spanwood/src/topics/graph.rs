//! The symmetric, weighted graph of each point's nearest neighbours.

use rayon::prelude::*;
use spanwood_core::stop;

/// The weight of the link to a point's nearest neighbour. Weights are integers, so sums are exact
/// in any order.
const NEAREST_WEIGHT: f64 = 4096.0;

/// The weight of the link to the neighbour at this rank, from 0: in proportion to 1 / √(rank + 1).
pub fn rank_weight(rank: usize) -> u64 {
    (NEAREST_WEIGHT / ((rank + 1) as f64).sqrt()).ceil() as u64
}

/// One end of a link.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub node: u32,
    pub weight: u64,
}

/// An undirected graph. Each link is listed at both its ends.
#[derive(Debug, Clone)]
pub struct LinkGraph {
    /// Each node's links to others, ascending by node.
    pub links: Vec<Vec<Link>>,
    /// Each node's weighted degree. A node that stands for a cluster counts the links inside it too.
    pub volumes: Vec<u64>,
}

impl LinkGraph {
    /// The graph in which both directions of these weighted pairs add.
    pub fn new(nodes: usize, pairs: impl Iterator<Item = (u32, u32, u64)> + Clone) -> Self {
        let mut degrees = vec![0; nodes];
        pairs
            .clone()
            .for_each(|(a, b, _)| [a, b].iter().for_each(|&end| degrees[end as usize] += 1));
        let mut links: Vec<Vec<Link>> = degrees.into_iter().map(Vec::with_capacity).collect();
        for (a, b, weight) in pairs {
            stop::check_at(a as usize);
            links[a as usize].push(Link { node: b, weight });
            links[b as usize].push(Link { node: a, weight });
        }
        links.par_iter_mut().for_each(|own| {
            sum_by_node(own);
            own.shrink_to_fit();
        });
        let volumes =
            links.par_iter().map(|own| own.iter().map(|link| link.weight).sum()).collect();
        Self { links, volumes }
    }

    pub fn len(&self) -> usize {
        self.links.len()
    }

    pub fn total_volume(&self) -> u64 {
        self.volumes.iter().sum()
    }

    /// The graph with a node for each cluster.
    pub fn contracted(&self, labels: &[u32], clusters: usize) -> Self {
        let (mut links, mut volumes) = (vec![Vec::new(); clusters], vec![0; clusters]);
        for ((own, &volume), &label) in self.links.iter().zip(&self.volumes).zip(labels) {
            let relabelled =
                own.iter().map(|link| Link { node: labels[link.node as usize], ..*link });
            links[label as usize].extend(relabelled.filter(|link| link.node != label));
            volumes[label as usize] += volume;
        }
        links.par_iter_mut().for_each(sum_by_node);
        Self { links, volumes }
    }

    /// The graph without the links between clusters. Its nodes keep their volumes.
    pub fn within(&self, labels: &[u32]) -> Self {
        let inside = |(own, &label): (&Vec<Link>, &u32)| {
            own.iter().filter(|link| labels[link.node as usize] == label).copied().collect()
        };
        let links = self.links.par_iter().zip(labels).map(inside).collect();
        Self { links, volumes: self.volumes.clone() }
    }
}

/// Sorts links, and adds up those to one node.
pub fn sum_by_node(links: &mut Vec<Link>) {
    links.sort_unstable_by_key(|link| link.node);
    links.dedup_by(|later, kept| {
        let is_same = later.node == kept.node;
        kept.weight += if is_same { later.weight } else { 0 };
        is_same
    });
}

/// Numbers the labels from 0 in the order of their first nodes, and returns how many there are.
pub fn renumber(labels: &mut [u32]) -> usize {
    let bound = labels.iter().max().map_or(0, |&last| last as usize + 1);
    let (mut numbers, mut count) = (vec![u32::MAX; bound], 0);
    for label in labels {
        if numbers[*label as usize] == u32::MAX {
            (numbers[*label as usize], count) = (count, count + 1);
        }
        *label = numbers[*label as usize];
    }
    count as usize
}
