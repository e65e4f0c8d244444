//! The components of a graph in which every node points at one node.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use crate::GRAIN;

/// The parts of a directed 1-out graph. Each is a tree hanging off one cycle.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Labelling {
    /// For each node, the least node of its part.
    pub roots: Vec<u32>,
    /// True for exactly one node of each cycle: without those nodes' edges the graph is a forest.
    pub closes: Vec<bool>,
}

/// Labels the graph by concurrent union-find, so a cycle may have any length.
pub fn label(successor: &[u32]) -> Labelling {
    let parent: Vec<AtomicU32> = (0..successor.len() as u32).map(AtomicU32::new).collect();
    let nodes = || successor.par_iter().enumerate().with_min_len(GRAIN);
    let closes = nodes().map(|(node, &next)| !unite(&parent, node as u32, next));
    let closes = closes.collect();
    let roots = nodes().map(|(node, _)| find(&parent, node as u32)).collect();
    Labelling { roots, closes }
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
