//! What a model knows of the table that it was fitted on: its columns, and how they were prepared.

use std::io;

use serde_json::{Value, json};
use spanwood_core::Points;

use crate::archive::floats::Floats;
use crate::archive::{Archive, damaged, require};

/// Each list is empty, or has an entry for each column of the points.
#[derive(Debug, Clone, Default)]
pub struct Columns {
    /// Their names, where they had them.
    pub names: Vec<Option<String>>,
    /// Where they were in their file, from 0.
    pub positions: Vec<u32>,
    /// The number of columns in that file.
    pub file_width: usize,
    /// What was done to each before the fit.
    pub rules: Vec<Rule>,
    /// The name of the method that found the rules' scales.
    pub scale: Option<String>,
}

/// What is done to one column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rule {
    /// What a missing value becomes, which is NaN if it stays missing.
    pub fill: f64,
    /// What is then subtracted.
    pub centre: f64,
    /// What the rest is divided by.
    pub spread: f64,
}

impl Rule {
    /// The rule that changes nothing.
    pub const NONE: Self = Self { fill: f64::NAN, centre: 0.0, spread: 1.0 };

    /// A value, or what takes its place if it is missing.
    pub fn filled(&self, value: f64) -> f64 {
        if value.is_nan() { self.fill } else { value }
    }

    /// Rows with no value at all would pile up at the medians, and make a cluster of nothing.
    pub fn can_fill(mut row: impl Iterator<Item = f64>) -> bool {
        !row.all(f64::is_nan)
    }
}

impl Columns {
    /// Fills and scales a row.
    #[inline]
    pub fn prepare(&self, row: &mut [f64]) {
        if Rule::can_fill(row.iter().copied()) {
            for (value, rule) in row.iter_mut().zip(&self.rules) {
                *value = (rule.filled(*value) - rule.centre) / rule.spread;
            }
        }
    }

    /// The prepared rows of points on the host, one after another.
    pub fn prepared(&self, points: Points) -> Floats {
        Floats::of(points, 0..points.rows(), &|row| self.prepare(row))
    }

    /// A prepared value in its column's own units.
    pub fn restore(&self, column: usize, value: f64) -> f64 {
        self.rules.get(column).map_or(value, |rule| value.mul_add(rule.spread, rule.centre))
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
            let each = |part: fn(&Rule) -> f64| Vec::from_iter(self.rules.iter().map(part));
            archive.put_list("columns.fill", each(|rule| rule.fill));
            archive.put_list("columns.centre", each(|rule| rule.centre));
            archive.put_list("columns.spread", each(|rule| rule.spread));
        }
        self.scale.iter().for_each(|scale| archive.put_text("columns.scale", scale));
    }

    pub(super) fn take(archive: &mut Archive, count: usize) -> io::Result<Self> {
        let names = archive.optional_text::<Value>("columns.names")?.unwrap_or(json!([]));
        let mut columns = Self {
            names: serde_json::from_value(names).map_err(|_| damaged("its names are not text"))?,
            positions: archive.optional_list("columns.positions")?.unwrap_or_default(),
            file_width: archive.optional_text("columns.file_width")?.unwrap_or(0),
            rules: Vec::new(),
            scale: archive.optional_text("columns.scale")?,
        };
        let mut lengths = vec![columns.names.len(), columns.positions.len()];
        if let Some(fills) = archive.optional_list::<f64>("columns.fill")? {
            let centres = archive.list::<f64>("columns.centre")?;
            let spreads = archive.list::<f64>("columns.spread")?;
            lengths.push(fills.len().min(centres.len()).min(spreads.len()).max(1));
            let rule = |((fill, centre), spread)| Rule { fill, centre, spread };
            columns.rules = fills.into_iter().zip(centres).zip(spreads).map(rule).collect();
        }
        let is_sound =
            |rule: &Rule| !rule.fill.is_infinite() && rule.centre.is_finite() && rule.spread > 0.0;
        let is_within = |&at: &u32| (at as usize) < columns.file_width;
        let fits = lengths.iter().all(|&length| length == 0 || length == count)
            && columns.positions.iter().all(is_within);
        require(fits, "its columns are not those of its points")?;
        require(columns.rules.iter().all(is_sound), "a column's scale is out of range")?;
        Ok(columns)
    }
}
