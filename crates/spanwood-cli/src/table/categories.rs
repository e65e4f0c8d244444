//! `--categorical`: one-hot encoding, weighted to match scaled numbers.

use spanwood::{CategoricalColumn, Metric};
use spanwood_io::{Result, Table};

/// Each category takes a column of the points, so a column of ids would fill the memory.
const MOST: usize = 1000;

/// Encodes a table by its own categories.
pub fn encode(table: &mut Table) -> Result<()> {
    if let Some((column, found)) = table.categorical.iter().find(|(_, c)| c.values.len() > MOST) {
        let cause = format!("it has {} categories, but the limit is {MOST}", found.values.len());
        return Err(table.file.column(column).error(cause));
    }
    encode_as(table, &to_save(table)).map(drop)
}

/// Encodes a table by those of a fit. Returns how many rows of each column have another category.
pub fn encode_as(table: &mut Table, fitted: &[CategoricalColumn]) -> Result<Vec<usize>> {
    table.one_hot(&Vec::from_iter(fitted.iter().map(|column| &column.categories[..])))
}

pub fn to_save(table: &Table) -> Vec<CategoricalColumn> {
    let each = table.categorical.iter();
    each.map(|(column, found)| CategoricalColumn {
        name: column.name.clone(),
        categories: found.values.clone(),
    })
    .collect()
}

/// What an indicator is divided by. Rows of two categories differ in two indicators, and are then 1
/// apart, as are two scaled numbers that differ by one standard deviation.
pub fn spread(metric: Metric) -> f64 {
    match metric {
        Metric::Manhattan => 2.0,
        Metric::Chebyshev => 1.0,
        _ => std::f64::consts::SQRT_2,
    }
}
