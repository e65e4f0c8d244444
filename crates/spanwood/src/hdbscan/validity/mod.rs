//! Scores for a whole clustering, from −1 to 1: whether its clusters are further apart than they
//! are sparse within.

mod dbcv;
mod matrix;
mod measure;
mod points;
mod relative;

pub use dbcv::{Dbcv, Validity};

/// One cluster's score.
fn validity(separation: f64, sparseness: f64) -> f64 {
    match separation.total_cmp(&sparseness) {
        std::cmp::Ordering::Less => separation / sparseness - 1.0,
        std::cmp::Ordering::Equal => 0.0,
        std::cmp::Ordering::Greater => 1.0 - sparseness / separation,
    }
}

/// The mean over `rows` of each cluster's score, given with its size. The order of the clusters
/// does not matter, and other rows count as 0.
fn mean(scores: impl Iterator<Item = (f64, f64)>, rows: f64) -> f64 {
    let mut terms: Vec<f64> = scores.map(|(score, size)| score * size).collect();
    terms.sort_unstable_by(f64::total_cmp);
    terms.iter().fold(0.0, |sum, term| sum + term) / rows
}
