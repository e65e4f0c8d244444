//! The condensed tree, built from the leaves up in one pass over the sorted edges.
//!
//! Read from the top, all edges of one key are cut together, and a part is a cluster if it is
//! large enough and holds an edge of lower reachability than that cut. Two or more such parts end
//! their parent; one carries it on; the points of the other parts fall out. Whatever contains such
//! a part is one too, which is why the same tree can be grown from below.

use rayon::prelude::*;
use spanwood_core::{Edge, Key, NONE, Result, Span, Unit};
use spanwood_cpu::table;

use super::cluster::Cluster;
use super::place::jumps;
use super::spanning_tree::SpanningTree;
use crate::Warning;
use crate::disjoint_sets::DisjointSets;
use crate::prefetch::prefetch;

/// Edges between two reports of progress.
const REPORT: usize = 1 << 18;
/// Edges that are joined in the time of a cache miss.
const AHEAD: usize = 12;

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
    /// See [`jumps`].
    pub jumps: Vec<u32>,
    /// One for each node of the spanning tree.
    pub exits: Vec<Exit>,
    pub unit: Unit,
}

impl CondensedTree {
    pub fn new(tree: &SpanningTree, min_cluster_size: usize, span: Span) -> Result<Self> {
        let nodes = tree.rows.len() as u32;
        // A row's repeats join it at its core distance, before any other edge can.
        let alone = |node: usize| match tree.weights.as_ref().map(|w| w[tree.rows[node] as usize]) {
            Some(size @ 2..) => Group { up: node as u32, size, reach: tree.cores[node] },
            _ => Group { up: node as u32, size: 1, reach: f64::INFINITY },
        };
        let mut builder = Builder {
            groups: table(nodes as usize, alone),
            clusters: Vec::new(),
            tops: DisjointSets::new(0),
            min_cluster_size,
            unit: tree.unit,
        };
        let mut done = 0;
        for (cut, edges) in tree.edges.chunk_by(|a, b| a.key == b.key).enumerate() {
            if cut % REPORT == 0 {
                span.report(done as f32 / nodes as f32)?;
            }
            builder.warm(&tree.edges[done..]);
            builder.join(edges);
            done += edges.len();
        }
        Ok(builder.finish(tree.edges.last().map_or(0.0, |edge| edge.key.reach)))
    }

    /// The warning for chosen clusters that owe their choice to identical rows, if there are any.
    pub fn repeated_rows(&self, chosen: &[u32]) -> Option<Warning> {
        let piles = ((0..).zip(&self.clusters).zip(chosen))
            .filter(|&((id, cluster), &chosen)| id == chosen && cluster.piled > 1)
            .map(|((_, cluster), _)| cluster.piled as usize);
        Some(Warning::RepeatedRows { most: piles.clone().max()?, clusters: piles.count() })
    }
}

/// A node, in a union-find of the parts that are not clusters.
#[derive(Clone, Copy)]
struct Group {
    /// The node above, or itself at a root. Once a root's part has joined a cluster, the number of
    /// nodes plus that cluster's.
    up: u32,
    size: u32,
    /// At a root, the least reachability in its part; or that at which it joined its cluster.
    reach: f64,
}

/// What the edges so far have connected.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// Points that are no cluster, by their root.
    Loose(u32),
    /// A cluster that has no parent yet.
    Cluster(u32),
}

struct Builder {
    groups: Vec<Group>,
    clusters: Vec<Cluster>,
    /// Leads from each cluster to its latest ancestor.
    tops: DisjointSets,
    min_cluster_size: usize,
    unit: Unit,
}

impl Builder {
    /// Asks for the ends of a coming edge, and for the nodes above those of a nearer one.
    #[inline(always)]
    fn warm(&self, coming: &[Edge<f64>]) {
        if let Some([.., far]) = coming.get(..2 * AHEAD) {
            for (far, near) in far.ends.into_iter().zip(coming[AHEAD].ends) {
                prefetch(&self.groups, far);
                prefetch(&self.groups, self.groups[near as usize].up);
            }
        }
    }

    fn root(&self, mut node: u32) -> u32 {
        loop {
            // Parts link by size, and few grow past `min_cluster_size`, so paths are short.
            let up = self.groups[node as usize].up;
            if up == node || up as usize >= self.groups.len() {
                return node;
            }
            node = up;
        }
    }

    #[inline(always)]
    fn part(&mut self, node: u32) -> Part {
        let root = self.root(node);
        match (self.groups[root as usize].up).checked_sub(self.groups.len() as u32) {
            Some(cluster) => Part::Cluster(self.tops.find(cluster)),
            None => Part::Loose(root),
        }
    }

