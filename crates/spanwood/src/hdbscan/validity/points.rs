//! DBCV's measures of points.
//!
//! Only the core distances need every pair of a cluster. Its tree starts from an index's lists, and
//! one spanning tree of all the inner rows holds the cheapest edge out of each cluster.

use std::f64::consts::PI;
use std::ops::ControlFlow;
use std::sync::Arc;

use spanwood_core::{
    CoreDistances, Distances, Embedding, Error, Exponent, LISTED, Length, Metric, NeighbourLists,
    PairSums, Points, Queries, Radius, Reader, Real, Result, Search, Source, Span, Term,
    UniquePoints, Unit, stop, stride,
};
use spanwood_cpu::{Cpu, PointsByCore};

use super::measure::{ClusterTree, Measure, Node, core_distance};
use crate::Device;
use crate::hdbscan::pair_sums::pair_sums;
use crate::neighbours::{seconds, sphere};

pub struct PointMeasure<'a> {
    reader: Reader<'a>,
    unit: Unit,
    device: Device,
}

impl<'a> PointMeasure<'a> {
    /// Checks the device, and the rows that have a label.
    pub fn new(points: Points<'a>, metric: Metric, labels: &[i32], device: Device) -> Result<Self> {
        device.run(&[], 0.0, |_, _| Ok(()))?;
        if metric == Metric::Haversine {
            sphere::check(points)?;
        }
        let reader = Reader { points, metric };
        let weights: Vec<u32> = labels.iter().map(|&label| u32::from(label >= 0)).collect();
        let source = Source { weights: Some(&weights), ..Source::new(reader) };
        let (_, row_map) = UniquePoints::<f64>::new(&source)?;
        let flawed = row_map.missing.iter().chain(&row_map.infinite).map(|&row| row as usize);
        match flawed.filter(|&row| labels[row] >= 0).min() {
            Some(row) => Err(Error::not_finite(row)),
            None => Ok(Self { reader, unit: row_map.unit, device }),
        }
    }

    /// The distinct points of some rows, numbered from 0, and a row of each. Their order is
    /// pseudo-random, and follows from their coordinates alone.
    fn distinct(&self, rows: &[u32]) -> (UniquePoints<f64>, Vec<u32>) {
        let stride = stride(self.reader.width());
        let given = self.reader.coordinates::<f64>(rows, self.unit);
        let mut sorted = Vec::from_iter(given.chunks(stride).zip(rows));
        sorted.sort_by(|a, b| {
            stop::check_at(*a.1 as usize);
            a.0.partial_cmp(b.0).expect("the rows are finite")
        });
        let runs = shuffled(sorted.chunk_by(|a, b| a.0 == b.0));
        let coordinates = runs.iter().flat_map(|run| run[0].0).copied().collect();
        let weights = runs.iter().map(|run| run.len() as u32).collect();
        let rows = runs.iter().map(|run| *run[0].1).collect();
        (UniquePoints::numbered(coordinates, stride, weights), rows)
    }

    /// The core distances of at least two points, which have these lists.
    fn core_distances(
        &self,
        points: &UniquePoints<f64>,
        lists: &NeighbourLists<f64>,
        dimensions: f64,
        span: Span,
    ) -> Result<Vec<f64>> {
        let (length, exponent) = match self.reader.metric {
            Metric::Haversine => (Length::Arc(self.unit.distance_factors().iter().product()), 1.0),
            // An even power needs no root.
            Metric::Euclidean if dimensions % 2.0 == 0.0 => (Length::Squared, 0.5),
            Metric::Euclidean => (Length::Root, 1.0),
            _ => (Length::Squared, 1.0),
        };
        let nearest = Vec::from_iter(points.rows.iter().map(|&row| {
            let mut distances = lists.of(row).iter().map(|neighbour| neighbour.distance);
            distances.find(|&squared| length.of(squared).is_normal()).unwrap_or(0.0)
        }));
        let scales = Vec::from_iter(nearest.iter().map(|&squared| length.of(squared)));
        let weights = Vec::from_iter(points.weights.iter().map(|&weight| f64::from(weight)));
        let task = PairSums {
            coordinates: &points.coordinates,
            stride: points.stride,
            norm: self.reader.metric.norm(),
            weights: &weights,
            length,
            term: Term::InversePower { scales: &scales, exponent: Exponent(exponent * dimensions) },
            wanted: points.len(),
        };
        let (sums, rows) = (pair_sums(self.device, &task, span)?, weights.iter().sum());
        let core =
            |(nearest, sum)| core_distance(self.unit.distance(nearest), sum, rows, dimensions);
        Ok(nearest.into_iter().zip(sums).map(core).collect())
    }

