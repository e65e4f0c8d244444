//! The first lines of a text file, split by the separator that suits them best.

use super::cell::{self, Cell};
use super::dialect::Dialect;
use super::stream::Text;

/// Rarer separators come first: a file split by semicolons may well hold commas and spaces too.
const SEPARATORS: [u8; 4] = *b"\t;, ";

/// One line of the sample.
pub struct Row {
    pub line: u64,
    pub texts: Vec<String>,
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn new(line: u64, texts: Vec<String>) -> Self {
        let cells = texts.iter().map(|text| Cell::parse(text.as_bytes())).collect();
        Self { line, texts, cells }
    }

    pub fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| cell.is_number())
    }

    pub fn has_word(&self) -> bool {
        self.cells.contains(&Cell::Word)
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
        let present = SEPARATORS.into_iter().filter(|separator| text.head.contains(separator));
        let samples: Vec<Self> = present.map(|separator| Self::split(text, separator)).collect();
        let best = samples.iter().map(score).max().unwrap_or(0);
        let suited = samples.into_iter().find(|sample| 3 * score(sample) > 2 * best);
        suited.unwrap_or_else(|| Self::split(text, b','))
    }

    pub fn split(text: &Text, separator: u8) -> Self {
        let mut sample = Self { separator, rows: Vec::new(), comments: Vec::new() };
        for (record, line) in text.split_head(Dialect::new(separator)).records(1) {
            let row = Row::new(line, record.iter().map(cell::text).collect());
            if record.is_comment(separator) {
                sample.comments.push(row);
            } else if record.len() == 1 || !record.is_blank() {
                sample.rows.push(row);
            }
        }
        sample
    }

    /// One for each line that splits and shows a number, and two if it shows nothing else.
    fn score(&self) -> usize {
        let split = self.rows.iter().filter(|row| row.cells.len() > 1 && row.has_number());
        split.map(|row| if row.has_word() { 1 } else { 2 }).sum()
    }
}
