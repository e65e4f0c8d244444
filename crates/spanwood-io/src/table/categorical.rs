//! Which columns of a file hold categories, found while it is read, and their one-hot encoding.

use super::Table;
use super::categories::{Encoder, MOST_CATEGORIES};
use super::choice::Chosen;
use super::column::{Column, Skip};
use super::numeric::check_size;
use super::text::cell::Cell;
use crate::error::Result;

/// The rows that tell whether a skipped column is worth a mention.
const SAMPLE: usize = 1000;
/// A column with more distinct numbers than this is taken for a measurement.
const MOST_NUMBERS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The user or a model says that it holds categories.
    Named,
    /// It is taken if it turns out to.
    Sought,
    /// It is not taken, but the user is told if it could be.
    Sampled,
}

/// A column that may hold categories.
pub struct Candidate {
    pub column: Column,
    role: Role,
    /// Absent once the column is ruled out.
    encoder: Option<Encoder>,
    distinct_numbers: usize,
}

impl Candidate {
    /// The named columns, and those of the clustered ones that `may_hold_words` or else
    /// `may_hold_numbers`, which are categories if there are only two.
    pub fn all(
        chosen: &Chosen,
        may_hold_words: impl Fn(&Column) -> bool,
        may_hold_numbers: impl Fn(&Column) -> bool,
    ) -> Vec<Self> {
        let role = |column: &Column| match chosen.finds_categories {
            true => (may_hold_words(column) || may_hold_numbers(column)).then_some(Role::Sought),
            false => (!chosen.clustered.by_name && may_hold_words(column)).then_some(Role::Sampled),
        };
        let named = chosen.categorical.iter().map(|column| (column, Role::Named));
        let others = chosen.clustered.columns.iter().filter_map(|c| Some((c, role(c)?)));
        let new = |(column, role): (&Column, Role)| Self {
            column: column.clone(),
            role,
            encoder: Some(Encoder::default()),
            distinct_numbers: 0,
        };
        named.chain(others).map(new).collect()
    }

    /// The most rows that it still needs.
    pub fn wanted(&self) -> usize {
        match (&self.encoder, self.role) {
            (None, _) => 0,
            (Some(encoder), Role::Sampled) => SAMPLE - encoder.rows(),
            _ => usize::MAX,
        }
    }

    /// Adds the next cell, if it is wanted.
    pub fn push(&mut self, text: &[u8]) {
        let is_wanted = self.wanted() > 0;
        let Some(encoder) = self.encoder.as_mut().filter(|_| is_wanted) else { return };
        let before = encoder.distinct();
        encoder.push(text);
        if self.role != Role::Named && encoder.distinct() > before {
            self.distinct_numbers += usize::from(Cell::parse(text).is_number());
            if before == MOST_CATEGORIES || self.distinct_numbers > MOST_NUMBERS {
                self.encoder = None;
            }
        }
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.encoder.as_ref().map_or(0, Encoder::bytes)
    }
}

impl Table {
    /// Moves the candidates that hold categories out of the numbers and the skipped columns.
    pub(super) fn with_categories(mut self, candidates: Vec<Candidate>) -> Result<Self> {
        for Candidate { column, role, encoder, .. } in candidates {
            let Some(encoder) = encoder.filter(|e| role == Role::Named || e.repeats()) else {
                continue;
            };
            let categories = encoder.finish(&self.missing);
            let present = categories.values.iter().filter(|value| !value.is_empty()).count();
            let is_text =
                categories.values.len() > 1 && self.skipped.contains(&(column.clone(), Skip::Text));
            let is_binary = present == 2 && self.columns.contains(&column);
            match role {
                Role::Named => self.categorical.push((column, categories)),
                Role::Sought if is_text || is_binary => self.categorical.push((column, categories)),
                Role::Sampled if is_text => self.skipped_categorical.push(column),
                _ => {}
            }
        }
        let is_left = |column: &Column| self.categorical.iter().all(|(taken, _)| taken != column);
        self.skipped.retain(|(column, _)| is_left(column));
        let left = Vec::from_iter((0..self.columns.len()).filter(|&at| is_left(&self.columns[at])));
        if left.len() < self.columns.len() {
            self.narrow(&left)?;
        }
        Ok(self)
    }

    /// Adds to the numbers an indicator, `column=category`, for each `known` category of each
    /// categorical column. A row with another category has 0 in all of them.
    pub fn one_hot(&mut self, known: &[&[String]]) -> Result<()> {
        let (rows, added) = (self.array.rows, known.iter().map(|known| known.len()).sum::<usize>());
        let width = self.array.width + added;
        if added == 0 {
            return Ok(());
        }
        check_size([rows, width], &self.file)?;
        self.file.reserve(8 * rows * (width + known.len()), format_args!("{added} categories"))?;
        let mut places = Vec::new();
        for ((column, categories), known) in self.categorical.iter().zip(known) {
            places.push((self.columns.len(), categories.among(known)));
            let name = |category| Some(format!("{}={category}", column.title()));
            self.columns
                .extend(known.iter().map(|k| Column { index: column.index, name: name(k) }));
        }
        self.array = self.array.widened(width, |row, out| {
            let ones =
                places.iter().filter_map(|(first, codes)| Some(first + codes[row]? as usize));
            ones.for_each(|at| out[at] = 1.0);
        });
        Ok(())
    }
}
