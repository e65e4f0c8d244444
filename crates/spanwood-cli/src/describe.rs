//! `--clusters`: what each cluster is, in the units of the input.

use std::f64::consts::TAU;

use rayon::prelude::*;
use spanwood::Metric;
use spanwood_io::{Cells, Sheet};

use crate::statistics::{circular_median, median};
use crate::table::{Data, labelled};

/// The rows that stand for a cluster.
pub const TYPICAL: usize = 5;

/// The rows of each cluster.
pub struct Members(pub Vec<Vec<usize>>);

impl Members {
    pub fn new(labels: &[i32], clusters: usize) -> Self {
        let mut members = vec![Vec::new(); clusters];
        for (row, &label) in labels.iter().enumerate().filter(|&(_, &label)| label >= 0) {
            members[label as usize].push(row);
        }
        Self(members)
    }

    pub fn sizes(&self) -> Cells {
        Cells::Whole(self.0.iter().map(|rows| rows.len() as i64).collect())
    }

    /// Starts a table with each cluster's label and size.
    pub fn sheet(&self) -> Sheet {
        let mut sheet = labelled(self.0.len());
        sheet.push("size", self.sizes());
        sheet
    }

    /// Adds each cluster's most typical rows, and its medians.
    pub fn describe(&self, typical: &[Vec<usize>], metric: Metric, data: &Data, sheet: &mut Sheet) {
        let numbers = |rows: &Vec<usize>| {
            rows.iter().map(|row| (row + 1).to_string()).collect::<Vec<_>>().join(" | ")
        };
        sheet.push("typical_rows", Cells::Text(typical.iter().map(numbers).collect()));
        // The first kept column is most likely the one that names a row.
        if let Some((column, cells)) = data.table.kept.first()
            && let Some(texts) = typical.iter().map(|rows| cells.join(rows, " | ")).collect()
        {
            sheet.push(format!("typical_{}", column.title()), Cells::Text(texts));
        }

        let array = &data.table.array;
        // The only scale that this metric takes is that from degrees.
        let circle = if data.preparation.scale.is_some() { 360.0 } else { TAU };
        let medians = |column: usize| {
            let of = |rows: &Vec<usize>| {
                let values = rows.iter().map(|&row| array.get(row, column));
                let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
                match (metric, column) {
                    (Metric::Haversine, 1) => circular_median(&mut values, circle),
                    _ => median(&mut values),
                }
            };
            self.0.iter().map(of).collect()
        };
        let medians: Vec<Vec<f64>> = (0..array.width).into_par_iter().map(medians).collect();
        for (column, medians) in data.table.columns.iter().zip(medians) {
            sheet.push(format!("median_{}", column.title()), Cells::Real(medians));
        }
    }
}

/// Each cluster's most typical rows: those of its candidates with the least `remoteness`.
pub fn least_remote(mut candidates: Vec<Vec<usize>>, remoteness: &[f64]) -> Vec<Vec<usize>> {
    for rows in &mut candidates {
        rows.sort_by(|&a, &b| remoteness[a].total_cmp(&remoteness[b]));
        rows.truncate(TYPICAL);
    }
    candidates
}
