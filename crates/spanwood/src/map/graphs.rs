//! The graphs that are laid out: that of the points, and ever coarser ones.
//!
//! A node of a coarser graph is a component of the heaviest links of the one before, as in a round
//! of Borůvka. It keeps its `k` heaviest links, so every graph has one form. Weights are whole
//! numbers, so their sums do not depend on the order.

use spanwood_core::map::{Link, Links};
use spanwood_core::parallel::*;
use spanwood_core::{DisjointSets, stop, zeroed_table};

use crate::topics::{self, Level, LinkSums, NeighbourGraph, rank_weight};

/// A link gains this many times the weight of the link back. Mutual neighbours are the ones that a
/// few dimensions can keep together, and hubs are mutual with few.
const MUTUAL: u32 = 4;

/// The graphs, finest first. The last has no links.
pub struct Graphs(pub Vec<Coarsened>);

pub struct Coarsened {
    pub links: Links,
    /// Each node's node in the next graph, or 0 in the last.
    pub parents: Vec<u32>,
}

impl Graphs {
    pub fn new(graph: &NeighbourGraph) -> Self {
        let (mut graphs, mut links) = (Vec::new(), weighted(graph));
        loop {
            let level = components(&links);
            if level.clusters == links.nodes() {
                graphs.push(Coarsened { links, parents: vec![0; level.clusters] });
                return Self(graphs);
            }
            let coarser = contracted(&links, &level);
            let links = std::mem::replace(&mut links, coarser);
            graphs.push(Coarsened { links, parents: level.labels });
        }
    }
}

/// A graph whose lists are filled by `fill`, given the node and some working space. What it leaves
/// has no weight.
fn of_lists<Space: Default>(
    nodes: usize,
    k: usize,
    fill: impl Fn(usize, &mut [Link], &mut Space) + Sync,
) -> Links {
    let mut table = zeroed_table(nodes * k);
    table.par_chunks_mut(k).enumerate().for_each_init(Space::default, |space, (node, list)| {
        stop::check_at(node);
        fill(node, list, space);
    });
    Links { k, table }
}

fn weighted(graph: &NeighbourGraph) -> Links {
    let weights = Vec::from_iter((0..graph.k).map(rank_weight));
    of_lists(graph.len(), graph.k.max(1), |point, list, ()| {
        for ((link, &node), weight) in list.iter_mut().zip(graph.neighbours(point)).zip(&weights) {
            // With no early exit this has no branch, so the next list is fetched meanwhile.
            let back: u32 = (graph.neighbours(node as usize).iter().zip(&weights))
                .map(|(&other, weight)| weight & u32::from(other == point as u32).wrapping_neg())
                .sum();
            *link = Link { node, weight: (weight + MUTUAL * back) as f32 };
        }
    })
}

/// The components of the graph of each node's heaviest link, which is its first on ties.
fn components(links: &Links) -> Level {
    let sets = DisjointSets::new(links.nodes());
    links.table.par_chunks(links.k).enumerate().for_each(|(node, list)| {
        stop::check_at(node);
        let heaviest = list.iter().min_by_key(|link| !link.weight.to_bits());
        if let Some(link) = heaviest.filter(|link| link.weight > 0.0) {
            sets.unite_shared(node as u32, link.node);
        }
    });
    Level::new(sets.roots())
}

/// The graph with a node for each cluster, in which the weights between their members add.
fn contracted(links: &Links, level: &Level) -> Links {
    let members = level.members();
    of_lists(level.clusters, links.k, |parent, list, (sums, keys): &mut (LinkSums, Vec<u64>)| {
        let relabelled = |link: &Link| topics::Link {
            node: level.labels[link.node as usize],
            weight: link.weight as u32,
        };
        let sums = sums.of(level.clusters, |all| {
            for &node in members.of(parent) {
                all.extend(links.of(node as usize).iter().map(relabelled));
            }
        });
        // The heaviest come first, and on ties those to the lowest nodes.
        let leaving = sums.iter().filter(|sum| sum.weight > 0 && sum.node as usize != parent);
        keys.clear();
        keys.extend(leaving.map(|sum| u64::from(!sum.weight) << 32 | u64::from(sum.node)));
        if keys.len() > links.k {
            keys.select_nth_unstable(links.k);
            keys.truncate(links.k);
        }
        keys.sort_unstable();
        for (link, &key) in list.iter_mut().zip(&*keys) {
            *link = Link { node: key as u32, weight: !(key >> 32) as u32 as f32 };
        }
    })
}
