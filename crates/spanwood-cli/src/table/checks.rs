//! Columns that would decide the result by accident.

use spanwood_io::{Remark, Table};

use spanwood_io::statistics::mean_and_deviation;

/// Variances are estimated from an even sample of about this many rows.
const SAMPLE: usize = 5000;

/// A column dominates if it holds most of the variance, and this many times as much as the others
/// do on average. One of two columns always holds most.
const DOMINANCE: f64 = 4.0;

/// A warning for each column that looks like an id, and for one that holds most of the variance.
pub fn doubts(table: &Table, is_scaled: bool) -> Vec<Remark> {
    let Table { array, columns, categorical, file, .. } = table;
    let has_others = array.width + categorical.len() > 1;
    let is_id = |&at: &usize| has_others && columns[at].looks_like_id(array.column(at));
    let ids: Vec<usize> = (0..array.width).filter(is_id).collect();
    let text = "it looks like an id, but counts in the distances; leave it out with --exclude";
    let mut doubts: Vec<_> = ids.iter().map(|&at| file.column(&columns[at]).remark(text)).collect();
    if !is_scaled
        && let Some((at, share)) = dominant(table)
        && !ids.contains(&at)
    {
        doubts.push(file.column(&columns[at]).remark(format!(
            "it holds {:.0}% of the variance, so the other columns count for little; \
             if their units differ, give --scale standard",
            (100.0 * share).floor()
        )));
    }
    doubts
}

/// The column that dominates, and its share of the variance.
fn dominant(Table { array, .. }: &Table) -> Option<(usize, f64)> {
    let deviation = |column: usize| {
        let sample = (0..array.rows).step_by(array.rows.div_ceil(SAMPLE));
        let values = sample.map(|row| array.get(row, column)).filter(|value| value.is_finite());
        let values: Vec<f64> = values.collect();
        (!values.is_empty()).then(|| (column, mean_and_deviation(&values).1))
    };
    let varying: Vec<_> = (0..array.width).filter_map(deviation).filter(|c| c.1 > 0.0).collect();
    let &(column, widest) = varying.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let others = varying.iter().map(|c| (c.1 / widest).powi(2)).sum::<f64>() - 1.0;
    let dominates = others < 1.0 && DOMINANCE * others < (varying.len() - 1) as f64;
    dominates.then_some((column, 1.0 / (1.0 + others)))
}
