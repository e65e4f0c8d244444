//! Splitting whole records into cells, and reading the numbers among them on the way.
//!
//! A number is parsed straight from the text, which also finds its end. Nothing here depends on
//! the text before the block, so blocks are split on all the threads at once. The `csv` crate
//! is not used: its reader alone takes most of the time allowed for a large table.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr3};

use super::cell::Cell;
use super::dialect::{Dialect, starts_comment};
use super::json::Json;
use super::record::{Record, Span, Value};
use super::vector;

/// How a text is split, besides its separator.
#[derive(Default)]
pub struct Syntax {
    /// Set if each line is JSON, whatever the separator.
    pub json: Option<Json>,
    /// Further words for a missing value.
    pub missing: Vec<String>,
    /// Whether a blank line yields a record.
    pub keeps_blank_lines: bool,
}

/// Lines of text that end outside quotes, with a line end.
#[derive(Default)]
pub struct Block {
    pub text: Vec<u8>,
    cells: Vec<Span>,
    vectors: Vec<f64>,
    /// For each record, the end of its cells, the lines above it in the block, and `is_data`.
    records: Vec<(u32, u32, bool)>,
    /// The lines that were split.
    pub lines: u32,
    /// About the memory that the block takes once it is split.
    pub bytes: usize,
    /// Why the line after those cannot be split.
    pub fault: Option<String>,
    /// The first key of an object that is no column, and the lines above it.
    pub stray_key: Option<(u32, String)>,
}

impl Block {
    /// The records, each with its line.
    pub fn records(&self, first_line: u64) -> impl Iterator<Item = (Record<'_>, u64)> {
        let mut start = 0;
        self.records.iter().map(move |&(end, above, is_data)| {
            let cells = &self.cells[std::mem::replace(&mut start, end as usize)..end as usize];
            let record = Record { text: &self.text, cells, vectors: &self.vectors, is_data };
            (record, first_line + u64::from(above))
        })
    }

    /// Sets `bytes`.
    pub fn measure(&mut self, dialect: Dialect, syntax: &Syntax) {
        let cells = match &syntax.json {
            Some(json) => json.width * memchr_iter(b'\n', &self.text).count(),
            None => dialect.most_cells(&self.text),
        };
        self.bytes = 3 * self.text.len() + size_of::<Span>() * cells;
    }

    pub fn split(&mut self, dialect: Dialect, syntax: &Syntax) {
        self.cells.clear();
        self.vectors.clear();
        self.records.clear();
        (self.lines, self.fault, self.stray_key) = (0, None, None);
        let mut at = 0;
        while at < self.text.len() {
            let (first, line, is_quoted) = (self.cells.len(), self.lines, self.text[at] == b'"');
            let end = match &syntax.json {
                Some(json) => self.split_json(at, json),
                None => {
                    self.split_record(at, dialect).ok_or_else(|| "a quote is never closed".into())
                }
            };
            let end = match end {
                Ok(end) => end,
                Err(fault) => return (self.lines, self.fault) = (line, Some(fault)),
            };
            // A lone empty cell in quotes is how pandas marks a missing value.
            if self.cells.len() - first <= 1
                && !is_quoted
                && self.text[at..end].trim_ascii().is_empty()
            {
                self.cells.truncate(first);
            }
            // A spreadsheet quotes a comment that holds a comma, and pads it with empty cells.
            let is_data = syntax.json.as_ref().is_some_and(|json| json.names.is_some())
                || is_quoted
                    && self.cells[first..]
                        .iter()
                        .skip(1)
                        .any(|cell| !cell.of(&self.text).is_empty());
            if self.cells.len() > first || syntax.keeps_blank_lines {
                self.records.push((self.cells.len() as u32, line, is_data));
            }
            (at, self.lines) = (end + 1, self.lines + 1);
        }
        for word in &syntax.missing {
            let cells = self.cells.iter_mut().filter(|cell| cell.of(&self.text) == word.as_bytes());
            cells.for_each(|cell| cell.value = Value::Read(Cell::NonFinite(f64::NAN)));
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
            if end > at && dialect.ends_cell(self.text[end]) {
                self.cells.push(Span::new(at..end, value));
            } else {
                end = self.split_text(at, in_comment, dialect)?;
            }
            if self.text[end] == b'\n' {
                return Some(end);
            }
            at = end + 1;
        }
    }

