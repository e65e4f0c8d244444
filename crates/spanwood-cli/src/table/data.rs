//! A table that is ready for a job, and the results that are given in its terms.

use std::f64::consts::TAU;

use spanwood::{Columns, Error, Model, Points};
use spanwood_io::{Array, Cells, Column, Features, Output, Sheet, Table, Values};

use super::gaps::{Gaps, Missing};
use super::preparation::Scale;
use crate::Result;
use crate::distance::EARTH_RADIUS;
use crate::engine::Engine;
use crate::plot::Plot;
use crate::report::{self, Report, counted};
use crate::terminal::{self, Bar};

/// What becomes of the numbers as they were read, once they are filled and scaled.
#[derive(Clone, Copy)]
pub enum Originals {
    /// An output quotes them, which takes a second array.
    Held,
    Dropped,
}

impl Originals {
    pub fn held_if(are_quoted: bool) -> Self {
        if are_quoted { Self::Held } else { Self::Dropped }
    }
}

/// A table, ready for a job.
pub struct Data {
    /// Its numbers are as they were read only if the [`Originals`] are held.
    pub table: Table,
    pub preparation: Columns,
    /// Whether that came from a model.
    pub is_saved: bool,
    /// Whether the columns are latitude and longitude.
    pub are_angles: bool,
    /// Absent if they are the table's own numbers.
    prepared: Option<Array>,
    gaps: Gaps,
}

impl Data {
    pub(super) fn new(
        mut table: Table,
        gaps: Gaps,
        preparation: Columns,
        are_angles: bool,
        originals: Originals,
    ) -> Self {
        let (prepare, mut prepared) = (|row: &mut [f64]| preparation.prepare(row), None);
        match originals {
            _ if preparation.rules.is_empty() => {}
            Originals::Dropped => table.array.change_rows(prepare),
            Originals::Held => prepared = Some(table.array.map_rows(prepare)),
        }
        Self { table, preparation, is_saved: false, are_angles, prepared, gaps }
    }

    /// Notes that the preparation came from a model.
    pub(super) fn by_a_model(self) -> Self {
        Self { is_saved: true, ..self }
    }

    /// Frees the numbers as they were read, once no output needs them.
    pub fn drop_originals(&mut self) {
        if let Some(prepared) = self.prepared.take() {
            self.table.array = prepared;
        }
    }

    /// Does the `load`, says what is doubtful in the table, and refuses what cannot be plotted.
    pub fn ready(
        engine: &Engine,
        load: impl FnOnce() -> spanwood_io::Result<Self> + Send,
    ) -> Result<Self> {
        let data = Bar::during("reading", |_| engine.install(load))??;
        terminal::warn(&data.table.warnings);
        Plot::check(&data).map(|()| data)
    }

    /// Refuses an output that cannot hold the kept columns.
    pub fn check_kept(&self, output: &Output) -> spanwood_io::Result<()> {
        let mut kept = self.table.kept.iter();
        kept.try_for_each(|(column, cells)| Sheet::check(output, &column.title(), cells))
    }

    /// Writes a model of this table, with what `predict` needs to treat another alike.
    /// Returns a line for the summary.
    pub fn save(&self, model: Model, output: &Output) -> Result<String> {
        let model = model.with_columns(self.preparation.clone())?;
        output.write(|out| model.write(out))?;
        Ok(output.place().to_string())
    }

    /// The numbers that the job sees.
    pub fn array(&self) -> &Array {
        self.prepared.as_ref().unwrap_or(&self.table.array)
    }

