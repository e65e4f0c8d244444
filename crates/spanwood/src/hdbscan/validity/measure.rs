//! What DBCV needs to know of the rows, whether they are points or distances.

use spanwood_core::{Result, Span};

/// A row and its core distance.
pub type Node = (u32, f64);

pub trait Measure: Sync {
    /// The tree of one cluster's rows. Without dimensions, the core distances are 0.
    ///
    /// Ties decide which rows are leaves. Giving each to the densest end keeps a cluster's outliers
    /// among the leaves, where they are meant to be left out.
    fn tree(&self, rows: &[u32], dimensions: Option<f64>, span: Span) -> Result<ClusterTree>;

    /// The least reachability from each cluster's inner nodes to those of any other.
    fn separations(&self, inner: &[Vec<Node>], span: Span) -> Result<Vec<f64>>;
}

/// A cluster's minimum spanning tree under mutual reachability.
pub struct ClusterTree {
    pub nodes: Vec<Node>,
    /// The identical rows that each node stands for. If any is above 1, the nodes ascend by core
    /// distance, and an edge's earlier end comes first.
    pub copies: Vec<u32>,
    /// Each edge's ends and reachability.
    pub edges: Vec<([u32; 2], f64)>,
}

impl ClusterTree {
    /// Density sparseness (the heaviest inner edge, or else the heaviest), and the inner nodes.
    pub fn inner(&self) -> (f64, Vec<Node>) {
        let mut degrees = vec![0; self.nodes.len()];
        // A node's other copies are leaves, on the densest node within its core distance.
        let mut densest = Vec::from_iter(0..self.nodes.len());
        for &(ends, reach) in &self.edges {
            let [a, b] = ends.map(|end| end as usize);
            (degrees[a], degrees[b]) = (degrees[a] + 1, degrees[b] + 1);
            if reach == self.nodes[b].1 {
                densest[b] = densest[b].min(a);
            }
        }
        densest.iter().zip(&self.copies).for_each(|(&node, copies)| degrees[node] += copies - 1);
        let is_pair = self.copies.iter().sum::<u32>() == 2;
        let is_inner = |node: &u32| degrees[*node as usize] > 1 || is_pair;
        let inner_edges = self.edges.iter().filter(|edge| edge.0.iter().all(is_inner));
        let heaviest = inner_edges.map(|edge| edge.1).reduce(f64::max);
        let any = || self.edges.iter().map(|edge| edge.1).fold(0.0, f64::max);
        let nodes = (0..).zip(&self.nodes).filter(|(at, _)| is_inner(at));
        (heaviest.unwrap_or_else(any), nodes.map(|(_, &node)| node).collect())
    }
}

/// The power mean, with exponent −`dimensions`, of a row's distances to the others of its cluster.
///
/// `sum` is that of `(least / distance) ^ dimensions`, in which no power overflows. Identical rows
/// count as infinitely far, as in the `hdbscan` package.
pub fn core_distance(least: f64, sum: f64, rows: f64, dimensions: f64) -> f64 {
    if least == 0.0 { 0.0 } else { least * (sum / (rows - 1.0)).powf(-1.0 / dimensions) }
}