    /// A core distance as a search takes it. Repeated rows can put one beyond every distance.
    fn squared(&self, core: f64) -> f64 {
        let core = if self.reader.metric == Metric::Haversine { core.min(PI) } else { core };
        self.unit.squared(core).min(f64::FAR / 4.0)
    }
}

impl Measure for PointMeasure<'_> {
    fn tree(&self, rows: &[u32], dimensions: Option<f64>, span: Span) -> Result<ClusterTree> {
        let ((points, rows), norm) = (self.distinct(rows), self.reader.metric.norm());
        let (points, count) = (Arc::new(points), rows.len());
        if count == 1 {
            let (nodes, copies) = (vec![(rows[0], 0.0)], points.weights.clone());
            return Ok(ClusterTree { nodes, copies, edges: Vec::new() });
        }
        let lists = self.device.run_if_large(seconds(count, points.stride), |backend| {
            let index = Distances::index(backend, points.clone(), norm, Search::Auto)?;
            index.nearest(Queries::Own, LISTED.min(count - 1), Radius::ANY, span.part(0.0, 0.1))
        })?;
        let cores = match dimensions {
            Some(dimensions) => {
                self.core_distances(&points, &lists, dimensions, span.part(0.1, 0.9))?
            }
            None => vec![0.0; count],
        };

        let mut order = points.rows.clone();
        order.sort_by(|&a, &b| cores[a as usize].total_cmp(&cores[b as usize]));
        let nodes = Vec::from_iter(order.iter().map(|&at| (rows[at as usize], cores[at as usize])));
        let cores = Vec::from_iter(nodes.iter().map(|node| self.squared(node.1)));
        let points = points.take(&order);
        let sorted = PointsByCore { points: &points, norm, cores: &cores, lists: &lists };
        let mut edges = Cpu::default().densest_tree(sorted, span.part(0.9, 1.0))?;
        for ([_, later], reach) in &mut edges {
            let is_core = *reach == cores[*later as usize];
            *reach = if is_core { nodes[*later as usize].1 } else { self.unit.distance(*reach) };
        }
        Ok(ClusterTree { nodes, copies: points.weights, edges })
    }

    fn separations(&self, inner: &[Vec<Node>], span: Span) -> Result<Vec<f64>> {
        let each = inner.iter().enumerate();
        let nodes = shuffled(each.flat_map(|(at, own)| own.iter().map(move |&node| (at, node))));
        let (rows, cores): (Vec<u32>, Vec<f64>) =
            nodes.iter().map(|&(_, (row, core))| (row, self.squared(core))).unzip();
        let (stride, norm) = (stride(self.reader.width()), self.reader.metric.norm());
        let observer = |_| span.report(0.5).map_or(ControlFlow::Break(()), ControlFlow::Continue);
        let tree = self.device.run_if_large(seconds(rows.len(), stride), |backend| {
            let coordinates = self.reader.coordinates(&rows, self.unit);
            let points = UniquePoints::numbered(coordinates, stride, vec![1; rows.len()]);
            let index = Distances::index(backend, Arc::new(points), norm, Search::Auto)?;
            index.spanning_tree(CoreDistances::Given(&cores), 1.0, &observer)
        })?;
        let mut least = vec![f64::INFINITY; inner.len()];
        for edge in &tree.edges {
            let [a, b] = edge.ends.map(|point| nodes[tree.rows[point as usize] as usize].0);
            for cluster in [a, b].into_iter().filter(|_| a != b) {
                least[cluster] = least[cluster].min(self.unit.distance(edge.key.reach));
            }
        }
        Ok(least)
    }
}

/// Multiples of the golden ratio make the pseudo-random order that an index needs.
fn shuffled<V>(values: impl Iterator<Item = V>) -> Vec<V> {
    let mut keyed = Vec::from_iter((0u32..).map(|at| at.wrapping_mul(0x9e37_79b9)).zip(values));
    keyed.sort_unstable_by_key(|keyed| keyed.0);
    keyed.into_iter().map(|keyed| keyed.1).collect()
}
