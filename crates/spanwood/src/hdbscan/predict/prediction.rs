//! Where some points belong.

use std::ops::ControlFlow;

use spanwood_core::parallel::*;
use spanwood_core::{Error, Metric, Progress, Result, Span, Stage, reserve, stop};

use super::{DeviceSelector, Predictor, Queries, SearchContext, SparseDistances, non_finite};
use crate::device::OnHost;

use crate::hdbscan::hierarchy::Hierarchy;
use crate::hdbscan::place::Place;
use crate::hdbscan::scores::Glosh;
use crate::mst::spanning_tree::GRAIN;
use crate::{Device, Warning, threads};
use crate::{MISSING, NOISE};

type Callback<'a> = Box<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync + 'a>;

/// The new rows, for as long as a prediction may ask more of them.
pub(super) enum Input<'a> {
    Dense(OnHost<'a>),
    Sparse(&'a SparseDistances),
}

impl Input<'_> {
    fn queries(&self) -> Result<Queries<'_>> {
        match self {
            Self::Dense(points) => points.points().map(Queries::Dense),
            Self::Sparse(distances) => Ok(Queries::Sparse(distances)),
        }
    }
}

/// What a [`Predictor`] found for some points. Those that are not finite are treated as in a fit.
pub struct Prediction<'a> {
    pub(super) predictor: &'a Predictor,
    input: Input<'a>,
    progress: Callback<'a>,
    devices: DeviceSelector,
    /// Each finite row's place, and the fitted row that it hangs on.
    pub(super) places: Vec<Option<(Place, u32)>>,
    labels: Vec<i32>,
    probabilities: Vec<f64>,
}

impl<'a> Prediction<'a> {
    pub(super) fn new(
        predictor: &'a Predictor,
        input: Input<'a>,
        progress: Callback<'a>,
    ) -> Result<Self> {
        let settings = predictor.clustering.settings();
        let Hierarchy { tree, condensed: hierarchy, labels: fitted } =
            predictor.clustering.hierarchy();
        let ([count, given], needed) = (input.queries()?.shape(), predictor.columns);
        if given != needed {
            let reason = match settings.metric {
                Metric::Precomputed => {
                    format!("they need a distance to each of {needed} fitted rows")
                }
                _ => format!("the fitted points have {needed}"),
            };
            return Err(Error::shape(format!("the points have {given} columns, but {reason}")));
        }
        threads::run(predictor.threads, || {
            let span = Span::begin(&progress, Stage::Predicting)?;
            reserve(144 * count, format_args!("the places of {count} rows"))?;
            let (mut rows, queries) = (Vec::from_iter(0..count as u32), input.queries()?);
            let non_finite = non_finite(tree, queries, &rows)?;
            rows.retain(|&row| non_finite[row as usize].is_none());
            let devices = DeviceSelector::new(predictor.device);
            let context = SearchContext { devices: &devices, span, rows: rows.len() };
            let anchors = predictor.space.anchors(queries, &rows, context)?;
            let found: Vec<_> = (anchors.into_par_iter().with_min_len(GRAIN))
                .inspect(|(anchor, _)| stop::check_at(anchor.row as usize))
                .map(|(anchor, _)| (hierarchy.place(tree, anchor), anchor.row))
                .collect();
            let mut places = vec![None; non_finite.len()];
            rows.iter().zip(found).for_each(|(&row, place)| places[row as usize] = Some(place));
            let label = |(place, flaw): (&Option<(Place, u32)>, &Option<i32>)| match (place, flaw) {
                (Some((place, _)), _) => fitted.of(hierarchy, *place),
                (_, Some(MISSING)) => (MISSING, f64::NAN),
                (_, flaw) => (flaw.unwrap_or(NOISE), 0.0),
            };
            stop::check();
            let (labels, probabilities) = places.iter().zip(&non_finite).map(label).unzip();
            span.report(1.0)?;
            Ok(Self { predictor, input, progress, devices, places, labels, probabilities })
        })
    }

    /// Each point's cluster, as in [`Clustering::labels`](crate::Clustering::labels).
    pub fn labels(&self) -> &[i32] {
        &self.labels
    }

    /// How firmly each point belongs to its cluster, as in [`Clustering::probabilities`](crate::Clustering::probabilities).
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// How much of an outlier each point is, as in [`Clustering::outlier_scores`](crate::Clustering::outlier_scores).
    pub fn outlier_scores(&self) -> Vec<f64> {
        let glosh = Glosh::new(self.predictor.clustering.condensed());
        let score = |(place, &label): (&Option<(Place, u32)>, &i32)| {
            glosh.score(place.map(|(place, _)| place), label == MISSING)
        };
        self.places.iter().zip(&self.labels).map(score).collect()
    }

    /// The fitted row that each finite point hangs on: the first, if several are identical.
    pub fn neighbours(&self) -> Vec<Option<usize>> {
        self.places.iter().map(|place| place.map(|(_, row)| row as usize)).collect()
    }

    /// The labels, with each noise point given that of the nearest fitted row that is in a
    /// cluster; and each point's distance to that row, or 0 if it was in a cluster already.
    ///
    /// If there is no cluster, noise stays noise, at an infinite distance. So does an empty sparse
    /// row under cosine.
    ///
    /// # Errors
    /// [`Error::Cancelled`] soon after the progress callback breaks.
    pub fn assign_noise(&self) -> Result<(Vec<i32>, Vec<f64>)> {
        let Predictor { clustering, space, .. } = self.predictor;
        let distance = |&label: &i32| match label {
            0.. => 0.0,
            MISSING => f64::NAN,
            _ => f64::INFINITY,
        };
        let mut labels = self.labels.clone();
        let mut distances: Vec<f64> = labels.iter().map(distance).collect();
        let mut rows: Vec<u32> = (0..labels.len() as u32).collect();
        rows.retain(|&row| labels[row as usize] == NOISE && self.places[row as usize].is_some());
        if !rows.is_empty() && clustering.n_clusters() > 0 {
            let found = self.run(rows.len(), |queries, context| {
                space.nearest_members(queries, &rows, clustering.labels(), context)
            })?;
            for (&row, member) in rows.iter().zip(found) {
                (labels[row as usize], distances[row as usize]) = member;
            }
        }
        Ok((labels, distances))
    }

    /// The device that made the last search for these points, or the CPU if none was needed.
    pub fn device(&self) -> Device {
        self.devices.log().device
    }

    /// What the user should be told about the searches so far.
    pub fn warnings(&self) -> Vec<Warning> {
        self.devices.log().warnings
    }

    /// Runs one more step, on that many of the points.
    pub(super) fn run<R: Send>(
        &self,
        rows: usize,
        step: impl FnOnce(Queries, SearchContext) -> Result<R> + Send,
    ) -> Result<R> {
        threads::run(self.predictor.threads, || {
            let span = Span::begin(&self.progress, Stage::Predicting)?;
            step(self.input.queries()?, SearchContext { devices: &self.devices, span, rows })
        })
    }
}

impl std::fmt::Debug for Prediction<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Prediction").field("labels", &self.labels).finish_non_exhaustive()
    }
}
