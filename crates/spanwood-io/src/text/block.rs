//! Splitting whole records into cells, and reading the numbers among them on the way.
//!
//! A number is parsed straight from the text, which also finds its end. Nothing here depends on
//! the text before the block, so blocks are split on all the threads at once.

use super::cell::Cell;
use super::dialect::{Dialect, starts_comment};
use super::record::{Record, Span, Value};

/// Lines of text that end outside quotes, with a line end.
#[derive(Default)]
pub struct Block {
    pub text: Vec<u8>,
    cells: Vec<Span>,
    /// For each record, the end of its cells, and the lines above it in the block.
    records: Vec<(u32, u32)>,
    /// The lines that were split.
    pub lines: u32,
    /// About the memory that the block takes once it is split.
    pub bytes: usize,
    /// Whether a quote that is never closed comes after those lines.
    pub is_cut_short: bool,
}

impl Block {
    /// The records, each with its line. Blank lines yield none.
    pub fn records(&self, first_line: u64) -> impl Iterator<Item = (Record<'_>, u64)> {
        let mut start = 0;
        self.records.iter().map(move |&(end, above)| {
            let cells = &self.cells[std::mem::replace(&mut start, end as usize)..end as usize];
            (Record::new(&self.text, cells), first_line + u64::from(above))
        })
    }

    /// Sets `bytes`.
    pub fn measure(&mut self, dialect: Dialect) {
        self.bytes = self.text.len() + size_of::<Span>() * dialect.most_cells(&self.text);
    }

    pub fn split(&mut self, dialect: Dialect) {
        self.cells.clear();
        self.records.clear();
        (self.lines, self.is_cut_short) = (0, false);
        let mut at = 0;
        while at < self.text.len() {
            let (first, line) = (self.cells.len(), self.lines);
            let Some(end) = self.split_record(at, dialect) else {
                (self.lines, self.is_cut_short) = (line, true);
                return;
            };
            // A lone empty cell in quotes is how pandas marks a missing value.
            if self.cells.len() - first <= 1 && self.text[at..end].trim_ascii().is_empty() {
                self.cells.truncate(first);
            } else {
                self.records.push((self.cells.len() as u32, line));
            }
            (at, self.lines) = (end + 1, self.lines + 1);
        }
    }

    /// Adds the cells of the record that starts here, and returns the place of its line end.
    #[inline]
    fn split_record(&mut self, mut at: usize, dialect: Dialect) -> Option<usize> {
        let in_comment = starts_comment(&self.text[at..]);
        loop {
            while dialect.is_padding(self.text[at]) {
                at += 1;
            }
            if dialect.is_spaced() && self.text[at] == b'\n' {
                return Some(at);
            }
            let (value, mut end) = number(&self.text, at);
            let cell = if end > at && dialect.ends_cell(self.text[end]) {
                Span::new(at..end, value)
            } else {
                let last;
                (last, end) = self.unquote(at, in_comment, dialect)?;
                Span::of_text(&self.text, at..last)
            };
            self.cells.push(cell);
            if self.text[end] == b'\n' {
                return Some(end);
            }
            at = end + 1;
        }
    }

    /// Takes the quotes out of the cell that starts here, in place. Returns the end of what is
    /// left, and the end of the cell in the text.
    fn unquote(&mut self, at: usize, in_comment: bool, dialect: Dialect) -> Option<(usize, usize)> {
        let close = dialect.close(&self.text, at, in_comment)?;
        let end = dialect.cell_end(&self.text, close);
        if close == at {
            return Some((end, end));
        }
        let (mut from, mut to) = (at + 1, at);
        while from < end {
            from += usize::from(from < close && self.text[from] == b'"');
            if from < end {
                self.lines += u32::from(self.text[from] == b'\n');
                self.text[to] = self.text[from];
                (from, to) = (from + 1, to + 1);
            }
        }
        Some((to, end))
    }
}

/// The finite number that starts here, and where it ends. If there is none, it ends here.
#[inline]
fn number(text: &[u8], at: usize) -> (Value, usize) {
    if let Some(&[word @ .., ninth]) = text[at..].first_chunk::<9>() {
        // Eight bytes at a time: a digit, and only a digit, is left below 10.
        const EACH: u64 = u64::MAX / 255;
        let digits = u64::from_le_bytes(word) ^ (EACH * 0x30);
        let others = (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
        let count = others.trailing_zeros() as usize / 8;
        let next = word.get(count).unwrap_or(&ninth);
        if count > 0 && !matches!(next, b'.' | b'e' | b'E' | b'0'..=b'9') {
            let ones = digits << (64 - 8 * count);
            let tens = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
            let myriads = (tens * 100 + (tens >> 16)) & 0x0000_ffff_0000_ffff;
            return (
                Value::Digits((myriads.wrapping_mul(10_000) + (myriads >> 32)) as u32),
                at + count,
            );
        }
    }
    match fast_float2::parse_partial::<f64, _>(&text[at..]) {
        Ok((value, length)) if value.is_finite() => (Value::Read(Cell::Number(value)), at + length),
        _ => (Value::Unread, at),
    }
}
