//! Statistics of finite values. None depends on their order, since no label may.

/// NumPy's quantile, which interpolates between neighbours, or NaN if there are no values.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    if values.is_empty() {
        return f64::NAN;
    }
    let rank = (values.len() - 1) as f64 * share;
    let (_, &mut low, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let high = above.iter().copied().reduce(f64::min).unwrap_or(low);
    if low == high { low } else { low * (1.0 - rank.fract()) + high * rank.fract() }
}

/// The median, or NaN if there are no values.
pub fn median(values: &mut [f64]) -> f64 {
    quantile(values, 0.5)
}

/// The median of angles, on a circle of that `circumference` that is cut at their widest gap. It is
/// in the range in which they are given: from minus half the circumference, or from 0.
pub fn circular_median(angles: &mut [f64], circumference: f64) -> f64 {
    angles.sort_unstable_by(f64::total_cmp);
    let [first, .., last] = *angles else { return median(angles) };
    let gaps = (1..angles.len()).map(|at| (angles[at] - angles[at - 1], at));
    let around = (first + circumference - last, 0);
    let (_, start) = gaps.fold(around, |widest, gap| if gap.0 > widest.0 { gap } else { widest });
    angles[..start].iter_mut().for_each(|angle| *angle += circumference);
    let (middle, top) = (median(angles), circumference * if first < 0.0 { 0.5 } else { 1.0 });
    if middle > top.max(last) { middle - circumference } else { middle }
}

/// The mean and the standard deviation of one or more values, at any magnitude.
pub fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let [low, high] = range(values);
    let greatest = |gap: &dyn Fn(f64) -> f64| gap(low).max(gap(high)).max(f64::MIN_POSITIVE);
    let size = greatest(&f64::abs);
    let mean = size * mean_of_fractions(values.iter().map(|value| value / size));
    let extent = greatest(&|value| (value - mean).abs());
    let variance = mean_of_fractions(values.iter().map(|value| ((value - mean) / extent).powi(2)));
    (mean, extent * variance.sqrt())
}

fn range(values: &[f64]) -> [f64; 2] {
    values.iter().fold([f64::MAX, f64::MIN], |[low, high], &value| {
        [if value < low { value } else { low }, if value > high { value } else { high }]
    })
}

/// The mean of values from -1 to 1. They are summed in fixed point, where order cannot matter.
fn mean_of_fractions(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    const ONE: f64 = (1_u64 << 62) as f64;
    let count = values.len() as f64;
    values.map(|value| i128::from((value * ONE) as i64)).sum::<i128>() as f64 / count / ONE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate() {
        let found = [0.0, 0.25, 0.5, 1.0].map(|share| quantile(&mut [8.0, 1.0, 4.0, 2.0], share));
        assert_eq!(found, [1.0, 1.75, 3.0, 8.0]);
    }

    #[test]
    fn the_median_of_angles_is_among_them() {
        let of = |angles: &[f64]| circular_median(&mut angles.to_vec(), 360.0);
        assert_eq!(of(&[179.0, -179.0, 178.0, -177.0, -178.0]), -179.0);
        assert_eq!(of(&[179.0, -179.0, 177.0, 178.0]), 178.5);
        assert_eq!([of(&[359.0, 1.0, 3.0]), of(&[359.0, 357.0, 3.0])], [1.0, 359.0]);
        assert_eq!([of(&[-3.0, 1.0, 2.0]), of(&[200.0, 201.0]), of(&[7.0])], [1.0, 200.5, 7.0]);
    }

    #[test]
    fn moments_hold_at_any_magnitude_and_in_any_order() {
        for scale in [1e-300, 1.0, 1e300] {
            let values = [2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0].map(|value| value * scale);
            let (mean, deviation) = mean_and_deviation(&values);
            assert!((mean / scale - 5.0).abs() < 1e-14 && (deviation / scale - 2.0).abs() < 1e-14);
        }
        let mut values: Vec<f64> = (1..1000).map(|at| f64::from(at).sin().exp()).collect();
        let before = mean_and_deviation(&values);
        values.sort_by(f64::total_cmp);
        assert_eq!(mean_and_deviation(&values), before);
        assert_eq!(mean_and_deviation(&[0.1; 7]), (0.1, 0.0));
    }
}
