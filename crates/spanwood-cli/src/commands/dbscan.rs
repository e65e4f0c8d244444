//! `spanwood dbscan`

use std::time::Instant;

use spanwood::{Dbscan, Metric, Model};
use spanwood_io::{Cells, Outputs, Sheet};

use crate::Result;
use crate::engine::{Engine, METRICS, at_least, distance, metric};
use crate::plot::PlotArgs;
use crate::report::Report;
use crate::rows::Ending;
use crate::table::{COLUMNS, Data, FitArgs, Originals, TableArgs};
use crate::tally::Tally;
use crate::terminal::{self, Bar};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// The radius, after any scaling
    #[arg(long, value_name = "R", value_parser = distance)]
    eps: f64,

    /// The rows within the radius that make a core row, itself included; 1 is friends-of-friends
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = at_least::<1>)]
    min_samples: usize,

    /// The distance between rows
    #[arg(long, value_name = "NAME", default_value = "euclidean", ignore_case = true)]
    #[arg(value_parser = metric(METRICS))]
    metric: Metric,

    #[command(flatten)]
    engine: Engine,

    #[command(flatten)]
    table: TableArgs,

    /// Make the space periodic: one length, or one for each column, with 0 where it does not wrap
    #[arg(long, value_name = "L,M", value_delimiter = ',', value_parser = distance)]
    #[arg(conflicts_with = "scale", help_heading = COLUMNS)]
    boxsize: Vec<f64>,

    #[command(flatten)]
    fit: FitArgs,

    #[command(flatten)]
    ending: Ending,

    #[command(flatten)]
    plot: PlotArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let Args { engine, .. } = args;
    let settings = Dbscan::new(args.eps).min_samples(args.min_samples).metric(args.metric);
    let settings = settings.boxsize(&args.boxsize).device(engine.device);
    let settings = engine.threads.into_iter().fold(settings, Dbscan::threads);
    settings.validate()?;
    engine.device.check()?;
    let mut outputs = Outputs::among(args.table.inputs(&args.plot, None)?);
    let output = Sheet::claim(&args.ending.output, &mut outputs)?;
    let plot = args.plot.claim(&mut outputs)?;
    let save = outputs.claim_any(args.fit.save.as_deref())?;
    let are_angles = args.metric == Metric::Haversine;
    let load = || args.table.load(&args.plot, args.fit.scale, are_angles, Originals::Dropped);
    let mut data = Data::ready(engine, load)?;
    data.check_kept(&output)?;

    let (start, points) = (Instant::now(), data.points()?);
    let clustering = Bar::during("starting", |bar| settings.fit_with(points, bar.observer()));
    let clustering = clustering.map_err(|error| data.locate(error, |row| row))?;
    let (time, device) = (start.elapsed(), clustering.device());
    terminal::warn(clustering.warnings());

    let mut report = data.report();
    let (tally, mut sheet) = labelled(clustering.labels(), clustering.n_clusters(), &mut report);
    sheet.push("core", Cells::Whole(clustering.are_core().into_iter().map(Into::into).collect()));
    report.line("core", tally.share(clustering.core_rows().len()));
    if tally.is_mostly_one() {
        let remedies = [(true, "a smaller --eps"), data.could_be_scaled()];
        report.advise("one cluster holds nearly every row", remedies);
    } else if tally.is_mostly_noise() {
        let remedies =
            [(true, "a larger --eps"), (true, "spanwood hdbscan, which needs no radius")];
        report.advise("nearly every row is noise", remedies);
    }
    if let Some(plot) = plot {
        report.line("plot", plot.draw(&data, clustering.labels(), &tally.headline())?);
    }
    if let Some(output) = save {
        let model = Model::dbscan(clustering, Some(data.points()?))?;
        report.line("saved", Bar::during("saving", |_| data.save(model, &output))?);
    }
    Ending::finish(sheet, &mut data, &output, report, device, (time, "cluster"))
}

/// Reports the labels of fitted or new rows, and starts the output with them.
pub fn labelled(labels: &[i32], clusters: usize, report: &mut Report) -> (Tally, Sheet) {
    let (tally, mut sheet) = (Tally::new(labels), Sheet::default());
    tally.report_sizes(clusters, report);
    tally.report_noise("label -1: in no cluster", report);
    sheet.push("label", Cells::Whole(labels.iter().map(|&label| label.into()).collect()));
    (tally, sheet)
}
