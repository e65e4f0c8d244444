//! The result of a fit of topics.

use std::sync::Arc;

use spanwood_core::parallel::*;
use spanwood_core::{
    DisjointSets, Error, Metric, Result, Span, Stage, reserve, table, zeroed_table,
};

use super::Topics;
use super::level::Level;
use super::levels::Levels;
use super::neighbours::{NeighbourGraph, check_count};
use super::subgraph::Subgraph;
use crate::{Device, MISSING, NOISE, Warning, threads};

/// What [`Topics`] found.
#[derive(Debug, Clone)]
pub struct TopicClustering {
    pub(super) settings: Topics,
    pub(crate) graph: Arc<NeighbourGraph>,
    /// The links between the points that are in clusters.
    pub(super) subgraph: Arc<Subgraph>,
    pub(super) layers: Vec<Vec<i32>>,
    pub(super) chosen: usize,
    /// Each point's first row, and its label.
    pub(super) first_rows: Vec<usize>,
    pub(super) point_labels: Vec<i32>,
    /// The weight of each point's links within its cluster.
    weights_inside: Vec<u64>,
    pub(super) device: Device,
    warnings: Vec<Warning>,
}

impl TopicClustering {
    /// Finds the layers of a graph.
    pub(super) fn cut(
        settings: Topics,
        graph: Arc<NeighbourGraph>,
        device: Device,
        warnings: Vec<Warning>,
        span: Span,
    ) -> Result<Self> {
        let (components, (first_rows, sizes)) = (&graph.components, graph.first_rows_and_sizes());
        let component_sizes = components.sums(&sizes);
        check_count(settings.n_clusters, graph.len())?;
        // An outlier's copies keep it company.
        let is_alone = |point: usize| graph.isolations[point].is_outlier && sizes[point] == 1;
        let has_enough = |point: usize| {
            component_sizes[components.labels[point] as usize] >= settings.min_cluster_size as u64
        };
        // Points are left out only as far as the number of clusters allows.
        let all = || 0..graph.len() as u32;
        let rules: [&dyn Fn(usize) -> bool; 2] =
            [&|point| !is_alone(point) && has_enough(point), &|point| !is_alone(point)];
        let mut choices =
            rules.iter().map(|rule| Vec::from_iter(all().filter(|&p| rule(p as usize))));
        let points = choices.find(|points| points.len() >= settings.n_clusters.unwrap_or(0));
        let subgraph = Subgraph::new(&graph, points.unwrap_or_else(|| all().collect()));
        let Subgraph { points, links, .. } = &subgraph;

        let (layers, chosen) = if points.is_empty() {
            (vec![Level::new(Vec::new())], 0)
        } else {
            let sizes = table(points.len(), |node| sizes[points[node] as usize]);
            let levels =
                Levels::new(links, &sizes, settings.min_cluster_size, span.part(0.0, 0.6))?;

            let (number, mut level) = match settings.n_clusters {
                Some(clusters) => levels.with_count(clusters)?,
                None => levels.best(),
            };
            if let Some(clusters) = settings.n_clusters.filter(|&asked| asked < level.clusters) {
                level = bridged(&graph.bridges, components, points, clusters);
            }
            levels.layers((number, level), span.part(0.6, 1.0))?
        };
        let of_row = |row: usize| match graph.points_of_rows[row] {
            point @ 0.. => subgraph.node(point as usize).map_or(NOISE, |node| node as i32),
            label => label,
        };
        let nodes_of_rows = table(graph.points_of_rows.len(), of_row);
        let layers = layers.par_iter().map(|level| row_labels(&nodes_of_rows, level)).collect();
        span.report(1.0)?;
        Ok(Self {
            device,
            warnings,
            ..Self::new(settings, graph, subgraph, first_rows, layers, chosen)
        })
    }

    /// The result that has these layers, as if the CPU had found it with no warning.
    pub(super) fn new(
        settings: Topics,
        graph: Arc<NeighbourGraph>,
        subgraph: Subgraph,
        first_rows: Vec<usize>,
        layers: Vec<Vec<i32>>,
        chosen: usize,
    ) -> Self {
        let point_labels = table(graph.len(), |point| layers[chosen][first_rows[point]]);
        let weights_inside = table(graph.len(), |point| {
            let links = subgraph.of(point);
            let inside = links.filter(|&(other, _)| point_labels[other] == point_labels[point]);
            inside.map(|(_, weight)| u64::from(weight)).sum()
        });
        Self {
            settings,
            graph,
            subgraph: Arc::new(subgraph),
            layers,
            chosen,
            first_rows,
            point_labels,
            weights_inside,
            device: Device::Cpu,
            warnings: Vec::new(),
        }
    }

    /// Each row's cluster, numbered from 0 in the order of their first rows; or [`NOISE`] for a row
    /// that belongs with nothing, [`INFINITE`](crate::INFINITE) or [`MISSING`].
    pub fn labels(&self) -> &[i32] {
        &self.layers[self.chosen]
    }

    /// The number of clusters.
    pub fn n_clusters(&self) -> usize {
        self.point_labels.iter().max().map_or(0, |&last| (last + 1) as usize)
    }

    /// Labels at several levels, finest first, with [`labels`](Self::labels) among them. Each cluster
    /// lies within one of the next layer.
    pub fn layers(&self) -> &[Vec<i32>] {
        &self.layers
    }

