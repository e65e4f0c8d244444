//! `--categorical`: one-hot encoding, weighted to match scaled numbers.

use std::iter::zip;

use spanwood::{CategoricalColumn, Metric};
use spanwood_io::{Result, Table, quoted};

use crate::report::counted;

/// Each category takes a column of the points, so a column of ids would fill the memory.
const MOST: usize = 1000;

/// Encodes a table by its own categories.
pub fn encode(table: &mut Table) -> Result<()> {
    if let Some((column, found)) = table.categorical.iter().find(|(_, c)| c.values.len() > MOST) {
        let cause = format!("it has {} categories, but the limit is {MOST}", found.values.len());
        return Err(table.file.column(column).error(cause));
    }
    one_hot(table, &to_save(table))
}

/// Encodes a table by those of a fit, and warns of any other category.
pub fn encode_as(table: &mut Table, fitted: &[CategoricalColumn]) -> Result<()> {
    for ((column, found), known) in zip(&table.categorical, fitted) {
        let positions = zip(&found.codes, found.among(&known.categories));
        let mut unseen = positions.filter(|(_, position)| position.is_none());
        if let Some((&first, _)) = unseen.next() {
            table.warnings.push(table.file.column(column).remark(format!(
                "a category that was not fitted, such as {}, is in {}; \
                 it counts as equally far from all that were",
                quoted(&found.values[first as usize]),
                counted(1 + unseen.count(), "row")
            )));
        }
    }
    one_hot(table, fitted)
}

fn one_hot(table: &mut Table, known: &[CategoricalColumn]) -> Result<()> {
    table.one_hot(&Vec::from_iter(known.iter().map(|column| &column.categories[..])))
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
