//! The components of a graph in which every node points at one node.

use cubecl::prelude::*;
use spanwood_core::Result;

use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::flags::{Flags, Ranks, insert, no_members, rank};

/// The parts of a directed 1-out graph. Each is a tree hanging off one cycle.
pub struct Labelling {
    /// Each node's part, numbered from 0 in the order of their first nodes.
    pub labels: Buffer<u32>,
    /// The number of parts.
    pub count: usize,
    /// 1 for exactly one node of each cycle: without those nodes' edges the graph is a forest.
    pub closes: Buffer<u32>,
}

impl Labelling {
    /// Contracts each part to one node, in a list of nodes.
    pub fn rename<R: Runtime>(&self, device: &Device<R>, nodes: &Buffer<u32>) {
        rename::launch(&device.client, spread(nodes.len()), CUBE, self.labels.arg(), nodes.arg());
    }
}

/// Labels the graph by concurrent union-find, so a cycle may have any length.
/// Every successor must be a node.
pub fn label<R: Runtime>(device: &Device<R>, successor: &Buffer<u32>) -> Result<Labelling> {
    let (client, nodes, alarm) = (&device.client, successor.len(), || device.alarm.arg());
    let (parent, closes) = (device.empty::<u32>(nodes)?, device.empty(nodes)?);
    link::launch(client, spread(nodes), CUBE, successor.arg(), parent.arg(), closes.arg());
    let (plain, atomic) = (parent.arg(), parent.arg());
    unite::launch(
        client,
        spread(nodes),
        CUBE,
        successor.arg(),
        plain,
        atomic,
        closes.arg(),
        alarm(),
    );

    let roots = no_members(device, nodes)?;
    find_roots::launch(client, spread(nodes), CUBE, parent.arg(), roots.arg());
    let (roots, labels) = (Flags::new(device, roots)?, device.empty(nodes)?);
    number::launch(client, spread(nodes), CUBE, parent.arg(), roots.arg(), labels.arg(), alarm());
    Ok(Labelling { labels, count: roots.count, closes })
}

/// An edge that goes down in number is a link already.
#[cube(launch)]
fn link(successor: &Array<u32>, parent: &mut Array<u32>, closes: &mut Array<u32>) {
    let node = ABSOLUTE_POS;
    if node < parent.len() {
        parent[node] = min(node as u32, successor[node]);
        closes[node] = u32::cast_from(successor[node] == node as u32);
    }
}

/// The root above a node, halving the path on the way.
///
/// A node's parent is only ever replaced by another of its ancestors, and a root's only by the
/// exchange in [`unite`], so a stale read costs time and nothing else.
#[cube]
fn find(parent: &mut Array<u32>, start: u32) -> u32 {
    let mut node = start;
    loop {
        let above = parent[node as usize];
        let further = parent[above as usize];
        if above != further {
            parent[node as usize] = further;
        }
        node = further;
        if above == further {
            break;
        }
    }
    node
}

/// `parent` and `links` are one buffer. An atomic load on CUDA is an addition, and those to a large
/// part's root would wait for each other.
#[cube(launch)]
fn unite(
    successor: &Array<u32>,
    parent: &mut Array<u32>,
    links: &mut Array<Atomic<u32>>,
    closes: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    let node = ABSOLUTE_POS;
    if node >= closes.len() {
        terminate!();
    }
    let mut a = node as u32;
    let mut b = successor[node];
    if a < b {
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
            let link = &links[high as usize];
            b = link.compare_exchange_weak(high, a);
            // A weak exchange may fail for no reason, and CubeCL does not pass that on.
            if b == high {
                if link.load() != high {
                    break;
                }
            }
        }
        check_loops(alarm);
    }
}

#[cube(launch)]
fn find_roots(parent: &Array<u32>, roots: &mut Array<Atomic<u32>>) {
    let node = ABSOLUTE_POS;
    if node < parent.len() {
        if parent[node] == node as u32 {
            insert(roots, node);
        }
    }
}

#[cube(launch)]
fn number(parent: &mut Array<u32>, roots: &Ranks, labels: &mut Array<u32>, alarm: &mut Array<u32>) {
    if ABSOLUTE_POS < labels.len() {
        labels[ABSOLUTE_POS] = rank(roots, find(parent, ABSOLUTE_POS as u32) as usize);
        check_loops(alarm);
    }
}

#[cube(launch)]
fn rename(labels: &Array<u32>, nodes: &mut Array<u32>) {
    if ABSOLUTE_POS < nodes.len() {
        nodes[ABSOLUTE_POS] = labels[nodes[ABSOLUTE_POS] as usize];
    }
}
