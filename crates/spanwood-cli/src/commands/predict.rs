//! `spanwood predict`

use std::path::PathBuf;
use std::time::Instant;

use spanwood::{Device, Model, Predictor};
use spanwood_io::{Input, Outputs, Sheet};

use super::kmeans::nearest::Nearest;
use crate::Result;
use crate::engine::Engine;
use crate::plot::PlotArgs;
use crate::report::counted;
use crate::rows::{Ending, RowArgs};
use crate::table::TableArgs;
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
    let predictor = model.clustering().map(|_| model.predictor());
    let predictor = predictor.transpose().map_err(|cause| file.error(cause))?;
    if predictor.is_none() && (args.rows.outlier_scores || args.rows.assign_noise) {
        let cause = "k-means has no noise, so it takes neither --outlier-scores nor --assign-noise";
        return Err(file.error(cause).into());
    }

    let clusters = model.n_clusters();
    let centres = model.centres().map(|at| (engine.kmeans(at.settings()), at.values().to_vec()));
    let mut data = args.table.load_for(model, &args.plot, engine)?;
    data.check_kept(&output)?;
    let (start, mut report, mut device) = (Instant::now(), data.report(), Device::Cpu);
    let (time, title, labels, sheet);
    if let Some((settings, centres)) = centres {
        let mut nearest = Nearest::among(&data);
        if !nearest.used.is_empty() {
            let found = nearest
                .find(&data, |points, bar| settings.predict_with(&centres, points, bar.observer()));
            device = found?.device();
        }
        time = start.elapsed();
        let tally = Tally::new(&nearest.labels);
        tally.report_sizes(clusters, &mut report);
        tally.report_left_out(&mut report);
        title = counted(clusters, "cluster");
        (labels, sheet) = (nearest.labels.clone(), nearest.sheet());
    } else {
        let (points, predictor) = (data.points()?, predictor.expect("the model is of HDBSCAN"));
        let predictor = engine.threads.into_iter().fold(predictor, Predictor::threads);
        let (predictor, mut warnings) = (predictor.device(engine.device), Vec::new());
        let (tally, rows) = Bar::during("predicting", |bar| {
            let found = predictor.predict_with(points, bar.observer());
            let found = found.map_err(|error| data.locate(error, |row| row))?;
            let (labels, strengths) = (found.labels(), found.probabilities().to_vec());
            let assign = || Ok(found.assign_noise()?);
            let rows = args.rows.rows(labels, strengths, || found.outlier_scores(), assign);
            (device, warnings) = (found.device(), found.warnings());
            rows.map(|rows| (Tally::new(labels), rows))
        })?;
        terminal::warn(&warnings);
        time = start.elapsed();
        tally.report_sizes(clusters, &mut report);
        rows.report(&tally, &mut report);
        if tally.is_mostly_noise() && clusters > 0 {
            let units = (true, "checking that the columns have the units and the order of the fit");
            let assign = (!args.rows.assign_noise, "--assign-noise, for the nearest cluster");
            report.advise("nearly every row is noise", [units, assign]);
        }
        title = rows.headline(&tally);
        (labels, sheet) = (rows.labels.clone(), rows.sheet());
    }
    if let Some(plot) = plot {
        report.line("plot", plot.draw(&data, &labels, &title)?);
    }
    Ending::finish(sheet, &mut data, &output, report, device, (time, "predict"))
}
