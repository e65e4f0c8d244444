//! Remembering where each row came from.

use crate::error::Place;

/// The line of every row, kept as the (row, line) that starts each unbroken run.
/// It is empty for a file that has no lines.
#[derive(Debug, Default)]
pub struct Lines(Vec<(usize, u64)>);

impl Lines {
    #[inline]
    pub fn push(&mut self, row: usize, line: u64) {
        if self.0.last().is_none_or(|&(first, at)| at + (row - first) as u64 != line) {
            self.0.push((row, line));
        }
    }

    /// The memory that they take.
    #[inline]
    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    /// The row's line, or else its number from 1.
    pub fn place(&self, file: &Place, row: usize) -> Place {
        let runs = self.0.partition_point(|&(first, _)| first <= row);
        match self.0[..runs].last() {
            Some(&(first, line)) => file.line(line + (row - first) as u64),
            None => file.row(row),
        }
    }
}
