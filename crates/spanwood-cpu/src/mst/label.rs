//! The components of a graph in which every node points at one node.
//!
//! It is concurrent union-find, so a cycle may have any length. Components are numbered in the
//! order of their first nodes, by ranks in a set of bits, so contraction keeps that order and the
//! last round's numbers are a forest's labels.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use spanwood_core::parallel::*;

use crate::GRAIN;
use crate::flags::Flags;
use spanwood_core::table;

/// Nodes whose reads are started together.
const PIECE: usize = 256;

/// The parts of a directed 1-out graph. Each is a tree hanging off one cycle.
pub struct Labelling {
    /// Each node's part, numbered from 0 in the order of their first nodes.
    pub labels: Vec<u32>,
    /// The number of parts.
    pub count: usize,
    /// True for exactly one node of each cycle: without those nodes' edges the graph is a forest.
    pub closes: Vec<bool>,
}

impl Labelling {
    /// Contracts each part to one node, in a list of nodes.
    pub fn rename(&self, nodes: &mut [u32]) {
        let nodes = nodes.par_iter_mut().with_min_len(GRAIN);
        nodes.for_each(|node| *node = self.labels[*node as usize]);
    }
}

/// Labels the graph by concurrent union-find, so a cycle may have any length.
pub fn label(successor: &[u32]) -> Labelling {
    let nodes = successor.len();
    // An edge that goes down in number is a link already.
    let parent = table(nodes, |node| AtomicU32::new(successor[node].min(node as u32)));
    let above = |node: u32| parent[node as usize].load(Relaxed);
    let mut closes = table(nodes, |_| false);
    let pieces = closes.par_chunks_mut(PIECE).zip(successor.par_chunks(PIECE)).enumerate();
    pieces.for_each(|(piece, (closes, successor))| {
        // A compare-and-swap stalls later reads, so the piece's reads are started together.
        let mut ahead = [0; PIECE];
        (ahead.iter_mut().zip(successor)).for_each(|(ahead, &next)| *ahead = above(next));
        (0..2).for_each(|_| ahead.iter_mut().for_each(|ahead| *ahead = above(*ahead)));
        for (at, (closes, &next)) in closes.iter_mut().zip(successor).enumerate() {
            let node = (piece * PIECE + at) as u32;
            *closes = next >= node && !unite(&parent, node, ahead[at]);
        }
    });

    let roots = Flags::from_fn(nodes, |node| above(node as u32) as usize == node);
    let mut labels = table(nodes, |_| 0);
    labels.par_chunks_mut(PIECE).enumerate().for_each(|(piece, labels)| {
        let nodes = || (piece * PIECE) as u32..;
        (labels.iter_mut().zip(nodes())).for_each(|(ahead, node)| *ahead = above(above(node)));
        labels.iter_mut().for_each(|ahead| *ahead = above(*ahead));
        for (label, node) in labels.iter_mut().zip(nodes()) {
            let root = find(&parent, *label);
            parent[node as usize].store(root, Relaxed);
            *label = roots.rank(root);
        }
    });
    Labelling { labels, count: roots.count(), closes }
}

/// The root above a node, halving the path on the way.
///
/// A node's parent is only ever replaced by another of its ancestors, and a root's only by the
/// exchange in [`unite`], so a stale read costs time and nothing else.
fn find(parent: &[AtomicU32], mut node: u32) -> u32 {
    loop {
        let above = parent[node as usize].load(Relaxed);
        let further = parent[above as usize].load(Relaxed);
        if above == further {
            return above;
        }
        parent[node as usize].store(further, Relaxed);
        node = further;
    }
}

/// Joins two nodes' sets, and returns whether they were apart.
fn unite(parent: &[AtomicU32], mut a: u32, mut b: u32) -> bool {
    loop {
        (a, b) = (find(parent, a), find(parent, b));
        if a == b {
            return false;
        }
        // Links only go down in number, so they cannot form a cycle.
        let (low, high) = (a.min(b), a.max(b));
        match parent[high as usize].compare_exchange(high, low, Relaxed, Relaxed) {
            Ok(_) => return true,
            Err(above) => (a, b) = (low, above),
        }
    }
}
