//! The clusters and their parents, from the edges between clusters alone.

use spanwood_core::{DisjointSets, NONE, stop, table};

use super::parts::Parts;
use crate::hdbscan::cluster::Cluster;
use crate::mst::spanning_tree::SpanningTree;

/// A cluster's way towards the root.
#[derive(Clone, Copy)]
pub struct Step {
    pub above: u32,
    /// The first rank of the cut at which it is born. From there on, its rows are those above.
    pub cut: u32,
}

impl Step {
    const END: Self = Self { above: NONE, cut: NONE };
}

/// The leaves, and then their ancestors.
pub struct Branches {
    /// They have no rows yet.
    pub clusters: Vec<Cluster>,
    pub steps: Vec<Step>,
}

impl Branches {
    pub fn new(tree: &SpanningTree, parts: &Parts) -> Self {
        let (edges, leaves) = (&tree.edges, parts.seeds.len());
        let splits = table(parts.splits.len(), |at| {
            let link = parts.splits[at];
            stop::check_at(at);
            let (before, key) = (&edges[..link.rank as usize], edges[link.rank as usize].key);
            let cut = match before.last() {
                Some(edge) if edge.key == key => before.partition_point(|edge| edge.key < key),
                _ => before.len(),
            };
            (link.ends.map(|end| parts.leaf(end)), cut as u32)
        });

        // It leads from each cluster to its latest ancestor.
        let mut tops = DisjointSets::new(leaves);
        let (mut steps, mut deaths, mut children) = (vec![Step::END; leaves], vec![], vec![]);
        for splits in splits.chunk_by(|a, b| a.1 == b.1) {
            let (cut, older) = (splits[0].1, steps.len() as u32);
            stop::check_at(older as usize);
            children.clear();
            children.extend(splits.iter().map(|(ends, _)| ends.map(|leaf| tops.find(leaf))));
            children.iter().for_each(|&[a, b]| tops.unite(a, b));
            for &child in children.as_flattened() {
                if tops.find(child) < older {
                    let parent = tops.push();
                    tops.unite(child, parent);
                    steps.push(Step::END);
                    deaths.push(cut);
                }
                steps[child as usize] = Step { above: tops.find(child), cut };
            }
        }

        let clusters = table(steps.len(), |id| {
            let death = match id.checked_sub(leaves) {
                None => parts.exit(parts.seeds[id] as usize),
                Some(inner) => edges[deaths[inner] as usize].key.reach,
            };
            let mut cluster = Cluster::new(death);
            if let Some(edge) = edges.get(steps[id].cut as usize) {
                cluster.parent = steps[id].above;
                (cluster.birth, cluster.birth_distance) = (edge.key.reach, edge.key.distance);
            }
            cluster
        });
        Self { clusters, steps }
    }
}
