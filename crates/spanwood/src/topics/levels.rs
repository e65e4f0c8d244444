//! From the graph to nested layers of clusters.
//!
//! Modularity has a resolution: a cluster must hold that many times the links that chance would give
//! it. Each of a range of resolutions gives a cut of the hierarchy. The one that is chosen has the
//! greatest product of
//!
//! - its stability: the adjusted Rand index between the cuts at half and twice its resolution,
//! - its asymptotic surprise (Traag et al., 2015): the divergence of the share of links that are
//!   inside clusters from the share that chance would put there, and
//! - the number of its rows that are in clusters of the least size.
//!
//! Stability alone favours a few huge clusters that never change, and surprise alone small ones.
//!
//! Local moves then mend its borders, after which it no longer nests with the other cuts. So coarser
//! layers merge its clusters, and finer ones are cuts whose moves stay within the layer above.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{Counter, Result, Span, Stage, table};

use super::dendrogram::{Dendrogram, Merge};
use super::graph::LinkGraph;
use super::level::Level;
use super::moves::Moves;

/// The least resolution. Each level's is √2 times the last.
const COARSEST: f64 = 1.0 / 16.0;
/// The greatest is the number of nodes over this, where clusters have only a few nodes each.
const NODES_A_RESOLUTION: f64 = 16.0;
/// The levels from one layer to the next: a factor of 4 in resolution.
const LAYER_STEP: usize = 4;
/// The levels on either side that judge its stability: a factor of 2.
const WINDOW: usize = 2;
/// The most passes of local moves for the chosen layer, and for finer ones. Nearly all the gain comes
/// in the first few.
const PASSES: usize = 12;
const FINER_PASSES: usize = 3;
/// Merges handed to a thread at a time. The size is fixed, so sums have one order.
const GRAIN: usize = 1 << 13;

/// A graph and its levels.
pub struct Levels<'a> {
    graph: &'a LinkGraph,
    sizes: &'a [u32],
    least_size: u64,
    total_volume: f64,
    dendrogram: Dendrogram,
    /// One for each resolution, coarsest first.
    cuts: Vec<Cut>,
}

/// The sums over a cut's clusters that are needed to choose among the cuts.
#[derive(Clone, Copy, Default)]
struct Cut {
    /// The clusters that have enough rows, and those rows.
    clusters: f64,
    covered: f64,
    /// The pairs of nodes that share a cluster.
    pairs: f64,
    /// The volume of the links inside clusters, and the clusters' squared volumes.
    inside: f64,
    squares: f64,
}

impl Cut {
    fn add(&mut self, other: &Self) {
        self.clusters += other.clusters;
        self.covered += other.covered;
        self.pairs += other.pairs;
        self.inside += other.inside;
        self.squares += other.squares;
    }

    /// Those at each of some ascending resolutions, from one pass over the merges.
    fn all(
        graph: &LinkGraph,
        sizes: &[u32],
        least_size: u64,
        merges: &[Merge],
        resolutions: &[f64],
    ) -> Vec<Self> {
        // The leaves and rows under each node of the dendrogram.
        let mut counts =
            table(sizes.len() + merges.len(), |node| [1, *sizes.get(node).unwrap_or(&0)]);
        for (node, merge) in (sizes.len()..).zip(merges) {
            let [a, b] = merge.children.map(|child| counts[child as usize]);
            counts[node] = [a[0] + b[0], a[1] + b[1]];
        }
        let is_large = |rows: u32| f64::from(u64::from(rows) >= least_size);
        let covered = |rows: u32| is_large(rows) * f64::from(rows);
        // What each cut has more than the next finer one.
        let differences = merges.par_chunks(GRAIN).map(|merges| {
            let mut cuts = vec![Self::default(); resolutions.len()];
            for merge in merges {
                let [[a, a_rows], [b, b_rows]] = merge.children.map(|child| counts[child as usize]);
                let made =
                    resolutions.partition_point(|&resolution| resolution <= merge.resolution);
                let Some(finest) = cuts[..made].last_mut() else { continue };
                finest.add(&Self {
                    clusters: is_large(a_rows + b_rows) - is_large(a_rows) - is_large(b_rows),
                    covered: covered(a_rows + b_rows) - covered(a_rows) - covered(b_rows),
                    pairs: f64::from(a) * f64::from(b),
                    inside: 2.0 * f64::from(merge.weight),
                    squares: 2.0 * merge.volumes,
                });
            }
            cuts
        });
        let (differences, mut sums): (Vec<_>, _) = (differences.collect(), Self::default());
        for (&rows, &volume) in sizes.iter().zip(&graph.volumes) {
            let squares = volume as f64 * volume as f64;
            sums.add(&Self {
                clusters: is_large(rows),
                covered: covered(rows),
                squares,
                ..Self::default()
            });
        }
        let mut cuts = vec![sums; resolutions.len()];
        for (level, cut) in cuts.iter_mut().enumerate().rev() {
            differences.iter().for_each(|cuts| sums.add(&cuts[level]));
            *cut = sums;
        }
        cuts
    }
}

