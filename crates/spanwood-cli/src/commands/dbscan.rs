//! `spanwood dbscan`

use std::path::PathBuf;
use std::time::Instant;

use spanwood::{Dbscan, Metric, Model};
use spanwood_io::{Cells, Outputs, Sheet, least_remote, members};

use crate::Result;
use crate::describe::Clusters;
use crate::distance::Distance;
use crate::engine::{Engine, METRICS, at_least, metric};
use crate::map::{KnownNeighbours, Plotter};
use crate::plot::{PlotArgs, PlotLabels};
use crate::report::Report;
use crate::rows::Ending;
use crate::table::{COLUMNS, Data, FitArgs, OUTPUT, Originals, TableArgs};
use crate::tally::Tally;
use crate::terminal::{self, Bar};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// The radius, after any scaling; between places it may be a length, such as 100km
    #[arg(long, value_name = "R")]
    eps: Distance,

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
    #[arg(long, value_name = "L,M", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["scale", "categorical", "clusters"], help_heading = COLUMNS)]
    boxsize: Vec<f64>,

    #[command(flatten)]
    fit: FitArgs,

    #[command(flatten)]
    ending: Ending,

    /// Write each cluster's size, first core rows, words, and a summary of each column
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    clusters: Option<PathBuf>,

    #[command(flatten)]
    plot: PlotArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let Args { engine, .. } = args;
    Distance::check(Some(args.eps), "--eps", args.metric)?;
    args.fit.scale.check(args.metric)?;
    let settings = Dbscan::new(args.eps.value).min_samples(args.min_samples).metric(args.metric);
    let settings = settings.boxsize(&args.boxsize).device(engine.device);
    let settings = engine.threads.into_iter().fold(settings, Dbscan::threads);
    settings.validate()?;
    engine.device.check()?;
    let mut outputs = Outputs::among(args.table.inputs(&args.plot, None)?);
    let output = Sheet::claim(&args.ending.output, &mut outputs)?;
    let plot = args.plot.claim(&mut outputs)?;
    let plotter = Plotter::new(&args.plot, args.metric, engine)?;
    let save = outputs.claim_any(args.fit.save.as_deref())?;
    let clusters = Sheet::claim_any(args.clusters.as_deref(), &mut outputs)?;
    Sheet::check_text(clusters.as_ref())?;
    let originals = Originals::held_if(clusters.is_some());
    let load = || args.table.load(&args.plot, &args.fit.scale, args.metric, originals);
    let mut data = Data::ready(engine, load)?;
    data.check_kept(&output)?;

    let (start, points) = (Instant::now(), data.points()?);
    let clustering = Bar::during("starting", |bar| settings.fit_with(points, bar.observer()));
    let clustering = clustering.map_err(|error| data.locate(error, |row| row))?;
    let (time, device) = (start.elapsed(), clustering.device());
    terminal::warn(clustering.warnings());

    let mut report = data.report();
    let (labels, count, are_core) =
        (clustering.labels(), clustering.n_clusters(), clustering.are_core());
    let (tally, mut sheet) = labelled(labels, count, &mut report);
    sheet.push("core", Cells::Whole(are_core.iter().map(|&is_core| is_core.into()).collect()));
    report.line("core", tally.share(clustering.core_rows().len()));
    let named = Clusters::new(labels, count, &data, engine)?;
    named.report(&mut report);
    if tally.is_mostly_one() {
        let remedies = [(true, "a smaller --eps"), data.could_be_scaled()];
        report.advise("one cluster holds nearly every row", remedies);
    } else if tally.is_mostly_noise() {
        let remedies =
            [(true, "a larger --eps"), (true, "spanwood hdbscan, which needs no radius")];
        report.advise("nearly every row is noise", remedies);
    }
    let title = tally.headline();
    let labelled = PlotLabels::new(&title, labels, named.words.as_ref());
    let map = plotter.show(plot, &data, labelled, KnownNeighbours::Searched, &mut report)?;
    if let Some(output) = clusters {
        let remoteness = Vec::from_iter(are_core.iter().map(|&is_core| f64::from(!is_core)));
        let typical = least_remote(members(labels, count), &remoteness);
        report.guard(named.sheet(&typical, Vec::new())?.write(&output)?);
    }
    data.drop_originals();
    if let Some(output) = save {
        let model = Model::dbscan(clustering, Some(data.points()?))?;
        report.line("saved", Bar::during("saving", |_| data.save(model, &output))?);
    }
    Ending::finish(map.after(sheet), &mut data, &output, report, device, (time, "cluster"))
}

/// Reports the labels of fitted or new rows, and starts the output with them.
pub fn labelled(labels: &[i32], clusters: usize, report: &mut Report) -> (Tally, Sheet) {
    let (tally, mut sheet) = (Tally::new(labels), Sheet::default());
    tally.report_sizes(clusters, report);
    tally.report_noise("label -1: in no cluster", report);
    sheet.push("label", Cells::Whole(labels.iter().map(|&label| label.into()).collect()));
    (tally, sheet)
}
