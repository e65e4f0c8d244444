//! A lower bound on the mean Euclidean distance to some weighted points, from their moments.
//!
//! If `Z` is the squared distance to a random one, Hölder's inequality gives
//! `E √Z ≥ (E Z)^(3/2) / (E Z²)^(1/2)`. In many dimensions `Z` varies little, and so this is tight.
//! From `x` to `y`, `Z` is `(|x|², 1, -2x) · (1, |y|², y)`, so one matrix of second moments gives both
//! means for any `x`.

use spanwood_core::parallel::*;
use spanwood_core::{dot, stop, vectorised};

/// The points that are added to the matrix at a time, and that are multiplied by it.
pub(super) const BLOCK: usize = 32;

/// The lower triangle of the weighted mean of `w wᵀ`, for `w = (1, |y|², y)`.
pub(super) struct Moments(Vec<Vec<f64>>);

impl Moments {
    /// Those of points that lie about the origin, with shares that sum to 1.
    pub fn new(points: &[(&[f64], f64)]) -> Self {
        let mut rows = Vec::from_iter((1..=points[0].0.len() + 2).map(|len| vec![0.0; len]));
        for points in points.chunks(8 * BLOCK) {
            let lift = |&(y, share): &(&[f64], f64)| ([&[1.0, dot(y, y)], y].concat(), share);
            let mut lifted = Vec::from_iter(points.iter().map(lift));
            lifted.resize(points.len().next_multiple_of(4), (vec![0.0; rows.len()], 0.0));
            rows.par_chunks_mut(8).for_each(|rows| {
                stop::check();
                vectorised(
                    usize::MAX,
                    #[inline(always)]
                    || {
                        for four in lifted.as_chunks::<4>().0 {
                            for row in &mut *rows {
                                let len = row.len();
                                let [a, b, c, d] = four.each_ref().map(|(w, _)| &w[..len]);
                                let by = four.each_ref().map(|(w, share)| share * w[len - 1]);
                                for at in 0..len {
                                    row[at] += by[0] * a[at]
                                        + by[1] * b[at]
                                        + by[2] * c[at]
                                        + by[3] * d[at];
                                }
                            }
                        }
                    },
                );
            });
        }
        Self(rows)
    }

    /// The bound at each of up to [`BLOCK`] places.
    pub fn bounds<'a>(&self, places: impl Iterator<Item = &'a [f64]>) -> Vec<f64> {
        let lift =
            |x: &[f64]| [dot(x, x), 1.0].into_iter().chain(x.iter().map(|v| -2.0 * v)).collect();
        let lifted: Vec<Vec<f64>> = places.map(lift).collect();
        let mut means = vec![[0.0; 2]; lifted.len()];
        vectorised(
            usize::MAX,
            #[inline(always)]
            || {
                for (at, row) in self.0.iter().enumerate() {
                    for (v, [first, second]) in lifted.iter().zip(&mut means) {
                        *first += v[at] * row[0];
                        *second += v[at] * (2.0 * dot(&row[..at], &v[..at]) + row[at] * v[at]);
                    }
                }
            },
        );
        // About the origin little cancels, so the margin is more than the rounding of the sums.
        let bound = |[first, second]: [f64; 2]| match first > 1e-100 && second > 0.0 {
            true => first * (first / second).sqrt() * (1.0 - 1e-5),
            false => 0.0,
        };
        means.into_iter().map(bound).collect()
    }
}
