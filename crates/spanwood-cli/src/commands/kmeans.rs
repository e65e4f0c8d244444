//! `spanwood kmeans`

use std::path::PathBuf;
use std::time::Instant;

use spanwood::{INFINITE, KMeans, MISSING, Metric, Partition, Points};
use spanwood_io::{Cells, Outputs, STANDARD_STREAM, Sheet};

use crate::Result;
use crate::engine::{Engine, at_least, named};
use crate::plot::{Plot, PlotArgs};
use crate::report::counted;
use crate::table::{Data, OUTPUT, TableArgs};
use crate::tally::Tally;
use crate::terminal::{self, Bar};

#[derive(clap::Args)]
pub struct Args {
    /// The number of clusters
    #[arg(short, value_name = "N", value_parser = at_least::<1>)]
    k: usize,

    /// What every random choice is made from
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    /// The number of starts by k-means++, of which the best is kept
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = at_least::<1>)]
    n_init: usize,

    /// The most iterations of one start
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = at_least::<1>)]
    max_iter: usize,

    /// euclidean, or cosine for spherical k-means
    #[arg(long, value_name = "NAME", default_value = "euclidean", value_parser = named::<Metric>)]
    metric: Metric,

    #[command(flatten)]
    engine: Engine,

    #[command(flatten)]
    table: TableArgs,

    /// Write the labels here instead of to standard output
    #[arg(short, long, value_name = "FILE", help_heading = OUTPUT)]
    #[arg(default_value = STANDARD_STREAM, hide_default_value = true)]
    output: PathBuf,

    /// Write each cluster's centre
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    centres: Option<PathBuf>,

    #[command(flatten)]
    plot: PlotArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let mut outputs = Outputs::among(args.table.inputs(&args.plot)?);
    let output = outputs.claim(&args.output)?;
    let plot = args.plot.claim(&mut outputs)?;
    let centres = args.centres.as_ref().map(|path| outputs.claim(path)).transpose()?;
    let mut data =
        Bar::during("reading", |_| args.engine.install(|| args.table.load(&args.plot)))??;
    terminal::warn(&data.table.warnings);
    Plot::check(&data)?;

    // The rows that are left out have their labels already, and the others get theirs below.
    let mut labels: Vec<i32> = (0..data.array().rows).map(|row| flaw(&data, row)).collect();
    let used: Vec<usize> = (0..labels.len()).filter(|&row| labels[row] == 0).collect();
    let start = Instant::now();
    let found = args.fit(&data, &used)?;
    let time = start.elapsed();
    terminal::warn(found.warnings());
    let mut distances = vec![f64::NAN; labels.len()];
    for (at, &row) in used.iter().enumerate() {
        (labels[row], distances[row]) = (found.labels()[at] as i32, found.distances()[at]);
    }

    let mut report = data.report();
    report.line("clusters", args.k);
    let tally = Tally::new(&labels);
    report.line("largest", tally.share(tally.largest()));
    tally.report_left_out(&mut report);
    report.line(
        "inertia",
        format!("{:?}, after {}", found.inertia(), counted(found.n_iter(), "iteration")),
    );
    if let Some(plot) = plot {
        let title = counted(args.k, "cluster");
        report.line("plot", Bar::during("drawing", |_| plot.draw(&data, &labels, &title))?);
    }
    let mut guarded = 0;
    if let Some(output) = centres {
        let centres: Vec<_> = found.centres().chunks(data.array().width).collect();
        guarded += data.centres(&centres).write(&output)?;
    }
    let mut sheet = Sheet::default();
    sheet.push("label", Cells::Whole(labels.into_iter().map(Into::into).collect()));
    sheet.push("distance", Cells::Real(distances));
    data.move_kept(&mut sheet);
    // Last, so that a closed pipe costs none of the files.
    guarded += sheet.write(&output)?;

    report.guarded(guarded);
    report.line("device", found.device());
    report.line("time", format!("{:.3} s to cluster", time.as_secs_f64()));
    terminal::say(report);
    Ok(())
}

/// The label of a row that is not finite, or 0.
fn flaw(data: &Data, row: usize) -> i32 {
    let label = |value: f64| {
        if value.is_nan() {
            MISSING
        } else if value.is_infinite() {
            INFINITE
        } else {
            0
        }
    };
    data.array().row(row).map(label).min().unwrap_or(0)
}

impl Args {
    /// Clusters some of the rows.
    fn fit(&self, data: &Data, rows: &[usize]) -> Result<Partition> {
        let array = data.array();
        if self.k > rows.len() {
            let complete = counted(rows.len(), "complete row");
            return Err(data
                .table
                .file
                .error(format!("-k is {}, but it has {complete}", self.k))
                .into());
        }
        let values = || rows.iter().flat_map(|&row| array.row(row));
        let (singles, doubles): (Vec<f32>, Vec<f64>);
        let points = if rows.len() == array.rows {
            data.points()?
        } else if array.is_single() {
            singles = values().map(|value| value as f32).collect();
            Points::new(&singles, array.width)?
        } else {
            doubles = values().collect();
            Points::new(&doubles, array.width)?
        };
        let settings = KMeans::new(self.k)
            .seed(self.seed)
            .n_init(self.n_init)
            .max_iter(self.max_iter)
            .metric(self.metric)
            .device(self.engine.device);
        let settings = self.engine.threads.into_iter().fold(settings, KMeans::threads);
        let found = Bar::during("starting", |bar| settings.fit_with(points, None, bar.observer()));
        found.map_err(|error| data.locate(error, |at| rows[at]))
    }
}
