//! Where cells and records end.
//!
//! A quote at the start of a cell runs to the next quote that is not doubled, over separators and
//! line ends. Anywhere else it is a character like any other, as in `5" pipe`. In a plain list, so is one
//! that does not close at the end of a line.

use memchr::{memchr, memchr_iter, memchr3, memrchr};

/// A separator that is never in text, so that each line is one cell.
pub const NO_SEPARATOR: u8 = 0;

/// How a text is split.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// A space stands for any run of spaces and tabs.
    separator: u8,
    /// A tab if the separator is a space, and otherwise the separator again.
    alternative: u8,
    quoting: bool,
}

impl Dialect {
    /// The words of each line, for a format in which a quote means nothing.
    pub const WORDS: Self = Self { quoting: false, ..Self::new(b' ') };

    /// Each line whole.
    pub const LINES: Self = Self { quoting: false, ..Self::new(b'\n') };

    pub const fn new(separator: u8) -> Self {
        let alternative = if separator == b' ' { b'\t' } else { separator };
        Self { separator, alternative, quoting: true }
    }

    #[inline]
    pub fn is_spaced(self) -> bool {
        self.separator == b' '
    }

    pub fn is_list(self) -> bool {
        self.separator == NO_SEPARATOR
    }

    /// Whether the byte is passed over before a cell.
    #[inline]
    pub fn is_padding(self, byte: u8) -> bool {
        byte == b' ' || byte == b'\t' && self.separator != b'\t'
    }

    #[inline]
    pub fn ends_cell(self, byte: u8) -> bool {
        byte == self.separator || byte == self.alternative || byte == b'\n'
    }

    #[inline]
    pub fn cell_end(self, text: &[u8], from: usize) -> usize {
        memchr3(self.separator, self.alternative, b'\n', &text[from..])
            .map_or(text.len(), |at| from + at)
    }

    /// A bound on the cells in `text`.
    pub fn most_cells(self, text: &[u8]) -> usize {
        let count = |byte| memchr_iter(byte, text).count();
        count(b'\n') + count(self.separator) + if self.is_spaced() { count(b'\t') } else { 0 }
    }

    /// The place after the quotes of the cell that starts at `open`, or `open` if it has none.
    /// `None` if they are never closed.
    #[inline]
    pub fn close(self, text: &[u8], open: usize, in_comment: bool) -> Option<usize> {
        if text[open] != b'"' || !self.quoting {
            return Some(open);
        }
        if in_comment {
            let line_end = open + memchr(b'\n', &text[open..])?;
            return self.close(&text[..line_end], open, false).or(Some(open));
        }
        let mut at = open + 1;
        loop {
            at += memchr(b'"', &text[at..])? + 1;
            if text.get(at) != Some(&b'"') {
                let next = || text[at..].iter().find(|byte| !b" \t\r".contains(byte));
                let is_prose = self.is_list() && next().is_some_and(|&byte| byte != b'\n');
                return Some(if is_prose { open } else { at });
            }
            at += 1;
        }
    }

    /// The length of the whole records at the start of `text`.
    pub fn whole_records(self, text: &[u8]) -> usize {
        let (mut record, mut at) = (0, 0);
        loop {
            let quote = memchr(b'"', &text[at..]).map_or(text.len(), |found| at + found);
            record = memrchr(b'\n', &text[at..quote]).map_or(record, |found| at + found + 1);
            if quote == text.len() {
                return record;
            }
            let mut before = text[record..quote].iter().rev();
            let starts_cell = (before
                .find(|&&byte| self.ends_cell(byte) || !self.is_padding(byte)))
            .is_none_or(|&byte| self.ends_cell(byte));
            at = match starts_cell.then(|| self.close(text, quote, starts_comment(&text[record..])))
            {
                Some(Some(close)) => close.max(quote + 1),
                Some(None) => return record,
                None => quote + 1,
            };
        }
    }
}

/// Whether a record looks like a comment, which ends with its line whatever it quotes.
#[inline]
pub fn starts_comment(record: &[u8]) -> bool {
    matches!(record, [b'#' | b'%', b' ', ..])
}
