//! The main output, which has a row for each point.

use std::path::PathBuf;
use std::time::Duration;

use spanwood::{Device, NOISE};
use spanwood_io::{Cells, Output, STANDARD_STREAM, Sheet};

use crate::report::Report;
use crate::table::{Data, OUTPUT};
use crate::tally::Tally;
use crate::{Result, terminal};

/// How every command on points ends.
#[derive(clap::Args)]
pub struct Ending {
    /// Write the labels here instead of to standard output
    #[arg(short, long, value_name = "FILE", help_heading = OUTPUT)]
    #[arg(default_value = STANDARD_STREAM, hide_default_value = true)]
    pub output: PathBuf,
}

impl Ending {
    /// Writes the rows with their kept columns, and then the summary.
    pub fn finish(
        mut sheet: Sheet,
        data: &mut Data,
        output: &Output,
        mut report: Report,
        device: Device,
        (time, task): (Duration, &str),
    ) -> Result<()> {
        data.move_kept(&mut sheet);
        report.guarded(sheet.write(output)?);
        report.line("device", device);
        report.line("time", format!("{:.3} s to {task}", time.as_secs_f64()));
        terminal::say(report);
        Ok(())
    }
}

/// What HDBSCAN can add to each row, fitted or new.
#[derive(clap::Args)]
pub struct RowArgs {
    /// Add each row's outlier score, from 0 in a cluster's densest part to 1 far from any
    #[arg(long, help_heading = OUTPUT)]
    pub outlier_scores: bool,

    /// Give noise the label of the nearest clustered row, and add was_noise and that distance
    #[arg(long, help_heading = OUTPUT)]
    pub assign_noise: bool,
}

impl RowArgs {
    /// Gathers what was asked for. `assign` gives labels without noise, and their distances.
    pub fn rows(
        &self,
        labels: &[i32],
        probabilities: Vec<f64>,
        scores: impl FnOnce() -> Vec<f64>,
        assign: impl FnOnce() -> Result<(Vec<i32>, Vec<f64>)>,
    ) -> Result<Rows> {
        let scores = self.outlier_scores.then(scores);
        let mut rows = Rows::new(labels, probabilities, scores);
        if self.assign_noise {
            let (assigned, distances) = assign()?;
            let was_noise = labels.iter().map(|&label| label == NOISE).collect();
            (rows.labels, rows.noise) = (assigned, Some((was_noise, distances)));
        }
        Ok(rows)
    }
}

/// What HDBSCAN or topics say of each row.
pub struct Rows {
    pub labels: Vec<i32>,
    probabilities: Vec<f64>,
    scores: Option<Vec<f64>>,
    /// Whether each row was noise before it was assigned, and how far it is from a clustered one.
    noise: Option<(Vec<bool>, Vec<f64>)>,
}

impl Rows {
    pub fn new(labels: &[i32], probabilities: Vec<f64>, scores: Option<Vec<f64>>) -> Self {
        Self { labels: labels.to_vec(), probabilities, scores, noise: None }
    }

    /// The labels that noise was given, if it was given any.
    pub fn assigned(&self) -> Option<Vec<i32>> {
        let (was_noise, _) = self.noise.as_ref()?;
        Some(self.labels.iter().zip(was_noise).filter(|row| *row.1).map(|row| *row.0).collect())
    }

    /// With no cluster, noise has nowhere to go.
    fn moved_noise(&self) -> bool {
        self.noise.is_some() && !self.labels.contains(&NOISE)
    }

    /// A plot's title. Here and below, `tally` is of the labels before any noise was assigned.
    pub fn headline(&self, tally: &Tally) -> String {
        tally.headline() + if self.moved_noise() && tally.noise > 0 { " (assigned)" } else { "" }
    }

    /// Explains the negative labels.
    pub fn report(&self, tally: &Tally, report: &mut Report) {
        let fate = match self.moved_noise() {
            true => "marked in was_noise: given the label of the nearest clustered row",
            false => "label -1: in no cluster",
        };
        tally.report_noise(fate, report);
    }

    pub fn sheet(self) -> Sheet {
        let mut sheet = Sheet::default();
        sheet.push("label", Cells::Whole(self.labels.into_iter().map(Into::into).collect()));
        sheet.push("probability", Cells::Real(self.probabilities));
        if let Some(scores) = self.scores {
            sheet.push("outlier_score", Cells::Real(scores));
        }
        if let Some((was_noise, distances)) = self.noise {
            sheet.push("was_noise", Cells::Whole(was_noise.into_iter().map(Into::into).collect()));
            sheet.push("distance", Cells::Real(distances));
        }
        sheet
    }
}
