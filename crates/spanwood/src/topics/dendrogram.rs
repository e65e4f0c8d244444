//! Average linkage on a graph, by node pair sampling: Paris (Bonald et al., 2018).
//!
//! Two clusters are as close as `weight(a, b) / (volume(a) volume(b))`. That linkage is reducible,
//! so in each round every cluster picks its closest neighbour, and all mutual picks merge at once.
//!
//! A pick stays valid until one of its ends merges, so only those clusters pick again. They read the
//! links of their nodes, and the graph is contracted whenever few clusters are left.
//!
//! A hub that most clusters pick would gain only one of them in each round. So after a round with few
//! merges, each merged cluster also takes in those that picked it, until it has grown by a small share.
//! That is the approximation of ParHAC (Dhulipala et al., 2022).

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{NONE, Result, Span, table, zeroed_table};

use super::graph::LinkGraph;
use super::level::Level;
use super::links::{Link, LinkSums, closest};

/// Clusters handed to a thread at a time by passes that read no links.
const GRAIN: usize = 1 << 10;
/// The graph is contracted when it has this many nodes for each cluster.
const CONTRACTION: usize = 3;
/// A round has few merges if there are more than this many clusters for each. About 6 is usual.
const STALLED: usize = 64;
/// After such a round, a cluster grows by up to one part in this many.
const GROWTH: u64 = 8;

/// A forest of merges, with a tree for each connected component. Its leaves are a graph's nodes, and
/// merge `i` is node `leaves + i`.
pub struct Dendrogram {
    leaves: usize,
    /// Children come before their parents.
    pub merges: Vec<Merge>,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub struct Merge {
    pub children: [u32; 2],
    /// The weight of the links between them, and the product of their volumes.
    pub weight: u32,
    pub volumes: f64,
    /// That weight over the one that chance would give, which is the greatest resolution at which
    /// the merge raises the modularity. It is never greater than a child's.
    pub resolution: f64,
}

/// Clusters of a graph's nodes, each known by one of its nodes. No thread reads a value in the pass in
/// which another writes it, so the atomics only let threads share the lists.
struct Clusters<'a> {
    graph: &'a LinkGraph,
    /// Each node's cluster, and each cluster's volume.
    labels: Vec<AtomicU32>,
    volumes: Vec<AtomicU64>,
    states: Vec<State>,
}

/// What else is kept for a node, and for the cluster that it may lead.
struct State {
    /// The next node of its cluster, or [`NONE`].
    next: AtomicU32,
    /// The cluster's node in the dendrogram.
    subtree: AtomicU32,
    /// Its closest neighbour, or [`NONE`], and the weight of their link.
    pick: AtomicU32,
    weight: AtomicU32,
    /// The round after its last merge, or 0.
    changed: AtomicU32,
}

impl<'a> Clusters<'a> {
    fn new(graph: &'a LinkGraph, subtrees: &[u32]) -> Self {
        let state = |node: usize| {
            let [next, subtree, pick, weight, changed] =
                [NONE, subtrees[node], NONE, 0, 0].map(AtomicU32::new);
            State { next, subtree, pick, weight, changed }
        };
        Self {
            graph,
            labels: table(graph.len(), |node| AtomicU32::new(node as u32)),
            volumes: table(graph.len(), |node| AtomicU64::new(graph.volumes[node])),
            states: table(graph.len(), state),
        }
    }

    fn state(&self, node: u32) -> &State {
        &self.states[node as usize]
    }

    fn label(&self, node: u32) -> u32 {
        self.labels[node as usize].load(Relaxed)
    }

    fn volume(&self, cluster: u32) -> u64 {
        self.volumes[cluster as usize].load(Relaxed)
    }

    fn pick(&self, cluster: u32) -> u32 {
        self.state(cluster).pick.load(Relaxed)
    }

    fn nodes(&self, cluster: u32) -> impl Iterator<Item = u32> {
        let next = |&node: &u32| Some(self.state(node).next.load(Relaxed)).filter(|&n| n != NONE);
        std::iter::successors(Some(cluster), next)
    }

    /// Finds a cluster's pick, unless neither it nor its last pick has changed since.
    fn update_pick(&self, cluster: u32, round: u32, sums: &mut LinkSums) {
        let has_changed = |cluster| self.state(cluster).changed.load(Relaxed) == round;
        let links = if round == 0 {
            self.graph.of(cluster as usize)
        } else if has_changed(cluster) || has_changed(self.pick(cluster)) {
            sums.of(self.graph.len(), |links| {
                let nodes = self.nodes(cluster);
                nodes.for_each(|node| self.graph.relabel(node, |other| self.label(other), links));
            })
        } else {
            return;
        };
        let pick = closest(links, cluster, |other| self.volume(other));
        let Link { node, weight } = pick.unwrap_or(Link { node: NONE, weight: 0 });
        self.state(cluster).pick.store(node, Relaxed);
        self.state(cluster).weight.store(weight, Relaxed);
    }

