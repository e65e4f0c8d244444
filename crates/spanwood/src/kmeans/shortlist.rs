//! The centres that may be nearest to a few rows.
//!
//! Preparing many centres costs far more than searching them for one row. So they are read once,
//! where they lie, and only those that rounding leaves in doubt are prepared.

use spanwood_core::parallel::*;
use spanwood_core::{Metric, Points, Reader, Real, vectorised};

/// With more rows than this, reading the centres for each costs more than preparing them.
const FEW: usize = 16;

/// Ascending numbers of centres, among which is every row's nearest. There are none if the rows
/// are many, or if the search must judge some value.
pub fn shortlist<C: Copy + Into<f64> + Sync>(
    centres: &[C],
    points: Points,
    metric: Metric,
) -> Option<Vec<usize>> {
    let (rows, columns) = (points.rows(), points.columns());
    if rows > FEW.min(centres.len() / columns / 4) || points.array().gpu().is_some() {
        return None;
    }
    let (mut row, mut listed) = (vec![0.0; columns], Vec::new());
    for number in 0..rows {
        Reader { points, metric: Metric::Euclidean }.read::<f64>(number, &mut row);
        let own = sums(&row, &row)[0].sqrt();
        let each = centres.par_chunks(columns).with_min_len((1 << 18) / columns);
        let ranges: Vec<_> = each.map(|centre| Range::new(centre, &row, own, metric)).collect();
        // The one distance can underflow only far below the largest value.
        let (mut least, mut floor) = (f64::INFINITY, 1e-200);
        for range in &ranges {
            let Range { high, size, .. } = (*range)?;
            (least, floor) = (high.smaller(least), (1e-30 * size).larger(floor));
        }
        let may_be = |&at: &usize| ranges[at].is_some_and(|range| range.low <= least + floor);
        listed.extend((0..ranges.len()).filter(may_be));
    }
    listed.sort_unstable();
    listed.dedup();
    Some(listed)
}

/// Where a row's squared distance to a centre lies, in whichever precision it is taken.
#[derive(Clone, Copy)]
struct Range {
    low: f64,
    high: f64,
    /// The sum of their squared lengths.
    size: f64,
}

impl Range {
    /// That of a row of length `own`, unless a length is not finite or is near f64's limits.
    fn new<C: Copy + Into<f64>>(
        centre: &[C],
        row: &[f64],
        own: f64,
        metric: Metric,
    ) -> Option<Self> {
        let [squares, product] = sums(centre, row);
        let (length, steps) = (squares.sqrt(), (row.len() + 48) as f64);
        // Under cosine the rows are rounded again, after they are brought to unit length.
        let (least, size, product, epsilon) = match metric {
            Metric::Cosine => (1e-100, 2.0, product / (length * own), f32::EPSILON.into()),
            _ => (0.0, squares + own * own, product, 2.0 * f64::EPSILON),
        };
        let estimate = size - 2.0 * product;
        let most = estimate + steps * epsilon * size;
        let error = steps * (epsilon * size + f64::from(f32::EPSILON) * most);
        let are_plain = [length, own].iter().all(|length| (least..1e100).contains(length));
        are_plain.then_some(Self { low: estimate - error, high: estimate + error, size })
    }
}

/// A centre's product with itself and with a row.
fn sums<C: Copy + Into<f64>>(centre: &[C], row: &[f64]) -> [f64; 2] {
    vectorised(
        row.len(),
        #[inline(always)]
        || {
            let ((centres, centre_rest), (rows, row_rest)) =
                (centre.as_chunks::<8>(), row.as_chunks::<8>());
            let (mut squares, mut products) = ([0.0; 8], [0.0; 8]);
            for (centre, row) in centres.iter().zip(rows) {
                for lane in 0..8 {
                    let value: f64 = centre[lane].into();
                    squares[lane] += value * value;
                    products[lane] += value * row[lane];
                }
            }
            let sums = [squares, products].map(|lanes| lanes.iter().sum());
            centre_rest.iter().zip(row_rest).fold(sums, |[squares, products], (&value, row)| {
                let value: f64 = value.into();
                [squares + value * value, products + value * row]
            })
        },
    )
}
