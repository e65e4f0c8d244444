//! Statistics of a few values, and an even sample of a list.

/// NaN if there are no values.
pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// The value below which that share of them lie, or the mean of the two that are nearest to it.
pub fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let mut ranked = |rank: f64| *values.select_nth_unstable_by(rank as usize, f64::total_cmp).1;
    let rank = share * last as f64;
    (ranked(rank.floor()) + ranked(rank.ceil())) / 2.0
}

/// The participation ratio: about how many of the terms make up their sum.
pub fn participation(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    terms.clone().sum::<f64>().powi(2) / terms.map(|term| term * term).sum::<f64>().max(1e-300)
}

/// The items in an order whose every beginning is spread evenly over the old one.
pub fn scattered<T>(items: Vec<T>) -> Vec<T> {
    // Multiples of the golden ratio never fall into step with the width of a grid.
    let mut keyed: Vec<_> = (0u32..).map(|at| at.wrapping_mul(0x9e37_79b9)).zip(items).collect();
    keyed.sort_by_key(|(key, _)| *key);
    keyed.into_iter().map(|(_, item)| item).collect()
}
