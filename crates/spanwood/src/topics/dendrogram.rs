//! Average linkage on a graph, by node pair sampling: Paris (Bonald et al., 2018).
//!
//! Two clusters are as close as `weight(a, b) / (volume(a) volume(b))`. That linkage is reducible,
//! so in each round every cluster picks its closest neighbour, and all mutual picks merge at once.

use rayon::prelude::*;
use spanwood_core::{NONE, Result, Span};

use super::graph::{Link, LinkGraph, closest, sum_by_node};
use super::level::Level;

/// Clusters handed to a thread at a time.
const GRAIN: usize = 256;

/// A forest of merges, with a tree for each connected component. Its leaves are a graph's nodes, and
/// merge `i` is node `leaves + i`.
pub struct Dendrogram {
    leaves: usize,
    /// Children come before their parents.
    merges: Vec<Merge>,
    /// Each node's volume.
    volumes: Vec<u64>,
    total_volume: u64,
}

#[derive(Clone, Copy)]
struct Merge {
    children: [u32; 2],
    /// The weight of the links between them.
    weight: u32,
}

impl Dendrogram {
    pub fn new(graph: LinkGraph, span: Span) -> Result<Self> {
        let (leaves, total_volume) = (graph.len(), graph.total_volume());
        let LinkGraph { mut links, mut volumes } = graph;
        // A cluster is kept at the place of its lowest leaf. These go by that place.
        let (mut nodes, mut own_volumes) = (Vec::from_iter(0..leaves as u32), volumes.clone());
        let (mut picks, mut merged_into) = (vec![NONE; leaves], vec![NONE; leaves]);
        let (mut active, mut merges) = (nodes.clone(), Vec::with_capacity(leaves));
        loop {
            span.report(merges.len() as f32 / leaves as f32)?;
            active.retain(|&cluster| !links[cluster as usize].is_empty());
            let closest = |&cluster: &u32| closest(&links[cluster as usize], &own_volumes);
            let found: Vec<Link> =
                active.par_iter().with_min_len(GRAIN).filter_map(closest).collect();
            active.iter().zip(&found).for_each(|(&a, link)| picks[a as usize] = link.node);
            if active.is_empty() {
                return Ok(Self { leaves, merges, volumes, total_volume });
            }
            for (&a, &Link { node: b, weight }) in active.iter().zip(&found) {
                let [low, high] = [a as usize, b as usize];
                if a < b && picks[high] == a {
                    merges.push(Merge { children: [nodes[low], nodes[high]], weight });
                    own_volumes[low] += own_volumes[high];
                    (nodes[low], merged_into[high]) = (volumes.len() as u32, a);
                    volumes.push(own_volumes[low]);
                    let moved = std::mem::take(&mut links[high]);
                    links[low].extend(moved);
                }
            }
            links.par_iter_mut().enumerate().with_min_len(GRAIN).for_each(|(cluster, own)| {
                // A cluster that has just merged has a link to its other half, so it changes too.
                if own.iter().any(|link| merged_into[link.node as usize] != NONE) {
                    own.retain_mut(|link| {
                        link.node = link.node.min(merged_into[link.node as usize]);
                        link.node as usize != cluster
                    });
                    sum_by_node(own);
                }
            });
        }
    }

    /// The subtrees that cover the leaves with the greatest modularity at a resolution, and the
    /// share of the links' weight that is inside them. A greater resolution only splits them.
    pub fn cut(&self, resolution: f64) -> (Level, f64) {
        // How much better each node's best cover is than the node whole.
        let mut excess = vec![0.0; self.volumes.len()];
        for (node, merge) in (self.leaves..).zip(&self.merges) {
            let [a, b] = merge.children.map(|child| child as usize);
            let expected =
                self.volumes[a] as f64 * self.volumes[b] as f64 / self.total_volume as f64;
            let gain = f64::from(merge.weight) - resolution * expected;
            excess[node] = f64::max(excess[a] + excess[b] - gain, 0.0);
        }
        self.level(|merge| excess[self.leaves + merge] == 0.0)
    }

