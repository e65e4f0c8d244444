//! A table that says what each cluster is, for `--clusters` and Python's `describe`.

mod words;

use std::cmp::Reverse;

use spanwood_core::parallel::*;
use spanwood_core::{Result, reserve};

pub use self::words::Words;
use crate::features::Features;
use crate::results::members;
use crate::statistics::{circular_median, mean_and_deviation, median};
use crate::table::categories::{Categories, Encoder};
use crate::table::cells::Cells;
use crate::table::column::Column;
use crate::table::sheet::Sheet;

/// The rows that stand for a cluster.
pub const TYPICAL: usize = 5;
/// The categories that are listed for a cluster.
const COMMONEST: usize = 3;
/// What stands between the items of one cell.
const SEPARATOR: &str = " | ";

/// What is known of some clusters, and of the rows' other columns.
pub struct Description<'a> {
    /// Each row's cluster, or a negative number.
    pub labels: &'a [i32],
    /// The most typical rows of each cluster.
    pub typical: &'a [Vec<usize>],
    /// The categories that were clustered.
    pub categorical: &'a [(Column, Categories)],
    /// The columns that were carried along.
    pub kept: &'a [(Column, Cells)],
    /// The words that were found in one of those.
    pub words: Option<&'a Words>,
    /// Further words for a missing cell.
    pub missing: &'a [String],
}

impl Description<'_> {
    /// A row for each cluster. The method's own `scores` follow its size.
    pub fn sheet<F>(&self, scores: Vec<(String, Cells)>, features: &Features<F>) -> Result<Sheet>
    where
        F: Fn(usize, usize) -> f64 + Sync,
    {
        // One kept column at a time is read as text, and its distinct cells are held.
        let kept = self.kept.iter().filter(|(_, cells)| !cells.is_nested());
        let kept = kept.map(|(_, cells)| cells.text_bytes() + 2 * cells.bytes()).max();
        let rows = self.labels.len();
        reserve(32 * rows + kept.unwrap_or(0), format_args!("describing {rows} rows"))?;
        let members = &members(self.labels, self.typical.len());
        let mut sheet = Sheet::labelled(members.len());
        sheet.push("size", Cells::Whole(members.iter().map(|rows| rows.len() as i64).collect()));
        scores.into_iter().for_each(|(name, cells)| sheet.push(name, cells));
        let numbers = |rows: &Vec<usize>| {
            Vec::from_iter(rows.iter().map(|row| (row + 1).to_string())).join(SEPARATOR)
        };
        sheet.push("typical_rows", Cells::Text(self.typical.iter().map(numbers).collect()));
        // The first kept column is most likely the one that names a row.
        self.kept.first().into_iter().for_each(|kept| self.push_typical(kept, &mut sheet));

        let scalars = features.scalars();
        let medians: Vec<_> =
            scalars.par_iter().map(|&at| medians(features, at, members)).collect();
        for (at, medians) in scalars.into_iter().zip(medians) {
            sheet.push(format!("median_{}", features.columns[at].title()), medians);
        }
        if let Some(Words { column, of_clusters }) = self.words {
            if *column > 0 {
                self.push_typical(&self.kept[*column], &mut sheet);
            }
            let joined = of_clusters.iter().map(|words| words.join(SEPARATOR));
            sheet.push("words", Cells::Text(joined.collect()));
        }
        for (column, categories) in self.categorical {
            sheet.push(format!("commonest_{}", column.title()), commonest(categories, members));
        }
        let is_done =
            |column: &Column| self.categorical.iter().any(|(c, _)| c.title() == column.title());
        for (column, cells) in self.kept.iter().filter(|(column, _)| !is_done(column)) {
            if let Some((statistic, cells)) = self.summarise(column, cells, members) {
                sheet.push(format!("{statistic}_{}", column.title()), cells);
            }
        }
        Ok(sheet)
    }

    fn push_typical(&self, (column, cells): &(Column, Cells), sheet: &mut Sheet) {
        if let Some(texts) = self.typical.iter().map(|rows| cells.join(rows, SEPARATOR)).collect() {
            sheet.push(format!("typical_{}", column.title()), Cells::Text(texts));
        }
    }

    /// The means of numbers, or the commonest of values that repeat. Ids and free text have neither.
    fn summarise(
        &self,
        column: &Column,
        cells: &Cells,
        members: &[Vec<usize>],
    ) -> Option<(&'static str, Cells)> {
        if let Some(numbers) = cells.numbers(self.missing)
            && !column.looks_like_id(numbers.iter().copied())
        {
            return Some(("mean", means(&numbers, members)));
        }
        let encoder = Some(Encoder::of(&*cells.scalar_texts()?)).filter(Encoder::repeats)?;
        Some(("commonest", commonest(&encoder.finish(self.missing), members)))
    }
}

fn medians<F>(features: &Features<F>, column: usize, members: &[Vec<usize>]) -> Cells
where
    F: Fn(usize, usize) -> f64,
{
    let of = |rows: &Vec<usize>| {
        let values = rows.iter().map(|&row| (features.value)(row, column));
        let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
        match (features.turn, column) {
            (Some(turn), 1) => circular_median(&mut values, turn),
            _ => median(&mut values),
        }
    };
    Cells::Real(members.iter().map(of).collect())
}

fn means(numbers: &[f64], members: &[Vec<usize>]) -> Cells {
    let of = |rows: &Vec<usize>| {
        let finite = rows.iter().map(|&row| numbers[row]).filter(|value| value.is_finite());
        match &finite.collect::<Vec<_>>()[..] {
            [] => f64::NAN,
            values => mean_and_deviation(values).0,
        }
    };
    Cells::Real(members.iter().map(of).collect())
}

/// For each cluster, as in `basic (75%) | plus (25%)`.
fn commonest(Categories { values, codes }: &Categories, members: &[Vec<usize>]) -> Cells {
    let of = |rows: &Vec<usize>| {
        let mut codes: Vec<u32> = rows.iter().map(|&row| codes[row]).collect();
        codes.sort_unstable();
        let mut runs: Vec<&[u32]> = codes.chunk_by(u32::eq).collect();
        runs.sort_by_key(|run| Reverse(run.len()));
        let entry = |run: &&[u32]| {
            let share = 100.0 * run.len() as f64 / rows.len() as f64;
            let value = values[run[0] as usize].as_str();
            format!("{} ({share:.0}%)", if value.is_empty() { "missing" } else { value })
        };
        Vec::from_iter(runs.iter().take(COMMONEST).map(entry)).join(SEPARATOR)
    };
    Cells::Text(members.iter().map(of).collect())
}

/// Each cluster's most typical rows: those of its candidates with the least `remoteness`.
pub fn least_remote(mut candidates: Vec<Vec<usize>>, remoteness: &[f64]) -> Vec<Vec<usize>> {
    for rows in &mut candidates {
        rows.sort_by(|&a, &b| remoteness[a].total_cmp(&remoteness[b]));
        rows.truncate(TYPICAL);
    }
    candidates
}
