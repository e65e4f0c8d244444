//! What the first rows of data tell of each column, before the whole file is read.

use std::collections::HashSet;

use super::cell::Cell;
use super::layout::Layout;
use super::marks::Witness;
use super::sample::{Row, Sample};
use super::thousands::Thousands;
use crate::column::Column;
use crate::error::{Place, Remark};

/// More different words than this are no slips, and no codes for a missing value.
const MOST_STRAYS: usize = 9;

/// The rows of data in a sample.
pub struct Preview<'a>(Vec<&'a Row>);

impl<'a> Preview<'a> {
    pub fn new(sample: &'a Sample, layout: &Layout) -> Self {
        let is_data =
            |row: &&Row| row.line >= layout.first_line && row.cells.len() >= layout.columns.len();
        Self(sample.rows.iter().filter(is_data).collect())
    }

    fn cells(&self, column: &Column) -> impl Iterator<Item = (Cell, &str)> + Clone {
        let at = column.index;
        self.0.iter().map(move |row| (row.cells[at], row.texts[at].as_str()))
    }

    /// Whether a column holds names or codes, among which `1917` or `3e45` is just one more.
    pub fn is_text(&self, column: &Column) -> bool {
        let count = |test: fn(Cell) -> bool| self.cells(column).filter(|c| test(c.0)).count();
        let words = self.cells(column).filter(|&(cell, _)| cell == Cell::Word);
        let different: HashSet<&str> = words.clone().map(|(_, text)| text).collect();
        // An address such as 10.100.200.100 is hardly a number.
        let grouped = count(|cell| cell == Cell::Grouped);
        let numbers = count(Cell::is_number) - grouped;
        different.len() > MOST_STRAYS && words.count() >= 9 * numbers + grouped / 4
    }

    pub fn thousands(&self, columns: &[Column]) -> Thousands {
        let cells = columns.iter().flat_map(|column| self.cells(column));
        Thousands::new(cells.filter(|(cell, _)| cell.is_number()).map(|(_, text)| text))
    }

    /// A warning if a column of text looks like numbers in a spreadsheet's format: `12%`, `$5`.
    pub fn formatted(&self, column: &Column, file: &Place) -> Option<Remark> {
        let is_amount = |text: &str| {
            text.contains(|letter: char| letter.is_ascii_digit())
                && text.contains(|letter: char| matches!(letter, '%' | '$') || !letter.is_ascii())
                && !text.contains(char::is_alphabetic)
        };
        let at = column.index;
        let row = self.0.iter().find(|row| row.cells[at] == Cell::Word)?;
        let text = "is text, so the column is skipped; to cluster it, save it as plain numbers";
        let witness = Witness::new(row.line, column, row.texts[at].as_bytes());
        is_amount(&row.texts[at]).then(|| witness.remark(file, text))
    }
}