    /// Adds the cell that starts here and is more than a plain number, and returns its end.
    fn split_text(&mut self, at: usize, in_comment: bool, dialect: Dialect) -> Option<usize> {
        // The separators inside a vector are its own, even with no quotes around it.
        if self.text[at] == b'['
            && let inside = at + self.text[at..].iter().take_while(|&&byte| byte == b'[').count()
            && let close = inside + memchr3(b'[', b']', b'\n', &self.text[inside..])?
            && self.text[close] == b']'
            && memchr(b'"', &self.text[at..close]).is_none()
        {
            let end = dialect.cell_end(&self.text, close);
            if self.push(at..at + self.text[at..end].trim_ascii_end().len()) {
                return Some(end);
            }
            self.cells.pop();
        }
        let close =
            dialect.close(&self.text, at, in_comment).or(dialect.is_list().then_some(at))?;
        let end = dialect.cell_end(&self.text, close);
        let last = close + self.text[close..end].trim_ascii_end().len();
        if close == at {
            self.push(at..last);
            return Some(end);
        }
        self.lines += memchr_iter(b'\n', &self.text[at..close]).count() as u32;
        // What follows each further quote moves left over it.
        let mut to = at + 1 + memchr(b'"', &self.text[at + 1..])?;
        let mut from = to;
        while from < last {
            from += usize::from(from < close && self.text[from] == b'"');
            if from < last {
                self.text[to] = self.text[from];
                (from, to) = (from + 1, to + 1);
            }
        }
        self.push(at + 1..to);
        Some(end)
    }

    /// Adds a cell, and says if it is a vector. It is read now if it starts like one, or a number.
    fn push(&mut self, place: Range<usize>) -> bool {
        let (cell, start) = (self.text[place.clone()].trim_ascii(), self.vectors.len() as u32);
        let value = match vector::parse(cell, &mut self.vectors) {
            Some(Cell::Vector) => Value::Vector(start, self.vectors.len() as u32),
            Some(missing) => Value::Read(missing),
            None if matches!(cell, [b'0'..=b'9' | b'-', ..]) => Value::Read(Cell::parse(cell)),
            None => Value::Unread,
        };
        self.cells.push(Span::new(place, value));
        matches!(value, Value::Vector(..))
    }

    /// Adds the values in the line of JSON that starts here, and returns the place of its end.
    fn split_json(&mut self, at: usize, json: &Json) -> Result<usize, String> {
        let end = memchr(b'\n', &self.text[at..]).map_or(self.text.len(), |length| at + length);
        if self.text[at..end].trim_ascii().is_empty() {
            return Ok(end);
        }
        let (values, stray_key) = json.split(&mut self.text[at..end])?;
        self.stray_key = self.stray_key.take().or(stray_key.map(|key| (self.lines, key)));
        for mut place in values.into_iter().map(|value| at + value.start..at + value.end) {
            let is_string = self.text[place.clone()].starts_with(b"\"");
            if is_string && self.text[place.clone()].contains(&b'\\') {
                let text = serde_json::from_slice::<String>(&self.text[place.clone()]);
                let text = text.map_err(|cause| format!("a string is not valid JSON: {cause}"))?;
                place.end = place.start + text.len();
                self.text[place.clone()].copy_from_slice(text.as_bytes());
            } else if is_string {
                place = place.start + 1..place.end - 1;
            }
            self.push(place);
            // In an object, a string of digits is text.
            if let Some(cell) = self.cells.last_mut().filter(|_| is_string && !json.keys.is_empty())
                && Cell::parse(cell.of(&self.text)).is_number()
            {
                cell.value = Value::Read(Cell::Word);
            }
        }
        Ok(end)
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
