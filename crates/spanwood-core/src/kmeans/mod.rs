//! k-means: the starts, and Lloyd's algorithm over steps that a backend takes.
//!
//! | Step | Method | Why every backend has one result |
//! |---|---|---|
//! | seed | greedy k-means++, skipping rows by the triangle inequality | costs are integers, and draws come from a counter |
//! | seed many centres | the same [in rounds](seed) | the host chooses, by exact distances |
//! | assign | bounds skip rows and groups of centres, and a matrix product filters the rest | the one distance decides |
//! | update | fixed-point sums, changed only for the rows that moved | integers add in any order |

mod grid;
mod layout;
mod random;
mod seed;
mod table;
mod weights;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub use grid::Grid;
pub use layout::{Layout, sample_rows};
pub use random::Random;
use random::random_rows;
use seed::DenseSearch;
pub use seed::{ONE_AT_A_TIME, Seed, SeedSearch, seed_in_rounds};
use serde::{Deserialize, Serialize};
pub use table::ScaledRows;
pub use weights::Weights;

use crate::names::float;
use crate::threads::in_pool;
use crate::{Metric, Observer, Points, Real, Result, Span, Stage};

/// Where k-means starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Init {
    /// Greedy k-means++: each centre is the best of a few rows that are far from the earlier ones.
    /// More than 256 centres are chosen many at a time.
    #[default]
    #[serde(rename = "k-means++")]
    KMeansPlusPlus,
    /// Distinct rows, drawn in proportion to their weights.
    Random,
    /// These centres, one after another.
    Centres(Vec<f64>),
}

/// What k-means is to do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// The number of centres.
    #[serde(rename = "n_clusters")]
    pub clusters: usize,
    /// How to find the first ones.
    pub init: Init,
    /// The number of starts, of which the one with the least inertia is kept, if it was set.
    #[serde(rename = "n_init")]
    pub starts: Option<usize>,
    /// The most times that the centres move.
    pub max_iter: usize,
    /// A start ends once the centres' squared moves sum to this times a column's mean variance.
    #[serde(with = "float")]
    pub tol: f64,
    /// What every random choice is made from.
    pub seed: u64,
    /// Whether each row's distance is wanted.
    pub distances: bool,
    /// Whether the rows are a piece of a table that has been scaled and checked as a whole.
    #[serde(skip)]
    pub scaled: bool,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            clusters: 8,
            init: Init::default(),
            starts: None,
            max_iter: 300,
            tol: 1e-4,
            seed: 0,
            distances: true,
            scaled: false,
        }
    }
}

impl Plan {
    /// The centres to start from, if they are given.
    pub fn given(&self) -> &[f64] {
        match &self.init {
            Init::Centres(centres) => centres,
            _ => &[],
        }
    }

    /// The number of starts that are made.
    pub fn starts(&self) -> usize {
        match self.init {
            Init::KMeansPlusPlus => self.starts.unwrap_or(1),
            Init::Random => self.starts.unwrap_or(10),
            Init::Centres(_) => 1,
        }
    }

    /// The candidates in each step of greedy k-means++ but the first.
    pub fn trials(&self) -> usize {
        2 + (self.clusters as f64).ln() as usize
    }
}

/// The input of k-means.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    /// The rows.
    pub points: Points<'a>,
    /// Their weights.
    pub weights: Weights<'a>,
    /// Their distance.
    pub metric: Metric,
    /// What to do with them.
    pub plan: &'a Plan,
}

/// Centres and the rows nearest to each, in a [`ScaledRows`]'s units.
pub struct Outcome<T> {
    /// One row of the table's stride for each cluster.
    pub centres: Vec<T>,
    /// Each row's nearest centre, the first on ties.
    pub labels: Vec<u32>,
    /// Each row's squared distance to it. This may be empty unless the plan wants them.
    pub distances: Vec<T>,
    /// Their exact weighted sum, rounded once.
    pub inertia: f64,
}

/// The start that was kept.
pub struct Fit<T> {
    /// Where it ended.
    pub outcome: Outcome<T>,
    /// How long it took.
    pub iterations: usize,
    /// How to read the outcome.
    pub layout: Layout,
}

/// The steps of k-means, on rows that the backend holds.
pub trait Lloyd<T> {
    /// Whether [`Self::seed_in_rounds`] can be asked for many centres.
    fn seeds_in_rounds(&self) -> bool {
        true
    }

    /// The threads that the host may use between steps.
    fn threads(&self) -> usize {
        rayon::current_num_threads()
    }

    /// A copy of some rows.
    fn take(&self, rows: &[u32]) -> Result<Vec<T>>;

    /// The mean of the columns' variances, without weights.
    fn variance(&self, span: Span) -> Result<f64>;

    /// Chooses rows by greedy k-means++. Each step draws a candidate for each of `draws(step)`.
    fn kmeans_plus_plus(
        &self,
        count: usize,
        draws: impl Fn(usize) -> Vec<u64>,
        span: Span,
    ) -> Result<Vec<u32>>
    where
        Self: Sized;

