//! Density-based clustering validation (Moulavi et al., SDM 2014).
//!
//! Prim's algorithm runs in each cluster. For separations, each half of the clusters searches the
//! other for its cheapest edges, recursively.

use std::ops::ControlFlow;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use spanwood_core::names::float;
use spanwood_core::{
    Error, Key, Metric, Observer, Points, Progress, Result, Span, Stage, reserve, stride,
};

use super::measure::{Measure, Members, Node};
use super::{mean, validity};
use crate::device::OnHost;
use crate::mst::prim::prim;
use crate::threads;

/// The settings of DBCV, which scores any labels by density, from −1 to 1. It runs on the CPU in
/// linear memory, and its time is quadratic in the size of a cluster.
///
/// Each cluster gets a spanning tree under mutual reachability, with core distances that weigh all
/// its rows. Leaving out that tree's leaves, its heaviest edge is set against the least
/// reachability to another cluster.
///
/// ```
/// use spanwood::{Dbcv, Points};
///
/// let points = Points::new(&[0.0, 1.0, 2.0, 3.0, 50.0, 51.0, 52.0, 53.0], 1)?;
/// assert!(Dbcv::new().score(points, &[0, 0, 0, 0, 1, 1, 1, 1])?.index() > 0.9);
/// assert!(Dbcv::new().score(points, &[0, 1, 0, 1, 0, 1, 0, 1])?.index() < -0.8);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Dbcv {
    metric: Metric,
    #[serde(with = "float")]
    dimensions: Option<f64>,
    raw_distances: bool,
    threads: Option<usize>,
}

/// What [`Dbcv`] found.
#[derive(Debug, Clone, PartialEq)]
pub struct Validity {
    index: f64,
    clusters: Vec<f64>,
}

impl Validity {
    /// The mean score of a row, with 0 for one that is in no cluster.
    pub fn index(&self) -> f64 {
        self.index
    }

    /// Each label's score. It is 0 for a label that fewer than two rows have.
    pub fn clusters(&self) -> &[f64] {
        &self.clusters
    }
}

impl Dbcv {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The distance between points. Euclidean by default.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metric = metric;
        self
    }

    /// The dimension of the space, which is the exponent in core distances. It is the number of
    /// columns by default, and must be given with [`Metric::Precomputed`].
    pub fn dimensions(mut self, dimensions: f64) -> Self {
        self.dimensions = Some(dimensions);
        self
    }

    /// Whether distances stand for reachabilities, with no core distances. Not by default.
    pub fn raw_distances(mut self, raw: bool) -> Self {
        self.raw_distances = raw;
        self
    }

    /// The number of CPU threads. One for each core by default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Scores the labels. A row is noise if its label is negative, or no other row has it.
    ///
    /// # Errors
    /// Unless there are two clusters and a label for each row, below the number of rows; or if the
    /// metric cannot take a row that is in a cluster.
    pub fn score(&self, points: Points, labels: &[i32]) -> Result<Validity> {
        self.score_with(points, labels, |_| ControlFlow::Continue(()))
    }

    /// Scores the labels, telling `progress` how far it has come, as
    /// [`Hdbscan::fit_with`](crate::Hdbscan::fit_with) does.
    ///
    /// # Errors
    /// As [`score`](Self::score), and [`Error::Cancelled`] soon after the callback breaks.
    pub fn score_with(
        &self,
        points: Points,
        labels: &[i32],
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Validity> {
        self.run(points, labels, &progress)
    }

    fn run(&self, points: Points, labels: &[i32], observer: Observer) -> Result<Validity> {
        let dimensions = match (self.dimensions, self.metric) {
            (Some(given), _) if given > 0.0 && given.is_finite() => given,
            (Some(given), _) => return Err(Error::parameter("dimensions", given, "above 0")),
            (None, Metric::Precomputed) => {
                return Err(Error::parameter("dimensions", "not set", "given with precomputed"));
            }
            (None, _) => points.columns() as f64,
        };
        let (count, clusters) = clusters(labels, points.rows())?;
        threads::run(self.threads, || {
            let (rows, columns) = (points.rows(), points.columns());
            let copied = if self.metric == Metric::Precomputed { 0 } else { stride(columns) };
            reserve(rows * (16 * copied + 160), format_args!("DBCV of {rows} rows"))?;
            let points = OnHost::new(points)?;
            let span = Span::begin(observer, Stage::Preparing)?;
            let measure = Measure::new(points.points()?, self.metric, labels, span)?;
            let span = Span::begin(observer, Stage::SpanningTree)?;
            let counter = span.counter(clusters.iter().map(|rows| rows.len().pow(2)).sum());
            let inner = clusters.par_iter().with_max_len(1).map(|rows| {
                // A cluster's own steps only ask whether to stop, since others run beside it.
                let poll =
                    |_| counter.advance(0).map_or(ControlFlow::Break(()), ControlFlow::Continue);
                let span = Span::begin(&poll, Stage::SpanningTree)?;
                let inner = self.inner(&measure.members(rows), dimensions, span)?;
                counter.advance(rows.len().pow(2)).map(|()| inner)
            });
            let (sparseness, inner): (Vec<f64>, Vec<_>) = inner.collect::<Result<_>>()?;
            let mut separation = vec![f64::INFINITY; clusters.len()];
            let span = Span::begin(observer, Stage::Hierarchy)?;
            separate(&measure, &inner, &mut separation, span)?;

            let mut scores = vec![0.0; count];
            let label = |rows: &Vec<u32>| labels[rows[0] as usize] as usize;
            for (at, rows) in clusters.iter().enumerate() {
                scores[label(rows)] = validity(separation[at], sparseness[at]);
            }
            let sized = clusters.iter().map(|rows| (scores[label(rows)], rows.len() as f64));
            Ok(Validity { index: mean(sized, labels.len() as f64), clusters: scores })
        })
    }

    /// Density sparseness (the heaviest inner edge, or else the heaviest), and the inner nodes.
    fn inner(&self, members: &Members, dimensions: f64, span: Span) -> Result<(f64, Vec<Node>)> {
        let all: Vec<u32> = (0..members.rows.len() as u32).collect();
        let core = |distances: &mut Vec<f64>, &member: &u32| {
            members.measure(member, &all, distances);
            span.report(0.0).map(|()| core(distances, dimensions))
        };
        let cores: Vec<f64> = match self.raw_distances {
            true => vec![0.0; all.len()],
            false => {
                all.par_iter().map_init(|| vec![0.0; all.len()], core).collect::<Result<_>>()?
            }
        };
        // Ties decide which rows are leaves. Giving each to the densest end keeps a cluster's
        // outliers among the leaves, where they are meant to be left out.
        let key = |[a, b]: [f64; 2], distance: f64| Key {
            reach: a.max(b).max(distance),
            distance: a.min(b),
        };
        let edges = prim(&cores, span, key, |from, to, out| members.measure(from, to, out))?;
        let mut degrees = vec![0_u32; all.len()];
        edges.iter().flat_map(|edge| edge.ends).for_each(|end| degrees[end as usize] += 1);
        let inner = |member: &u32| degrees[*member as usize] > 1 || all.len() == 2;
        let inner_edges = edges.iter().filter(|edge| edge.ends.iter().all(inner));
        let heaviest = inner_edges.map(|edge| edge.key.reach).reduce(f64::max);
        let any = || edges.iter().map(|edge| edge.key.reach).fold(0.0, f64::max);
        let node = |&member: &u32| (members.rows[member as usize], cores[member as usize]);
        Ok((heaviest.unwrap_or_else(any), all.iter().filter(|m| inner(m)).map(node).collect()))
    }
}