    /// Whether a cluster is the lower of two that have picked each other.
    fn leads_pair(&self, cluster: u32) -> bool {
        let pick = self.pick(cluster);
        pick != NONE && cluster < pick && self.pick(pick) == cluster
    }

    /// After a round's merges, the pairs of a merged cluster and one more that it is to take in. Of
    /// those that picked it, the closest come first.
    fn followers(&self, active: &[u32], round: u32) -> Vec<[u32; 2]> {
        let has_merged = |cluster| self.state(cluster).changed.load(Relaxed) == round + 1;
        let follows =
            |own| !has_merged(own) && self.pick(own) != NONE && has_merged(self.pick(own));
        let mut pairs = Vec::from_iter(
            those(active, follows).into_iter().map(|own| [self.label(self.pick(own)), own]),
        );
        pairs.sort_by_cached_key(|&[hub, own]| {
            let closeness =
                f64::from(self.state(own).weight.load(Relaxed)) / self.volume(own) as f64;
            (hub, Reverse(closeness.to_bits()))
        });
        let taken = pairs.chunk_by(|a, b| a[0] == b[0]).flat_map(|pairs| {
            pairs.iter().scan(self.volume(pairs[0][0]) / GROWTH, |room, &pair| {
                *room = room.checked_sub(self.volume(pair[1]))?;
                Some(pair)
            })
        });
        taken.collect()
    }

    /// Merges a cluster into one that holds its pick, as that node of the dendrogram. `total` is the
    /// whole volume.
    fn merge(&self, [kept, joining]: [u32; 2], subtree: u32, round: u32, total: f64) -> Merge {
        let relabel = |&node: &u32| self.labels[node as usize].store(kept, Relaxed);
        let last = self.nodes(joining).inspect(relabel).fold(joining, |_, node| node);
        let (own, other) = (self.state(kept), self.state(joining));
        self.state(last).next.store(own.next.load(Relaxed), Relaxed);
        own.next.store(joining, Relaxed);

        let [a, b] = [kept, joining].map(|cluster| self.volume(cluster));
        self.volumes[kept as usize].store(a + b, Relaxed);
        let children = [own, other].map(|state| state.subtree.load(Relaxed));
        own.subtree.store(subtree, Relaxed);
        other.pick.store(NONE, Relaxed);
        [own, other].iter().for_each(|state| state.changed.store(round + 1, Relaxed));
        let (weight, volumes) = (other.weight.load(Relaxed), a as f64 * b as f64);
        Merge { children, weight, volumes, resolution: f64::from(weight) * total / volumes }
    }
}

/// The clusters that pass a test.
fn those(clusters: &[u32], test: impl Fn(u32) -> bool + Sync) -> Vec<u32> {
    let pieces = clusters
        .par_chunks(GRAIN)
        .map(|piece| Vec::from_iter(piece.iter().copied().filter(|&c| test(c))));
    pieces.collect::<Vec<_>>().concat()
}

impl Dendrogram {
    pub fn new(graph: &LinkGraph, span: Span) -> Result<Self> {
        let (leaves, total) = (graph.len(), graph.total_volume() as f64);
        let mut dendrogram = Self { leaves, merges: zeroed_table(leaves) };
        dendrogram.merges.clear();
        let (mut contracted, mut subtrees) = (None, table(leaves, |leaf| leaf as u32));
        loop {
            let graph = contracted.as_ref().unwrap_or(graph);
            let clusters = Clusters::new(graph, &subtrees);
            if dendrogram.merge_some(&clusters, total, span)? {
                return Ok(dendrogram);
            }
            let level = Level::new(table(graph.len(), |node| clusters.label(node as u32)));
            subtrees.truncate(level.clusters);
            for node in (0..graph.len() as u32).filter(|&node| clusters.label(node) == node) {
                subtrees[level.labels[node as usize] as usize] =
                    clusters.state(node).subtree.load(Relaxed);
            }
            drop(clusters);
            contracted = Some(graph.contracted(&level));
        }
    }

