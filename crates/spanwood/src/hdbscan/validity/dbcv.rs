//! Density-based clustering validation (Moulavi et al., SDM 2014).

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use spanwood_core::names::float;
use spanwood_core::parallel::*;
use spanwood_core::{
    Error, Metric, Observer, Points, Progress, Result, Span, Stage, reserve, stride,
};

use super::matrix::MatrixMeasure;
use super::measure::Measure;
use super::points::PointMeasure;
use super::{mean, validity};
use crate::device::OnHost;
use crate::{Device, threads};

/// The settings of DBCV, which scores any labels by density, from −1 to 1. Its memory is linear.
/// Its time is quadratic in the size of a cluster, since a core distance is a sum over all its rows.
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
    device: Device,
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

    /// Where large clusters of points are measured. [`Device::Auto`] by default. The CPU takes small
    /// ones, distances, and whatever the GPU cannot.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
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
    /// Unless there are two clusters and a label for each row, below the number of rows; if the
    /// metric cannot take a row that is in a cluster; or if the device is absent or fails.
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
            reserve(rows * (24 * copied + 600), format_args!("DBCV of {rows} rows"))?;
            let points = OnHost::new(points)?;
            let span = Span::begin(observer, Stage::Preparing)?;
            let measure: &dyn Measure = match self.metric {
                Metric::Precomputed => &MatrixMeasure::new(points.points()?, labels, span)?,
                metric => &PointMeasure::new(points.points()?, metric, labels, self.device)?,
            };
            let dimensions = (!self.raw_distances).then_some(dimensions);
            let span = Span::begin(observer, Stage::SpanningTree)?;
            let counter = span.counter(clusters.iter().map(|rows| rows.len().pow(2)).sum());
            let inner = clusters.par_iter().with_max_len(1).map(|rows| {
                // A cluster's own steps only ask whether to stop, since others run beside it.
                let poll =
                    |_| counter.advance(0).map_or(ControlFlow::Break(()), ControlFlow::Continue);
                let span = Span::begin(&poll, Stage::SpanningTree)?;
                let inner = measure.tree(rows, dimensions, span)?.inner();
                counter.advance(rows.len().pow(2)).map(|()| inner)
            });
            let (sparseness, inner): (Vec<f64>, Vec<_>) = inner.collect::<Result<_>>()?;
            let separation =
                measure.separations(&inner, Span::begin(observer, Stage::Hierarchy)?)?;

            let mut scores = vec![0.0; count];
            let label = |rows: &Vec<u32>| labels[rows[0] as usize] as usize;
            for (at, rows) in clusters.iter().enumerate() {
                scores[label(rows)] = validity(separation[at], sparseness[at]);
            }
            let sized = clusters.iter().map(|rows| (scores[label(rows)], rows.len() as f64));
            Ok(Validity { index: mean(sized, labels.len() as f64), clusters: scores })
        })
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
