//! Greedy k-means++ in rounds, for many centres.
//!
//! Choosing one centre at a time takes a pass over the rows for each. A round instead draws many
//! candidates by their cost, as k-means‖ does (Bahmani et al., VLDB 2012), and one pass finds what
//! each would take off the total. The best are kept, and a second pass brings the costs up to date.
//!
//! A backend only gives each row its nearest candidate, which is exact. The rest is done here in a
//! fixed order, so every backend has one result.

use std::collections::BinaryHeap;

use super::random::{Random, random_rows};
use crate::parallel::*;
use crate::threads::in_pool;
use crate::{Lloyd, Real, Result, Span, Task};

/// Up to this many centres are chosen one at a time.
pub const ONE_AT_A_TIME: usize = 256;
/// The most candidates in a round, of which up to a third are kept. The host compares the best of them with each other.
const MOST_CANDIDATES: usize = 4096;

/// With this many threads, every candidate is compared with the kept ones, so many at once.
const MANY_THREADS: usize = 4;
const KEPT_AT_ONCE: usize = 16;

/// What the rounds ask of a table.
pub trait SeedSearch<T> {
    /// One of its rows, as a centre.
    type Point: Clone + Send + Sync;

    /// Some of the rows.
    fn take(&self, rows: &[u32]) -> Result<Vec<Self::Point>>;

    /// Each row's nearest among some points, the first on ties, and its squared distance to that.
    /// A row that has none below its limit may get any point, and any distance that is not below it.
    fn nearest(
        &mut self,
        points: &[Self::Point],
        limits: &[T],
        span: Span,
    ) -> Result<(Vec<u32>, Vec<T>)>;

    /// The squared distance between two points.
    fn between(&self) -> impl Fn(&Self::Point, &Self::Point) -> f64 + Sync;

    /// The threads that the host may use.
    fn threads(&self) -> usize {
        rayon::current_num_threads()
    }
}

/// The search of a backend's own steps, with points that are copies of the rows.
pub struct DenseSearch<'a, T>(pub &'a mut dyn Lloyd<T>);

impl<T: Real> SeedSearch<T> for DenseSearch<'_, T> {
    type Point = Vec<T>;

    fn take(&self, rows: &[u32]) -> Result<Vec<Vec<T>>> {
        let values = self.0.take(rows)?;
        Ok(values.chunks(values.len() / rows.len()).map(<[T]>::to_vec).collect())
    }

    fn nearest(&mut self, points: &[Vec<T>], _: &[T], span: Span) -> Result<(Vec<u32>, Vec<T>)> {
        self.0.nearest(points.concat(), span)
    }

    fn between(&self) -> impl Fn(&Vec<T>, &Vec<T>) -> f64 + Sync {
        |a, b| T::rough_distance(a, b)
    }

    fn threads(&self) -> usize {
        self.0.threads()
    }
}

/// The default of [`Lloyd::seed_in_rounds`], compiled in this crate for a backend that is not optimised.
pub trait Seed: Real {
    /// The first centres, one after another.
    fn seed(
        steps: &mut dyn Lloyd<Self>,
        task: &Task,
        random: Random,
        span: Span,
    ) -> Result<Vec<Self>>;
}

macro_rules! seed {
    ($($real:ty),*) => {$(
        impl Seed for $real {
            #[inline(never)]
            fn seed(
                steps: &mut dyn Lloyd<Self>,
                task: &Task,
                random: Random,
                span: Span,
            ) -> Result<Vec<Self>> {
                Ok(seed_in_rounds(&mut DenseSearch(steps), task, random, span)?.concat())
            }
        }
    )*};
}
seed!(f32, f64);