    /// Adds all the edges of one key.
    fn join(&mut self, edges: &[Edge<f64>]) {
        let key = edges[0].key;
        if let [edge] = edges {
            let mut parts = [self.part(edge.ends[0]), self.part(edge.ends[1])];
            return self.merge(&mut parts, key);
        }
        let ends = edges.iter().flat_map(|edge| edge.ends);
        let mut ends: Vec<(Part, u32)> =
            ends.zip(0..).map(|(n, end)| (self.part(n), end / 2)).collect();
        // Edges that touch the same part belong to the same merge.
        ends.par_sort_unstable();
        let mut merges = DisjointSets::new(edges.len());
        ends.dedup_by(|next, first| {
            if next.0 == first.0 {
                merges.unite(next.1, first.1);
            }
            next.0 == first.0
        });
        ends.iter_mut().for_each(|end| end.1 = merges.find(end.1));
        ends.par_sort_unstable_by_key(|end| end.1);
        let mut parts = Vec::new();
        for merge in ends.chunk_by(|a, b| a.1 == b.1) {
            parts.clear();
            parts.extend(merge.iter().map(|end| end.0));
            self.merge(&mut parts, key);
        }
    }

    /// Makes one part of several.
    #[inline(always)]
    fn merge(&mut self, parts: &mut [Part], key: Key<f64>) {
        let reach = key.reach;
        let (mut loose, mut cluster, mut clusters) = (None, NONE, 0);
        for part in parts.iter_mut() {
            if let Part::Loose(root) = *part {
                let group = self.groups[root as usize];
                if !self.qualifies(group, reach) {
                    loose = Some(loose.map_or(root, |other| self.link(root, other)));
                    continue;
                }
                // It was large enough before, so all its edges must have had one reachability.
                *part = Part::Cluster(self.found(root, group.reach));
            }
            if let Part::Cluster(id) = *part {
                (cluster, clusters) = (id, clusters + 1);
            }
        }
        if clusters > 1 {
            cluster = self.open(reach);
            for &part in parts.iter() {
                if let Part::Cluster(child) = part {
                    self.adopt(cluster, child, key);
                }
            }
        }
        let Some(root) = loose else { return };
        if clusters > 0 {
            return self.absorb(cluster, root, reach);
        }
        let group = &mut self.groups[root as usize];
        group.reach = group.reach.min(reach);
        if self.qualifies(self.groups[root as usize], reach) {
            self.found(root, reach);
        }
    }

    fn qualifies(&self, group: Group, reach: f64) -> bool {
        group.size as usize >= self.min_cluster_size && group.reach < reach
    }

    /// Joins two loose parts and returns their root.
    fn link(&mut self, a: u32, b: u32) -> u32 {
        let smaller = self.groups[a as usize].size < self.groups[b as usize].size;
        let (small, large) = if smaller { (a, b) } else { (b, a) };
        self.groups[small as usize].up = large;
        let small = self.groups[small as usize];
        let group = &mut self.groups[large as usize];
        group.size += small.size;
        group.reach = group.reach.min(small.reach);
        large
    }

    /// Starts an empty cluster that dies at `reach`.
    fn open(&mut self, reach: f64) -> u32 {
        self.clusters.push(Cluster::new(reach, self.unit.density(reach)));
        self.tops.push()
    }

    /// Makes a leaf cluster of a loose part.
    fn found(&mut self, root: u32, reach: f64) -> u32 {
        let cluster = self.open(reach);
        self.absorb(cluster, root, reach);
        cluster
    }

    #[inline(always)]
    fn absorb(&mut self, id: u32, root: u32, reach: f64) {
        let density = self.unit.density(reach);
        let up = self.groups.len() as u32 + id;
        let (group, cluster) = (&mut self.groups[root as usize], &mut self.clusters[id as usize]);
        cluster.integrate(density);
        cluster.size += group.size;
        if density.is_finite() {
            cluster.peak = cluster.peak.max(density);
        } else {
            cluster.piled += group.size;
        }
        (group.up, group.reach) = (up, reach);
    }

    fn adopt(&mut self, parent: u32, id: u32, key: Key<f64>) {
        let child = &mut self.clusters[id as usize];
        child.integrate(self.unit.density(key.reach));
        (child.parent, child.birth, child.birth_distance) = (parent, key.reach, key.distance);
        let size = child.size;
        self.clusters[parent as usize].size += size;
        self.tops.unite(id, parent);
    }

    /// Closes the root, which is a cluster whatever its size. `reach` is the last edge's.
    fn finish(mut self, reach: f64) -> CondensedTree {
        let root = match self.part(0) {
            Part::Loose(root) => self.found(root, reach),
            Part::Cluster(root) => root,
        };
        self.clusters[root as usize].integrate(0.0);
        let nodes = self.groups.len() as u32;
        let exits = table(nodes as usize, |node| {
            let group = self.groups[self.root(node as u32) as usize];
            Exit { cluster: group.up - nodes, reach: group.reach }
        });
        let jumps = jumps(&self.clusters);
        CondensedTree { exits, jumps, clusters: self.clusters, unit: self.unit }
    }
}
