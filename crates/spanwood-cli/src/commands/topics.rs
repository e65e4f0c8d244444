//! `spanwood topics`

use std::path::PathBuf;
use std::time::Instant;

use spanwood::{Metric, Model, TopicClustering, Topics};
use spanwood_io::{Cells, Outputs, Sheet, TYPICAL};

use crate::Result;
use crate::describe::Clusters;
use crate::engine::{Engine, at_least, metric};
use crate::map::{KnownNeighbours, Plotter};
use crate::plot::{PlotArgs, PlotLabels};
use crate::rows::{Ending, Rows};
use crate::table::{Data, FitArgs, OUTPUT, Originals, TableArgs};
use crate::tally::Tally;
use crate::terminal::{self, Bar};

#[derive(clap::Args)]
pub struct Args {
    /// Exactly this many clusters [default: chosen from the data]
    #[arg(short, value_name = "N", value_parser = at_least::<1>)]
    k: Option<usize>,

    /// The fewest rows that make a cluster
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = at_least::<1>)]
    min_cluster_size: usize,

    /// The nearest distinct rows that each is linked to
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = at_least::<1>)]
    n_neighbors: usize,

    /// The distance between rows
    #[arg(long, value_name = "NAME", default_value = "cosine", ignore_case = true)]
    #[arg(value_parser = metric(&["cosine", "euclidean", "manhattan", "chebyshev"]))]
    metric: Metric,

    /// Find the true neighbours, in quadratic time [default: up to 100,000 distinct rows]
    #[arg(long, conflicts_with = "approximate")]
    exact: bool,

    /// Find nearly all of them, in far less time, wherever that is faster
    #[arg(long)]
    approximate: bool,

    #[command(flatten)]
    engine: Engine,

    #[command(flatten)]
    table: TableArgs,

    #[command(flatten)]
    fit: FitArgs,

    #[command(flatten)]
    ending: Ending,

    /// Add each row's label in every layer, from layer_0, the finest
    #[arg(long, help_heading = OUTPUT)]
    layers: bool,

    /// Add each row's outlier score, from 0 among its neighbours to 1 far from everything
    #[arg(long, help_heading = OUTPUT)]
    outlier_scores: bool,

    /// Write each cluster's size, typical rows, words, and a summary of each column
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    clusters: Option<PathBuf>,

    #[command(flatten)]
    plot: PlotArgs,
}

pub fn run(args: &Args) -> Result<()> {
    args.engine.device.check()?;
    let mut outputs = Outputs::among(args.table.inputs(&args.plot, None)?);
    let output = Sheet::claim(&args.ending.output, &mut outputs)?;
    let plot = args.plot.claim(&mut outputs)?;
    let plotter = Plotter::new(&args.plot, args.metric, &args.engine)?;
    let save = outputs.claim_any(args.fit.save.as_deref())?;
    let clusters = Sheet::claim_any(args.clusters.as_deref(), &mut outputs)?;
    Sheet::check_text(clusters.as_ref())?;
    let originals = Originals::held_if(clusters.is_some());
    let load = || args.table.load(&args.plot, &args.fit.scale, args.metric, originals);
    let mut data = Data::ready(&args.engine, load)?;
    data.check_kept(&output)?;

    let (start, points) = (Instant::now(), data.points()?);
    let topics = Bar::during("starting", |bar| args.settings().fit_with(points, bar.observer()));
    let topics = topics.map_err(|error| data.locate(error, |row| row))?;
    let scores = args.outlier_scores.then(|| topics.outlier_scores());
    let rows = Rows::new(topics.labels(), topics.probabilities(), scores);
    let (time, device) = (start.elapsed(), topics.device());
    terminal::warn(topics.warnings());

    let (tally, mut report) = (Tally::new(topics.labels()), data.report());
    tally.report_sizes(topics.n_clusters(), &mut report);
    rows.report(&tally, &mut report);
    report.line("layers", layer_sizes(&topics));
    report.line("graph", if topics.is_exact() { "exact" } else { "approximate" });
    let named = Clusters::new(topics.labels(), topics.n_clusters(), &data, &args.engine)?;
    named.report(&mut report);
    let (title, words) = (&tally.headline(), named.words.as_ref());
    let labelled = PlotLabels { title, labels: topics.labels(), words, layers: topics.layers() };
    let map = plotter.show(plot, &data, labelled, KnownNeighbours::Topics(&topics), &mut report)?;
    if let Some(output) = clusters {
        report.guard(named.sheet(&topics.typical_rows(TYPICAL), Vec::new())?.write(&output)?);
    }
    let mut sheet = rows.sheet();
    for (number, layer) in topics.layers().iter().enumerate().filter(|_| args.layers) {
        let labels = layer.iter().map(|&label| label.into()).collect();
        sheet.push(format!("layer_{number}"), Cells::Whole(labels));
    }
    data.drop_originals();
    if let Some(output) = save {
        let model = Model::topics(topics, data.points()?)?;
        report.line("saved", Bar::during("saving", |_| data.save(model, &output))?);
    }
    Ending::finish(map.after(sheet), &mut data, &output, report, device, (time, "cluster"))
}

impl Args {
    fn settings(&self) -> Topics {
        let Self { k, min_cluster_size, n_neighbors, metric, exact, approximate, .. } = *self;
        let settings = Topics::new().min_cluster_size(min_cluster_size).n_neighbors(n_neighbors);
        let settings = k.into_iter().fold(settings.metric(metric), Topics::n_clusters);
        let settings = if exact || approximate { settings.exact(exact) } else { settings };
        self.engine.threads.into_iter().fold(settings.device(self.engine.device), Topics::threads)
    }
}

/// The number of clusters in each layer.
fn layer_sizes(topics: &TopicClustering) -> String {
    let count = |layer: &Vec<i32>| Tally::new(layer).sizes.len().to_string();
    format!("{} clusters", Vec::from_iter(topics.layers().iter().map(count)).join(", "))
}
