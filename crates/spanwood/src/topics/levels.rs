//! From the graph to nested layers of clusters.
//!
//! Modularity has a resolution: a cluster must hold that many times the links that chance would give
//! it. Each of a range of resolutions gives a cut of the hierarchy. The one that is chosen has the
//! greatest product of
//!
//! - its stability: the adjusted Rand index between the cuts at half and twice its resolution,
//! - its asymptotic surprise (Traag et al., 2015): the divergence of the share of links that are
//!   inside clusters from the share that chance would put there, and
//! - the share of its rows that are in clusters of the least size.
//!
//! Stability alone favours a few huge clusters that never change, and surprise alone small ones.
//!
//! Local moves then mend its borders, after which it no longer nests with the other cuts. So coarser
//! layers merge its clusters, and finer ones are cuts whose moves stay within the layer above.

use rayon::prelude::*;
use spanwood_core::{Result, Span};

use super::dendrogram::Dendrogram;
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

/// A graph and its levels.
pub struct Levels<'a> {
    graph: &'a LinkGraph,
    sizes: &'a [u32],
    least_size: u64,
    dendrogram: Dendrogram,
    /// One for each resolution, coarsest first.
    cuts: Vec<Cut>,
}

/// What is needed to choose among the cuts.
struct Cut {
    /// Those that have enough rows, and their share of the rows.
    clusters: usize,
    covered: f64,
    /// The pairs of nodes that share a cluster.
    pairs: f64,
    surprise: f64,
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
        let dendrogram = Dendrogram::new(graph.clone(), span.part(0.0, 0.9))?;
        let (least_size, ones) = (least_size as u64, vec![1u32; graph.len()]);
        let finest = (graph.len() as f64 / NODES_A_RESOLUTION).max(4.0);
        let count = (0..).take_while(|&level| resolution(level) <= finest).count();
        let (counter, total) = (span.part(0.9, 1.0).counter(count), graph.total_volume() as f64);
        let cuts = (0..count).into_par_iter().map(|level| {
            let (cut, inside) = dendrogram.cut(resolution(level));
            let rows = cut.sums(sizes);
            let large = rows.iter().filter(|&&rows| rows >= least_size);
            let shares = cut.sums(&graph.volumes).into_iter().map(|volume| volume as f64 / total);
            counter.advance(1).map(|()| Cut {
                clusters: large.clone().count(),
                covered: large.sum::<u64>() as f64 / rows.iter().sum::<u64>() as f64,
                pairs: cut.sums(&ones).iter().map(|&n| n * (n - 1) / 2).sum::<u64>() as f64,
                surprise: surprise(inside, shares.map(|share| share * share).sum()),
            })
        });
        let cuts = cuts.collect::<Result<_>>()?;
        Ok(Self { graph, sizes, least_size, dendrogram, cuts })
    }

    fn cut(&self, level: usize) -> Level {
        self.dendrogram.cut(resolution(level)).0
    }

    /// Clusters after the local moves of a level, with those that are too small merged into others.
    fn refined(&self, graph: &LinkGraph, start: Level, level: usize) -> Level {
        let moves =
            Moves { graph, sizes: self.sizes, resolution: resolution(level), least_size: 0 };
        graph.without_small(moves.refine(start), self.sizes, self.least_size)
    }

    /// The number of the best level, the coarsest on ties, and its clusters.
    pub fn best(&self) -> (usize, Level) {
        let score = |level: usize| {
            let [coarser, cut, finer] =
                [level - WINDOW, level, level + WINDOW].map(|at| &self.cuts[at]);
            adjusted_rand_index(finer.pairs, coarser.pairs, self.graph.len())
                * cut.surprise
                * cut.covered
        };
        let levels = WINDOW..self.cuts.len() - WINDOW;
        let best = levels.fold(WINDOW, |a, b| if score(b) > score(a) { b } else { a });
        (best, self.refined(self.graph, self.cut(best), best))
    }

    /// The number of the level that has about that many clusters, and exactly that many, or one for
    /// each component if those are more. There are at least as many nodes.
    pub fn with_count(&self, clusters: usize, span: Span) -> Result<(usize, Level)> {
        let Self { graph, sizes, least_size, .. } = *self;
        let last = self.cuts.len() - 1;
        let number = self.cuts.iter().position(|cut| cut.clusters >= clusters).unwrap_or(last);
        // Merging the clusters of a finer level gives better borders than cutting the hierarchy.
        let finer = (number + WINDOW).min(last);
        let levels = (finer..=last).chain((number..finer).rev());
        let mut refined = levels.map(|level| self.refined(graph, self.cut(level), level));
        let merged = match refined.find(|finer| finer.clusters >= clusters) {
            Some(finer) => finer.merged(&self.dendrogram_of(&finer, span)?.cut_to(clusters).labels),
            None => self.dendrogram.cut_to(clusters),
        };
        let moves = Moves { graph, sizes, resolution: resolution(number), least_size };
        Ok((number, moves.refine(merged)))
    }

    fn dendrogram_of(&self, level: &Level, span: Span) -> Result<Dendrogram> {
        Dendrogram::new(self.graph.contracted(level), span.part(0.0, 0.0))
    }

    /// Nested layers around some clusters that stand for a level, finest first, and their own place.
    pub fn layers(
        &self,
        (number, chosen): (usize, Level),
        span: Span,
    ) -> Result<(Vec<Level>, usize)> {
        let dendrogram = self.dendrogram_of(&chosen, span)?;
        let coarser = (0..number).rev().skip(LAYER_STEP - 1).step_by(LAYER_STEP);
        let merged = |level| chosen.merged(&dendrogram.cut(resolution(level)).0.labels);
        let coarser = Vec::from_iter(coarser.map(merged));
        let (mut layers, mut inside) = (vec![chosen], self.graph.clone());
        for level in (number..self.cuts.len()).step_by(LAYER_STEP).skip(1) {
            span.report(level as f32 / self.cuts.len() as f32)?;
            let above = &layers[layers.len() - 1];
            inside = inside.within(&above.labels);
            let finer = self.refined(&inside, above.intersection(&self.cut(level)), level);
            let finer = finer.without_small_within(above, self.sizes, self.least_size);
            layers.extend((finer.clusters > above.clusters).then_some(finer));
        }
        layers.reverse();
        let place = layers.len() - 1;
        for layer in coarser.into_iter().filter(|layer| layer.clusters > 1) {
            let is_new = layer.clusters < layers[layers.len() - 1].clusters;
            layers.extend(is_new.then_some(layer));
        }
        Ok((layers, place))
    }
}

/// The Kullback-Leibler divergence of the share of link weight inside clusters from its expectation,
/// or 0 if the share is no greater.
fn surprise(found: f64, expected: f64) -> f64 {
    let term = |p: f64, q: f64| if p > 0.0 { p * (p / q).ln() } else { 0.0 };
    if found > expected { term(found, expected) + term(1.0 - found, 1.0 - expected) } else { 0.0 }
}

/// Hubert and Arabie's index of two nested levels, from the pairs of nodes that each puts together.
/// It is 1 where both are the same trivial one.
fn adjusted_rand_index(finer: f64, coarser: f64, nodes: usize) -> f64 {
    let expected = finer * coarser / (nodes * (nodes - 1) / 2) as f64;
    let most = f64::midpoint(finer, coarser);
    if most > expected { (finer - expected) / (most - expected) } else { 1.0 }
}
