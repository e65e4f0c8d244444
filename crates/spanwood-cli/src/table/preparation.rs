//! Learning from a table how to fill and scale its columns.
//!
//! What is learned is saved with a model, so it applies to any other table with those columns.

use clap::ValueEnum;
use spanwood::{ColumnRule, Columns, Metric};
use spanwood_io::{Result, Table};

use super::categories;
use super::gaps::{Gaps, Missing};
use spanwood_io::statistics::{mean_and_deviation, median, quantile};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scale {
    /// Subtract the mean, and divide by the standard deviation
    Standard,
    /// Subtract the median, and divide by the interquartile range, which outliers do not move
    Robust,
    /// Turn degrees into radians, as --metric haversine does unasked if the values are too large
    /// for radians
    Radians,
}

impl Scale {
    /// What the scale of that name does.
    pub fn description(name: &str, is_saved: bool) -> String {
        let source = if is_saved { " in the fitted table" } else { "" };
        match Self::from_str(name, false) {
            Ok(Self::Standard) => format!("each column by its mean and standard deviation{source}"),
            Ok(Self::Robust) => {
                format!("each column by its median and interquartile range{source}")
            }
            Ok(Self::Radians) => "from degrees to radians".to_owned(),
            Err(_) => "as the fitted table was".to_owned(),
        }
    }

    /// The centre and the spread of finite values, which it may reorder.
    fn fit(self, values: &mut [f64]) -> (f64, f64) {
        let (centre, spread) = match self {
            Self::Standard => mean_and_deviation(values),
            Self::Radians => (0.0, 1_f64.to_degrees()),
            Self::Robust => match quantile(values, 0.75) - quantile(values, 0.25) {
                // Mostly one value, as in a rare flag: the rest must still lose their unit.
                0.0 => (median(values), mean_and_deviation(values).1),
                range => (median(values), range),
            },
        };
        (centre, if spread > 0.0 { spread } else { 1.0 })
    }
}

/// Scales are those of the rows that will be clustered, once they are filled.
pub fn fit(table: &Table, gaps: &Gaps, scale: Option<Scale>, metric: Metric) -> Result<Columns> {
    let categorical = categories::to_save(table);
    let numbers = table.array.width - categorical.iter().map(|c| c.categories.len()).sum::<usize>();
    let has_gaps = gaps.policy == Missing::Median || gaps.usable.contains(&false);
    let rule = |at: usize, values: &mut Vec<f64>| {
        let mut rule = ColumnRule::NONE;
        if at >= numbers {
            return Ok(ColumnRule { spread: categories::spread(metric), ..rule });
        }
        if gaps.policy == Missing::Median {
            let mut finite = values.clone();
            finite.retain(|value| value.is_finite());
            rule.fill = median(&mut finite);
            if rule.fill.is_nan() {
                let column = table.file.column(&table.columns[at]);
                return Err(column.error("it has no value to take a median of"));
            }
        }
        if has_gaps {
            let mut usable = gaps.usable.iter();
            values.retain(|_| usable.next() == Some(&true));
            values.iter_mut().for_each(|value| *value = rule.filled(*value));
        }
        if let Some(scale) = scale.filter(|_| !values.is_empty()) {
            (rule.centre, rule.spread) = scale.fit(values);
        }
        Ok(rule)
    };
    let changes = scale.is_some() || gaps.policy == Missing::Median;
    let rules = if changes { table.array.map_columns(rule) } else { Vec::new() };
    Ok(Columns {
        names: table.columns.iter().map(|column| column.name.clone()).collect(),
        positions: table.columns.iter().map(|column| column.index as u32).collect(),
        file_width: table.file_width,
        rules: rules.into_iter().collect::<Result<_>>()?,
        scale: scale.and_then(|scale| Some(scale.to_possible_value()?.get_name().to_owned())),
        categorical,
    })
}
