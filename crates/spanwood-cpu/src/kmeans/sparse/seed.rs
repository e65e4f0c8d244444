//! Greedy k-means++ among sparse rows, with the costs and the draws of [dense ones](super::super::seed).

use spanwood_core::{Real, Result, SeedSearch, Span, Stage};

use super::SparseTable;
use super::centres::Centres;
use crate::distance::sparse_distance;
use crate::kmeans::seed::{rounded_cost, share_of};
use crate::neighbours::sparse::filter::InvertedIndex;
use crate::neighbours::sparse::scan::Scanner;
use crate::simd::Scalar;

pub fn kmeans_plus_plus<T: Scalar>(
    table: &SparseTable<T>,
    count: usize,
    draws: impl Fn(usize) -> Vec<u64>,
    span: Span,
) -> Result<Vec<u32>> {
    let (rows, counter) = (table.rows.len(), span.counter(count));
    let mut centres = Centres::new(table.instructions, draws(1).len(), table.rows.width);
    // With no centre every row is equally far, so the first is drawn by weight alone.
    let (mut chosen, mut nearest, mut largest) = (Vec::new(), vec![T::from_f64(1.0); rows], 2.0);
    let unrounded = |row: usize, distance: T| table.weights.of(row) * distance.to_f64();
    for step in 0..count {
        let cost = |row: usize, distance: T| rounded_cost(unrounded(row, distance), largest);
        let mut total = 0;
        let sums = Vec::from_iter((0..rows).map(|row| {
            total += cost(row, nearest[row]);
            total
        }));
        let drawn =
            |draw: u64| (sums.partition_point(|&sum| sum <= share_of(draw, total)) % rows) as u32;
        let candidates = Vec::from_iter(draws(step).into_iter().map(drawn));
        let trials = candidates.len();
        centres.restart(&table.dense_rows(&candidates));
        let distances = table.measure(
            &centres,
            trials,
            Span::silent(Stage::Seeding),
            |row, to_centres, out| {
                for (trial, out) in out.iter_mut().enumerate() {
                    let distance = to_centres.distance(trial);
                    *out = if step == 0 { distance } else { distance.smaller(nearest[row]) };
                }
            },
        )?;
        let with = |trial: usize| distances.iter().copied().skip(trial).step_by(trials).enumerate();
        let total_with = |&trial: &usize| with(trial).map(|(row, d)| cost(row, d)).sum::<u64>();
        let best = (0..trials).min_by_key(total_with).expect("there is a candidate");
        chosen.push(candidates[best]);
        nearest = with(best).map(|(_, distance)| distance).collect();
        largest =
            with(best).fold(0.0, |most, (row, distance)| unrounded(row, distance).larger(most));
        counter.advance(1)?;
    }
    Ok(chosen)
}

/// A round's candidates stay sparse, and are searched through an inverted index of their own.
impl<T: Scalar> SeedSearch<T> for SparseTable<'_, T> {
    type Point = u32;

    fn take(&self, rows: &[u32]) -> Result<Vec<u32>> {
        Ok(rows.to_vec())
    }

    fn nearest(&mut self, points: &[u32], limits: &[T], span: Span) -> Result<(Vec<u32>, Vec<T>)> {
        let (points, all) = (&self.rows.take(points), Vec::from_iter(0..self.rows.len() as u32));
        let filter = &InvertedIndex::new(points)?;
        let scanner = Scanner { instructions: self.instructions, points, filter };
        let found = scanner.each(&self.rows, &all, span, |row, mut scan| {
            let mut best = (limits[row as usize], 0);
            scan.run(best.0, |point, distance| {
                best = if (distance, point) < best { (distance, point) } else { best };
                best.0.to_f64()
            });
            (best.1, best.0)
        })?;
        Ok(found.into_iter().unzip())
    }

    fn between(&self) -> impl Fn(&u32, &u32) -> f64 + Sync {
        |&a, &b| {
            let [a, b] = [a, b].map(|row| self.rows.row(row as usize));
            sparse_distance(self.instructions, a, b).to_f64()
        }
    }
}
