//! The components of a graph in which every node points at one node.
//!
//! It is [concurrent union-find](crate::disjoint_sets), with the CPU's numbering.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::disjoint_sets::{find, precedes, unite};
use crate::flags::{Flags, Ranks, insert_all, rank};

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

/// Labels the graph. Every successor must be a node, and a cycle may have any length.
pub fn label<R: Runtime>(device: &Device<R>, successor: &Buffer<u32>) -> Result<Labelling> {
    let (client, nodes, alarm) = (&device.client, successor.len(), || device.alarm.arg());
    let (parent, closes) = (device.empty::<u32>(nodes)?, device.empty(nodes)?);
    let (firsts, words) = (device.empty::<u32>(nodes)?, device.empty(nodes.div_ceil(32).max(1))?);
    let (own, found) = (parent.arg(), firsts.arg());
    link::launch(
        client,
        spread(nodes),
        CUBE,
        successor.arg(),
        own,
        closes.arg(),
        found,
        words.arg(),
    );
    let (plain, atomic) = (parent.arg(), parent.arg());
    unite_edges::launch(
        client,
        spread(nodes),
        CUBE,
        successor.arg(),
        plain,
        atomic,
        closes.arg(),
        alarm(),
    );

    let labels = device.empty(nodes)?;
    let (plain, atomic) = (firsts.arg(), firsts.arg());
    flatten::launch(
        client,
        spread(nodes),
        CUBE,
        parent.arg(),
        labels.arg(),
        plain,
        atomic,
        alarm(),
    );
    insert_all::launch(client, spread(nodes), CUBE, firsts.arg(), words.arg());
    let flags = Flags::new(device, words)?;
    number::launch(client, spread(nodes), CUBE, firsts.arg(), flags.arg(), labels.arg());
    Ok(Labelling { labels, count: flags.count, closes })
}

/// An edge to an earlier node is a link already. It also clears what later steps fill, since on a
/// small graph the launches take most of the time.
#[cube(launch)]
fn link(
    successor: &Array<u32>,
    parent: &mut Array<u32>,
    closes: &mut Array<u32>,
    firsts: &mut Array<u32>,
    words: &mut Array<u32>,
) {
    let node = ABSOLUTE_POS;
    if node < words.len() {
        words[node] = 0;
    }
    if node < parent.len() {
        firsts[node] = NONE;
        let (own, next) = (node as u32, successor[node]);
        parent[node] = select(precedes(next, own), next, own);
        closes[node] = u32::cast_from(next == own);
    }
}

/// `parent` and `links` are one buffer.
#[cube(launch)]
fn unite_edges(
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
    let (own, next) = (node as u32, successor[node]);
    if precedes(own, next) {
        closes[node] = u32::cast_from(!unite(parent, links, own, next));
        check_loops(alarm);
    }
}

/// Finds each node's root, and each root's first node. `seen` and `firsts` are one buffer.
#[cube(launch)]
fn flatten(
    parent: &mut Array<u32>,
    roots: &mut Array<u32>,
    seen: &mut Array<u32>,
    firsts: &mut Array<Atomic<u32>>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS < roots.len() {
        let node = ABSOLUTE_POS as u32;
        let root = find(parent, node);
        roots[ABSOLUTE_POS] = root;
        if node < seen[root as usize] {
            firsts[root as usize].fetch_min(node);
        }
        check_loops(alarm);
    }
}

/// Replaces each node's root by its part's number.
#[cube(launch)]
fn number(firsts: &Array<u32>, flags: &Ranks, labels: &mut Array<u32>) {
    if ABSOLUTE_POS < labels.len() {
        labels[ABSOLUTE_POS] = rank(flags, firsts[labels[ABSOLUTE_POS] as usize] as usize);
    }
}

#[cube(launch)]
fn rename(labels: &Array<u32>, nodes: &mut Array<u32>) {
    if ABSOLUTE_POS < nodes.len() {
        nodes[ABSOLUTE_POS] = labels[nodes[ABSOLUTE_POS] as usize];
    }
}
