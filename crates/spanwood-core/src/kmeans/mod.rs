//! k-means: the starts, and Lloyd's loop over steps that a backend takes.

mod grid;
mod table;

pub use grid::Grid;
pub use table::{Table, Weights};

use crate::{Observer, Real, Result, Span, Stage};

/// Where k-means starts.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Init {
    /// Greedy k-means++: each centre is the best of a few rows that are far from the earlier ones.
    #[default]
    KMeansPlusPlus,
    /// Distinct rows, drawn in proportion to their weights.
    Random,
    /// These centres, one after another.
    Centres(Vec<f64>),
}

/// What k-means is to do.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    /// The number of centres.
    pub clusters: usize,
    /// How to find the first ones.
    pub init: Init,
    /// The number of starts, of which the one with the least inertia is kept.
    pub starts: usize,
    /// The most times that the centres move.
    pub max_iter: usize,
    /// A start ends once the centres' squared moves sum to this times a column's mean variance.
    pub tol: f64,
    /// What every random choice is made from.
    pub seed: u64,
}

/// Centres and the rows nearest to each, in a [`Table`]'s units.
pub struct Outcome<T> {
    /// One row of the table's stride for each cluster.
    pub centres: Vec<T>,
    /// Each row's nearest centre, the first on ties.
    pub labels: Vec<u32>,
    /// Each row's squared distance to it.
    pub distances: Vec<T>,
    /// Their exact weighted sum, rounded once.
    pub inertia: f64,
}

/// The steps of k-means, on rows that the backend holds.
pub trait Lloyd<T> {
    /// The mean of the columns' variances, without weights.
    fn variance(&self) -> Result<f64>;

    /// Chooses rows by greedy k-means++. Each step draws a candidate for each of `draws(step)`.
    fn spread_out(
        &self,
        count: usize,
        draws: impl Fn(usize) -> Vec<u64>,
        span: Span,
    ) -> Result<Vec<u32>>;

    /// Starts afresh from these centres.
    fn restart(&mut self, centres: Vec<T>) -> Result<()>;

    /// Gives each row its nearest centre. Returns whether any changed.
    fn assign(&mut self, span: Span) -> Result<bool>;

    /// Gives each cluster that has no weight one of the rows that are farthest from their centres.
    /// Returns whether it moved any.
    fn reseed(&mut self) -> Result<bool>;

    /// Moves each centre to its rows' mean. Returns the sum of the squared moves.
    fn update(&mut self) -> Result<f64>;

    /// The present centres and labels.
    fn outcome(&self) -> Result<Outcome<T>>;
}

/// The best start's outcome, and how many iterations it took. They are counted, and end, as in
/// scikit-learn.
pub fn kmeans<T: Real>(
    steps: &mut impl Lloyd<T>,
    table: &Table<T>,
    plan: &Plan,
    observer: Observer,
) -> Result<(Outcome<T>, usize)> {
    let settles = plan.tol > 0.0 && plan.max_iter > 1;
    let tolerance = if settles { plan.tol * steps.variance()? } else { 0.0 };
    let mut run = |start: usize| {
        let random = Random(plan.seed).branch(start);
        let span = Span::begin(observer, Stage::Seeding)?;
        steps.restart(match &plan.init {
            Init::Centres(centres) => table.adopt(centres),
            Init::Random => table.take(&random_rows(table, plan.clusters, random)),
            Init::KMeansPlusPlus => {
                let trials = 2 + (plan.clusters as f64).ln() as usize;
                let draws = |step| {
                    let trials = 0..if step == 0 { 1 } else { trials };
                    trials.map(|trial| random.branch(step).branch(trial).0).collect()
                };
                table.take(&steps.spread_out(plan.clusters, draws, span)?)
            }
        })?;

        let span = Span::begin(observer, Stage::Iterating)?;
        let share = |done: usize| span.share(done..done + 1, plan.max_iter.saturating_add(1));
        let (mut changed, mut iterations) = (steps.assign(share(0))?, 0);
        while iterations < plan.max_iter {
            iterations += 1;
            if !(steps.reseed()? || changed) {
                break;
            }
            let moved = steps.update()?;
            changed = steps.assign(share(iterations))?;
            if moved <= tolerance {
                break;
            }
        }
        Ok((steps.outcome()?, iterations))
    };
    let mut best = run(0)?;
    let starts = if matches!(plan.init, Init::Centres(_)) { 1 } else { plan.starts };
    for start in 1..starts {
        let other = run(start)?;
        if other.0.inertia < best.0.inertia {
            best = other;
        }
    }
    Ok(best)
}

/// A counter-based generator: a number depends only on the path of branches that leads to it.
#[derive(Clone, Copy)]
struct Random(u64);

impl Random {
    /// SplitMix64's output at this position.
    fn branch(self, number: usize) -> Self {
        let z = self.0.wrapping_add((number as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(z ^ z >> 31)
    }
}

/// The rows that arrive first, if each waits an exponential time at the rate of its weight.
fn random_rows<T: Real>(table: &Table<T>, count: usize, random: Random) -> Vec<u32> {
    let arrival = |row: usize| {
        let uniform = ((random.branch(row).0 >> 12) as f64 + 0.5) / (1u64 << 52) as f64;
        ((-uniform.ln() / table.weights.of(row)).to_bits(), row as u32)
    };
    let mut arrivals: Vec<(u64, u32)> = (0..table.rows()).map(arrival).collect();
    arrivals.select_nth_unstable(count - 1);
    arrivals[..count].sort_unstable();
    arrivals[..count].iter().map(|&(_, row)| row).collect()
}
