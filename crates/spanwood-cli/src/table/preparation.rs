//! Filling and scaling columns.
//!
//! What is learned from one table is plain data, apart from the table, so it applies to any other
//! that has the same columns.

use rayon::prelude::*;
use spanwood_io::{Array, Result, Table};

use super::gaps::{Gaps, Missing, can_be_filled};
use crate::statistics::{mean_and_deviation, median, quantile};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Scale {
    /// Subtract the mean, and divide by the standard deviation
    Standard,
    /// Subtract the median, and divide by the interquartile range, which outliers do not move
    Robust,
}

impl Scale {
    pub fn description(self) -> &'static str {
        match self {
            Self::Standard => "each column by its mean and standard deviation",
            Self::Robust => "each column by its median and interquartile range",
        }
    }

    /// The centre and the spread of finite values, which it may reorder.
    fn fit(self, values: &mut [f64]) -> (f64, f64) {
        let (centre, spread) = match self {
            Self::Standard => mean_and_deviation(values),
            Self::Robust => match quantile(values, 0.75) - quantile(values, 0.25) {
                // Mostly one value, as in a rare flag: the rest must still lose their unit.
                0.0 => (median(values), mean_and_deviation(values).1),
                range => (median(values), range),
            },
        };
        (centre, if spread > 0.0 { spread } else { 1.0 })
    }
}

/// What is done to one column.
#[derive(Clone, Copy)]
struct Rule {
    /// What a missing value becomes, which is NaN if it stays missing.
    fill: f64,
    centre: f64,
    spread: f64,
}

/// A rule for each of [`Table::columns`].
pub struct Preparation {
    pub scale: Option<Scale>,
    rules: Vec<Rule>,
}

impl Preparation {
    /// Scales are those of the rows that will be clustered, once they are filled.
    pub fn fit(table: &Table, gaps: &Gaps, scale: Option<Scale>) -> Result<Self> {
        let rule = |(at, column)| {
            let mut rule = Rule { fill: f64::NAN, centre: 0.0, spread: 1.0 };
            let cells = table.array.column(at);
            if gaps.policy == Missing::Median {
                rule.fill =
                    median(&mut cells.clone().filter(|v| v.is_finite()).collect::<Vec<_>>());
                if rule.fill.is_nan() {
                    return Err(table
                        .file
                        .column(column)
                        .error("it has no value to take a median of"));
                }
            }
            if let Some(scale) = scale {
                let usable = cells.zip(&gaps.usable).filter(|(_, usable)| **usable);
                let mut values: Vec<f64> = usable.map(|(value, _)| rule.filled(value)).collect();
                if !values.is_empty() {
                    (rule.centre, rule.spread) = scale.fit(&mut values);
                }
            }
            Ok(rule)
        };
        let rules: Vec<Result<Rule>> = table.columns.par_iter().enumerate().map(rule).collect();
        Ok(Self { scale, rules: rules.into_iter().collect::<Result<_>>()? })
    }

    /// The prepared numbers, unless they are the same.
    pub fn apply(&self, array: &Array) -> Option<Array> {
        let changes = self.scale.is_some() || self.rules.iter().any(|rule| !rule.fill.is_nan());
        let change = |row: &mut [f64]| {
            if can_be_filled(row.iter().copied()) {
                for (value, rule) in row.iter_mut().zip(&self.rules) {
                    *value = (rule.filled(*value) - rule.centre) / rule.spread;
                }
            }
        };
        changes.then(|| array.map_rows(change))
    }

    /// A prepared value in its column's own units.
    pub fn restore(&self, column: usize, value: f64) -> f64 {
        value.mul_add(self.rules[column].spread, self.rules[column].centre)
    }
}

impl Rule {
    fn filled(&self, value: f64) -> f64 {
        if value.is_nan() { self.fill } else { value }
    }
}
