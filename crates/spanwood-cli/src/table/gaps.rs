//! `--missing`: where a table's empty cells are, and which rows they cost.

use std::cmp::Reverse;

use spanwood::ColumnRule;
use spanwood_io::{Column, Result, Table};

/// The most columns whose gaps are listed.
const LISTED: usize = 8;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Missing {
    /// Leave its row out; its label, if it gets one, is -3
    Skip,
    /// Fill it with its column's median
    Median,
    /// Stop, and name it
    Error,
}

pub struct Gaps {
    pub policy: Missing,
    /// The missing cells of each column.
    counts: Vec<usize>,
    /// Whether each row will be clustered.
    pub usable: Vec<bool>,
}

impl Gaps {
    pub fn find(table: &Table, policy: Missing) -> Result<Self> {
        let array = &table.array;
        let (mut counts, mut first) = (vec![0; array.width], None);
        let mut usable = vec![true; array.rows];
        for row in array.flawed_rows() {
            for (column, _) in array.row(row).enumerate().filter(|(_, value)| value.is_nan()) {
                counts[column] += 1;
                first.get_or_insert((row, column));
            }
            usable[row] = policy == Missing::Median
                && ColumnRule::can_fill(array.row(row))
                && !array.row(row).any(f64::is_infinite);
        }
        let gaps = Self { policy, counts, usable };
        match (policy, first, gaps.by_column(&table.columns)) {
            (Missing::Error, Some((row, column)), Some(counts)) => {
                let cause = format!("the value is missing; the gaps are {counts}");
                Err(table.place(row).column(&table.columns[column]).error(cause))
            }
            _ => Ok(gaps),
        }
    }

    /// `2 in "age", 1 in "income"`, with the most first.
    pub fn by_column(&self, columns: &[Column]) -> Option<String> {
        let mut gaps: Vec<_> = self.counts.iter().zip(columns).filter(|gap| *gap.0 > 0).collect();
        gaps.sort_by_key(|&(count, _)| Reverse(count));
        let listed = gaps.iter().take(LISTED).map(|(count, column)| match column.name {
            Some(_) => format!("{count} in {column}"),
            None => format!("{count} in column {column}"),
        });
        let rest =
            (gaps.len() > LISTED).then(|| format!("and some in {} more", gaps.len() - LISTED));
        (!gaps.is_empty()).then(|| listed.chain(rest).collect::<Vec<_>>().join(", "))
    }
}
