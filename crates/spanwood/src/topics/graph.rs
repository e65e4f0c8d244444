//! The symmetric, weighted graph of each point's nearest neighbours.

use rayon::prelude::*;
use spanwood_core::{DisjointSets, stop};

use super::level::Level;

/// The weight of the link to a point's nearest neighbour. Weights are integers, so sums are exact
/// in any order.
const NEAREST_WEIGHT: f64 = 256.0;

/// The weight of the link to the neighbour at this rank, from 0: in proportion to 1 / √(rank + 1).
pub fn rank_weight(rank: usize) -> u32 {
    (NEAREST_WEIGHT / ((rank + 1) as f64).sqrt()).ceil() as u32
}

/// One end of a link.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub node: u32,
    /// A sum saturates, which takes all the links of millions of points.
    pub weight: u32,
}

/// An undirected graph. Each link is listed at both its ends.
#[derive(Debug)]
pub struct LinkGraph {
    /// Each node's links to others, ascending by node.
    pub links: Vec<Vec<Link>>,
    /// Each node's weighted degree. A node that stands for a cluster counts the links inside it too.
    pub volumes: Vec<u64>,
}

impl LinkGraph {
    /// The graph in which both directions of these weighted pairs add.
    pub fn new(nodes: usize, pairs: impl Iterator<Item = (u32, u32, u32)> + Clone + Sync) -> Self {
        let (mut links, share) =
            (vec![Vec::new(); nodes], nodes / rayon::current_num_threads() + 1);
        // Each thread reads all the pairs, and keeps the ends that are at its own nodes.
        links.par_chunks_mut(share).enumerate().for_each(|(thread, lists)| {
            let (first, mut degrees) = (thread * share, vec![0; lists.len()]);
            let ends = pairs.clone().flat_map(|(a, b, weight)| {
                stop::check_at(a as usize);
                [(a, b), (b, a)]
                    .map(|(at, node)| ((at as usize).wrapping_sub(first), Link { node, weight }))
            });
            let ends = ends.filter(|&(at, _)| at < share);
            ends.clone().for_each(|(at, _)| degrees[at] += 1);
            lists.iter_mut().zip(degrees).for_each(|(list, degree)| list.reserve_exact(degree));
            ends.for_each(|(at, link)| lists[at].push(link));
        });
        let volumes = links.par_iter_mut().map(|own| {
            sum_by_node(own);
            own.iter().map(|link| u64::from(link.weight)).sum()
        });
        let volumes = volumes.collect();
        Self { links, volumes }
    }

    pub fn len(&self) -> usize {
        self.links.len()
    }

    pub fn total_volume(&self) -> u64 {
        self.volumes.iter().sum()
    }

    /// The graph with a node for each cluster.
    pub fn contracted(&self, level: &Level) -> Self {
        let (members, labels) = (level.members(), &level.labels);
        let contract = |nodes: &Vec<usize>| {
            let volume: u64 = nodes.iter().map(|&node| self.volumes[node]).sum();
            (self.links_to_clusters(nodes, labels), volume)
        };
        let (links, volumes) = members.par_iter().map(contract).unzip();
        Self { links, volumes }
    }

    /// The links from some nodes of one cluster to each other cluster.
    pub fn links_to_clusters(&self, nodes: &[usize], labels: &[u32]) -> Vec<Link> {
        stop::check();
        let mut links = Vec::new();
        for &node in nodes {
            let relabelled = self.links[node]
                .iter()
                .map(|link| Link { node: labels[link.node as usize], ..*link });
            links.extend(relabelled.filter(|link| link.node != labels[node]));
        }
        sum_by_node(&mut links);
        links.shrink_to_fit();
        links
    }

    /// The graph without the links between clusters. Its nodes keep their volumes.
    pub fn within(mut self, labels: &[u32]) -> Self {
        let nodes = self.links.par_iter_mut().zip(labels);
        nodes.for_each(|(own, &label)| own.retain(|link| labels[link.node as usize] == label));
        self
    }

    /// Merges each cluster of too few rows into its closest, for as long as one has a link.
    pub fn without_small(&self, mut level: Level, sizes: &[u32], least_size: u64) -> Level {
        loop {
            let (rows, volumes, members) =
                (level.sums(sizes), level.sums(&self.volumes), level.members());
            let small =
                (0..level.clusters).into_par_iter().filter(|&cluster| rows[cluster] < least_size);
            let picks = small.filter_map(|cluster| {
                let links = self.links_to_clusters(&members[cluster], &level.labels);
                Some((cluster as u32, closest(&links, &volumes)?.node))
            });
            let (picks, mut sets) = (picks.collect::<Vec<_>>(), DisjointSets::new(level.clusters));
            if picks.is_empty() {
                return level;
            }
            for (cluster, other) in picks {
                sets.unite(cluster, other);
            }
            level = level.merged(&Vec::from_iter((0..level.clusters as u32).map(|c| sets.find(c))));
        }
    }
}

impl Clone for LinkGraph {
    fn clone(&self) -> Self {
        Self { links: self.links.par_iter().cloned().collect(), volumes: self.volumes.clone() }
    }
}

/// The link with the most weight for its other end's volume, the first on ties.
pub fn closest(links: &[Link], volumes: &[u64]) -> Option<Link> {
    let cross = |a: Link, b: Link| u128::from(a.weight) * u128::from(volumes[b.node as usize]);
    links
        .iter()
        .copied()
        .reduce(|best, link| if cross(link, best) > cross(best, link) { link } else { best })
}

/// Sorts links, and adds up those to one node.
pub fn sum_by_node(links: &mut Vec<Link>) {
    links.sort_unstable_by_key(|link| link.node);
    links.dedup_by(|later, kept| {
        let is_same = later.node == kept.node;
        kept.weight = kept.weight.saturating_add(if is_same { later.weight } else { 0 });
        is_same
    });
}