/// The first centres of a task.
pub fn seed_in_rounds<T: Real, S: SeedSearch<T>>(
    search: &mut S,
    task: &Task,
    random: Random,
    span: Span,
) -> Result<Vec<S::Point>> {
    let (rows, clusters, weights) = (0..task.points.rows(), task.plan.clusters, task.weights);
    let drawn = (3 * clusters / 8).min(MOST_CANDIDATES);
    let first = random_rows(rows.clone().map(|row| (row, weights.of(row))), 1, random.branch(0));
    let (mut centres, threads) = (search.take(&first)?, search.threads());
    let (mut nearest, mut measured) = (vec![T::FAR; rows.len()], 0);
    while centres.len() < clusters {
        let chosen = centres.len();
        // Early centres change the costs most, and the last ones must find the few clusters that
        // are still without any. So those rounds are smaller.
        let (most, left) = (drawn / 3, clusters - chosen);
        let wanted = chosen.min(left / 2).clamp(most / 4, most).min(left);
        let span = span.share(chosen..chosen + wanted, clusters);

        let (_, distances) = search.nearest(&centres[measured..], &nearest, span.part(0.0, 0.3))?;
        nearest.iter_mut().zip(distances).for_each(|(old, new)| *old = new.smaller(*old));
        measured = centres.len();

        let draw = |rows: &mut dyn Iterator<Item = usize>| {
            let costs = rows.map(|row| (row, weights.of(row) * nearest[row].to_f64()));
            random_rows(costs.filter(|cost| cost.1 > 0.0), drawn, random.branch(chosen))
        };
        // The first of all the rows are among the first of each thread's.
        let each = rows.len().div_ceil(threads);
        let own = |part: usize| draw(&mut (part * each..rows.end.min((part + 1) * each)));
        let firsts: Vec<u32> =
            in_pool(threads, || (0..threads).into_par_iter().flat_map_iter(own).collect())?;
        let candidates = draw(&mut firsts.into_iter().map(|row| row as usize));
        if candidates.is_empty() {
            // Every row that has weight is a centre already.
            centres.resize(clusters, centres[0].clone());
            break;
        }
        let points = search.take(&candidates)?;
        let (labels, distances) = search.nearest(&points, &nearest, span.part(0.3, 1.0))?;
        let mut gains = vec![0.0; candidates.len()];
        for row in rows.clone() {
            let gain = (nearest[row] - distances[row]).larger(T::ZERO);
            gains[labels[row] as usize] += weights.of(row) * gain.to_f64();
        }
        let each = points.into_iter().zip(gains).zip(candidates);
        let candidates = Vec::from_iter(each.map(|((point, gain), row)| {
            let distance = nearest[row as usize].to_f64();
            Candidate { point, gain_a_distance: gain / distance, distance, compared: 0 }
        }));
        let between = &search.between();
        centres.extend(in_pool(threads, || keep_best(candidates, wanted, between))?);
    }
    Ok(centres)
}

struct Candidate<P> {
    point: P,
    /// What it would take off the total cost, over the distance that it had before this round.
    gain_a_distance: f64,
    /// Its squared distance to the nearest centre, counting the first `compared` of this round.
    distance: f64,
    compared: usize,
}

impl<P> Candidate<P> {
    /// The bits of its gain. Floats that are not negative order as their bits do.
    fn gain(&self) -> u64 {
        (self.gain_a_distance * self.distance).to_bits()
    }

    fn compare(&mut self, kept: &[P], between: impl Fn(&P, &P) -> f64) {
        let others = kept[self.compared..].iter().map(|other| between(&self.point, other));
        (self.distance, self.compared) = (others.fold(self.distance, f64::min), kept.len());
    }
}

/// From one to `wanted` candidates, by their gains.
///
/// Two that are close would gain from the same rows. So keeping one lowers another's gain by as
/// much as it lowers that one's own cost. Gains only fall, so they are brought up to date lazily.
/// Many threads also do that for all of them now and then, which changes no choice.
fn keep_best<P: Clone + Send + Sync>(
    mut candidates: Vec<Candidate<P>>,
    wanted: usize,
    between: &(impl Fn(&P, &P) -> f64 + Sync),
) -> Vec<P> {
    let each = candidates.iter().enumerate().map(|(at, candidate)| (candidate.gain(), at));
    let (mut queue, mut kept) = (BinaryHeap::from_iter(each), Vec::new());
    while kept.len() < wanted
        && let Some((queued, at)) = queue.pop()
    {
        let candidate = &mut candidates[at];
        candidate.compare(&kept, between);
        if candidate.distance == 0.0 {
            continue;
        }
        if candidate.gain() < queued {
            queue.push((candidate.gain(), at));
            continue;
        }
        kept.push(candidate.point.clone());
        if kept.len().is_multiple_of(KEPT_AT_ONCE) && rayon::current_num_threads() >= MANY_THREADS {
            candidates.par_iter_mut().for_each(|candidate| candidate.compare(&kept, between));
        }
    }
    kept
}
