//! The links among the points that are in clusters.

use spanwood_core::{NONE, table};

use super::graph::LinkGraph;
use super::links::rank_weight;
use super::neighbours::NeighbourGraph;

/// The weighted graph of some points. An outlier among them has no links.
#[derive(Debug)]
pub struct Subgraph {
    /// Each node's point, ascending.
    pub points: Vec<u32>,
    /// Each point's node, or [`NONE`].
    nodes: Vec<u32>,
    pub links: LinkGraph,
}

impl Subgraph {
    pub fn new(graph: &NeighbourGraph, points: Vec<u32>) -> Self {
        let mut nodes = table(graph.len(), |_| NONE);
        (0..).zip(&points).for_each(|(node, &point)| nodes[point as usize] = node);
        let linked =
            table(graph.len(), |p| if graph.isolations[p].is_outlier { NONE } else { nodes[p] });
        let weights = Vec::from_iter((0..graph.k).map(rank_weight));
        let links = LinkGraph::symmetric(points.len(), graph.k, |node, rank| {
            let point = points[node] as usize;
            let other = linked[graph.neighbours[point * graph.k + rank] as usize];
            (if linked[point] == NONE { NONE } else { other }, weights[rank] as u16)
        });
        Self { points, nodes, links }
    }

    pub fn node(&self, point: usize) -> Option<usize> {
        Some(self.nodes[point]).filter(|&node| node != NONE).map(|node| node as usize)
    }

    /// The points that one has links to, with their weights.
    pub fn of(&self, point: usize) -> impl Iterator<Item = (usize, u32)> {
        let links = self.node(point).map_or(&[][..], |node| self.links.of(node));
        links.iter().map(|link| (self.points[link.node as usize] as usize, link.weight))
    }
}