/// A layer below the chosen one, as it is made.
struct FinerLayer {
    level: usize,
    cut: Level,
    /// For each node, the lowest in its cluster.
    labels: Vec<AtomicU32>,
}

impl FinerLayer {
    /// Records the clusters of some nodes, which ascend.
    fn set(&self, nodes: &[u32], level: &Level) {
        let mut lowest = vec![None; level.clusters];
        for (&node, &cluster) in nodes.iter().zip(&level.labels) {
            self.labels[node as usize]
                .store(*lowest[cluster as usize].get_or_insert(node), Relaxed);
        }
    }
}

fn resolution(level: usize) -> f64 {
    COARSEST * (1u64 << (level / 2)) as f64 * [1.0, std::f64::consts::SQRT_2][level % 2]
}

impl<'a> Levels<'a> {
    /// `sizes` has the rows that each node stands for. There is at least one node.
    pub fn new(
        graph: &'a LinkGraph,
        sizes: &'a [u32],
        least_size: usize,
        span: Span,
    ) -> Result<Self> {
        let (dendrogram, least_size) = (Dendrogram::new(graph, span)?, least_size as u64);
        let finest = (graph.len() as f64 / NODES_A_RESOLUTION).max(4.0);
        let resolutions = Vec::from_iter((0..).map(resolution).take_while(|&r| r <= finest));
        let cuts = Cut::all(graph, sizes, least_size, &dendrogram.merges, &resolutions);
        let total_volume = graph.total_volume() as f64;
        Ok(Self { graph, sizes, least_size, total_volume, dendrogram, cuts })
    }

    fn cut(&self, level: usize) -> Level {
        self.dendrogram.cut(resolution(level))
    }

    /// The moves at a level within the graph or a part of it, in which clusters may vanish.
    fn moves<'b>(&self, graph: &'b LinkGraph, sizes: &'b [u32], level: usize) -> Moves<'b> {
        Moves {
            graph,
            sizes,
            penalty: resolution(level) / self.total_volume,
            least_size: 0,
            passes: PASSES,
        }
    }

    /// Clusters after local moves, with those that are too small merged into others.
    fn refined(&self, moves: Moves, start: Level) -> Level {
        moves.graph.without_small(moves.refine(start), moves.sizes, self.least_size)
    }

    fn refined_cut(&self, level: usize) -> Level {
        self.refined(self.moves(self.graph, self.sizes, level), self.cut(level))
    }

    /// The number of the best level, the coarsest on ties, and its clusters.
    pub fn best(&self) -> (usize, Level) {
        let total = self.total_volume;
        let score = |level: usize| {
            let [coarser, cut, finer] =
                [level - WINDOW, level, level + WINDOW].map(|at| &self.cuts[at]);
            adjusted_rand_index(finer.pairs, coarser.pairs, self.graph.len())
                * surprise(cut.inside / total, cut.squares / (total * total))
                * cut.covered
        };
        let levels = WINDOW..self.cuts.len() - WINDOW;
        let best = levels.fold(WINDOW, |a, b| if score(b) > score(a) { b } else { a });
        (best, self.refined_cut(best))
    }

    /// The number of the level that has about that many clusters, and exactly that many, or one for
    /// each component if those are more. There are at least as many nodes.
    pub fn with_count(&self, clusters: usize) -> Result<(usize, Level)> {
        let Self { graph, sizes, least_size, .. } = *self;
        let last = self.cuts.len() - 1;
        let number =
            self.cuts.iter().position(|cut| cut.clusters >= clusters as f64).unwrap_or(last);
        // Merging the clusters of a finer level gives better borders than cutting the hierarchy.
        let finer = (number + WINDOW).min(last);
        let levels = (finer..=last).chain((number..finer).rev());
        let mut refined = levels.map(|level| self.refined_cut(level));
        let merged = match refined.find(|finer| finer.clusters >= clusters) {
            Some(finer) => finer.merged(&self.dendrogram_of(&finer)?.cut_to(clusters).labels),
            None => self.dendrogram.cut_to(clusters),
        };
        let moves = Moves { least_size, ..self.moves(graph, sizes, number) };
        Ok((number, moves.refine(merged)))
    }

    fn dendrogram_of(&self, level: &Level) -> Result<Dendrogram> {
        Dendrogram::new(&self.graph.contracted(level), Span::silent(Stage::Hierarchy))
    }

