//! Local moves, as in the Louvain method (Blondel et al., 2008): a node joins the neighbouring cluster
//! that raises the modularity most.
//!
//! In a large graph the nodes take turns in batches. Those of one batch choose at once, and then move
//! in their own order, so there is one result on any number of threads. A batch takes every so
//! many nodes, so few neighbours share one.

use spanwood_core::parallel::*;
use spanwood_core::{Real, stop};

use super::graph::LinkGraph;
use super::level::Level;
use super::links::{Link, LinkSums};

/// A graph of at least that many nodes has that many batches. In a smaller one, each node is one.
const BATCHED_FROM: usize = 1 << 13;
const BATCHES: usize = 64;

/// The rules of the moves.
#[derive(Clone, Copy)]
pub struct Moves<'a> {
    pub graph: &'a LinkGraph,
    /// The rows that each node stands for.
    pub sizes: &'a [u32],
    /// The resolution over the volume of the whole graph, of which this may be a part.
    pub penalty: f64,
    /// A move leaves no cluster with fewer rows than this. With 0, clusters may vanish.
    pub least_size: u64,
    /// The most turns that a node has.
    pub passes: usize,
}

impl Moves<'_> {
    /// Moves nodes until none gains. After the first pass, only those whose neighbours moved do.
    pub fn refine(&self, level: Level) -> Level {
        let (graph, count) = (self.graph, self.graph.len());
        let (mut volumes, mut sizes) = (level.sums(&graph.volumes), level.sums(self.sizes));
        let (mut labels, mut is_due) = (level.labels, vec![true; count]);
        let (mut due, mut choices, mut sums) = (Vec::new(), Vec::new(), LinkSums::default());
        let batches = if count < BATCHED_FROM { count } else { BATCHES };
        let mut idle_batches = 0;
        for first in (0..self.passes).flat_map(|_| 0..batches) {
            due.clear();
            due.extend((first..count).step_by(batches).filter(|&n| std::mem::take(&mut is_due[n])));
            idle_batches = if due.is_empty() { idle_batches + 1 } else { 0 };
            let choose = |sums: &mut _, &node: &usize| self.choose(node, &labels, &volumes, sums);
            if idle_batches == batches {
                break;
            } else if due.len() <= 1 {
                choices.clear();
                choices.extend(due.iter().map(|node| choose(&mut sums, node)));
            } else {
                stop::check();
                let each = due.par_iter().with_min_len(graph.grain());
                each.map_init(LinkSums::default, choose).collect_into_vec(&mut choices);
            }
            for (&node, &best) in due.iter().zip(&choices) {
                let (from, to) = (labels[node] as usize, best as usize);
                if from != to && sizes[from] >= self.least_size + u64::from(self.sizes[node]) {
                    labels[node] = best;
                    let own = [u64::from(self.sizes[node]), graph.volumes[node]];
                    for (sums, own) in [&mut sizes, &mut volumes].into_iter().zip(own) {
                        sums[from] -= own;
                        sums[to] += own;
                    }
                    graph.of(node).iter().for_each(|link| is_due[link.node as usize] = true);
                }
            }
        }
        Level::new(labels)
    }

    /// The cluster that is best for a node, given their volumes. Its own wins ties.
    fn choose(&self, node: usize, labels: &[u32], volumes: &[u64], sums: &mut LinkSums) -> u32 {
        let (own, volume) = (labels[node], self.graph.volumes[node]);
        let links = sums.of(volumes.len(), |links| {
            links.push(Link { node: own, weight: 0 });
            self.graph.relabel(node as u32, |other| labels[other as usize], links);
        });
        // Signed integers convert faster.
        let penalty = self.penalty * volume as i64 as f64;
        let gain =
            |link: &Link, others: u64| f64::from(link.weight) - penalty * others as i64 as f64;
        let (mut best, mut most) = (own, gain(&links[0], volumes[own as usize] - volume));
        for link in &links[1..] {
            let gain = gain(link, volumes[link.node as usize]);
            best = if gain > most { link.node } else { best };
            most = gain.larger(most);
        }
        best
    }
}