    /// The clusters that the closest merges leave: that many, or one for each tree if those are more.
    pub fn cut_to(&self, clusters: usize) -> Level {
        // A parent is never closer than its children. Taking the least keeps that despite rounding.
        let mut closeness = vec![f64::INFINITY; self.volumes.len()];
        for (node, merge) in (self.leaves..).zip(&self.merges) {
            let [a, b] = merge.children.map(|child| child as usize);
            let own = f64::from(merge.weight) / (self.volumes[a] as f64 * self.volumes[b] as f64);
            closeness[node] = own.min(closeness[a]).min(closeness[b]);
        }
        let closeness = &closeness[self.leaves..];
        let mut order = Vec::from_iter(0..self.merges.len());
        order.sort_by(|&a, &b| closeness[b].total_cmp(&closeness[a]));
        let mut is_made = vec![false; order.len()];
        order.iter().take(self.leaves.saturating_sub(clusters)).for_each(|&at| is_made[at] = true);
        self.level(|merge| is_made[merge]).0
    }

    /// The clusters if each of these merges makes one of all below it, and the share inside them.
    fn level(&self, is_whole: impl Fn(usize) -> bool) -> (Level, f64) {
        let (mut labels, mut inside) = (Vec::from_iter(0..self.volumes.len() as u32), 0);
        for (at, merge) in self.merges.iter().enumerate().rev() {
            let (node, label) = (self.leaves + at, labels[self.leaves + at]);
            if label as usize != node || is_whole(at) {
                merge.children.iter().for_each(|&child| labels[child as usize] = label);
                inside += 2 * u64::from(merge.weight);
            }
        }
        labels.truncate(self.leaves);
        (Level::new(labels), inside as f64 / self.total_volume as f64)
    }
}

#[cfg(test)]
mod tests {
    use spanwood_core::Stage;

    use super::*;

    /// Paris as it is published: one merge at a time, of the closest pair.
    fn plain_cuts(graph: &LinkGraph) -> Vec<Level> {
        let mut cuts = vec![Level::new(Vec::from_iter(0..graph.len() as u32))];
        loop {
            let level = &cuts[cuts.len() - 1];
            let LinkGraph { links, volumes } = graph.contracted(level);
            let pairs =
                (0..).zip(&links).flat_map(|(a, own)| own.iter().map(move |link| (a, link)));
            let closeness = |&(a, link): &(u32, &Link)| {
                f64::from(link.weight)
                    / (volumes[a as usize] as f64 * volumes[link.node as usize] as f64)
            };
            let Some((a, link)) = pairs.max_by(|a, b| closeness(a).total_cmp(&closeness(b))) else {
                return cuts;
            };
            let labels =
                (0..level.clusters as u32).map(|own| if own == link.node { a } else { own });
            cuts.push(level.merged(&Vec::from_iter(labels)));
        }
    }

    #[test]
    fn rounds_of_mutual_picks_merge_as_one_pair_at_a_time_would() {
        for seed in 1..40u64 {
            let draws = std::iter::successors(Some(seed), |state| {
                Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
            });
            // Two rings with chords. Nodes of a single link would tie.
            let pairs = (0..).zip(draws.skip(2)).take(32 + 3 * seed as usize).map(|(at, draw)| {
                let (node, step) = (at % 32, if at < 32 { 1 } else { 1 + (draw >> 61) as u32 });
                (node, node / 16 * 16 + (node + step) % 16, 1 + (draw >> 22) as u32 % 999_983)
            });
            let graph = LinkGraph::new(32, pairs);
            let dendrogram =
                Dendrogram::new(graph.clone(), Span::silent(Stage::Hierarchy)).unwrap();
            for (merges, labels) in plain_cuts(&graph).iter().enumerate() {
                assert_eq!(&dendrogram.cut_to(32 - merges), labels, "seed {seed}");
            }
        }
    }
}
