//! Columns whose values are categories.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::cells::Cells;
use super::dictionary::Dictionary;
use super::text::cell::{self, Cell};
use super::texts::Texts;

/// The most categories of a column that the user has not called categorical.
pub const MOST_CATEGORIES: usize = 100;

/// The category of each row of a column.
#[derive(Clone, Debug)]
pub struct Categories {
    /// The distinct categories, ascending. That of a missing cell is empty.
    pub values: Vec<String>,
    /// Each row's position among them.
    pub codes: Vec<u32>,
}

impl Categories {
    /// Those of a column, unless it holds lists. The words in `missing` mark a missing cell.
    pub fn of(cells: &Cells, missing: &[String]) -> Option<Self> {
        Some(Encoder::of(&*cells.scalar_texts()?).finish(missing))
    }

    /// Each row's position among other categories, if its own is there. A number may be there with
    /// the other decimal mark.
    pub fn among(&self, known: &[String]) -> Vec<Option<u32>> {
        let exact: HashMap<_, _> = known.iter().zip(0..).collect();
        let respelled: HashMap<_, _> =
            known.iter().map(|k| with_decimal_point(k)).zip(0..).collect();
        let position = |value: &String| {
            exact.get(value).or_else(|| respelled.get(&with_decimal_point(value))).copied()
        };
        let of_values = Vec::from_iter(self.values.iter().map(position));
        self.codes.iter().map(|&code| of_values[code as usize]).collect()
    }
}

/// The cells of a column so far, with each distinct one held once.
#[derive(Default)]
pub struct Encoder {
    dictionary: Dictionary,
    codes: Vec<u32>,
}

impl Encoder {
    pub fn of(texts: &Texts) -> Self {
        let mut encoder = Self::default();
        texts.iter().for_each(|text| encoder.push(text));
        encoder
    }

    pub fn push(&mut self, text: &[u8]) {
        self.codes.push(self.dictionary.insert(text));
    }

    /// The number of distinct cells.
    pub fn distinct(&self) -> usize {
        self.dictionary.len()
    }

    pub fn rows(&self) -> usize {
        self.codes.len()
    }

    /// The memory that they take.
    pub fn bytes(&self) -> usize {
        self.dictionary.bytes() + 4 * self.rows()
    }

    /// Whether a cell occurs twice, on average.
    pub fn repeats(&self) -> bool {
        2 * self.distinct() <= self.codes.len()
    }

    /// The words in `missing` mark a missing cell, as the usual ones do.
    pub fn finish(mut self, missing: &[String]) -> Categories {
        let cells = self.dictionary.into_texts();
        let of_cells: Vec<String> = cells.iter().map(|cell| category(cell, missing)).collect();
        let mut values = of_cells.clone();
        values.sort_unstable();
        values.dedup();
        let code = |value| values.partition_point(|other| other < value) as u32;
        let codes: Vec<u32> = of_cells.iter().map(code).collect();
        self.codes.iter_mut().for_each(|code| *code = codes[*code as usize]);
        Categories { values, codes: self.codes }
    }
}

/// A cell's category, spelled alike whichever format or program wrote it.
fn category(bytes: &[u8], missing: &[String]) -> String {
    let text = cell::text(bytes);
    match (Cell::parse(text.as_bytes()), cell::truth(text.as_bytes())) {
        _ if missing.contains(&text) => String::new(),
        // Among categories, "None" is usually one of them.
        (cell, _) if cell.is_missing() && text != "None" => String::new(),
        (Cell::Number(_), _) => text.strip_suffix(".0").unwrap_or(&text).to_owned(),
        (_, Some(truth)) => truth.to_string(),
        _ => text.nfc().collect(),
    }
}

/// A category as a file with decimal points would give it. Categories keep their commas, since
/// `1,2` may as well be a list.
fn with_decimal_point(value: &str) -> String {
    match Cell::parse(value.as_bytes()) {
        Cell::CommaNumber(_) => category(value.replace(',', ".").as_bytes(), &[]),
        _ => value.to_owned(),
    }
}