    /// The first centres, by [`seed_in_rounds`]. By default that asks [`Self::nearest`].
    fn seed_in_rounds(&mut self, task: &Task, random: Random, span: Span) -> Result<Vec<T>>
    where
        Self: Sized,
        T: Real,
    {
        Ok(seed_in_rounds(&mut DenseSearch(self), task, random, span)?.concat())
    }

    /// Each row's nearest among at most as many centres as there are clusters, the first on ties,
    /// and its squared distance to that. This ends any start that was under way.
    fn nearest(&mut self, _centres: Vec<T>, _span: Span) -> Result<(Vec<u32>, Vec<T>)> {
        unreachable!("steps that lack this seed in another way")
    }

    /// Starts afresh from these centres.
    fn restart(&mut self, centres: Vec<T>) -> Result<()>;

    /// Gives each row its nearest centre. Returns whether any changed.
    fn assign(&mut self, span: Span) -> Result<bool>;

    /// Gives each cluster that has no weight one of the [`farthest`] rows.
    /// Returns whether it moved any.
    fn reseed(&mut self, span: Span) -> Result<bool>;

    /// Moves each centre to its rows' mean. Returns the sum of the squared moves.
    fn update(&mut self) -> Result<f64>;

    /// The present centres and labels.
    fn outcome(&self, span: Span) -> Result<Outcome<T>>;
}

/// The best of a task's starts. Their iterations are counted, and end, as in scikit-learn.
pub fn kmeans<T: Real, L: Lloyd<T>>(
    steps: &mut L,
    layout: Layout,
    task: &Task,
    observer: Observer,
) -> Result<Fit<T>> {
    let plan = task.plan;
    let prepared = Span::whole(observer, Stage::Preparing).part(1.0, 1.0);
    let settles = plan.tol > 0.0 && plan.max_iter > 1;
    let tolerance = if settles { plan.tol * steps.variance(prepared)? } else { 0.0 };
    let mut run = |start: usize| {
        let random = Random(plan.seed).branch(start);
        let span = Span::begin(observer, Stage::Seeding)?;
        let centres = match &plan.init {
            Init::Centres(centres) => in_pool(steps.threads(), || layout.adopt(centres))?,
            Init::Random => {
                let weighted = (0..task.points.rows()).map(|row| (row, task.weights.of(row)));
                steps.take(&random_rows(weighted, plan.clusters, random))?
            }
            Init::KMeansPlusPlus if steps.seeds_in_rounds() && plan.clusters > ONE_AT_A_TIME => {
                steps.seed_in_rounds(task, random, span)?
            }
            Init::KMeansPlusPlus => {
                let draws = |step| {
                    let trials = 0..if step == 0 { 1 } else { plan.trials() };
                    trials.map(|trial| random.branch(step).branch(trial).0).collect()
                };
                steps.take(&steps.kmeans_plus_plus(plan.clusters, draws, span)?)?
            }
        };
        steps.restart(centres)?;

        let span = Span::begin(observer, Stage::Iterating)?;
        let share = |done: usize| span.share(done..done + 1, plan.max_iter.saturating_add(1));
        let (mut changed, mut iterations) = (steps.assign(share(0))?, 0);
        let mut reseeded_inertia = None;
        while iterations < plan.max_iter {
            iterations += 1;
            let reseeded = steps.reseed(share(iterations).part(0.0, 0.0))?;
            if !(reseeded || changed) {
                break;
            }
            let moved = steps.update()?;
            changed = steps.assign(share(iterations))?;
            if moved <= tolerance {
                break;
            }
            // The mean of identical rows may round to a point beside them. With more clusters than
            // distinct rows, an empty one then takes those rows from another for ever, to no gain.
            // The first reseeding is common, and is not worth a pass to check.
            if reseeded {
                let Some(before) = reseeded_inertia.replace(f64::INFINITY) else { continue };
                let inertia = steps.outcome(share(iterations).part(1.0, 1.0))?.inertia;
                if inertia >= before {
                    break;
                }
                reseeded_inertia = Some(inertia);
            }
        }
        Ok(Fit { outcome: steps.outcome(span.part(1.0, 1.0))?, iterations, layout })
    };
    let mut best = run(0)?;
    for start in 1..plan.starts() {
        let other = run(start)?;
        if other.outcome.inertia < best.outcome.inertia {
            best = other;
        }
    }
    Ok(best)
}

/// Up to that many rows with weight, farthest from their centres first. None is at its centre.
pub fn farthest<T: Real>(distances: &[T], weights: Weights, count: usize) -> Vec<u32> {
    let mut far = BinaryHeap::new();
    for (&distance, row) in distances.iter().zip(0..) {
        let entry = (Reverse(distance.to_f64().to_bits()), row);
        let enters = far.len() < count || far.peek().is_some_and(|&last| entry < last);
        if enters && distance > T::ZERO && weights.of(row as usize) > 0.0 {
            far.push(entry);
            if far.len() > count {
                far.pop();
            }
        }
    }
    far.into_sorted_vec().into_iter().map(|(_, row)| row).collect()
}
