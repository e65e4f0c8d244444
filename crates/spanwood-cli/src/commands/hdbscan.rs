//! `spanwood hdbscan`

use std::path::PathBuf;
use std::time::Instant;

use spanwood::{Clustering, Error, Hdbscan, Metric, Points, Selection, Warning};
use spanwood_io::{Outputs, STANDARD_STREAM, Table, Values, write_centres, write_labels};

use crate::Result;
use crate::engine::Engine;
use crate::plot::Plot;
use crate::summary::Summary;
use crate::terminal::{self, Bar};

const SELECTION: &str = "Choosing clusters";
const OUTPUT: &str = "Output";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// A table in text (CSV, TSV) or a .npy array, one row a point; - for standard input
    points: PathBuf,

    /// The columns to use, by name or by number from 1 [default: all but text and row numbers]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,

    /// The fewest points that make a cluster
    #[arg(long, value_name = "N", default_value_t = 5)]
    min_cluster_size: usize,

    /// How many neighbours, the point included, measure its density; more gives more noise
    /// [default: --min-cluster-size]
    #[arg(long, value_name = "N")]
    min_samples: Option<usize>,

    /// The distance between rows
    #[arg(long, value_name = "euclidean|cosine", default_value = "euclidean")]
    metric: Metric,

    /// Divide distances between points by this before comparing them with core distances
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    alpha: f64,

    #[command(flatten)]
    engine: Engine,

    /// eom takes the clusters that last longest, and leaf the finest
    #[arg(long, value_name = "eom|leaf", default_value = "eom", help_heading = SELECTION)]
    cluster_selection_method: Selection,

    /// Merge clusters that part at a smaller distance than this
    #[arg(long, value_name = "X", default_value_t = 0.0, help_heading = SELECTION)]
    cluster_selection_epsilon: f64,

    /// Make eom split clusters of more points than this
    #[arg(long, value_name = "N", help_heading = SELECTION)]
    max_cluster_size: Option<usize>,

    /// Allow the answer that all the data is one cluster
    #[arg(long, help_heading = SELECTION)]
    allow_single_cluster: bool,

    /// Cut the hierarchy at one distance, as DBSCAN does, instead of choosing clusters
    #[arg(long, value_name = "DISTANCE", help_heading = SELECTION, value_parser = distance)]
    #[arg(conflicts_with_all = [
        "cluster_selection_method", "cluster_selection_epsilon", "max_cluster_size",
        "allow_single_cluster", "centroids", "medoids",
    ])]
    dbscan_cut: Option<f64>,

    /// Write the labels here instead of to standard output
    #[arg(short, long, value_name = "FILE", help_heading = OUTPUT)]
    #[arg(default_value = STANDARD_STREAM, hide_default_value = true)]
    output: PathBuf,

    /// Draw the clusters in a .png or .svg file
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    plot: Option<PathBuf>,

    /// Write each cluster's mean, weighted by probability, as CSV
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    centroids: Option<PathBuf>,

    /// Write each cluster's most central point as CSV
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    medoids: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut outputs = Outputs::beside(&args.points);
    let output = outputs.claim(&args.output)?;
    let plot = args.plot.as_ref().map(|path| Plot::claim(path, &mut outputs)).transpose()?;
    let centroids = args.centroids.as_ref().map(|path| outputs.claim(path)).transpose()?;
    let medoids = args.medoids.as_ref().map(|path| outputs.claim(path)).transpose()?;

    let table = Bar::during("reading", |_| {
        args.engine.install(|| Table::read(&args.points, &args.columns))
    })??;
    terminal::warn(&table.warnings);
    let points = points(&table)?;

    let start = Instant::now();
    let clustering = fit(&args.settings(), points, &table)?;
    // A cut discards the selection, and with it the clusters that repeated rows made.
    let applies = |warning: &&Warning| {
        args.dbscan_cut.is_none() || !matches!(warning, Warning::RepeatedRows { .. })
    };
    terminal::warn(&clustering.warnings().iter().filter(applies).collect::<Vec<_>>());
    let (labels, probabilities) = match args.dbscan_cut {
        None => (clustering.labels().to_vec(), clustering.probabilities().to_vec()),
        Some(cut) => {
            let labels = clustering.dbscan(cut, args.min_cluster_size)?;
            let probabilities = labels.iter().map(|&label| certainty(label)).collect();
            (labels, probabilities)
        }
    };
    let mut summary = Summary::new(&table, &labels, clustering.device(), start.elapsed());

    if let Some(plot) = plot {
        let title = summary.headline();
        summary.plot = Some(Bar::during("drawing", |_| plot.draw(&table, &labels, &title))?);
    }
    if let Some(output) = centroids {
        let centres = Bar::during("centroids", |_| clustering.centroids(points))?;
        output.write(|out| write_centres(out, &table.columns, &centres))?;
    }
    if let Some(output) = medoids {
        let rows = Bar::during("medoids", |_| clustering.medoids(points))?;
        let centres: Vec<_> = rows.into_iter().map(|row| table.row(row).collect()).collect();
        output.write(|out| write_centres(out, &table.columns, &centres))?;
    }
    // Last, so that a closed pipe costs none of the files.
    output.write(|out| write_labels(out, &labels, &probabilities))?;
    terminal::say(summary);
    Ok(())
}

impl Args {
    fn settings(&self) -> Hdbscan {
        let mut settings = Hdbscan::new()
            .min_cluster_size(self.min_cluster_size)
            .metric(self.metric)
            .alpha(self.alpha)
            .cluster_selection_method(self.cluster_selection_method)
            .cluster_selection_epsilon(self.cluster_selection_epsilon)
            .allow_single_cluster(self.allow_single_cluster)
            .device(self.engine.device);
        if let Some(count) = self.min_samples {
            settings = settings.min_samples(count);
        }
        if let Some(size) = self.max_cluster_size {
            settings = settings.max_cluster_size(size);
        }
        if let Some(count) = self.engine.threads {
            settings = settings.threads(count);
        }
        settings
    }
}

/// The cut is made after the fit, which is too late to learn that it is impossible.
fn distance(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|&cut| cut >= 0.0).ok_or("it must be a number, 0 or more")
}

fn points(table: &Table) -> Result<Points<'_>> {
    let shape = [table.rows, table.columns.len()];
    let points = match &table.values {
        Values::F32(values) => Points::strided(values.as_slice(), shape, table.strides),
        Values::F64(values) => Points::strided(values.as_slice(), shape, table.strides),
    };
    Ok(points.map_err(|cause| table.file.error(cause))?)
}

fn fit(settings: &Hdbscan, points: Points, table: &Table) -> Result<Clustering> {
    let fitted = Bar::during("starting", |bar| settings.fit_with(points, bar.observer()));
    fitted.map_err(|error| match error {
        Error::ZeroVector { row, .. } => {
            let cause = "a row of zeros has no direction; remove it or use --metric euclidean";
            table.place(row).error(cause).into()
        }
        Error::HugeValue { row, .. } => {
            let cause = "a value is over 1e300 times the distances between the other rows; \
                         if it stands for a missing value, write NaN";
            table.place(row).error(cause).into()
        }
        other => other.into(),
    })
}

/// The probability of a label from a cut, which leaves no doubt.
fn certainty(label: i32) -> f64 {
    match label {
        0.. => 1.0,
        spanwood::MISSING => f64::NAN,
        _ => 0.0,
    }
}
