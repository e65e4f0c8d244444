//! Exact neighbour search.

pub mod cache;
pub mod sphere;

use spanwood_core::CHAIN;

/// About how long one CPU thread would take to find the neighbours of every row, and their tree.
pub(crate) fn seconds(rows: usize, width: usize) -> f64 {
    let (count, columns) = (rows as f64, width as f64);
    let all_pairs = count * (count + 1500.0) * (columns + 30.0) * 4e-11;
    match width {
        ..=CHAIN => all_pairs.min(count * 6e-7 * 1.5f64.powf(columns)),
        _ => all_pairs,
    }
}
