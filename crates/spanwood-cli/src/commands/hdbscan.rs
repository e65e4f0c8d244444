//! `spanwood hdbscan`

mod clusters;
mod compare;
mod parameters;
mod summary;

use std::path::PathBuf;
use std::time::Instant;

use spanwood::{Clustering, Model};
use spanwood_io::{ImageFormat, Outputs, Sheet};

use self::parameters::Parameters;
use crate::Result;
use crate::comparison::Comparison;
use crate::describe::Clusters;
use crate::map::{KnownNeighbours, Plotter};
use crate::plot::{PLOT, Plot, PlotArgs, PlotLabels};
use crate::rows::{Ending, RowArgs, Rows};
use crate::table::{Data, FitArgs, OUTPUT, Originals, TableArgs};
use crate::tally::Tally;
use crate::terminal::{self, Bar};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    #[command(flatten)]
    parameters: Parameters,

    #[command(flatten)]
    table: TableArgs,

    #[command(flatten)]
    fit: FitArgs,

    #[command(flatten)]
    ending: Ending,

    #[command(flatten)]
    rows: RowArgs,

    /// Write each cluster's size, persistence, typical rows, words, and a summary of each column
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

    /// Draw the condensed tree in a .png or .svg file
    #[arg(long, value_name = "FILE", help_heading = PLOT)]
    plot_tree: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let Args { parameters, ending, .. } = args;
    args.validate()?;
    let mut outputs = Outputs::among(args.table.inputs(&args.plot, None)?);
    let output = Sheet::claim(&ending.output, &mut outputs)?;
    let plot = args.plot.claim(&mut outputs)?;
    let plotter = Plotter::new(&args.plot, parameters.metric, &parameters.engine)?;
    let tree = Plot::claim(args.plot_tree.as_deref(), ImageFormat::of, &mut outputs)?;
    let save = outputs.claim_any(args.fit.save.as_deref())?;
    let mut claim = |path: &Option<PathBuf>| Sheet::claim_any(path.as_deref(), &mut outputs);
    let (clusters, centroids) = (claim(&args.clusters)?, claim(&args.centroids)?);
    let medoids = claim(&args.medoids)?;
    Sheet::check_text(clusters.as_ref())?;

    let engine = &parameters.engine;
    let originals = Originals::held_if(clusters.is_some() || medoids.is_some());
    let load = || args.table.load(&args.plot, &args.fit.scale, parameters.metric, originals);
    let mut data = Data::ready(engine, load)?;
    data.check_kept(&output)?;
    let [pair] = parameters.grid()[..] else {
        return compare::run(parameters, &data, ending, &output);
    };

    let start = Instant::now();
    let clustering = parameters.fit(pair, &data)?;
    parameters.warn(&clustering, &mut Vec::new());
    let (labels, rows) = args.rows(&clustering, pair.0, &data)?;
    let time = start.elapsed();
    let (tally, mut report) = (Tally::new(&labels), data.report());
    tally.report_sizes(tally.sizes.len(), &mut report);
    rows.report(&tally, &mut report);
    let named = Clusters::new(&labels, tally.sizes.len(), &data, engine)?;
    named.report(&mut report);
    Tally::new(&rows.labels).advise(parameters, &data, &mut report);

    let title = rows.headline(&tally);
    let labelled = PlotLabels::new(&title, &rows.labels, named.words.as_ref());
    let map = plotter.show(plot, &data, labelled, KnownNeighbours::Searched, &mut report)?;
    if let Some(tree) = tree {
        report.line("tree", tree.draw_tree(&clustering, &tally.headline())?);
    }
    if let Some(output) = clusters {
        report.guard(clusters::descriptions(&clustering, rows.assigned(), &named)?.write(&output)?);
    }
    if let Some(output) = centroids {
        let sheet = Bar::during("centroids", |_| clusters::centroids(&clustering, &data))?;
        report.guard(sheet.write(&output)?);
    }
    if let Some(output) = medoids {
        let sheet = Bar::during("medoids", |_| clusters::medoids(&clustering, &data))?;
        report.guard(sheet.write(&output)?);
    }
    data.drop_originals();
    let device = clustering.device();
    if let Some(output) = save {
        let model = Model::hdbscan(clustering, Some(data.points()?))?;
        report.line("saved", Bar::during("saving", |_| data.save(model, &output))?);
    }
    Ending::finish(map.after(rows.sheet()), &mut data, &output, report, device, (time, "cluster"))
}

impl Args {
    /// Refuses what can be refused before a file is read.
    fn validate(&self) -> Result<()> {
        self.parameters.validate()?;
        self.fit.scale.check(self.parameters.metric)?;
        let of_one_result = [
            ("--keep", self.table.keeps_columns()),
            ("--outlier-scores", self.rows.outlier_scores),
            ("--assign-noise", self.rows.assign_noise),
            ("--save", self.fit.save.is_some()),
            ("--clusters", self.clusters.is_some()),
            ("--centroids", self.centroids.is_some()),
            ("--medoids", self.medoids.is_some()),
            ("--plot", self.plot.plot.is_some()),
            ("--map", self.plot.map),
            ("--plot-tree", self.plot_tree.is_some()),
        ];
        match self.parameters.grid().len() {
            1 => Ok(()),
            _ => Comparison::refuse(
                &of_one_result,
                "one value each of --min-cluster-size and --min-samples",
            ),
        }
    }

    /// The labels of the fit, and what is to be written of each row.
    fn rows(&self, clustering: &Clustering, size: usize, data: &Data) -> Result<(Vec<i32>, Rows)> {
        let labels = self.parameters.labels(clustering, size)?;
        let probabilities = match self.parameters.dbscan_cut {
            None => clustering.probabilities().to_vec(),
            Some(_) => labels.iter().map(|&label| certainty(label)).collect(),
        };
        let assign = |bar: &Bar| {
            let points = data.points()?;
            let predictor = clustering.predictor(points)?;
            let found = predictor.predict_with(points, bar.observer())?;
            let assigned = found.assign_noise()?;
            terminal::warn(&found.warnings());
            Ok(assigned)
        };
        let assign = || Bar::during("assigning noise", assign);
        if self.rows.outlier_scores {
            clustering.build_hierarchy()?;
        }
        let rows =
            self.rows.rows(&labels, probabilities, || clustering.outlier_scores(), assign)?;
        Ok((labels, rows))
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
