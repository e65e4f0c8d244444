//! Local moves, as in the Louvain method (Blondel et al., 2008): a node joins the neighbouring cluster
//! that raises the modularity most.
//!
//! The nodes take turns in batches. Those of one batch choose at once, and then move in their own
//! order, so there is one result on any number of threads. The nodes are in pseudo-random order,
//! so few neighbours share a batch.

use rayon::prelude::*;
use spanwood_core::stop;

use super::graph::{Link, LinkGraph};
use super::level::Level;

/// Nearly all the gain comes in the first few.
const MOST_PASSES: usize = 12;
const BATCHES: usize = 256;
/// Nodes handed to a thread at a time.
const GRAIN: usize = 128;

/// The rules of the moves.
#[derive(Clone, Copy)]
pub struct Moves<'a> {
    pub graph: &'a LinkGraph,
    /// The rows that each node stands for.
    pub sizes: &'a [u32],
    pub resolution: f64,
    /// A move leaves no cluster with fewer rows than this. With 0, clusters may vanish.
    pub least_size: u64,
}

impl Moves<'_> {
    /// Moves nodes until none gains. After the first pass, only those whose neighbours moved do.
    pub fn refine(&self, level: Level) -> Level {
        let LinkGraph { links, volumes } = self.graph;
        let (mut cluster_volumes, mut cluster_sizes) =
            (level.sums(volumes), level.sums(self.sizes));
        let (mut labels, mut is_due) = (level.labels, vec![true; links.len()]);
        let scale = self.resolution / self.graph.total_volume() as f64;
        let batch = links.len().div_ceil(BATCHES);
        for first in (0..MOST_PASSES).flat_map(|_| (0..links.len()).step_by(batch)) {
            stop::check();
            let nodes = first..links.len().min(first + batch);
            let due = Vec::from_iter(nodes.filter(|&node| std::mem::take(&mut is_due[node])));
            let choices =
                due.par_iter().with_min_len(GRAIN).map_init(Vec::new, |to_clusters, &node| {
                    let (own, volume) = (labels[node], volumes[node]);
                    sum_by_cluster(&links[node], &labels, own, to_clusters);
                    let gain = |link: &Link| {
                        let others = cluster_volumes[link.node as usize]
                            - u64::from(link.node == own) * volume;
                        f64::from(link.weight) - scale * volume as f64 * others as f64
                    };
                    to_clusters
                        .iter()
                        .reduce(|a, b| if gain(b) > gain(a) { b } else { a })
                        .map_or(own, |best| best.node)
                });
            for (&node, best) in due.iter().zip(choices.collect::<Vec<_>>()) {
                let (from, to, size) =
                    (labels[node] as usize, best as usize, u64::from(self.sizes[node]));
                if from != to && cluster_sizes[from] >= self.least_size + size {
                    labels[node] = best;
                    for (sums, own) in
                        [(&mut cluster_sizes, size), (&mut cluster_volumes, volumes[node])]
                    {
                        sums[from] -= own;
                        sums[to] += own;
                    }
                    links[node].iter().for_each(|link| is_due[link.node as usize] = true);
                }
            }
        }
        Level::new(labels)
    }
}

/// Sets `sums` to a node's links to each cluster, starting with its `own`.
#[inline]
fn sum_by_cluster(links: &[Link], labels: &[u32], own: u32, sums: &mut Vec<Link>) {
    sums.clear();
    sums.push(Link { node: own, weight: 0 });
    for link in links {
        let cluster = labels[link.node as usize];
        match sums.iter_mut().find(|sum| sum.node == cluster) {
            Some(sum) => sum.weight = sum.weight.saturating_add(link.weight),
            None => sums.push(Link { node: cluster, ..*link }),
        }
    }
}
