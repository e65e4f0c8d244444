//! From an analyst's table to points: the options and the steps that every command on points shares.

mod checks;
mod gaps;
mod preparation;

use std::path::PathBuf;

use spanwood::{Error, Points};
use spanwood_io::{Array, Cells, Choice, EVERY_COLUMN, STANDARD_STREAM, Sheet, Table, Values};

use self::gaps::{Gaps, Missing};
use self::preparation::{Preparation, Scale};
use crate::Result;
use crate::plot::PlotArgs;
use crate::report::{self, Report, counted};

pub const OUTPUT: &str = "Output, as CSV unless the name ends in .tsv, .gz or .parquet";
const COLUMNS: &str = "Columns, by name or by number from 1";

#[derive(clap::Args)]
pub struct TableArgs {
    /// A table with one row a point: text (CSV, TSV), Parquet or a .npy array; - for standard input
    points: PathBuf,

    /// The columns to use [default: all but text and row numbers]
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = COLUMNS)]
    columns: Vec<String>,

    /// Columns not to use
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = COLUMNS)]
    exclude: Vec<String>,

    /// Put the columns on one scale, so that their units do not decide the result
    #[arg(long, value_name = "HOW", ignore_case = true, help_heading = COLUMNS)]
    scale: Option<Scale>,

    /// What to do with an empty, NA or NaN cell
    #[arg(long, value_name = "HOW", ignore_case = true, default_value = "skip", help_heading = COLUMNS)]
    missing: Missing,

    /// Carry these columns into the output; '*' is all of them
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = COLUMNS)]
    keep: Vec<String>,

    /// Take the kept columns from this file, which has a row for each point [default: all of them]
    #[arg(long, value_name = "FILE", help_heading = COLUMNS)]
    keep_from: Option<PathBuf>,
}

impl TableArgs {
    /// The files that will be read.
    pub fn inputs(&self, plot: &PlotArgs) -> Result<Vec<PathBuf>> {
        let sides = self.keep_from.iter().chain(&plot.plot_from);
        let inputs: Vec<PathBuf> = [&self.points].into_iter().chain(sides).cloned().collect();
        if inputs.iter().filter(|input| input.as_path() == STANDARD_STREAM).count() > 1 {
            return Err("only one file can come from standard input".into());
        }
        Ok(inputs)
    }

    pub fn keeps_columns(&self) -> bool {
        !self.keep.is_empty() || self.keep_from.is_some()
    }

    /// Reads the table and the files beside it.
    fn read(&self, plot: &PlotArgs) -> spanwood_io::Result<Table> {
        let here = |words: &[String], side: &Option<PathBuf>| match side {
            None => words.to_vec(),
            Some(_) => Vec::new(),
        };
        let or_all = |words: &[String]| match words {
            [] => vec![EVERY_COLUMN.to_owned()],
            words => words.to_vec(),
        };
        let choice = Choice {
            columns: self.columns.clone(),
            exclude: self.exclude.clone(),
            keep: here(&self.keep, &self.keep_from),
            plot: here(&plot.plot_columns, &plot.plot_from),
        };
        let mut table = Table::read(&self.points, &choice)?;
        if let Some(path) = &self.keep_from {
            table.read_beside(path, &Choice { keep: or_all(&self.keep), ..Choice::default() })?;
        }
        if let Some(path) = &plot.plot_from {
            table.read_beside(
                path,
                &Choice { plot: or_all(&plot.plot_columns), ..Choice::default() },
            )?;
        }
        Ok(table)
    }

    /// Reads the table, and fits a preparation to it.
    pub fn load(&self, plot: &PlotArgs) -> spanwood_io::Result<Data> {
        let mut table = self.read(plot)?;
        let gaps = Gaps::find(&table, self.missing)?;
        let preparation = Preparation::fit(&table, &gaps, self.scale)?;
        let doubts = checks::doubts(&table, self.scale.is_some());
        table.warnings.extend(doubts);
        Ok(Data { prepared: preparation.apply(&table.array), table, gaps, preparation })
    }
}

/// A table, ready for a job.
pub struct Data {
    /// As it was read, in its own units.
    pub table: Table,
    pub preparation: Preparation,
    /// Absent if the preparation changes nothing.
    prepared: Option<Array>,
    gaps: Gaps,
}

impl Data {
    /// The numbers that the job sees.
    pub fn array(&self) -> &Array {
        self.prepared.as_ref().unwrap_or(&self.table.array)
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
        let mut sheet = labelled(clusters);
        for (at, column) in self.table.columns.iter().enumerate() {
            let values = (0..clusters).map(|cluster| value(cluster, at));
            sheet.push(column.title(), Cells::Real(values.collect()));
        }
        sheet
    }

    /// The centres that a job found, in the units of the input.
    pub fn centres(&self, centres: &[impl AsRef<[f64]>]) -> Sheet {
        let value =
            |cluster: usize, at| self.preparation.restore(at, centres[cluster].as_ref()[at]);
        self.coordinates(centres.len(), value)
    }

    /// The columns with missing cells, each with its count, if there are any.
    pub fn gaps(&self) -> Option<String> {
        self.gaps.by_column(&self.table.columns)
    }

    /// Moves the kept columns to the right of a result.
    pub fn move_kept(&mut self, sheet: &mut Sheet) {
        self.table.kept.drain(..).for_each(|(column, cells)| sheet.push(column.title(), cells));
    }

    /// Starts a summary with what was read and how it was prepared.
    pub fn report(&self) -> Report {
        let Table { array, columns, skipped, kept, .. } = &self.table;
        let mut report = Report::default();
        let size = format!("{} of {}", counted(array.rows, "row"), counted(array.width, "column"));
        report.line("used", format!("{size}: {}", spanwood_io::Column::list(columns)));
        let mut skipped = skipped.clone();
        skipped.sort_by_key(|&(_, reason)| reason);
        for alike in skipped.chunk_by(|a, b| a.1 == b.1) {
            let columns: Vec<_> = alike.iter().map(|(column, _)| column.clone()).collect();
            report.line("skipped", format!("{} ({})", report::columns(&columns), alike[0].1));
        }
        if !kept.is_empty() {
            let columns: Vec<_> = kept.iter().map(|(column, _)| column.clone()).collect();
            report.line("kept", report::columns(&columns));
        }
        if let Some(counts) = self.gaps() {
            report.line("gaps", format!("{counts}; {}", self.gaps.outcome()));
        }
        if let Some(scale) = self.preparation.scale {
            report.line("scaled", scale.description());
        }
        report
    }
}

/// A table with a row for each cluster.
pub fn labelled(clusters: usize) -> Sheet {
    let mut sheet = Sheet::default();
    sheet.push("label", Cells::Whole((0..clusters as i64).collect()));
    sheet
}
