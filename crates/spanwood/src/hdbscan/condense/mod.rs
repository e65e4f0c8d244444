//! The condensed tree, grown from its leaves by all the threads.
//!
//! Read from the top, all edges of one key are cut together, and a part is a cluster if it is
//! large enough and holds an edge of lower reachability than that cut. Two or more such parts end
//! their parent; one carries it on; the points of the other parts fall out. Whatever contains such
//! a part is one too, which is why the same tree can be grown from below.
//!
//! From below, an edge joins two loose parts, or a loose part to a cluster, or two clusters. Which
//! it does depends on sizes alone, and not on which clusters those are. So `parts` decides that
//! near each edge, `branches` makes the tree of the few edges between clusters, and `exits` finds
//! the cluster that each loose part fell out of.
//!
//! | Step | Method | Threads take |
//! |---|---|---|
//! | sort | buckets by the leading bits of reachability, then counting sorts within the cache | buckets |
//! | parts | Kruskal's pass over each piece of the nodes, in the tree's order. Edges that a border leaves undecided go on to pieces four times as large. | pieces |
//! | branches | union-find over the edges between clusters alone | one: there are as many as clusters |
//! | exits | each part that joined a cluster climbs from a leaf to the cluster of that moment | pieces |
//! | stabilities | each row's term is split over two grids, on which f64 sums are exact in any order | stretches of nodes |
//!
//! Sizes need be known only up to `min_cluster_size`, so most edges are decided nearby. A row of
//! weight w starts as a part of that size, already joined at its core distance. It is all up to
//! twice the work of one serial pass, so it pays from two or three cores. Brute force leaves the
//! nodes in no order, so its parts and exits take one thread.

mod branches;
mod exits;
mod kruskal;
mod parts;
mod prune;
mod stability;

use spanwood_core::{Lazy, Result, Span, Unit};

use self::branches::Branches;
use self::exits::exits;
use self::parts::Parts;
use super::Hdbscan;
use super::cluster::Cluster;
use crate::Warning;
use crate::mst::spanning_tree::SpanningTree;

/// Where a node leaves the condensed tree.
#[derive(Debug, Clone, Copy)]
pub(super) struct Exit {
    pub cluster: u32,
    pub reach: f64,
}

#[derive(Debug)]
pub(super) struct CondensedTree {
    /// Children come before their parents, so the root is last.
    pub clusters: Vec<Cluster>,
    /// For placing new points, and made when the first one comes.
    pub jumps: Lazy<Vec<u32>>,
    /// One for each node of the spanning tree, unless a GPU holds them.
    pub exits: Vec<Exit>,
    pub unit: Unit,
}

impl CondensedTree {
    pub fn new(tree: &SpanningTree, settings: &Hdbscan, span: Span) -> Result<Self> {
        let parts = Parts::new(tree, settings.min_cluster_size, span.part(0.0, 0.5))?;
        let branches = Branches::new(tree, &parts);
        span.report(0.6)?;
        let exits = exits(tree.rows.len(), &parts, &branches);
        drop(parts);
        span.report(0.9)?;
        let mut whole =
            Self { clusters: branches.clusters, jumps: Lazy::new(), exits, unit: tree.unit };
        if settings.cluster_selection_persistence > 0.0 {
            whole.prune(settings.cluster_selection_persistence);
        }
        whole.sum_stabilities(tree).map(|()| whole)
    }

    /// The warning for chosen clusters that owe their choice to identical rows, if there are any.
    pub fn repeated_rows(&self, chosen: &[u32]) -> Option<Warning> {
        let counts = ((0..).zip(&self.clusters).zip(chosen))
            .filter(|&((id, cluster), &chosen)| id == chosen && cluster.identical > 1)
            .map(|((_, cluster), _)| cluster.identical as usize);
        Some(Warning::RepeatedRows { most: counts.clone().max()?, clusters: counts.count() })
    }
}
