//! k-means: the settings, and the choice of precision and device.

mod empty_rows;
mod partition;
mod shortlist;
mod transform;

use std::ops::ControlFlow;

pub use partition::Partition;
use serde::{Deserialize, Serialize};
use spanwood_core::{
    Error, Init, Metric, ONE_AT_A_TIME, Observer, Plan, Points, Progress, Result, Span, Stage,
    Task, Weights, magnitude, reserve,
};
pub use transform::CentreDistances;

use self::empty_rows::KeptRows;
use self::shortlist::shortlist;
use self::transform::distances_to_centres;
use crate::device::{OnHost, Ran, Seconds};
use crate::precision::{Precision, in_precision};
use crate::{Device, NOISE, threads};

/// The settings of exact k-means. They mean what they do in scikit-learn, and have its defaults.
///
/// Every row goes to its truly nearest centre, the first on ties, and one seed gives one result on
/// any number of threads, and on the CPU and CUDA alike.
///
/// ```
/// use spanwood::{KMeans, Points};
///
/// let settings = KMeans::new(2);
/// let fitted = settings.fit(Points::new(&[0.0, 2.0, 10.0, 14.0], 1)?)?;
/// assert_eq!(fitted.inertia(), 10.0);
///
/// let new = settings.predict(fitted.centres(), Points::new(&[3.0], 1)?)?;
/// assert_eq!(new.labels(), &fitted.labels()[..1]);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct KMeans {
    #[serde(flatten)]
    pub(crate) plan: Plan,
    pub(crate) metric: Metric,
    pub(crate) device: Device,
    pub(crate) threads: Option<usize>,
}

impl KMeans {
    /// The default settings, for that many clusters.
    pub fn new(n_clusters: usize) -> Self {
        Self { plan: Plan { clusters: n_clusters, ..Plan::default() }, ..Self::default() }
    }

    /// Where to start. By greedy k-means++ by default.
    pub fn init(mut self, init: Init) -> Self {
        self.plan.init = init;
        self
    }

    /// The number of starts, of which the one with the least inertia is kept. By default 10 from
    /// random rows, and otherwise 1. Given centres are started from once.
    pub fn n_init(mut self, starts: usize) -> Self {
        self.plan.starts = Some(starts);
        self
    }

    /// The most iterations of one start: 300 by default. With 0 the centres stay where they start.
    pub fn max_iter(mut self, iterations: usize) -> Self {
        self.plan.max_iter = iterations;
        self
    }

    /// A start ends once the centres' squared moves sum to at most this times the mean of the
    /// columns' variances. It is 10⁻⁴ by default.
    pub fn tol(mut self, tol: f64) -> Self {
        self.plan.tol = tol;
        self
    }

