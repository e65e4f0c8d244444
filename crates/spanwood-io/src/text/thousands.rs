//! Thousands separators, which a spreadsheet saves with any cell that shows them.
//!
//! `1,234` is a whole number or a fraction, so they are read only where the first lines of the
//! file leave one choice of decimal mark.

use super::cell::{self, Cell, could_be_grouped};
use super::marks::Witness;
use crate::cells::Cells;
use crate::error::{Place, Remark};
use crate::texts::Texts;

const MARKS: [char; 2] = ['.', ','];

/// What is known of a file's way of writing long numbers.
pub struct Thousands {
    decimal: Option<char>,
    /// The first number that only the other cells gave its meaning, and that meaning.
    inferred: Option<(Witness, String)>,
    /// Some number showed by itself which mark separates thousands.
    is_proven: bool,
}

impl Thousands {
    /// `numbers` are those of the first lines.
    pub fn new<'a>(numbers: impl Iterator<Item = &'a str> + Clone) -> Self {
        let decimal = match MARKS.map(|mark| numbers.clone().all(|text| suits(text, mark))) {
            [true, false] => Some('.'),
            [false, true] => Some(','),
            _ => None,
        };
        Self { decimal, inferred: None, is_proven: false }
    }

    /// Whether the cell has a mark that is not the decimal one.
    #[inline]
    pub fn may_be_in(&self, cell: Cell, bytes: &[u8]) -> bool {
        match cell {
            Cell::Number(_) => self.decimal == Some(',') && bytes.contains(&b'.'),
            Cell::CommaNumber(_) => self.decimal == Some('.'),
            _ => cell == Cell::Grouped,
        }
    }

    /// The cell without its thousands separators, if it surely has any.
    fn plain(&self, bytes: &[u8]) -> Option<String> {
        let text = cell::text(bytes);
        match self.decimal {
            Some(decimal) => without(&text, decimal),
            None => without(&text, '.').filter(|_| !text.contains(MARKS)),
        }
    }

    /// The same for a cell that is clustered, which is remembered for [`doubt`](Self::doubt).
    pub fn remove(&mut self, bytes: &[u8], witness: impl Fn() -> Witness) -> Option<String> {
        let plain = self.plain(bytes)?;
        match (Cell::parse(bytes), self.decimal) {
            (Cell::Grouped, Some('.')) => self.is_proven |= bytes.contains(&b','),
            (Cell::Grouped, _) => self.is_proven |= bytes.contains(&b'.'),
            _ => drop(self.inferred.get_or_insert_with(|| (witness(), plain.clone()))),
        }
        Some(plain)
    }

    /// A column to keep as typed. Where `1.234` is no fraction, no output may take it for one.
    pub fn kept(&self, texts: Texts) -> Cells {
        let misleads = self.decimal == Some(',') && texts.iter().any(|text| text.contains(&b'.'));
        if misleads { Cells::Text(texts) } else { Cells::Verbatim(texts) }
    }

    /// A column to plot, without its thousands separators.
    pub fn plotted(&self, texts: &Texts) -> Cells {
        let mut all = Texts::default();
        for text in texts.iter() {
            let plain = self.may_be_in(Cell::parse(text), text).then(|| self.plain(text)).flatten();
            all.push(plain.as_ref().map_or(text, String::as_bytes));
        }
        Cells::Verbatim(all)
    }

    /// A warning, if the file might mix two decimal marks instead.
    pub fn doubt(&self, file: &Place) -> Option<Remark> {
        let (witness, plain) = self.inferred.as_ref().filter(|_| !self.is_proven)?;
        let mark = if self.decimal == Some('.') { "point" } else { "comma" };
        let text = format!("is read as {plain}, since other numbers have a decimal {mark}");
        Some(witness.remark(file, &text))
    }
}

/// Whether a number could have been written with that decimal mark.
fn suits(text: &str, decimal: char) -> bool {
    let is_plain = || Cell::parse(text.as_bytes()) != Cell::Grouped;
    let has_other = text.contains(|mark| MARKS.contains(&mark) && mark != decimal);
    !has_other && is_plain() || without(text, decimal).is_some()
}

/// A number without its thousands separators, if it has some and that decimal mark or none.
fn without(text: &str, decimal: char) -> Option<String> {
    let (whole, fraction) = text.split_at(text.find(decimal).unwrap_or(text.len()));
    let is_digit = |letter: char| letter.is_ascii_digit();
    let last_group = whole.chars().rev().take_while(|&letter| is_digit(letter)).count();
    let is_sound = could_be_grouped(whole) && last_group == 3;
    let kept = whole.chars().filter(|&letter| !cell::is_mark(letter));
    (is_sound && fraction.chars().skip(1).all(is_digit))
        .then(|| kept.collect::<String>() + fraction)
}