    /// How firmly each row belongs to its cluster: the share of its links' weight that stays inside.
    /// It is 0 for noise, and NaN for a row that holds a NaN.
    pub fn probabilities(&self) -> Vec<f64> {
        self.for_rows(0.0, |point| self.probability(point))
    }

    /// How far each row is from everything, from 0 for one that is as near to its neighbours as they
    /// are to theirs, towards 1. It is 1 for a row that holds an infinity, and NaN for a NaN.
    pub fn outlier_scores(&self) -> Vec<f64> {
        self.for_rows(1.0, |point| self.graph.isolations[point].score)
    }

    /// Up to that many distinct rows of each cluster, the most typical first: those with the most
    /// weight of links inside it.
    pub fn typical_rows(&self, count: usize) -> Vec<Vec<usize>> {
        let mut points =
            Vec::from_iter((0..self.graph.len()).filter(|&p| self.point_labels[p] >= 0));
        points.sort_by_cached_key(|&point| std::cmp::Reverse(self.weights_inside[point]));
        let mut typical = vec![Vec::new(); self.n_clusters()];
        for point in points {
            let rows = &mut typical[self.point_labels[point] as usize];
            rows.extend((rows.len() < count).then_some(self.first_rows[point]));
        }
        typical
    }

    /// What a fit with another number of clusters or minimum size would give, without a search.
    ///
    /// # Errors
    /// If a setting is out of range, or `settings` has another `n_neighbors`, metric or `exact`.
    pub fn recut(&self, settings: &Topics) -> Result<Self> {
        settings.validate()?;
        let of_graph = |topics: &Topics| (topics.n_neighbors, topics.metric, topics.exact);
        if of_graph(settings) != of_graph(&self.settings) {
            let reason = "n_neighbors, metric and exact must be as fitted; others need a new fit";
            return Err(Error::shape(reason.to_owned()));
        }
        let (graph, warnings) = (Arc::clone(&self.graph), self.warnings.clone());
        let bytes = 40 * graph.neighbours.len() + 256 * self.labels().len();
        reserve(bytes, format_args!("the graph of {} rows", self.labels().len()))?;
        threads::run(settings.threads, || {
            Self::cut(
                settings.clone(),
                graph,
                self.device,
                warnings,
                Span::silent(Stage::Hierarchy),
            )
        })
    }

    /// The settings of the fit. A [`recut`](Self::recut) can start from them.
    pub fn settings(&self) -> &Topics {
        &self.settings
    }

    /// The metric of the fit.
    pub fn metric(&self) -> Metric {
        self.settings.metric
    }

    /// Whether the graph is of the true neighbours.
    pub fn is_exact(&self) -> bool {
        self.graph.exact
    }

    /// The device that found the neighbours.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    pub(super) fn probability(&self, point: usize) -> f64 {
        match self.subgraph.node(point).map_or(0, |node| self.subgraph.links.volumes[node]) {
            0 => f64::from(self.point_labels[point] >= 0),
            volume => self.weights_inside[point] as f64 / volume as f64,
        }
    }

    /// A value for each row: its point's, NaN if it holds a NaN, or that for an infinity.
    fn for_rows(&self, infinite: f64, of_point: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut values = zeroed_table(self.graph.len());
        values.iter_mut().enumerate().for_each(|(point, value)| *value = of_point(point));
        let of_row = |&point: &i32| match point {
            0.. => values[point as usize],
            MISSING => f64::NAN,
            _ => infinite,
        };
        let mut rows = zeroed_table(self.graph.points_of_rows.len());
        rows.iter_mut()
            .zip(&self.graph.points_of_rows)
            .for_each(|(row, point)| *row = of_row(point));
        rows
    }
}

/// The labels of some points, once bridges have joined their components into that many clusters.
fn bridged(bridges: &[[u32; 2]], components: &Level, points: &[u32], clusters: usize) -> Level {
    let (mut sets, mut has_points) =
        (DisjointSets::new(components.clusters), vec![false; components.clusters]);
    points.iter().for_each(|&point| has_points[components.labels[point as usize] as usize] = true);
    let mut left = has_points.iter().filter(|&&has| has).count();
    for ends in bridges {
        let [a, b] = ends.map(|point| sets.find(components.labels[point as usize]));
        let [in_a, in_b] = [a, b].map(|set| has_points[set as usize]);
        if left > clusters && a != b {
            sets.unite(a, b);
            has_points[sets.find(a) as usize] = in_a || in_b;
            left -= usize::from(in_a && in_b);
        }
    }
    Level::new(points.iter().map(|&point| sets.find(components.labels[point as usize])).collect())
}

/// A level's labels for the rows, numbered in the order of their first rows. A row that has no node
/// has its label in the place of one.
fn row_labels(nodes_of_rows: &[i32], level: &Level) -> Vec<i32> {
    let (mut numbers, mut count) = (vec![NOISE; level.clusters], 0);
    let label = |&node: &i32| {
        let Some(&cluster) = level.labels.get(node as usize) else { return node };
        if numbers[cluster as usize] == NOISE {
            (numbers[cluster as usize], count) = (count, count + 1);
        }
        numbers[cluster as usize]
    };
    nodes_of_rows.iter().map(label).collect()
}
