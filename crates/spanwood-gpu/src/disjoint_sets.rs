//! Concurrent union-find, in kernels.
//!
//! Roots are linked in a scrambled order, which keeps the trees logarithmically deep, with high
//! probability. In the nodes' own order, a path would become one chain for some unit to walk alone.

use cubecl::prelude::*;

use crate::hash::scramble;

/// Whether one node comes before another in the scrambled order.
#[cube]
pub fn precedes(a: u32, b: u32) -> bool {
    scramble(a) < scramble(b)
}

/// The root above a node, halving the path on the way.
///
/// A node's parent is only ever replaced by another of its ancestors, and a root's only by the
/// exchange in [`unite`], so a stale read costs time and nothing else.
#[cube]
pub fn find(parent: &mut Array<u32>, start: u32) -> u32 {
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

/// Joins the sets of two nodes, and returns whether this unit linked them.
///
/// `parent` and `links` are one buffer. An atomic load on CUDA is an addition, and those to a large
/// set's root would wait for each other.
#[cube]
pub fn unite(
    parent: &mut Array<u32>,
    links: &mut Array<Atomic<u32>>,
    one: u32,
    other: u32,
) -> bool {
    let mut a = one;
    let mut b = other;
    let mut linked = false.runtime();
    while a != b {
        let first = find(parent, a);
        let second = find(parent, b);
        // Links only go to earlier nodes, so they cannot form a cycle.
        let high = select(precedes(first, second), second, first);
        a = first ^ second ^ high;
        b = a;
        if first != second {
            let link = &links[high as usize];
            b = link.compare_exchange_weak(high, a);
            // A weak exchange may fail for no reason, and CubeCL does not pass that on. So the
            // loop ends only when the two ends are seen to be joined.
            if b == high {
                b = link.load();
                linked = linked || b != high;
            }
        }
    }
    linked
}
