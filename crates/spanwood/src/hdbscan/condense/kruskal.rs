//! Kruskal's pass over one piece of the nodes, which decides every edge that the piece can.
//!
//! An edge to another piece is deferred, and its loose end becomes *open*: its size is only a lower
//! bound. Any later edge of an open part is deferred too, and opens its other end. Open parts are
//! still joined provisionally, since a cluster by that size is surely one. From there on their
//! edges are decided again, which keeps the deferred ones close to the piece's border.

use spanwood_core::{Edge, NONE, Result};

use crate::prefetch::prefetch;

/// In [`Node::up`], it marks the root of a part that is in a cluster.
pub const CLUSTER: u32 = 1 << 31;
/// In [`Node::size`], it marks the root of an open part.
const OPEN: u32 = 1 << 31;
/// Edges that are joined in the time of a cache miss.
const AHEAD: usize = 12;
/// Edges between two chances to stop.
const REPORT: usize = 1 << 18;

/// An edge, and its place in the order of the keys.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct RankedEdge {
    pub ends: [u32; 2],
    pub rank: u32,
    pub reach: f64,
}

/// A node, in a union-find of the loose parts. All but `up` counts only at a root.
#[derive(Clone, Copy)]
pub struct Node {
    /// The node above, or itself at a loose root. With [`CLUSTER`], a node that was in the cluster
    /// when this part joined it, or itself if this part began it.
    pub up: u32,
    pub size: u32,
    /// One more than the rank of its lightest edge, or [`NONE`]. It is 0 if the repeats of one of
    /// its rows are joined at a lower reachability than any edge of that row.
    pub first: u32,
    /// The rank of its heaviest edge, or [`NONE`].
    pub last: u32,
}

impl Node {
    /// Once a part has left for good, its ranks give way to the reachability at which it did.
    #[inline(always)]
    pub fn set_exit(&mut self, reach: f64) {
        [self.first, self.last] = bytemuck::cast(reach);
    }

    #[inline(always)]
    pub fn exit(self) -> f64 {
        bytemuck::cast([self.first, self.last])
    }
}

/// What a pass leaves, ascending by rank.
#[derive(Default)]
pub struct Output {
    /// How many of the first links now stand for a part that joined a cluster: its root within the
    /// piece, a node that was in that cluster, and the edge's rank.
    pub falls: usize,
    /// The edges between two clusters.
    pub splits: Vec<RankedEdge>,
    /// Those that a larger piece must decide.
    pub deferred: Vec<RankedEdge>,
}

pub struct KruskalPass<'a> {
    edges: &'a [Edge<f64>],
    /// The piece. Only `up` and the links count nodes from before its start.
    nodes: &'a mut [Node],
    start: u32,
    min_cluster_size: u32,
    /// The roots that were opened, as they were then.
    opened: Vec<(usize, Node)>,
    out: Output,
}

impl<'a> KruskalPass<'a> {
    pub fn new(edges: &'a [Edge<f64>], nodes: &'a mut [Node], start: usize, least: usize) -> Self {
        let (start, min_cluster_size) = (start as u32, least.min(OPEN as usize) as u32);
        Self { edges, nodes, start, min_cluster_size, opened: Vec::new(), out: Output::default() }
    }

    /// Takes all the unsettled edges that touch the piece, ascending, and tells `advance` of them.
    pub fn run(
        mut self,
        links: &mut [RankedEdge],
        advance: impl Fn(usize) -> Result<()>,
    ) -> Result<Output> {
        let mut falls = 0;
        for start in (0..links.len()).step_by(REPORT) {
            let batch = start..links.len().min(start + REPORT);
            for at in batch.clone() {
                self.prefetch(&links[at..]);
                if let Some(fall) = self.join(links[at]) {
                    links[falls] = fall;
                    falls += 1;
                }
            }
            advance(batch.len())?;
        }
        self.out.falls = falls;
        self.opened.into_iter().for_each(|(root, node)| self.nodes[root] = node);
        Ok(self.out)
    }