    /// Nested layers around some clusters that stand for a level, finest first, and their own place.
    pub fn layers(
        &self,
        (number, chosen): (usize, Level),
        span: Span,
    ) -> Result<(Vec<Level>, usize)> {
        let (finer, coarser) = join(
            || self.finer_layers(number, &chosen, span),
            || self.coarser_layers(number, &chosen),
        );
        let mut layers = Vec::from_iter(finer?.into_iter().rev());
        layers.push(chosen);
        layers.dedup_by_key(|layer| layer.clusters);
        let place = layers.len() - 1;
        layers.extend(coarser?.into_iter().filter(|layer| layer.clusters > 1));
        layers.dedup_by_key(|layer| layer.clusters);
        Ok((layers, place))
    }

    fn coarser_layers(&self, number: usize, chosen: &Level) -> Result<Vec<Level>> {
        let dendrogram = self.dendrogram_of(chosen)?;
        let levels = (0..number).rev().skip(LAYER_STEP - 1).step_by(LAYER_STEP);
        Ok(levels.map(|level| chosen.merged(&dendrogram.cut(resolution(level)).labels)).collect())
    }

    fn finer_layers(&self, number: usize, chosen: &Level, span: Span) -> Result<Vec<Level>> {
        let (count, levels) = (self.graph.len(), number + LAYER_STEP..self.cuts.len());
        let empty = |level| FinerLayer {
            level,
            cut: self.cut(level),
            labels: table(count, |_| AtomicU32::new(0)),
        };
        let layers: Vec<FinerLayer> =
            levels.into_par_iter().step_by(LAYER_STEP).map(empty).collect();
        let (nodes, counter) =
            (Vec::from_iter(0..count as u32), span.counter(count * layers.len()));
        self.subdivide(self.graph, &nodes, chosen, &layers, &counter)?;
        let finished = |layer: FinerLayer| {
            Level::new(layer.labels.into_iter().map(AtomicU32::into_inner).collect())
        };
        Ok(layers.into_par_iter().map(finished).collect())
    }

    /// Splits each cluster of a graph for the first of some layers, and its parts for the others.
    /// The graph is that of these `nodes` of the whole.
    fn subdivide(
        &self,
        graph: &LinkGraph,
        nodes: &[u32],
        level: &Level,
        layers: &[FinerLayer],
        counter: &Counter,
    ) -> Result<()> {
        if layers.is_empty() {
            return Ok(());
        }
        let members = level.members();
        (0..level.clusters).into_par_iter().with_max_len(1).try_for_each(|cluster| {
            let nodes = Vec::from_iter(members.of(cluster).iter().map(|&at| nodes[at as usize]));
            let sizes = Vec::from_iter(nodes.iter().map(|&node| self.sizes[node as usize]));
            let rows: u64 = sizes.iter().copied().map(u64::from).sum();
            for (at, layer) in layers.iter().enumerate() {
                // A cluster stays whole if the cut leaves it so, or it has too few rows for two.
                let start = (rows >= 2 * self.least_size).then(|| layer.cut.of_nodes(&nodes));
                let Some(start) = start.filter(|start| start.clusters > 1) else {
                    layer.set(&nodes, &Level::new(vec![0; nodes.len()]));
                    continue;
                };
                let graph = graph.of_cluster(members.of(cluster), &level.labels, &members.ranks);
                let moves =
                    Moves { passes: FINER_PASSES, ..self.moves(&graph, &sizes, layer.level) };
                let parts =
                    self.refined(moves, start).with_small_in_largest(&sizes, self.least_size);
                layer.set(&nodes, &parts);
                counter.advance(nodes.len() * (at + 1))?;
                return self.subdivide(&graph, &nodes, &parts, &layers[at + 1..], counter);
            }
            counter.advance(nodes.len() * layers.len())
        })
    }
}

/// The Kullback-Leibler divergence of the share of link weight inside clusters from its expectation,
/// or 0 if the share is no greater.
fn surprise(found: f64, expected: f64) -> f64 {
    let term = |p: f64, q: f64| if p > 0.0 { p * libm::log(p / q) } else { 0.0 };
    if found > expected { term(found, expected) + term(1.0 - found, 1.0 - expected) } else { 0.0 }
}

/// Hubert and Arabie's index of two nested levels, from the pairs of nodes that each puts together.
/// It is 1 where both are the same trivial one.
fn adjusted_rand_index(finer: f64, coarser: f64, nodes: usize) -> f64 {
    let expected = finer * coarser / (nodes * (nodes - 1) / 2) as f64;
    let most = f64::midpoint(finer, coarser);
    if most > expected { (finer - expected) / (most - expected) } else { 1.0 }
}
