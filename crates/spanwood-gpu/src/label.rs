//! The components of a graph in which every node points at one node.

use cubecl::prelude::*;
use spanwood_core::Result;

use crate::device::{Buffer, CUBE, Device, check_loops, spread};

/// The parts of a directed 1-out graph. Each is a tree hanging off one cycle.
pub struct Labelling {
    /// For each node, the least node of its part.
    pub roots: Buffer<u32>,
    /// 1 for exactly one node of each cycle: without those nodes' edges the graph is a forest.
    pub closes: Buffer<u32>,
}

/// Labels the graph by concurrent union-find, so a cycle may have any length.
/// Every successor must be below `nodes`.
pub fn label<R: Runtime>(
    device: &Device<R>,
    successor: &Buffer<u32>,
    nodes: usize,
) -> Result<Labelling> {
    let client = &device.client;
    let parent = device.ascending(nodes)?;
    let (roots, closes) = (device.empty(nodes)?, device.empty(nodes)?);
    unite::launch(
        client,
        spread(nodes),
        CUBE,
        successor.arg(),
        parent.arg(),
        closes.arg(),
        device.alarm.arg(),
    );
    flatten::launch(client, spread(nodes), CUBE, parent.arg(), roots.arg(), device.alarm.arg());
    Ok(Labelling { roots, closes })
}

/// The root above a node, halving the path on the way.
///
/// A node's parent is only ever replaced by another of its ancestors, and a root's only by the
/// exchange in [`unite`], so a stale read costs time and nothing else.
#[cube]
fn find(parent: &mut Array<Atomic<u32>>, start: u32) -> u32 {
    let mut node = start;
    loop {
        let link = &parent[node as usize];
        let above = link.load();
        let further = parent[above as usize].load();
        if above != further {
            link.store(further);
        }
        node = further;
        if above == further {
            break;
        }
    }
    node
}

#[cube(launch)]
fn unite(
    successor: &Array<u32>,
    parent: &mut Array<Atomic<u32>>,
    closes: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    let node = ABSOLUTE_POS;
    if node < closes.len() {
        let mut a = node as u32;
        let mut b = successor[node];
        loop {
            let first = find(parent, a);
            let second = find(parent, b);
            if first == second {
                closes[node] = 1;
                break;
            }
            // Links only go down in number, so they cannot form a cycle.
            let high = max(first, second);
            a = min(first, second);
            let link = &parent[high as usize];
            b = link.compare_exchange_weak(high, a);
            // A weak exchange may fail for no reason, and CubeCL does not pass that on.
            if b == high {
                if link.load() != high {
                    closes[node] = 0;
                    break;
                }
            }
        }
        check_loops(alarm);
    }
}

#[cube(launch)]
fn flatten(parent: &mut Array<Atomic<u32>>, roots: &mut Array<u32>, alarm: &mut Array<u32>) {
    if ABSOLUTE_POS < roots.len() {
        roots[ABSOLUTE_POS] = find(parent, ABSOLUTE_POS as u32);
        check_loops(alarm);
    }
}