    /// Runs rounds until the graph is to be contracted, and returns whether no link is left.
    fn merge_some(&mut self, clusters: &Clusters, total: f64, span: Span) -> Result<bool> {
        let (graph, mut round) = (clusters.graph, 0);
        let nodes = table(graph.len(), |node| node as u32);
        let mut active = those(&nodes, |node| !graph.of(node as usize).is_empty());
        let fewest = active.len() / CONTRACTION;
        while active.len() > fewest {
            span.report(self.merges.len() as f32 / self.leaves as f32)?;
            let each = active.par_iter().with_min_len(graph.grain());
            each.for_each_init(LinkSums::default, |sums, &own| {
                clusters.update_pick(own, round, sums)
            });
            let merge = |merges: &[Merge], pair: [u32; 2], later: usize| {
                let merge =
                    clusters.merge(pair, (self.leaves + merges.len() + later) as u32, round, total);
                // Taking the least keeps the order despite rounding.
                let below =
                    merge.children.iter().filter_map(|&c| (c as usize).checked_sub(self.leaves));
                let below = below.map(|at| merges[at].resolution);
                Merge { resolution: below.fold(merge.resolution, f64::min), ..merge }
            };
            let lows = those(&active, |own| clusters.leads_pair(own));
            let new = table(lows.len(), |at| {
                merge(&self.merges, [lows[at], clusters.pick(lows[at])], at)
            });
            self.merges.par_extend(new.into_par_iter().with_min_len(8 * GRAIN));
            if STALLED * lows.len() < active.len() {
                for pair in clusters.followers(&active, round) {
                    self.merges.push(merge(&self.merges, pair, 0));
                }
            }
            active = those(&active, |own| clusters.pick(own) != NONE);
            round += 1;
        }
        Ok(active.is_empty())
    }

    /// The subtrees that cover the leaves with the greatest modularity at a resolution.
    pub fn cut(&self, resolution: f64) -> Level {
        self.level(|merge| self.merges[merge].resolution >= resolution)
    }

    /// The clusters that the closest merges leave: that many, or one for each tree if those are more.
    pub fn cut_to(&self, clusters: usize) -> Level {
        let mut order = Vec::from_iter(0..self.merges.len());
        order.par_sort_by(|&a, &b| self.merges[b].resolution.total_cmp(&self.merges[a].resolution));
        let mut is_made = vec![false; order.len()];
        order.iter().take(self.leaves.saturating_sub(clusters)).for_each(|&at| is_made[at] = true);
        self.level(|merge| is_made[merge])
    }

    /// The clusters that these merges make. They include all that are below them.
    fn level(&self, is_made: impl Fn(usize) -> bool) -> Level {
        let mut labels = table(self.leaves + self.merges.len(), |node| node as u32);
        for (at, merge) in self.merges.iter().enumerate().rev().filter(|&(at, _)| is_made(at)) {
            let label = labels[self.leaves + at];
            merge.children.iter().for_each(|&child| labels[child as usize] = label);
        }
        labels.truncate(self.leaves);
        labels.shrink_to_fit();
        Level::new(labels)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use spanwood_core::{Random, Stage};

    use super::*;

    /// Paris as it is published: one merge at a time, of the closest pair.
    fn plain_cuts(graph: &LinkGraph) -> Vec<Level> {
        let mut cuts = vec![Level::new(Vec::from_iter(0..graph.len() as u32))];
        loop {
            let level = &cuts[cuts.len() - 1];
            let contracted = graph.contracted(level);
            let links = |a: u32| contracted.of(a as usize).iter().map(move |link| (a, link));
            let (pairs, volumes) =
                ((0..level.clusters as u32).flat_map(links), &contracted.volumes);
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
    fn a_hub_takes_few_rounds() {
        let leaves = 5000;
        let graph = LinkGraph::symmetric(leaves, 2, |node, rank| {
            let hub = if node < 2 { 1 - node } else { rank };
            (hub as u32, 100 + (node * (rank + 1) % 97) as u16)
        });
        // Each round reports once.
        let rounds = AtomicU32::new(0);
        let count = |_| {
            rounds.fetch_add(1, Relaxed);
            ControlFlow::Continue(())
        };
        let dendrogram = Dendrogram::new(&graph, Span::whole(&count, Stage::Hierarchy)).unwrap();
        assert!(rounds.into_inner() < 400);
        for clusters in [1, 2, 700, leaves] {
            assert_eq!(dendrogram.cut_to(clusters).clusters, clusters);
        }
    }

    #[test]
    fn rounds_of_mutual_picks_merge_as_one_pair_at_a_time_would() {
        for seed in 1..40u64 {
            // Two rings with chords. Nodes of a single link would tie.
            let graph = LinkGraph::symmetric(64, 1 + seed as usize / 8, |node, rank| {
                let draw = |part| Random(seed).branch(node).branch(rank).branch(part).uniform();
                let step = if rank == 0 { 1 } else { 1 + (8.0 * draw(0)) as usize };
                let other = node / 32 * 32 + (node + step) % 32;
                (other as u32, 1 + (6e4 * draw(1)) as u16)
            });
            let dendrogram = Dendrogram::new(&graph, Span::silent(Stage::Hierarchy)).unwrap();
            for (merges, labels) in plain_cuts(&graph).iter().enumerate() {
                assert_eq!(&dendrogram.cut_to(64 - merges), labels, "seed {seed}");
            }
        }
    }
}
