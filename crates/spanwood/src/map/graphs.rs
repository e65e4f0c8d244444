//! The graphs that are laid out: that of the points, and ever coarser ones.
//!
//! A node of a coarser graph is a component of the heaviest links of the one before, as in a round
//! of Borůvka. It keeps its `k` heaviest links, so every graph has one form.

use rayon::prelude::*;
use spanwood_core::map::{Link, Links};
use spanwood_core::{DisjointSets, NONE, stop, table};

use crate::topics::{NeighbourGraph, rank_weight};

/// A link gains this many times the weight of the link back. Mutual neighbours are the ones that a
/// few dimensions can keep together, and hubs are mutual with few.
const MUTUAL: f32 = 4.0;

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
            let (parents, count) = components(&links);
            if count == links.nodes() {
                graphs.push(Coarsened { links, parents: vec![0; count] });
                return Self(graphs);
            }
            let coarser = contracted(&links, &parents, count);
            graphs.push(Coarsened { links: std::mem::replace(&mut links, coarser), parents });
        }
    }
}

/// A graph whose lists are filled by `fill`, given the node and some working space. What it leaves
/// has no weight.
fn of_lists(
    nodes: usize,
    k: usize,
    fill: impl Fn(usize, &mut [Link], &mut Vec<Link>) + Sync,
) -> Links {
    let mut table = table(nodes * k, |_| Link { node: 0, weight: 0.0 });
    table.par_chunks_mut(k).enumerate().for_each_init(Vec::new, |space, (node, list)| {
        stop::check_at(node);
        fill(node, list, space);
    });
    Links { k, table }
}

fn weighted(graph: &NeighbourGraph) -> Links {
    let weights = Vec::from_iter((0..graph.k).map(|rank| rank_weight(rank) as f32));
    of_lists(graph.len(), graph.k.max(1), |point, list, _| {
        for ((link, &node), weight) in list.iter_mut().zip(graph.neighbours(point)).zip(&weights) {
            // With no early exit this has no branch, so the next list is fetched meanwhile.
            let back = (graph.neighbours(node as usize).iter().zip(1..))
                .fold(0u32, |found, (&other, rank)| {
                    found.max(rank * u32::from(other == point as u32))
                });
            let back = weights.get((back as usize).wrapping_sub(1)).unwrap_or(&0.0);
            *link = Link { node, weight: weight + MUTUAL * back };
        }
    })
}

/// Each node's component in the graph of heaviest links, numbered by first node, and their count.
fn components(links: &Links) -> (Vec<u32>, usize) {
    let heaviest = |list: &[Link]| {
        list.iter()
            .copied()
            .reduce(|best, link| if link.weight > best.weight { link } else { best })
    };
    let picks: Vec<_> = links.table.par_chunks(links.k).map(heaviest).collect();
    let mut sets = DisjointSets::new(picks.len());
    for (node, pick) in (0..).zip(&picks) {
        if let Some(link) = pick.filter(|link| link.weight > 0.0) {
            sets.unite(node, link.node);
        }
    }
    let (mut numbers, mut count) = (vec![NONE; picks.len()], 0);
    let parents = Vec::from_iter((0..picks.len() as u32).map(|node| {
        let number = &mut numbers[sets.find(node) as usize];
        if *number == NONE {
            (*number, count) = (count, count + 1);
        }
        *number
    }));
    (parents, count as usize)
}

/// The graph of that many parents, in which the weights between their members add.
fn contracted(links: &Links, parents: &[u32], count: usize) -> Links {
    let mut order: Vec<(u32, u32)> = parents.iter().copied().zip(0..).collect();
    order.par_sort_unstable();
    let members = Vec::from_iter(order.chunk_by(|a, b| a.0 == b.0));
    of_lists(count, links.k, |parent, list, all| {
        let own = members[parent].iter().flat_map(|&(_, node)| links.of(node as usize));
        all.clear();
        all.extend(own.map(|link| Link { node: parents[link.node as usize], ..*link }));
        all.retain(|link| link.weight > 0.0 && link.node as usize != parent);
        // Sums of floats depend on their order, so the whole link decides it.
        all.sort_unstable_by_key(|link| {
            u64::from(link.node) << 32 | u64::from(link.weight.to_bits())
        });
        all.dedup_by(|later, kept| {
            let is_same = later.node == kept.node;
            kept.weight += if is_same { later.weight } else { 0.0 };
            is_same
        });
        all.sort_unstable_by_key(|link| {
            u64::from(!link.weight.to_bits()) << 32 | u64::from(link.node)
        });
        list.iter_mut().zip(&*all).for_each(|(kept, link)| *kept = *link);
    })
}
