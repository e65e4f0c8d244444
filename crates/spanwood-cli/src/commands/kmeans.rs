//! `spanwood kmeans`

mod compare;
pub mod nearest;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use spanwood::{KMeans, Metric, Model, SavedCentres};
use spanwood_io::{Outputs, Sheet, least_remote, members};

use self::nearest::Nearest;
use crate::Result;
use crate::comparison::Comparison;
use crate::describe::Clusters;
use crate::engine::{Engine, at_least, metric};
use crate::map::{KnownNeighbours, Plotter};
use crate::plot::{PlotArgs, PlotLabels};
use crate::report::counted;
use crate::rows::Ending;
use crate::table::{Data, FitArgs, OUTPUT, Originals, TableArgs};
use crate::tally::Tally;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The number of clusters; several values print a comparison
    #[arg(short, value_name = "N,...", value_delimiter = ',', value_parser = at_least::<1>)]
    #[arg(required = true)]
    k: Vec<usize>,

    /// What every random choice is made from
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    /// The number of starts by k-means++, of which the best is kept
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = at_least::<1>)]
    n_init: usize,

    /// The most iterations of one start
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = at_least::<1>)]
    max_iter: usize,

    /// The distance between rows; cosine gives spherical k-means
    #[arg(long, value_name = "NAME", default_value = "euclidean", ignore_case = true)]
    #[arg(value_parser = metric(&["euclidean", "cosine"]))]
    metric: Metric,

    #[command(flatten)]
    engine: Engine,

    #[command(flatten)]
    table: TableArgs,

    #[command(flatten)]
    fit: FitArgs,

    #[command(flatten)]
    ending: Ending,

    /// Write each cluster's size, typical rows, words, and a summary of each column
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    clusters: Option<PathBuf>,

    /// Write each cluster's centre
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    centres: Option<PathBuf>,

    #[command(flatten)]
    plot: PlotArgs,
}

pub fn run(args: &Args) -> Result<()> {
    args.validate()?;
    let mut outputs = Outputs::among(args.table.inputs(&args.plot, None)?);
    let output = Sheet::claim(&args.ending.output, &mut outputs)?;
    let plot = args.plot.claim(&mut outputs)?;
    let plotter = Plotter::new(&args.plot, args.metric, &args.engine)?;
    let save = outputs.claim_any(args.fit.save.as_deref())?;
    let mut claim = |path: &Option<PathBuf>| Sheet::claim_any(path.as_deref(), &mut outputs);
    let (clusters, centres) = (claim(&args.clusters)?, claim(&args.centres)?);
    Sheet::check_text(clusters.as_ref())?;
    let originals = Originals::held_if(clusters.is_some());
    let load = || args.table.load(&args.plot, &args.fit.scale, args.metric, originals);
    let mut data = Data::ready(&args.engine, load)?;
    data.check_kept(&output)?;

    let (mut nearest, counts) = (Nearest::among(&data), args.counts());
    let k = counts[counts.len() - 1];
    if k > nearest.used.len() {
        let complete = counted(nearest.used.len(), "complete row");
        return Err(data.table.file.error(format!("-k is {k}, but it has {complete}")).into());
    }
    if counts.len() > 1 {
        return compare::run(args, nearest, &data, &output);
    }
    let (settings, start) = (args.settings(k), Instant::now());
    let found = nearest.find(&data, |points, bar| settings.fit_with(points, bar.observer()))?;
    let time = start.elapsed();
    terminal::warn(found.warnings());

    let (tally, mut report) = (Tally::new(&nearest.labels), data.report());
    tally.report_sizes(k, &mut report);
    tally.report_left_out(&mut report);
    let iterations = counted(found.n_iter(), "iteration");
    report.line("inertia", format!("{:?}, after {iterations}", found.inertia()));
    let named = Clusters::new(&nearest.labels, k, &data, &args.engine)?;
    named.report(&mut report);
    if k > 1 && tally.is_mostly_one() {
        let strays = (true, "leaving out the rows of the small clusters, which may be outliers");
        let remedies = [strays, (true, "a larger -k"), data.could_be_scaled()];
        report.advise("one cluster holds nearly every row", remedies);
    }
    if let Some(output) = save {
        let mut centres = SavedCentres::of(&settings, &found);
        centres.labels.clone_from(&nearest.labels);
        report.line("saved", data.save(Model::from_centres(centres)?, &output)?);
    }
    let title = counted(k, "cluster");
    let labelled = PlotLabels::new(&title, &nearest.labels, named.words.as_ref());
    let map = plotter.show(plot, &data, labelled, KnownNeighbours::Unknown, &mut report)?;
    if let Some(output) = clusters {
        let typical = least_remote(members(&nearest.labels, k), &nearest.distances);
        report.guard(named.sheet(&typical, Vec::new())?.write(&output)?);
    }
    if let Some(output) = centres {
        report.guard(data.centres(found.centres()).write(&output)?);
    }
    let sheet = map.after(nearest.sheet());
    Ending::finish(sheet, &mut data, &output, report, found.device(), (time, "cluster"))
}

impl Args {
    /// Each value of `-k` once, ascending.
    fn counts(&self) -> Vec<usize> {
        BTreeSet::from_iter(self.k.iter().copied()).into_iter().collect()
    }

    /// Refuses what can be refused before a file is read.
    fn validate(&self) -> Result<()> {
        self.engine.device.check()?;
        let of_one_result = [
            ("--keep", self.table.keeps_columns()),
            ("--save", self.fit.save.is_some()),
            ("--clusters", self.clusters.is_some()),
            ("--centres", self.centres.is_some()),
            ("--plot", self.plot.plot.is_some()),
            ("--map", self.plot.map),
        ];
        match self.counts().len() {
            1 => Ok(()),
            _ => Comparison::refuse(&of_one_result, "one value of -k"),
        }
    }

    fn settings(&self, k: usize) -> KMeans {
        let settings = KMeans::new(k).seed(self.seed).metric(self.metric);
        self.engine.kmeans(settings.n_init(self.n_init).max_iter(self.max_iter))
    }
}
