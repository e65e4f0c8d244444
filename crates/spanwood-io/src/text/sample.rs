//! The first lines of a text file, split by the separator that suits them best.

use std::io::{self, BufRead};

use csv::ByteRecord;

use super::cell::{self, Cell};
use super::records::{Records, is_comment, is_empty};
use crate::error::Place;

/// How many lines, besides comments and blank ones, decide the layout.
const LINES: usize = 200;

/// Rarer separators come first: a file split by semicolons may well hold commas and spaces too.
const SEPARATORS: [u8; 4] = *b"\t;, ";

/// Takes the lines that decide the layout.
pub fn head(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut lines = 0;
    while lines < LINES {
        let start = head.len();
        if reader.read_until(b'\n', &mut head)? == 0 {
            break;
        }
        lines += usize::from(!matches!(head[start], b'#' | b'\n'));
    }
    Ok(head)
}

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
    /// Splits `head` by the first separator that frees about as many numbers as any other.
    pub fn new(head: &[u8], file: &Place) -> Self {
        let present = SEPARATORS.into_iter().filter(|separator| head.contains(separator));
        let samples: Vec<Self> = present.map(|by| Self::split(head, by, file)).collect();
        let best = samples.iter().map(Self::score).max().unwrap_or(0);
        let suited = samples.into_iter().find(|sample| 3 * sample.score() > 2 * best);
        suited.unwrap_or_else(|| Self::split(head, b',', file))
    }

    fn split(head: &[u8], separator: u8, file: &Place) -> Self {
        let mut sample = Self { separator, rows: Vec::new(), comments: Vec::new() };
        let mut records = Records::new(head, separator, file);
        let mut record = ByteRecord::new();
        // The head may end inside quotes. If the file does too, reading it all will say so.
        while let Ok(Some(line)) = records.next(&mut record) {
            let row = Row::new(line, record.iter().map(cell::text).collect());
            if is_comment(&record, separator) {
                sample.comments.push(row);
            } else if record.len() == 1 || !is_empty(&record) {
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