    /// What every random choice is made from. It is 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.plan.seed = seed;
        self
    }

    /// The distance between points. Euclidean by default; cosine gives spherical k-means, whose
    /// centres have unit length.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metric = metric;
        self
    }

    /// Whether a result holds each row's [distance](Partition::distances), as it does by default.
    /// Without them it takes less time and memory.
    pub fn distances(mut self, wanted: bool) -> Self {
        self.plan.distances = wanted;
        self
    }

    /// Where to run. [`Device::Auto`] by default.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// The number of CPU threads. One for each core by default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Clusters the points.
    ///
    /// # Errors
    /// If a setting is out of range, there are fewer rows than clusters, a row is not finite or is
    /// dense and all zeros under the cosine metric, or the device cannot do the job.
    pub fn fit(&self, points: Points) -> Result<Partition> {
        self.fit_with(points, |_| ControlFlow::Continue(()))
    }

    /// Clusters the points, telling `progress` how far it has come, as
    /// [`Hdbscan::fit_with`](crate::Hdbscan::fit_with) does.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and [`Error::Cancelled`] soon after the callback breaks.
    pub fn fit_with(
        &self,
        points: Points,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Partition> {
        self.run(points, None, &progress)
    }

    /// Clusters the points, each of which counts as much as its weight.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and unless each row has a finite weight that is not negative, and
    /// some row's is not zero.
    pub fn fit_weighted(&self, points: Points, weights: &[f64]) -> Result<Partition> {
        self.fit_weighted_with(points, weights, |_| ControlFlow::Continue(()))
    }

    /// [`fit_weighted`](Self::fit_weighted), telling `progress` how far it has come.
    ///
    /// # Errors
    /// As that method, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn fit_weighted_with(
        &self,
        points: Points,
        weights: &[f64],
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Partition> {
        self.run(points, Some(weights), &progress)
    }

    /// Gives each point the nearest of the `centres`, which are one after another, as
    /// [`Partition::centres`] has them. The result's inertia is that of these points.
    ///
    /// # Errors
    /// Unless there is a finite centre for each cluster, with the columns of the points; and as
    /// [`fit`](Self::fit), but for any number of rows.
    pub fn predict(&self, centres: &[f64], points: Points) -> Result<Partition> {
        self.predict_with(centres, points, |_| ControlFlow::Continue(()))
    }

    /// [`predict`](Self::predict), telling `progress` how far it has come.
    ///
    /// # Errors
    /// As that method, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn predict_with(
        &self,
        centres: &[f64],
        points: Points,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Partition> {
        self.fixed_at(centres, points)?.run(points, None, &progress)
    }

    /// The labels of [`predict`](Self::predict) alone, from centres in either precision. For a few
    /// points it is much faster, since it copies only the centres that may be nearest.
    ///
    /// ```
    /// use spanwood::{KMeans, Points};
    ///
    /// assert_eq!(KMeans::new(2).nearest(&[0.0_f32, 9.0], Points::new(&[7.0_f32], 1)?)?, [1]);
    /// # Ok::<(), spanwood::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn nearest<C>(&self, centres: &[C], points: Points) -> Result<Vec<i32>>
    where
        C: Copy + Into<f64> + Sync,
    {
        let (clusters, columns) = (self.plan.clusters, points.columns());
        let widened = |values: &[C]| Vec::from_iter(values.iter().map(|&value| value.into()));
        let labels = |centres: &[f64], clusters| {
            let plan = Plan { clusters, distances: false, ..Plan::default() };
            Ok(Self { plan, ..*self }.predict(centres, points)?.labels)
        };
        let listed = match Some(centres.len()) == clusters.checked_mul(columns) {
            true => threads::run(self.threads, || Ok(shortlist(centres, points, self.metric)))?,
            false => None,
        };
        if let Some(listed) = listed {
            let centre = |&at: &usize| widened(&centres[at * columns..][..columns]);
            let some = Vec::from_iter(listed.iter().flat_map(centre));
            // Close calls must be settled in the precision that all the centres would have.
            let is_same_precision = listed.len() == 1
                || !points.is_single_precision()
                || !some.iter().copied().all(is_single)
                || centres.iter().all(|&value| is_single(value.into()));
            if is_same_precision && let Ok::<Vec<i32>, _>(found) = labels(&some, listed.len()) {
                return Ok(found.into_iter().map(|at| listed[at as usize] as i32).collect());
            }
        }
        labels(&widened(centres), clusters)
    }

    /// Measures each point's distance to each of the `centres`.
    ///
    /// ```
    /// use spanwood::{KMeans, Points};
    ///
    /// let (centres, points) = ([0.0, 0.0, 3.0, 0.0], Points::new(&[3.0, 4.0, 1.0, 0.0], 2)?);
    /// assert_eq!(KMeans::new(2).transform(&centres, points)?.distances, [5.0, 4.0, 1.0, 2.0]);
    /// # Ok::<(), spanwood::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and if the distances do not fit in memory.
    pub fn transform(&self, centres: &[f64], points: Points) -> Result<CentreDistances> {
        self.transform_with(centres, points, |_| ControlFlow::Continue(()))
    }

    /// [`transform`](Self::transform), telling `progress` how far it has come.
    ///
    /// # Errors
    /// As that method, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn transform_with(
        &self,
        centres: &[f64],
        points: Points,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<CentreDistances> {
        let settings @ Self { plan, metric, device, threads } = &self.fixed_at(centres, points)?;
        settings.validate(points)?;
        if let Some(kept) = KeptRows::new(points, *metric) {
            let observer: Observer = &progress;
            let found =
                kept.run(points, |points| self.transform_with(centres, points, observer))?;
            let none = CentreDistances {
                distances: Vec::new(),
                device: Device::Cpu,
                warnings: Vec::new(),
            };
            let (found, pairs) =
                (found.unwrap_or(none), points.rows().saturating_mul(plan.clusters));
            reserve(pairs.saturating_mul(size_of::<f64>()), format_args!("{pairs} distances"))?;
            let distances = kept.spread(&found.distances, plan.clusters, 1.0);
            return Ok(CentreDistances { distances, ..found });
        }
        let Ran { result: distances, device, warnings } = threads::run(*threads, || {
            let (host, weights) =
                (OnHost::for_metric(points, *metric)?, Weights::new(None, points.rows())?);
            let task = &Task { points: host.points()?, weights, metric: *metric, plan };
            in_precision!(settings.suits_single(points), T => {
                distances_to_centres::<T>(task, *device, &progress)
            })
        })?;
        Ok(CentreDistances { distances, device, warnings })
    }

    /// The settings of a fit that starts from these centres, and moves none.
    fn fixed_at(&self, centres: &[f64], points: Points) -> Result<Self> {
        let (Plan { clusters, distances, .. }, columns) = (&self.plan, points.columns());
        if Some(centres.len()) != clusters.checked_mul(columns) {
            return Err(Error::shape(format!(
                "the centres have {} values, but there must be {clusters} of {columns} columns, \
                 as the points have",
                centres.len()
            )));
        }
        let settings = Self::new(*clusters).init(Init::Centres(centres.to_vec())).max_iter(0);
        Ok(Self { plan: settings.distances(*distances).plan, ..*self })
    }

    fn run(
        &self,
        points: Points,
        weights: Option<&[f64]>,
        observer: Observer,
    ) -> Result<Partition> {
        self.validate(points)?;
        reserve(24 * points.rows(), format_args!("the labels of {} rows", points.rows()))?;
        let (given, weights) = (weights, Weights::new(weights, points.rows())?);
        if let Some(kept) = KeptRows::new(points, self.metric) {
            return self.run_kept(&kept, points, given, observer);
        }
        Span::begin(observer, Stage::Preparing)?;
        let task = Task { points, weights, metric: self.metric, plan: &self.plan };
        let ran = threads::run(self.threads, || {
            self.device.run_on_points(&[points], seconds(&task), |_, backend, tables| {
                let task = &Task { points: tables[0], ..task };
                in_precision!(self.suits_single(points), T => {
                    Ok(Partition::new(T::distances_on(backend).kmeans(task, observer)?, task))
                })
            })
        })?;
        let warnings = [ran.warnings, ran.result.warnings].concat();
        Ok(Partition { device: ran.device, warnings, ..ran.result })
    }

    /// [`Self::run`] on some of the rows. The others are noise, at distance 1.
    fn run_kept(
        &self,
        kept: &KeptRows,
        points: Points,
        weights: Option<&[f64]>,
        observer: Observer,
    ) -> Result<Partition> {
        let weights =
            weights.map(|all| Vec::from_iter(kept.rows.iter().map(|&row| all[row as usize])));
        let mut found =
            match kept.run(points, |points| self.run(points, weights.as_deref(), observer))? {
                Some(found) => found,
                None if self.plan.max_iter > 0 || self.plan.given().is_empty() => {
                    return Err(Error::shape(
                        "every row is all zeros, so none has a direction".to_owned(),
                    ));
                }
                None => Partition {
                    centres: self.plan.given().to_vec(),
                    columns: points.columns(),
                    labels: Vec::new(),
                    distances: Vec::new(),
                    inertia: 0.0,
                    iterations: 0,
                    device: Device::Cpu,
                    warnings: Vec::new(),
                },
            };
        found.labels = kept.spread(&found.labels, 1, NOISE);
        if self.plan.distances {
            found.distances = kept.spread(&found.distances, 1, 1.0);
        }
        Ok(found)
    }

    fn suits_single(&self, points: Points) -> bool {
        points.is_single_precision() && self.centres_suit_single()
    }

    pub(crate) fn centres_suit_single(&self) -> bool {
        match self.plan.max_iter {
            0 => self.plan.given().iter().copied().all(is_single),
            _ => (magnitude(self.plan.given()) as f32).is_finite(),
        }
    }

    pub(crate) fn validate(&self, points: Points) -> Result<()> {
        let Plan { clusters, max_iter, tol, .. } = self.plan;
        let (rows, columns, given) = (points.rows(), points.columns(), self.plan.given());
        Error::unless_at_least("n_clusters", clusters, 1)?;
        Error::unless_at_least("n_init", self.plan.starts.unwrap_or(1), 1)?;
        Error::unless_at_least("tol", tol, 0.0)?;
        if !matches!(self.metric, Metric::Euclidean | Metric::Cosine) {
            return Err(Error::parameter("metric", self.metric, "euclidean or cosine for k-means"));
        }
        let is_given = matches!(self.plan.init, Init::Centres(_));
        if clusters > rows && (max_iter > 0 || !is_given) {
            let bound = format!("at most the number of rows, n_samples={rows}");
            return Err(Error::parameter("n_clusters", clusters, bound));
        }
        if is_given && Some(given.len()) != clusters.checked_mul(columns) {
            return Err(Error::shape(format!(
                "init has {} values, but there must be {clusters} centres of {columns} columns",
                given.len()
            )));
        }
        let flawed = |centre: &[f64]| {
            let largest = magnitude(centre);
            !largest.is_finite() || self.metric == Metric::Cosine && largest == 0.0
        };
        given.chunks(columns).position(flawed).map_or(Ok(()), |centre| {
            Err(Error::shape(format!(
                "centre {centre} (counting from 0) holds NaN or infinity, or has no direction"
            )))
        })
    }
}

fn is_single(value: f64) -> bool {
    f64::from(value as f32) == value
}

/// About how long a fit takes. Bounds make late iterations cheap on the CPU, but a GPU waits for
/// each, and for each seed.
pub(crate) fn seconds(task: &Task) -> Seconds {
    let Plan { clusters, ref init, max_iter, .. } = *task.plan;
    let (rows, columns) = (task.points.rows() as f64, task.points.columns() as f64);
    let pass = rows * (columns + 8.0) * (clusters as f64 + 100.0) * 2e-11;
    let (seeding, seeds) = match init {
        Init::KMeansPlusPlus if clusters > ONE_AT_A_TIME => (8, 200),
        Init::KMeansPlusPlus => (40, clusters),
        _ => (0, 0),
    };
    let (passes, starts) = (max_iter.min(50) + 1, task.plan.starts() as f64);
    Seconds {
        cpu: pass * (seeding + passes) as f64 * starts,
        overhead: (2 * passes + seeds) as f64 * 1e-4 * starts,
    }
}
