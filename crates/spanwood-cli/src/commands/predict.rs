//! `spanwood predict`

use std::path::PathBuf;
use std::time::Instant;

use spanwood::{DbscanClustering, Device, KMeans, Model, PointsBuf, TopicPredictor, Warning};
use spanwood_io::{Input, Outputs, Sheet};

use super::dbscan::labelled;
use super::kmeans::nearest::Nearest;
use crate::Result;
use crate::describe::Clusters;
use crate::engine::Engine;
use crate::map::{KnownNeighbours, Plotter};
use crate::plot::{PlotArgs, PlotLabels};
use crate::report::counted;
use crate::rows::{Ending, RowArgs, Rows};
use crate::table::{Data, TableArgs};
use crate::tally::Tally;
use crate::terminal::{self, Bar};

#[derive(clap::Args)]
#[command(mut_arg("columns", |arg| {
    arg.help("The columns to use, in the model's order [default: those with the model's names]")
}))]
#[command(mut_arg("missing", |arg| {
    arg.help("What to do with an empty, NA or NaN cell [default: median if the fit did, else skip]")
}))]
pub struct Args {
    /// A file from --save, or from `model.save` in Python
    model: PathBuf,

    #[command(flatten)]
    engine: Engine,

    #[command(flatten)]
    table: TableArgs,

    #[command(flatten)]
    ending: Ending,

    #[command(flatten)]
    rows: RowArgs,

    #[command(flatten)]
    plot: PlotArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let Args { engine, .. } = args;
    engine.device.check()?;
    let mut outputs = Outputs::among(args.table.inputs(&args.plot, Some(&args.model))?);
    let output = Sheet::claim(&args.ending.output, &mut outputs)?;
    let plot = args.plot.claim(&mut outputs)?;
    let Input { reader, file, .. } = Input::open(&args.model)?;
    let model =
        Bar::during("loading", |_| Model::read(reader)).map_err(|cause| file.error(cause))?;
    let predictor = Predictor::of(&model, args).map_err(|cause| file.error(cause))?;
    let plotter = Plotter::new(&args.plot, model.metric(), engine)?;
    let fitted_map = plotter.of_model(&model)?;

    let clusters = model.n_clusters();
    let mut data = args.table.load_for(model, &args.plot, engine)?;
    data.check_kept(&output)?;
    let (start, mut report) = (Instant::now(), data.report());
    let (time, device, title, labels, sheet);
    match predictor {
        Predictor::Centres(settings, centres) => {
            let mut nearest = Nearest::among(&data);
            let found = (!nearest.used.is_empty()).then(|| {
                nearest.find(&data, |points, bar| {
                    settings.predict_with(&centres, points, bar.observer())
                })
            });
            device = found.transpose()?.map_or(Device::Cpu, |found| found.device());
            time = start.elapsed();
            let tally = Tally::new(&nearest.labels);
            tally.report_sizes(clusters, &mut report);
            tally.report_left_out(&mut report);
            title = counted(clusters, "cluster");
            (labels, sheet) = (nearest.labels.clone(), nearest.sheet());
        }
        Predictor::Dbscan(clustering, fitted) => {
            let (fitted, points) = (fitted.as_ref().map(PointsBuf::points), data.points()?);
            let found = Bar::during("predicting", |bar| {
                clustering.predict_with(
                    fitted,
                    points,
                    engine.device,
                    engine.threads,
                    bar.observer(),
                )
            });
            let found = found.map_err(|error| data.locate(error, |row| row))?;
            terminal::warn(&found.warnings);
            let tally;
            (time, (tally, sheet)) =
                (start.elapsed(), labelled(&found.labels, clusters, &mut report));
            (device, title, labels) = (found.device, tally.headline(), found.labels);
        }
        Predictor::Rows(predictor) => {
            let placed =
                Bar::during("predicting", |bar| predictor.predict(&data, &args.rows, bar))?;
            let Placed { tally, rows, warnings, .. } = placed;
            terminal::warn(&warnings);
            (time, device) = (start.elapsed(), placed.device);
            tally.report_sizes(clusters, &mut report);
            rows.report(&tally, &mut report);
            if tally.is_mostly_noise() && clusters > 0 {
                let units =
                    (true, "checking that the columns have the units and the order of the fit");
                let can_assign = matches!(predictor, ByRows::Hdbscan(_)) && !args.rows.assign_noise;
                let assign = (can_assign, "--assign-noise, for the nearest cluster");
                report.advise("nearly every row is noise", [units, assign]);
            }
            title = rows.headline(&tally);
            (labels, sheet) = (rows.labels.clone(), rows.sheet());
        }
    }
    let known = fitted_map.as_ref().map_or(KnownNeighbours::Unknown, KnownNeighbours::Fitted);
    let named = Clusters::new(&labels, clusters, &data, engine)?;
    named.report_names(&mut report);
    let labelled = PlotLabels::new(&title, &labels, named.words.as_ref());
    let map = plotter.show(plot, &data, labelled, known, &mut report)?;
    Ending::finish(map.after(sheet), &mut data, &output, report, device, (time, "predict"))
}

