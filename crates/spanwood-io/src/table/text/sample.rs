//! The first lines of a text file, split by the separator that suits them best.

use std::collections::HashSet;

use super::cell::{self, Cell};
use super::dialect::Dialect;
use super::stream::Text;

/// Rarer separators come first: a file split by semicolons may well hold commas and spaces too. But
/// `|` also joins tags in one cell, so it is first only if the first line has none of the others.
const SEPARATORS: [[u8; 5]; 2] = [*b"\t;,| ", *b"|\t;, "];

/// One line of the sample.
#[derive(Clone)]
pub struct Row {
    pub line: u64,
    pub texts: Vec<String>,
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| cell.is_number())
    }

    pub fn has_word(&self) -> bool {
        self.cells.contains(&Cell::Word)
    }

    /// The lines after its first, over which its quoted cells run.
    fn further_lines(&self) -> impl Iterator<Item = u64> {
        let breaks = self.texts.iter().map(|text| text.matches('\n').count()).sum();
        (self.line + 1..).take(breaks)
    }
}

/// The lines of the head that hold something.
pub struct Sample {
    pub separator: u8,
    pub rows: Vec<Row>,
    pub comments: Vec<Row>,
}

impl Sample {
    /// Splits the head by the first separator that frees about as many numbers as any other.
    pub fn new(text: &Text) -> Self {
        Self::best(text, Self::score)
    }

    /// Splits the head by the first separator that scores about as well as any other.
    pub fn best(text: &Text, score: fn(&Self) -> usize) -> Self {
        if text.syntax.json.is_some() {
            return Self::split(text, b'\t');
        }
        let first = text.head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let has_bars_only =
            first.contains(&b'|') && !first.iter().any(|byte| b"\t;,".contains(byte));
        let present = SEPARATORS[usize::from(has_bars_only)]
            .into_iter()
            .filter(|separator| text.head.contains(separator));
        let samples: Vec<Self> = present.map(|separator| Self::split(text, separator)).collect();
        // A wrong separator misses the quotes around a cell of many lines, and takes them for rows.
        let rows = samples.iter().flat_map(|sample| &sample.rows);
        let quoted: HashSet<u64> = rows.flat_map(Row::further_lines).collect();
        let scores: Vec<usize> = samples.iter().map(|s| score(&s.without(&quoted))).collect();
        let best = scores.iter().copied().max().unwrap_or(0);
        let suited = samples.into_iter().zip(scores).find(|&(_, score)| 3 * score > 2 * best);
        suited.map_or_else(|| Self::split(text, b','), |(sample, _)| sample)
    }

    fn without(&self, lines: &HashSet<u64>) -> Self {
        let rows = self.rows.iter().filter(|row| !lines.contains(&row.line)).cloned().collect();
        Self { separator: self.separator, rows, comments: Vec::new() }
    }

    pub fn split(text: &Text, separator: u8) -> Self {
        let mut sample = Self { separator, rows: Vec::new(), comments: Vec::new() };
        for (record, line) in text.split_head(Dialect::new(separator)).records(1) {
            let cells = (0..record.len()).map(|at| record.cell(at)).collect();
            let row = Row { line, texts: record.iter().map(cell::text).collect(), cells };
            if record.is_comment(separator) {
                sample.comments.push(row);
            } else if record.len() == 1 || !record.is_blank() {
                sample.rows.push(row);
            }
        }
        sample
    }

    /// Whether every other line is blank, as Python's `csv` module can leave a file on Windows.
    pub fn is_double_spaced(&self) -> bool {
        self.rows.len() > 2 && self.rows.windows(2).all(|pair| pair[1].line == pair[0].line + 2)
    }

    /// One for each line that splits and shows a number, and two if it shows nothing else.
    fn score(&self) -> usize {
        let split = self.rows.iter().filter(|row| row.cells.len() > 1 && row.has_number());
        split.map(|row| if row.has_word() { 1 } else { 2 }).sum()
    }
}
