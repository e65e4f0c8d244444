//! The symmetric, weighted graph of each point's nearest neighbours.

use std::ops::Range;
use std::sync::Mutex;

use spanwood_core::parallel::*;
use spanwood_core::threads::lock;
use spanwood_core::{DisjointSets, NONE, stop, table, zeroed_table};

use super::level::{Level, Members};
use super::links::{Link, LinkSums, closest};
use crate::counting_sort::counting_sort;

/// About the links that a thread takes at a time.
const GRAIN: usize = 1 << 14;

/// An undirected graph. Each link is listed at both its ends.
#[derive(Debug)]
pub struct LinkGraph {
    links: Vec<Link>,
    /// Where each node's links are.
    places: Vec<Range<usize>>,
    /// The sum of their lengths.
    degrees: usize,
    /// Each node's weighted degree. A node that stands for a cluster counts the links inside it too.
    pub volumes: Vec<u64>,
}

/// The links of some consecutive nodes, as one thread finds them.
#[derive(Default)]
struct Block {
    links: Vec<Link>,
    ends: Vec<usize>,
    sums: LinkSums,
}

impl Block {
    /// Gives the next node the sums of these links, which go to that many nodes at most.
    fn push(&mut self, nodes: usize, gather: impl FnOnce(&mut Vec<Link>)) {
        self.links.extend_from_slice(self.sums.of(nodes, gather));
        self.ends.push(self.links.len());
    }
}

/// The nodes that have about a [`GRAIN`] of links.
fn nodes_at_a_time(nodes: usize, links: usize) -> usize {
    (GRAIN * nodes / links.max(1)).max(1)
}

impl LinkGraph {
    /// The graph that has at most that many links, which `fill` finds for each block of nodes.
    fn build(
        volumes: Vec<u64>,
        most_links: usize,
        size: usize,
        fill: impl Fn(Range<usize>, &mut Block) + Sync,
    ) -> Self {
        let (mut links, mut places) = (zeroed_table(most_links), table(volumes.len(), |_| 0..0));
        // Blocks take their room as they finish, so the pages that are left over are never touched.
        let free = Mutex::new(&mut links[..]);
        let blocks = places.par_chunks_mut(size).enumerate();
        blocks.for_each_init(Block::default, |block, (number, places)| {
            stop::check();
            block.links.clear();
            block.ends.clear();
            fill(number * size..number * size + places.len(), block);
            let (first, room) = {
                let mut free = lock(&free);
                (most_links - free.len(), free.split_off_mut(..block.links.len()))
            };
            room.expect("the links are at most that many").copy_from_slice(&block.links);
            places.iter_mut().zip(&block.ends).fold(first, |start, (place, end)| {
                *place = start..first + end;
                place.end
            });
        });
        let degrees = most_links - lock(&free).len();
        Self { links, places, degrees, volumes }
    }

