//! The numbers that were clustered, wherever they are held.

use std::collections::HashMap;

use crate::table::column::Column;

/// Rows of at least this many columns look like embeddings.
pub const MANY_COLUMNS: usize = 64;

/// A table of numbers with its columns.
pub struct Features<'a, F> {
    /// The number of rows.
    pub rows: usize,
    /// The columns.
    pub columns: &'a [Column],
    /// The number in a row and a column.
    pub value: F,
    /// If the columns are latitude and longitude, a whole turn in their unit.
    pub turn: Option<f64>,
}

impl<F> Features<'_, F> {
    /// The positions of the columns that are no parts of a vector. Those are named as `name[0]`,
    /// or are many with names that differ only in a final number.
    pub fn scalars(&self) -> Vec<usize> {
        let stem = |at: usize| {
            let name = self.columns[at].name.as_deref().unwrap_or_default();
            name.trim_end_matches(|letter: char| letter.is_ascii_digit())
        };
        let (all, mut alike) = (0..self.columns.len(), HashMap::<_, usize>::new());
        all.clone().for_each(|at| *alike.entry(stem(at)).or_default() += 1);
        let is_part = |name: &str| {
            let place = name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
            place.is_some_and(|(_, place)| place.parse::<usize>().is_ok())
        };
        all.filter(|&at| alike[stem(at)] < MANY_COLUMNS && !is_part(stem(at))).collect()
    }
}