/// One more than the highest label, and the rows of each label that at least two have.
fn clusters(labels: &[i32], rows: usize) -> Result<(usize, Vec<Vec<u32>>)> {
    if labels.len() != rows {
        return Err(Error::shape(format!("there are {} labels for {rows} rows", labels.len())));
    }
    let count = labels.iter().fold(0, |count, &label| count.max(i64::from(label) + 1)) as usize;
    if count > rows {
        return Err(Error::shape(format!(
            "a label is {}, but there are only {rows} rows; number the clusters from 0",
            count - 1
        )));
    }
    let mut clusters = vec![Vec::new(); count];
    let members = (0..).zip(labels).filter(|&(_, &label)| label >= 0);
    members.for_each(|(row, &label)| clusters[label as usize].push(row));
    clusters.retain(|rows| rows.len() > 1);
    Error::unless_at_least("the number of clusters", clusters.len(), 2)?;
    Ok((count, clusters))
}

/// The power mean, with exponent −`dimensions`, of a member's distances to the others. Identical
/// rows count as infinitely far, as in the `hdbscan` package.
fn core(distances: &[f64], dimensions: f64) -> f64 {
    let apart = || distances.iter().copied().filter(|&distance| distance > 0.0);
    let Some(least) = apart().reduce(f64::min).filter(|least| least.is_finite()) else {
        return apart().fold(0.0, f64::max);
    };
    // Beside the least distance, no power overflows.
    let whole = dimensions as i32;
    let sum: f64 = match f64::from(whole) == dimensions {
        true => apart().map(|distance| (least / distance).powi(whole)).sum(),
        false => apart().map(|distance| (least / distance).powf(dimensions)).sum(),
    };
    least * (sum / (distances.len() - 1) as f64).powf(-1.0 / dimensions)
}

/// Lowers each cluster's separation to its least reachability to another of these. Each half of
/// them searches the other, so a node takes part in logarithmically many searches.
fn separate(measure: &Measure, inner: &[Vec<Node>], least: &mut [f64], span: Span) -> Result<()> {
    if inner.len() < 2 {
        return Ok(());
    }
    let (first, second) = inner.split_at(inner.len() / 2);
    let (front, back) = least.split_at_mut(first.len());
    for (at, (own, others, least)) in
        [(first, second, front), (second, first, back)].into_iter().enumerate()
    {
        let span = span.share(at..at + 1, 2);
        let reaches = measure.cheapest(&own.concat(), others.concat(), span.part(0.0, 0.5))?;
        let mut reaches = reaches.into_iter();
        for (least, nodes) in least.iter_mut().zip(own) {
            *least = reaches.by_ref().take(nodes.len()).fold(*least, f64::min);
        }
        separate(measure, own, least, span.part(0.5, 1.0))?;
    }
    Ok(())
}
