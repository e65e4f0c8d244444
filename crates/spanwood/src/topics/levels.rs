//! From the graph to nested layers of clusters.
//!
//! Modularity has a resolution: a cluster must hold that many times the links that chance would give
//! it. Each of a range of resolutions gives a level. The one that is chosen has the greatest product of
//!
//! - its stability: the adjusted Rand index between the levels on either side of it, and
//! - its asymptotic surprise (Traag et al., 2015): the divergence of the share of links that are
//!   inside clusters from the share that chance would put there.
//!
//! Stability alone favours a few huge clusters that never change, and surprise alone small ones.
//!
//! The levels do not nest. So coarser layers merge the chosen clusters, and finer ones are levels
//! that have been cut along the borders of the layer above.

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

/// A graph, every component of which has enough rows for a cluster, and its levels.
pub struct Levels<'a> {
    graph: &'a LinkGraph,
    sizes: &'a [u32],
    least_size: u64,
    dendrogram: Dendrogram,
    /// Coarsest first.
    levels: Vec<Level>,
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
        let dendrogram = Dendrogram::new(graph.clone(), span.part(0.0, 0.4))?;
        let (least_size, finest) =
            (least_size as u64, (graph.len() as f64 / NODES_A_RESOLUTION).max(4.0));
        let mut this = Self { graph, sizes, least_size, dendrogram, levels: Vec::new() };
        let count = (0..).take_while(|&level| resolution(level) <= finest).count();
        let counter = span.part(0.4, 1.0).counter(count);
        let levels = (0..count).into_par_iter().with_max_len(1).map(|level| {
            let cut = Level::new(this.dendrogram.cut(resolution(level)));
            let refined = this.refined(graph, cut, level);
            counter.advance(1).map(|()| refined)
        });
        this.levels = levels.collect::<Result<_>>()?;
        Ok(this)
    }

    /// Clusters after the local moves of a level, with those that are too small merged into others.
    fn refined(&self, graph: &LinkGraph, start: Level, level: usize) -> Level {
        let moves =
            Moves { graph, sizes: self.sizes, resolution: resolution(level), least_size: 0 };
        moves.refine(start).without_small(graph, self.sizes, self.least_size)
    }

    /// The number of the best level, the coarsest on ties, and its clusters.
    pub fn best(&self) -> (usize, Level) {
        let score = |around: &[Level]| {
            adjusted_rand_index(&around[0], &around[2]) * surprise(self.graph, &around[1])
        };
        let scores: Vec<f64> = self.levels.par_windows(3).map(score).collect();
        let best = (0..scores.len()).fold(0, |a, b| if scores[b] > scores[a] { b } else { a });
        (best + 1, self.levels[best + 1].clone())
    }

    /// The number of the level that has about that many clusters, and exactly that many, or one for
    /// each component if those are more. There are at least as many nodes.
    pub fn with_count(&self, clusters: usize, span: Span) -> Result<(usize, Level)> {
        let enough = |level: &&Level| level.clusters >= clusters;
        let last = self.levels.len() - 1;
        let number = self.levels.iter().position(|level| enough(&level)).unwrap_or(last);
        // Merging the clusters of a finer level gives better borders than cutting the hierarchy.
        let merged = match self.levels[number..].iter().take(3).rfind(enough) {
            Some(finer) => finer.merged(&self.dendrogram_of(finer, span)?.cut_to(clusters)),
            None => Level::new(self.dendrogram.cut_to(clusters)),
        };
        let Self { graph, sizes, least_size, .. } = *self;
        Ok((
            number,
            Moves { graph, sizes, resolution: resolution(number), least_size }.refine(merged),
        ))
    }

    fn dendrogram_of(&self, level: &Level, span: Span) -> Result<Dendrogram> {
        Dendrogram::new(self.graph.contracted(&level.labels, level.clusters), span.part(0.0, 0.0))
    }

    /// Nested layers around some clusters that stand for a level, finest first, and their own place.
    pub fn layers(
        &self,
        (number, chosen): (usize, Level),
        span: Span,
    ) -> Result<(Vec<Level>, usize)> {
        let dendrogram = self.dendrogram_of(&chosen, span)?;
        let coarser = (0..number).rev().skip(LAYER_STEP - 1).step_by(LAYER_STEP);
        let coarser =
            Vec::from_iter(coarser.map(|level| chosen.merged(&dendrogram.cut(resolution(level)))));
        let mut layers = vec![chosen];
        for level in (number..self.levels.len()).step_by(LAYER_STEP).skip(1) {
            span.report(level as f32 / self.levels.len() as f32)?;
            let above = &layers[layers.len() - 1];
            let start = above.intersection(&self.levels[level]);
            let finer = self.refined(&self.graph.within(&above.labels), start, level);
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
fn surprise(graph: &LinkGraph, level: &Level) -> f64 {
    let (labels, total) = (&level.labels, graph.total_volume() as f64);
    let inside = graph.links.iter().zip(labels).flat_map(|(links, &label)| {
        links.iter().filter(move |link| labels[link.node as usize] == label).map(|link| link.weight)
    });
    let found = inside.sum::<u64>() as f64 / total;
    let expected: f64 =
        level.sums(&graph.volumes).iter().map(|&v| (v as f64 / total).powi(2)).sum();
    let term = |p: f64, q: f64| if p > 0.0 { p * (p / q).ln() } else { 0.0 };
    if found > expected { term(found, expected) + term(1.0 - found, 1.0 - expected) } else { 0.0 }
}

/// Hubert and Arabie's index, or 1 where both levels are the same trivial one.
fn adjusted_rand_index(a: &Level, b: &Level) -> f64 {
    let (nodes, ones) = (a.labels.len() as f64, vec![1u32; a.labels.len()]);
    let pairs =
        |level: &Level| level.sums(&ones).iter().map(|&n| n * (n - 1) / 2).sum::<u64>() as f64;
    let (in_a, in_b) = (pairs(a), pairs(b));
    let expected = in_a * in_b / (nodes * (nodes - 1.0) / 2.0);
    let most = (in_a + in_b) / 2.0;
    if most > expected { (pairs(&a.intersection(b)) - expected) / (most - expected) } else { 1.0 }
}
