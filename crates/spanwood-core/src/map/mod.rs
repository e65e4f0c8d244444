//! The force layout of a weighted graph, as both backends compute it.
//!
//! With q = 1 / (1 + d²) for two nodes at a distance d, a node at x feels
//!
//! - an attraction, Σ w q (y − x) / Σ w, over its own links of weight w to nodes at y;
//! - a repulsion, in proportion to the mean of q² (x − y) over a sample of all nodes; and
//! - a gravity, −[`GRAVITY`] x, which keeps the graph's components together.
//!
//! The first two are t-SNE's forces, with a fixed normalisation and negative sampling as in UMAP.
//! A step divides their sum by Σ w q / Σ w + [`DAMPING`], a bound on the attraction's curvature.
//!
//! Each node moves only itself, from the last step's positions. Its negative samples are the nodes
//! at some offsets from its own number, and all nodes share a step's offsets, so those reads are
//! consecutive. The offsets are uniform, so each node's sample is fair in any order of the nodes.
//! Every sum has a fixed order, and every product that is added is a fused multiply-add, so the CPU
//! and CUDA give the same bits.

use bytemuck::{Pod, Zeroable};

use crate::Random;

/// The most coordinates of a position.
pub const MAX_DIMENSIONS: usize = 16;
/// The nodes that repel each node in one step.
pub const SAMPLES: usize = 32;
/// The pull towards the origin, for each unit of distance.
pub const GRAVITY: f32 = 0.0005;
/// What limits the step of a node that is far from all its links.
pub const DAMPING: f32 = 0.1;

/// A link from one node to another, which pulls only the first.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    /// The other node.
    pub node: u32,
    /// At least 1, or 0 in a link that only fills a list.
    pub weight: f32,
}

/// A directed graph with at least one node.
#[derive(Debug, Clone)]
pub struct Links {
    /// The links of each node: at least one.
    pub k: usize,
    /// The links, a node after another.
    pub table: Vec<Link>,
}

impl Links {
    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.table.len() / self.k
    }

    /// One node's links.
    pub fn of(&self, node: usize) -> &[Link] {
        &self.table[node * self.k..][..self.k]
    }
}

/// Some steps of the layout of one graph.
pub struct ForceLayout<'a> {
    /// The graph.
    pub links: &'a Links,
    /// The coordinates of a position.
    pub dimensions: usize,
    /// The first positions, a node after another.
    pub start: &'a [f32],
    /// The factor on each negative sample's force.
    pub repulsion: f32,
    /// The number of steps.
    pub steps: usize,
}

impl ForceLayout<'_> {
    /// The factor on a step's moves, which falls from 1 towards 0.
    pub fn rate(&self, step: usize) -> f32 {
        (self.steps - step) as f32 / self.steps as f32
    }

    /// How far a step's negative samples are after each node, counting on from the last to the first.
    pub fn offsets(&self, step: usize) -> [u32; SAMPLES] {
        let nodes = self.links.nodes();
        let random = Random(nodes as u64).branch(step);
        std::array::from_fn(|sample| (random.branch(sample).0 % nodes as u64) as u32)
    }
}
