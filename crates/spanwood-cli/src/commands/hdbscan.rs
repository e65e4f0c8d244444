//! `spanwood hdbscan`

mod clusters;
mod compare;
mod parameters;
mod summary;

use std::path::PathBuf;
use std::time::Instant;

use spanwood::Clustering;
use spanwood_io::{Cells, Outputs, STANDARD_STREAM, Sheet};

use self::parameters::Parameters;
use crate::Result;
use crate::plot::{Plot, PlotArgs};
use crate::table::{OUTPUT, TableArgs};
use crate::tally::Tally;
use crate::terminal::{self, Bar};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    #[command(flatten)]
    parameters: Parameters,

    #[command(flatten)]
    table: TableArgs,

    /// Write the labels here instead of to standard output
    #[arg(short, long, value_name = "FILE", help_heading = OUTPUT)]
    #[arg(default_value = STANDARD_STREAM, hide_default_value = true)]
    output: PathBuf,

    /// Add each row's outlier score (GLOSH), from 0 in a cluster's heart to 1 far from any
    #[arg(long, help_heading = OUTPUT)]
    outlier_scores: bool,

    /// Write each cluster's size, persistence, most typical rows and medians
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    clusters: Option<PathBuf>,

    /// Write each cluster's mean, weighted by probability
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    centroids: Option<PathBuf>,

    /// Write each cluster's most central point
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    medoids: Option<PathBuf>,

    #[command(flatten)]
    plot: PlotArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let Args { parameters, .. } = args;
    args.validate()?;
    let mut outputs = Outputs::among(args.table.inputs(&args.plot)?);
    let output = outputs.claim(&args.output)?;
    let plot = args.plot.claim(&mut outputs)?;
    let mut claim =
        |path: &Option<PathBuf>| path.as_ref().map(|path| outputs.claim(path)).transpose();
    let (clusters, centroids) = (claim(&args.clusters)?, claim(&args.centroids)?);
    let medoids = claim(&args.medoids)?;

    let engine = &parameters.engine;
    let mut data = Bar::during("reading", |_| engine.install(|| args.table.load(&args.plot)))??;
    terminal::warn(&data.table.warnings);
    Plot::check(&data)?;
    let [pair] = parameters.grid()[..] else {
        return compare::run(parameters, &data, &output, args.output.as_path() == STANDARD_STREAM);
    };

    let start = Instant::now();
    let clustering = parameters.fit(pair, &data)?;
    parameters.warn(&clustering, &mut Vec::new());
    let labels = parameters.labels(&clustering, pair.0)?;
    let time = start.elapsed();
    let (tally, mut report) = (Tally::new(&labels), data.report());
    tally.report(&mut report);
    tally.advise(parameters, &data, &mut report);

    if let Some(plot) = plot {
        report.line(
            "plot",
            Bar::during("drawing", |_| plot.draw(&data, &labels, &tally.headline()))?,
        );
    }
    let mut guarded = 0;
    if let Some(output) = clusters {
        guarded += engine.install(|| clusters::descriptions(&clustering, &data))?.write(&output)?;
    }
    if let Some(output) = centroids {
        guarded += Bar::during("centroids", |_| clusters::centroids(&clustering, &data))?
            .write(&output)?;
    }
    if let Some(output) = medoids {
        guarded +=
            Bar::during("medoids", |_| clusters::medoids(&clustering, &data))?.write(&output)?;
    }
    let mut sheet = args.rows(&clustering, &labels);
    data.move_kept(&mut sheet);
    // Last, so that a closed pipe costs none of the files.
    guarded += sheet.write(&output)?;

    report.guarded(guarded);
    report.line("device", clustering.device());
    report.line("time", format!("{:.3} s to cluster", time.as_secs_f64()));
    terminal::say(report);
    Ok(())
}

impl Args {
    /// Refuses what can be refused before a file is read.
    fn validate(&self) -> Result<()> {
        self.parameters.validate()?;
        let of_one_result = [
            ("--keep", self.table.keeps_columns()),
            ("--outlier-scores", self.outlier_scores),
            ("--clusters", self.clusters.is_some()),
            ("--centroids", self.centroids.is_some()),
            ("--medoids", self.medoids.is_some()),
            ("--plot", self.plot.plot.is_some()),
        ];
        match of_one_result.into_iter().find(|&(_, is_given)| is_given) {
            Some((option, _)) if self.parameters.grid().len() > 1 => Err(format!(
                "{option} needs one value each of --min-cluster-size and --min-samples; \
                 several only print a comparison"
            )
            .into()),
            _ => Ok(()),
        }
    }

    /// What was found of each row.
    fn rows(&self, clustering: &Clustering, labels: &[i32]) -> Sheet {
        let probabilities = match self.parameters.dbscan_cut {
            None => clustering.probabilities().to_vec(),
            Some(_) => labels.iter().map(|&label| certainty(label)).collect(),
        };
        let mut sheet = Sheet::default();
        sheet.push("label", Cells::Whole(labels.iter().map(|&label| label.into()).collect()));
        sheet.push("probability", Cells::Real(probabilities));
        if self.outlier_scores {
            sheet.push("outlier_score", Cells::Real(clustering.outlier_scores()));
        }
        sheet
    }
}

/// The probability of a label from a cut, which leaves no doubt.
fn certainty(label: i32) -> f64 {
    match label {
        0.. => 1.0,
        spanwood::MISSING => f64::NAN,
        _ => 0.0,
    }
}
