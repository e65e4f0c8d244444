//! What a model knows of the table that it was fitted on: its columns, and how they were prepared.

use std::io;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spanwood_core::{Error, Points, Result};

use crate::PointsBuf;
use crate::archive::{Archive, damaged, require};

/// What a [`Model`](super::Model) knows of the table that it was fitted on.
///
/// Each list but `categorical` is empty, or has an entry for each column of the points.
#[derive(Debug, Clone, Default)]
pub struct Columns {
    /// Their names, where they had them.
    pub names: Vec<Option<String>>,
    /// Where they were in their file, from 0.
    pub positions: Vec<u32>,
    /// The number of columns in that file.
    pub file_width: usize,
    /// What was done to each before the fit.
    pub rules: Vec<ColumnRule>,
    /// The name of the method that found the rules' scales.
    pub scale: Option<String>,
    /// The table's columns of categories. Their indicators are the points' last columns, in order.
    pub categorical: Vec<CategoricalColumn>,
}

/// A column of a table that was one-hot encoded: the points have an indicator for each category,
/// which is 1 in its rows and 0 in the others before it is [prepared](Columns::prepare).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CategoricalColumn {
    /// Its name, if it had one.
    pub name: Option<String>,
    /// The categories, in the order of their indicators. The empty one is that of a missing cell.
    pub categories: Vec<String>,
}

/// How one of a model's [`Columns`] is filled and scaled.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ColumnRule {
    /// What a missing value becomes, which is NaN if it stays missing.
    pub fill: f64,
    /// What is then subtracted.
    pub centre: f64,
    /// What the rest is divided by.
    pub spread: f64,
}

impl ColumnRule {
    /// The rule that changes nothing.
    pub const NONE: Self = Self { fill: f64::NAN, centre: 0.0, spread: 1.0 };

    /// A value, or what takes its place if it is missing.
    pub fn filled(&self, value: f64) -> f64 {
        if value.is_nan() { self.fill } else { value }
    }

    /// Whether a row is filled, which it is unless every value is missing. Such rows would pile up
    /// at one point, and make a cluster of nothing.
    pub fn can_fill(mut row: impl Iterator<Item = f64>) -> bool {
        !row.all(f64::is_nan)
    }
}

impl Columns {
    /// Fills and scales a row.
    #[inline]
    pub fn prepare(&self, row: &mut [f64]) {
        if ColumnRule::can_fill(row.iter().copied()) {
            for (value, rule) in row.iter_mut().zip(&self.rules) {
                *value = (rule.filled(*value) - rule.centre) / rule.spread;
            }
        }
    }

    /// A copy of the points on the host, each row [prepared](Self::prepare).
    ///
    /// # Errors
    /// As [`PointsBuf::on_host`].
    pub fn prepared(&self, points: Points) -> Result<PointsBuf> {
        PointsBuf::mapped(points, &|row| self.prepare(row))
    }

    /// A prepared value in its column's own units.
    pub fn restore(&self, column: usize, value: f64) -> f64 {
        self.rules.get(column).map_or(value, |rule| value.mul_add(rule.spread, rule.centre))
    }

    /// The number of the points' columns that are indicators of categories.
    pub fn indicators(&self) -> usize {
        self.categorical.iter().map(|column| column.categories.len()).sum()
    }

    /// The earliest version of the format that holds them.
    pub(super) fn version(&self) -> u64 {
        if self.categorical.is_empty() { 1 } else { 3 }
    }

    pub(super) fn put<'a>(&'a self, archive: &mut Archive<'a>) {
        if !self.names.is_empty() {
            archive.put_text("columns.names", json!(self.names));
        }
        if !self.positions.is_empty() {
            archive.put_list("columns.positions", &self.positions);
            archive.put_text("columns.file_width", self.file_width);
        }
        if !self.rules.is_empty() {
            let each = |part: fn(&ColumnRule) -> f64| Vec::from_iter(self.rules.iter().map(part));
            archive.put_list("columns.fill", each(|rule| rule.fill));
            archive.put_list("columns.centre", each(|rule| rule.centre));
            archive.put_list("columns.spread", each(|rule| rule.spread));
        }
        self.scale.iter().for_each(|scale| archive.put_text("columns.scale", scale));
        if !self.categorical.is_empty() {
            archive.put_text("columns.categorical", json!(self.categorical));
        }
    }

    pub(super) fn take(archive: &mut Archive) -> io::Result<Self> {
        let names = archive.optional_text::<Value>("columns.names")?.unwrap_or(json!([]));
        let categorical = archive.optional_text("columns.categorical")?.unwrap_or(json!([]));
        let mut columns = Self {
            names: serde_json::from_value(names).map_err(|_| damaged("its names are not text"))?,
            positions: archive.optional_list("columns.positions")?.unwrap_or_default(),
            file_width: archive.optional_text("columns.file_width")?.unwrap_or(0),
            rules: Vec::new(),
            scale: archive.optional_text("columns.scale")?,
            categorical: serde_json::from_value(categorical)
                .map_err(|_| damaged("its categories are not lists of text"))?,
        };
        if let Some(fills) = archive.optional_list::<f64>("columns.fill")? {
            let centres = archive.list::<f64>("columns.centre")?;
            let spreads = archive.list::<f64>("columns.spread")?;
            let is_even = !fills.is_empty() && [centres.len(), spreads.len()] == [fills.len(); 2];
            require(is_even, "its columns are not those of its points")?;
            let rule = |((fill, centre), spread)| ColumnRule { fill, centre, spread };
            columns.rules = fills.into_iter().zip(centres).zip(spreads).map(rule).collect();
        }
        Ok(columns)
    }

    /// Refuses columns that points of that width cannot have.
    pub(super) fn check(&self, width: usize) -> Result<()> {
        let is_sound = |rule: &ColumnRule| {
            !rule.fill.is_infinite() && rule.centre.is_finite() && rule.spread > 0.0
        };
        let lengths = [self.names.len(), self.positions.len(), self.rules.len()];
        let fits = lengths.iter().all(|&length| length == 0 || length == width)
            && self.positions.iter().all(|&at| (at as usize) < self.file_width)
            && self.categorical.iter().all(|column| !column.categories.is_empty())
            && self.indicators() <= width;
        let reason = match (fits, self.rules.iter().all(is_sound)) {
            (false, _) => "its columns are not those of its points",
            (_, false) => "a column's scale is out of range",
            _ => return Ok(()),
        };
        Err(Error::shape(reason.to_owned()))
    }
}