    /// The same, with their columns.
    pub fn features(&self) -> Features<'_, impl Fn(usize, usize) -> f64 + Sync> {
        let (array, turn) = (self.array(), self.are_angles.then_some(TAU));
        let value = |row, column| array.get(row, column);
        Features { rows: array.rows, columns: &self.table.columns, value, turn }
    }

    /// The columns of numbers, whose values are as they were read if those were held.
    pub fn originals(&self) -> Features<'_, impl Fn(usize, usize) -> f64 + Sync> {
        let (array, columns) = (&self.table.array, self.numeric_columns());
        let turn = self.are_angles.then(|| if self.are_degrees() { 360.0 } else { TAU });
        Features { rows: array.rows, columns, value: |row, column| array.get(row, column), turn }
    }

    /// The columns before the indicators of any categories.
    fn numeric_columns(&self) -> &[Column] {
        &self.table.columns[..self.table.columns.len() - self.preparation.indicators()]
    }

    /// The only scale that angles take is that from degrees.
    fn are_degrees(&self) -> bool {
        self.are_angles && self.preparation.scale.is_some()
    }

    pub fn points(&self) -> Result<Points<'_>> {
        let array = self.array();
        let shape = [array.rows, array.width];
        let points = match &array.values {
            Values::F32(values) => Points::strided(values.as_slice(), shape, array.strides()),
            Values::F64(values) => Points::strided(values.as_slice(), shape, array.strides()),
        };
        Ok(points.map_err(|cause| self.table.file.error(cause))?)
    }

    /// The rows that have no missing or infinite value.
    pub fn finite_rows(&self) -> Vec<usize> {
        let array = self.array();
        (0..array.rows).filter(|&row| array.row(row).all(f64::is_finite)).collect()
    }

    /// Runs a job on some of the rows, which ascend. Its error is [located](Self::locate).
    pub fn with_rows<T>(
        &self,
        rows: &[usize],
        job: impl FnOnce(Points) -> Result<T, Error>,
    ) -> Result<T> {
        let array = self.array();
        let values = || rows.iter().flat_map(|&row| array.row(row));
        let (singles, doubles): (Vec<f32>, Vec<f64>);
        let points = if rows.len() == array.rows {
            self.points()?
        } else if array.is_single() {
            singles = values().map(|value| value as f32).collect();
            Points::new(&singles, array.width)?
        } else {
            doubles = values().collect();
            Points::new(&doubles, array.width)?
        };
        job(points).map_err(|error| self.locate(error, |at| rows[at]))
    }

    /// Gives a job's error the place in the file of its row, if it has one. The job saw `rows`.
    pub fn locate(
        &self,
        error: Error,
        rows: impl Fn(usize) -> usize,
    ) -> Box<dyn std::error::Error> {
        match error {
            Error::ZeroVector { row, .. } => {
                let cause = "a row of zeros has no direction; remove it or use --metric euclidean";
                self.table.place(rows(row)).error(cause).into()
            }
            Error::HugeValue { row, .. } => {
                let cause = "a value is over 1e300 times the distances between the other rows; \
                             if it stands for a missing value, write NaN";
                self.table.place(rows(row)).error(cause).into()
            }
            other => other.into(),
        }
    }

    /// A point for each cluster, given the `value` of a cluster in a column.
    pub fn coordinates(&self, clusters: usize, value: impl Fn(usize, usize) -> f64) -> Sheet {
        let mut sheet = Sheet::labelled(clusters);
        for (at, column) in self.table.columns.iter().enumerate() {
            let values = (0..clusters).map(|cluster| value(cluster, at));
            sheet.push(column.title(), Cells::Real(values.collect()));
        }
        sheet
    }

    /// The centres that a job found, in the units of the input.
    pub fn centres(&self, centres: &[f64]) -> Sheet {
        let width = self.array().width;
        let value = |cluster, at| self.preparation.restore(at, centres[cluster * width + at]);
        self.coordinates(centres.len() / width, value)
    }

    /// The columns with missing cells, each with its count, if there are any.
    pub fn gaps(&self) -> Option<String> {
        self.gaps.by_column(&self.table.columns)
    }

    /// Whether `--scale` is worth suggesting, and the suggestion.
    pub fn could_be_scaled(&self) -> (bool, &'static str) {
        let applies = self.array().width > 1 && self.preparation.scale.is_none();
        (applies, "--scale standard, if the units differ")
    }

    /// Moves the kept columns to the right of a result.
    pub fn move_kept(&mut self, sheet: &mut Sheet) {
        self.table.kept.drain(..).for_each(|(column, cells)| sheet.push(column.title(), cells));
    }

    /// Starts a summary with what was read and how it was prepared.
    pub fn report(&self) -> Report {
        let Table { array, categorical, skipped, skipped_categorical, kept, .. } = &self.table;
        let categorical = Vec::from_iter(categorical.iter().map(|(column, _)| column.clone()));
        let columns = &[self.numeric_columns(), &categorical].concat();
        let mut report = Report::default();
        let size =
            format!("{} of {}", counted(array.rows, "row"), counted(columns.len(), "column"));
        report.line("used", format!("{size}: {}", Column::list(columns)));
        if !categorical.is_empty() {
            let count = self.preparation.indicators();
            let columns = report::columns(&categorical);
            report.line(
                "one-hot",
                format!("{count} categories of {columns}; two that differ are 1 apart"),
            );
        }
        let mut skipped = skipped.clone();
        skipped.sort_by_key(|&(_, reason)| reason);
        for alike in skipped.chunk_by(|a, b| a.1 == b.1) {
            let columns: Vec<_> = alike.iter().map(|(column, _)| column.clone()).collect();
            report.line("skipped", format!("{} ({})", report::columns(&columns), alike[0].1));
        }
        let suits_categories = !self.are_angles && !self.table.has_embedding();
        if !skipped_categorical.is_empty() && !self.is_saved && suits_categories {
            let columns = report::columns(skipped_categorical);
            report.line("", format!("--categorical '*' would use the categories in {columns}"));
        }
        if let Some(both) =
            super::places::named(&self.table).filter(|_| !self.is_saved && !self.are_angles)
        {
            let columns = report::columns(&both.map(|at| self.table.columns[at].clone()));
            let offer = "hdbscan, dbscan and neighbors measure those with --metric haversine";
            report.line("places", format!("{columns} look like places; {offer}"));
        }
        if !kept.is_empty() {
            let columns: Vec<_> = kept.iter().map(|(column, _)| column.clone()).collect();
            report.line("kept", report::columns(&columns));
        }
        if let Some(counts) = self.gaps() {
            let outcome = match (self.gaps.policy, self.is_saved) {
                (Missing::Median, false) => "filled with each column's median",
                (Missing::Median, true) => "filled with the model's medians",
                (_, false) => "--missing median would fill them",
                (_, true) => "--missing median, in the fit, would fill them",
            };
            report.line("gaps", format!("{counts}; {outcome}"));
        }
        if self.are_angles {
            let unit = if self.are_degrees() { "degrees" } else { "radians" };
            let source = if self.is_saved { ", as in the fit" } else { "" };
            report.line("places", format!("latitude and longitude in {unit}{source}"));
            let earth = EARTH_RADIUS / 1000.0;
            report.line("", format!("distances are in radians; on the Earth, 1 is {earth:.0} km"));
        } else if let Some(scale) = &self.preparation.scale
            && !self.numeric_columns().is_empty()
        {
            report.line("scaled", Scale::description(scale, self.is_saved));
        }
        report
    }
}
