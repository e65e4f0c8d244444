//! What the first rows of data tell of each column, before the whole file is read.

use std::collections::HashSet;

use super::cell::{Cell, truth};
use super::notation::{Notation, Witness};
use super::sample::{Row, Sample};
use crate::error::{Place, Remark, Result, quoted};
use crate::table::choice::Chosen;
use crate::table::column::Column;
use crate::table::texts::Texts;

/// More different words than this are no slips, and no codes for a missing value.
const MOST_STRAYS: usize = 9;

/// The rows of data in a sample.
pub struct Preview<'a> {
    rows: Vec<&'a Row>,
    /// How the chosen columns write their numbers there.
    pub notation: Notation,
}

impl<'a> Preview<'a> {
    pub fn new(sample: &'a Sample, first_line: u64, chosen: &Chosen) -> Self {
        let is_data = |row: &&Row| row.line >= first_line && row.cells.len() >= chosen.all.len();
        let rows = sample.rows.iter().filter(is_data).collect();
        let mut preview = Self { rows, notation: Notation::new(sample.separator, []) };
        let columns = [&chosen.clustered, &chosen.plotted].into_iter().flat_map(|selection| {
            selection.columns.iter().filter(|column| selection.by_name || !preview.is_text(column))
        });
        preview.notation =
            Notation::new(sample.separator, columns.flat_map(|column| preview.cells(column)));
        preview
    }

    fn cells(&self, column: &Column) -> impl Iterator<Item = (Cell, &str)> + Clone {
        let at = column.index;
        self.rows.iter().map(move |row| (row.cells[at], row.texts[at].as_str()))
    }

    /// Whether a cell of the column is a word.
    pub fn has_words(&self, column: &Column) -> bool {
        self.cells(column).any(|(cell, _)| cell == Cell::Word)
    }

    /// Whether a column holds names, categories or lists of ids, though some look like numbers.
    pub fn is_text(&self, column: &Column) -> bool {
        let of =
            |test: fn(Cell) -> bool| self.cells(column).filter(move |c| test(c.0)).map(|c| c.1);
        let (words, numbers) = (of(|cell| cell == Cell::Word), of(Cell::is_number));
        let [different_words, different_numbers] =
            [words.clone(), numbers.clone()].map(|all| all.collect::<HashSet<_>>().len());
        let (are_whole, words) = (!numbers.clone().any(|text| text.contains('.')), words.count());
        let vectors = of(|cell| cell == Cell::Vector);
        if vectors.clone().count() > 0 {
            let length = |text: &str| {
                text.split([',', ' ', '\n', '[', ']']).filter(|word| !word.is_empty()).count()
            };
            let lengths: HashSet<_> = vectors.clone().map(length).collect();
            return words > vectors.count()
                || are_whole && (lengths.len() > 1 || lengths.contains(&1));
        }
        // An address such as 10.100.200.100 is hardly a number.
        let grouped = of(|cell| cell == Cell::Grouped).count();
        let numbers = numbers.count() - grouped;
        // Among many names, `1917` or `3e45` is just one more. So is the `4` of `f`, `r` and `4`.
        let are_names = different_words > MOST_STRAYS && words >= 9 * numbers + grouped / 4;
        let repeat = words + numbers >= 2 * (different_words + different_numbers);
        let are_categories =
            are_whole && repeat && (1..different_words).contains(&different_numbers);
        are_names || are_categories && 2 * words >= numbers
    }

    /// Refuses a vector that was split at its own separators. Its first and last values would be
    /// skipped as text.
    pub fn check_brackets(&self, file: &Place) -> Result<()> {
        let is_number = |text: &str| Cell::parse(text.trim().as_bytes()).is_number();
        let opens =
            |text: &str| text.rsplit_once(['(', '[', '{']).is_some_and(|(_, end)| is_number(end));
        let closes = |text: &str| {
            text.split_once([')', ']', '}']).is_some_and(|(start, _)| is_number(start))
        };
        for row in &self.rows {
            let others = row
                .texts
                .iter()
                .zip(&row.cells)
                .filter(|(_, cell)| !matches!(cell, Cell::Number(_)));
            if let Some(((first, _), _)) =
                others.clone().zip(others.skip(1)).find(|(a, b)| opens(a.0) && closes(b.0))
            {
                return Err(file.line(row.line).error(format!(
                    "{} starts a vector that runs over several cells; put it in quotes, or save JSON Lines",
                    quoted(first)
                )));
            }
        }
        Ok(())
    }

    /// Whether no output may take the `texts` of a kept column for numbers: they are strings in
    /// JSON, or `1.234` is no fraction in this file.
    pub fn must_stay_text(&self, column: &Column, texts: &Texts) -> bool {
        self.cells(column)
            .any(|(cell, text)| cell == Cell::Word && truth(text.as_bytes()).is_none())
            || self.notation.decimal == Some(',') && texts.iter().any(|text| text.contains(&b'.'))
    }

    /// A warning if a column of text looks like numbers in a spreadsheet's format: `12%`, `$5`.
    pub fn formatted(&self, column: &Column, file: &Place) -> Option<Remark> {
        let is_amount = |text: &str| {
            text.contains(|letter: char| letter.is_ascii_digit())
                && text.contains(|letter: char| matches!(letter, '%' | '$') || !letter.is_ascii())
                && !text.contains(char::is_alphabetic)
        };
        let at = column.index;
        let row = self.rows.iter().find(|row| row.cells[at] == Cell::Word)?;
        let text = "is text, so the column is skipped; to cluster it, save it as plain numbers";
        let witness = Witness::new(row.line, column, row.texts[at].as_bytes());
        is_amount(&row.texts[at]).then(|| witness.remark(file, text))
    }
}
