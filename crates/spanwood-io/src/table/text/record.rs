//! The cells of one record.

use std::ops::{Index, Range};

use super::cell::Cell;
use crate::error::{Place, Result, quoted};

/// What is known of a cell once it has been split off.
#[derive(Clone, Copy)]
pub enum Value {
    /// It holds a few digits and nothing else.
    Digits(u32),
    Read(Cell),
    /// This range of the numbers in its block's vectors.
    Vector(u32, u32),
    Unread,
}

/// A cell's place in its block, without quotes or padding.
#[derive(Clone, Copy)]
pub struct Span {
    start: u32,
    end: u32,
    pub value: Value,
}

impl Span {
    #[inline]
    pub fn new(place: Range<usize>, value: Value) -> Self {
        Self { start: place.start as u32, end: place.end as u32, value }
    }

    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }
}

/// The cells of a line, or none if it is blank. Indexing gives a cell's bytes.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) text: &'a [u8],
    pub(super) cells: &'a [Span],
    pub(super) vectors: &'a [f64],
    /// It is data whatever its first cell starts with, as that is quoted or is a JSON value.
    pub is_data: bool,
}

impl Index<usize> for Record<'_> {
    type Output = [u8];

    #[inline]
    fn index(&self, at: usize) -> &[u8] {
        self.cells[at].of(self.text)
    }
}

impl Record<'_> {
    #[inline]
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|at| &self[at])
    }

    /// The meaning of a cell.
    #[inline(always)]
    pub fn cell(&self, at: usize) -> Cell {
        match self.cells[at].value {
            Value::Digits(value) => Cell::Number(value.into()),
            Value::Read(cell) => cell,
            Value::Vector(..) => Cell::Vector,
            Value::Unread => Cell::parse(&self[at]),
        }
    }

    /// The numbers of a cell that is a vector, unless that was cut short.
    pub fn vector(&self, at: usize) -> &[f64] {
        match self.cells[at].value {
            Value::Vector(start, end) => &self.vectors[start as usize..end as usize],
            _ => &[],
        }
    }

    /// The value of a cell that holds only digits, if it fits.
    #[inline]
    pub fn digits(&self, at: usize) -> Option<u64> {
        match self.cells[at].value {
            Value::Digits(value) => Some(value.into()),
            _ => super::cell::digits(&self[at]),
        }
    }

    /// Whether no cell holds anything.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(|cell| cell.start == cell.end)
    }

    /// Whether the line is a comment. A bare `#` is not enough: `#N/A`, `#ff0000` and `#,x,y` are
    /// not.
    #[inline]
    pub fn is_comment(&self, separator: u8) -> bool {
        let is_alone = self.len() == 1 || separator == b' ';
        match &self[0] {
            _ if self.is_data => false,
            [b'#'] => is_alone,
            [b'#', b' ', ..] => true,
            // A spreadsheet shows a number that is too wide as a row of these.
            cell @ [b'#', b'#', ..] => is_alone || cell.iter().any(|&byte| byte != b'#'),
            _ => false,
        }
    }

    /// Refuses a ragged row. Empty cells beyond the last column do no harm.
    #[inline]
    pub fn check_width(&self, width: usize, line: u64, file: &Place) -> Result<()> {
        let cells = self.len();
        if cells == width || cells > width && self.iter().skip(width).all(<[u8]>::is_empty) {
            return Ok(());
        }
        let noun = if cells == 1 { "cell" } else { "cells" };
        Err(file.line(line).error(format!(
            "found {cells} {noun} where the other rows have {width}; the line starts with {}",
            quoted(&self[0])
        )))
    }
}