/// What labels new rows.
enum Predictor {
    Centres(KMeans, Vec<f64>),
    Dbscan(Box<DbscanClustering>, Option<PointsBuf>),
    Rows(ByRows),
}

/// A predictor that holds the fitted rows.
enum ByRows {
    Hdbscan(Box<spanwood::Predictor>),
    Topics(Box<TopicPredictor>),
}

/// Where new rows were placed. The tally is of their labels before any noise was assigned.
struct Placed {
    tally: Tally,
    rows: Rows,
    device: Device,
    warnings: Vec<Warning>,
}

impl Predictor {
    fn of(model: &Model, Args { engine, rows, .. }: &Args) -> Result<Self> {
        if model.fitted_map().is_some() {
            return Err("the model is a map, which has no labels; open it in Python or Rust".into());
        }
        if let Some(centres) = model.centres() {
            if rows.outlier_scores || rows.assign_noise {
                return Err(
                    "k-means has no noise, so it takes neither --outlier-scores nor --assign-noise"
                        .into(),
                );
            }
            return Ok(Self::Centres(engine.kmeans(centres.settings()), centres.values().to_vec()));
        }
        if let Some(clustering) = model.dbscan_clustering() {
            if rows.outlier_scores || rows.assign_noise {
                return Err("DBSCAN takes neither --outlier-scores nor --assign-noise".into());
            }
            model.check_metric()?;
            let fitted = model.points().map(PointsBuf::on_host).transpose()?;
            return Ok(Self::Dbscan(clustering.clone().into(), fitted));
        }
        if let Some((topics, fitted)) = model.topic_clustering().zip(model.points()) {
            if rows.assign_noise {
                return Err("topics leave out only what belongs with nothing, so they take no --assign-noise".into());
            }
            let predictor = topics.predictor_on(fitted, engine.device, engine.threads)?;
            return Ok(Self::Rows(ByRows::Topics(predictor.into())));
        }
        let predictor =
            engine.threads.into_iter().fold(model.predictor()?, spanwood::Predictor::threads);
        Ok(Self::Rows(ByRows::Hdbscan(predictor.device(engine.device).into())))
    }
}

impl ByRows {
    fn predict(&self, data: &Data, args: &RowArgs, bar: &Bar) -> Result<Placed> {
        let (points, locate) = (data.points()?, |error| data.locate(error, |row| row));
        match self {
            Self::Hdbscan(predictor) => {
                let found = predictor.predict_with(points, bar.observer()).map_err(locate)?;
                let (labels, strengths) = (found.labels(), found.probabilities().to_vec());
                let assign = || Ok(found.assign_noise()?);
                let rows = args.rows(labels, strengths, || found.outlier_scores(), assign)?;
                let (device, warnings) = (found.device(), found.warnings());
                Ok(Placed { tally: Tally::new(labels), rows, device, warnings })
            }
            Self::Topics(predictor) => {
                let found = predictor.predict_with(points, bar.observer()).map_err(locate)?;
                let scores = args.outlier_scores.then(|| found.outlier_scores().to_vec());
                let rows = Rows::new(found.labels(), found.probabilities().to_vec(), scores);
                let (device, warnings) = (found.device(), found.warnings().to_vec());
                Ok(Placed { tally: Tally::new(found.labels()), rows, device, warnings })
            }
        }
    }
}
