//! Recognising the fitted rows that were [made one point](super::copies) with another.
//!
//! A search cannot, since the point that is nearest to such a row may not be its own.

use std::collections::HashMap;

use spanwood_core::parallel::*;
use spanwood_core::{ArrayAccess, Points, Result, reserve, stop};

use super::TopicClustering;

/// The point of each fitted row that differs from its point's first row.
#[derive(Debug)]
pub struct FittedCopies {
    points: HashMap<Vec<u64>, usize>,
    /// Whether the fit was in f32.
    single: bool,
}

impl FittedCopies {
    /// Those among the fitted rows, which are on the host.
    pub fn new(clustering: &TopicClustering, fitted: Points) -> Result<Self> {
        let mut copies = Self { points: HashMap::new(), single: clustering.graph.single };
        // Sparse rows are one point only if they are identical.
        if fitted.is_sparse() {
            return Ok(copies);
        }
        let differs = |(row, &point): (usize, &i32)| {
            stop::check_at(row);
            let first =
                *clustering.first_rows.get(point as usize).filter(|&&first| first != row)?;
            (copies.bits(fitted, row) != copies.bits(fitted, first))
                .then_some((row, point as usize))
        };
        let rows = clustering.graph.points_of_rows.par_iter().enumerate().filter_map(differs);
        let rows: Vec<_> = rows.collect();
        let bytes = rows.len() * (8 * fitted.columns() + 96);
        reserve(bytes, format_args!("{} rows that are copies of others", rows.len()))?;
        copies.points =
            rows.into_iter().map(|(row, point)| (copies.bits(fitted, row), point)).collect();
        Ok(copies)
    }

    /// The point of a row that is one of these.
    pub fn point(&self, points: Points, row: usize) -> Option<usize> {
        let may_be = !self.points.is_empty() && !points.is_sparse();
        may_be.then(|| self.points.get(&self.bits(points, row)).copied()).flatten()
    }

    /// A row's values, in the precision of the fit.
    fn bits(&self, points: Points, row: usize) -> Vec<u64> {
        let mut values = vec![0.0; points.columns()];
        points.array().read_row(row, &mut values);
        let rounded = |value: f64| if self.single { f64::from(value as f32) } else { value };
        // Adding zero turns a negative zero positive.
        values.into_iter().map(|value| (rounded(value) + 0.0).to_bits()).collect()
    }
}