    /// The graph in which each node has `k` links, and both directions add. `link` gives
    /// the other end and the weight of one, from the node and its rank. A link to [`NONE`] is left out.
    pub fn symmetric(
        nodes: usize,
        k: usize,
        link: impl Fn(usize, usize) -> (u32, u16) + Sync,
    ) -> Self {
        let size = nodes_at_a_time(1, 2 * k).next_power_of_two();
        let blocks = nodes.div_ceil(size);
        let reversed = counting_sort(nodes * k, blocks + 1, (0, 0, 0), |at| {
            let (from, (to, weight)) = (at / k, link(at / k, at % k));
            let block = (to as usize >> size.ilog2()).min(blocks);
            (((to as usize & (size - 1)) as u16, from as u32, weight), block, None)
        });
        let reversed = Vec::from_iter(reversed.iter());
        let mut graph = Self::build(vec![0; nodes], 2 * nodes * k, size, |own, block| {
            let incoming = reversed[own.start / size];
            let by_node = Members::new(incoming.iter().map(|&(place, ..)| u32::from(place)), size);
            for (place, node) in own.enumerate() {
                block.push(nodes, |links| {
                    let own = (0..k).map(|rank| link(node, rank)).filter(|&(to, _)| to != NONE);
                    let others = by_node.of(place).iter().map(|&at| incoming[at as usize]);
                    let both = own.chain(others.map(|(_, from, weight)| (from, weight)));
                    both.for_each(|(node, weight)| {
                        links.push(Link { node, weight: weight.into() })
                    });
                });
            }
        });
        let volume = |node| graph.of(node).iter().map(|link| u64::from(link.weight)).sum();
        graph.volumes = table(nodes, volume);
        graph
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// A node's links to others, in an order that the graph decides.
    #[inline]
    pub fn of(&self, node: usize) -> &[Link] {
        &self.links[self.places[node].clone()]
    }

    /// How many nodes are worth a thread's time.
    pub fn grain(&self) -> usize {
        nodes_at_a_time(self.len(), 4 * self.degrees)
    }

    pub fn total_volume(&self) -> u64 {
        self.volumes.iter().sum()
    }

    /// Adds a node's links to a list, each with the label of its other end in the place of that end.
    #[inline]
    pub fn relabel(&self, node: u32, label: impl Fn(u32) -> u32, links: &mut Vec<Link>) {
        let relabelled = |link: &Link| Link { node: label(link.node), ..*link };
        links.extend(self.of(node as usize).iter().map(relabelled));
    }

    /// Adds the links that leave some nodes' cluster to a list, as [`Self::relabel`] does.
    fn leaving(&self, nodes: &[u32], labels: &[u32], links: &mut Vec<Link>) {
        for &node in nodes {
            let (start, own) = (links.len(), labels[node as usize]);
            self.relabel(node, |other| labels[other as usize], links);
            // This is `retain` without a branch.
            let mut end = start;
            for at in start..links.len() {
                links[end] = links[at];
                end += usize::from(links[end].node != own);
            }
            links.truncate(end);
        }
    }

    /// The graph with a node for each cluster.
    pub fn contracted(&self, level: &Level) -> Self {
        let (members, size) = (level.members(), nodes_at_a_time(level.clusters, self.degrees));
        let most_links = self.degrees.min(level.clusters.saturating_mul(level.clusters));
        Self::build(level.sums(&self.volumes), most_links, size, |clusters, block| {
            for nodes in clusters.map(|cluster| members.of(cluster)) {
                block.push(level.clusters, |links| self.leaving(nodes, &level.labels, links));
            }
        })
    }

    /// The graph of one cluster's nodes, which keep their volumes. `ranks` has each node's place
    /// among those of its cluster.
    pub fn of_cluster(&self, nodes: &[u32], labels: &[u32], ranks: &[u32]) -> Self {
        let volumes = nodes.iter().map(|&node| self.volumes[node as usize]).collect();
        let most_links = nodes.iter().map(|&node| self.places[node as usize].len()).sum();
        Self::build(volumes, most_links, nodes_at_a_time(nodes.len(), most_links), |own, block| {
            for node in nodes[own].iter().map(|&node| node as usize) {
                let (links, mut end) = (self.of(node), block.links.len());
                block.links.resize(end + links.len(), Link::default());
                for link in links {
                    block.links[end] = Link { node: ranks[link.node as usize], ..*link };
                    end += usize::from(labels[link.node as usize] == labels[node]);
                }
                block.links.truncate(end);
                block.ends.push(end);
            }
        })
    }

    /// Merges each cluster of too few rows into its closest, for as long as one has a link.
    pub fn without_small(&self, mut level: Level, sizes: &[u32], least_size: u64) -> Level {
        loop {
            let rows = level.sums(sizes);
            let small = Vec::from_iter((0..level.clusters).filter(|&c| rows[c] < least_size));
            if small.is_empty() {
                return level;
            }
            let (volumes, members) = (level.sums(&self.volumes), level.members());
            let pick = |sums: &mut LinkSums, &cluster: &usize| {
                stop::check_at(cluster);
                let leaving =
                    |links: &mut _| self.leaving(members.of(cluster), &level.labels, links);
                Some((
                    cluster as u32,
                    closest(sums.of(level.clusters, leaving), NONE, |c| volumes[c as usize])?.node,
                ))
            };
            let picks =
                small.par_iter().with_min_len(self.grain()).map_init(LinkSums::default, pick);
            let picks: Vec<_> = picks.flatten_iter().collect();
            if picks.is_empty() {
                return level;
            }
            let mut sets = DisjointSets::new(level.clusters);
            picks.into_iter().for_each(|(cluster, other)| sets.unite(cluster, other));
            level = level.merged(&sets.roots());
        }
    }
}