    /// A node's place in the piece, which is beyond its end for a node of another.
    #[inline(always)]
    fn local(&self, node: u32) -> u32 {
        node.wrapping_sub(self.start)
    }

    /// Prefetches the ends of a coming edge, and the nodes above those of a nearer one.
    #[inline(always)]
    fn prefetch(&self, coming: &[RankedEdge]) {
        if let Some([.., far]) = coming.get(..2 * AHEAD) {
            for (far, near) in far.ends.into_iter().zip(coming[AHEAD].ends) {
                prefetch(self.nodes, self.local(far));
                if let Some(near) = self.nodes.get(self.local(near) as usize) {
                    prefetch(self.nodes, self.local(near.up & !CLUSTER));
                }
            }
        }
    }

    #[inline(always)]
    fn join(&mut self, link: RankedEdge) -> Option<RankedEdge> {
        let [a, b] = link.ends.map(|end| self.local(end) as usize);
        if a.max(b) >= self.nodes.len() {
            let own = self.part(a.min(b), link.rank);
            self.open(own);
            // Both pieces see it.
            self.out.deferred.extend((a < b).then_some(link));
            return None;
        }
        let [a, b] = [self.part(a, link.rank), self.part(b, link.rank)];
        // A cluster comes first, or else the larger part.
        let weight = |root: usize| self.nodes[root].up & CLUSTER | self.nodes[root].size & !OPEN;
        let [into, from] = std::hint::select_unpredictable(weight(a) < weight(b), [b, a], [a, b]);
        let (large, small) = (self.nodes[into], self.nodes[from]);
        if small.up & CLUSTER != 0 {
            self.out.splits.push(link);
            return None;
        }
        if (small.size | large.size & !large.up) & OPEN != 0 {
            self.open(into);
            self.open(from);
            self.out.deferred.push(link);
        }
        self.nodes[from].up = large.up;
        if large.up & CLUSTER != 0 {
            self.nodes[from].set_exit(link.reach);
            let fall = RankedEdge { ends: [from as u32, large.up & !CLUSTER], ..link };
            return (small.size & OPEN == 0).then_some(fall);
        }
        let node = &mut self.nodes[into];
        node.size += small.size & !OPEN;
        (node.first, node.last) = (large.first.min(small.first).min(link.rank + 1), link.rank);
        None
    }

    /// The root of a node's part, which becomes a cluster if it is one at the edge of that rank.
    #[inline(always)]
    fn part(&mut self, node: usize, rank: u32) -> usize {
        let root = root(self.nodes, self.start, node);
        let Node { up, size, .. } = self.nodes[root];
        if (size & !OPEN >= self.min_cluster_size) & (up & CLUSTER == 0)
            && self.predates(root, rank)
        {
            self.nodes[root].up |= CLUSTER;
        }
        root
    }

    /// Whether a part was whole before this edge's cut, and holds a lower reachability. So it does
    /// not matter in which order the edges of one key come.
    #[cold]
    fn predates(&self, root: usize, rank: u32) -> bool {
        let (Node { first, last, .. }, key) = (self.nodes[root], self.edges[rank as usize].key);
        let is_denser = match first {
            0 => true,
            NONE => false,
            _ => self.edges[first as usize - 1].key.reach < key.reach,
        };
        is_denser && self.edges.get(last as usize).is_none_or(|last| last.key < key)
    }

    fn open(&mut self, root: usize) {
        let node = self.nodes[root];
        if node.up & CLUSTER == 0 && node.size & OPEN == 0 {
            self.opened.push((root, node));
            self.nodes[root].size |= OPEN;
        }
    }
}

/// The root above a node, among nodes that begin with number `start`.
///
/// Parts link by size, and few grow past `min_cluster_size`, so paths are short.
#[inline(always)]
pub fn root(nodes: &[Node], start: u32, mut node: usize) -> usize {
    loop {
        let up = nodes[node].up;
        let above = up.wrapping_sub(start) as usize;
        if up & CLUSTER != 0 || above == node {
            return node;
        }
        node = above;
    }
}
