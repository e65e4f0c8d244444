//! The map of neighbours: `--map`, and `--plot` where a projection would show little.

use spanwood::{Error, MapPredictor, Metric, Model, NeighborMap, Points, TopicClustering};
use spanwood_io::{Cells, Plane, Sheet};

use crate::Result;
use crate::engine::Engine;
use crate::plot::{Plot, PlotArgs, PlotLabels, plane};
use crate::report::Report;
use crate::table::Data;
use crate::terminal::{self, Bar};

/// What a command already knows of the rows' neighbours.
#[derive(Clone, Copy)]
pub enum KnownNeighbours<'a> {
    /// Nothing, so a map of all the rows may take far longer than the command has.
    Unknown,
    /// It has searched for them, and has not kept them.
    Searched,
    /// They are those of these topics.
    Topics(&'a TopicClustering),
    /// The rows are new, and go on a model's map.
    Fitted(&'a MapPredictor),
}

/// What maps the rows, if the options and the metric allow a map.
pub struct Plotter<'a> {
    args: &'a PlotArgs,
    engine: &'a Engine,
    settings: Option<NeighborMap>,
}

/// The coordinates of every row, if they are to be written.
pub struct Coordinates(Option<Vec<f32>>);

impl<'a> Plotter<'a> {
    pub fn new(args: &'a PlotArgs, metric: Metric, engine: &'a Engine) -> Result<Self> {
        let settings = NeighborMap::new().metric(metric).device(engine.device);
        let settings = engine.threads.into_iter().fold(settings, NeighborMap::threads);
        if args.map {
            settings.validate()?;
        }
        let is_wanted = args.map || args.plot.is_some() && !args.is_placed();
        let is_possible = settings.validate().is_ok();
        Ok(Self { args, engine, settings: (is_wanted && is_possible).then_some(settings) })
    }

    /// What places new rows where the fit of a model of topics drew its own.
    pub fn of_model(&self, model: &Model) -> Result<Option<MapPredictor>> {
        let (Some(settings), Some(topics), Some(fitted)) =
            (&self.settings, model.topic_clustering(), model.points())
        else {
            return Ok(None);
        };
        let map = Bar::during("mapping", |bar| settings.fit_topics_with(topics, bar.observer()))?;
        terminal::warn(map.warnings());
        Ok(Some(map.predictor(fitted)?))
    }

    /// Makes any map that is needed, and draws any plot.
    pub fn show(
        &self,
        plot: Option<Plot>,
        data: &Data,
        labelled: PlotLabels,
        known: KnownNeighbours,
        report: &mut Report,
    ) -> Result<Coordinates> {
        let settings = self.settings.as_ref().filter(|_| self.args.map);
        let written = settings.map(|settings| whole_map(settings, data, known)).transpose()?;
        if let Some(plot) = plot {
            let plane = self.plane(data, known, written.as_deref())?;
            report.line("plot", plot.draw(data, &plane, labelled, self.engine)?);
        }
        Ok(Coordinates(written))
    }

    fn plane(&self, data: &Data, known: KnownNeighbours, written: Option<&[f32]>) -> Result<Plane> {
        let Some(settings) = self.settings.as_ref().filter(|_| !self.args.is_placed()) else {
            return Ok(plane(data));
        };
        if let Some(coordinates) = written {
            return Ok(Plane::of_neighbours(coordinates));
        }
        let plane = plane(data);
        let rows =
            plane.rows_to_map(data.array().width, matches!(known, KnownNeighbours::Searched));
        Ok(match (rows, known) {
            (None, _) => plane,
            (_, KnownNeighbours::Topics(_) | KnownNeighbours::Fitted(_)) => {
                Plane::of_neighbours(&whole_map(settings, data, known)?)
            }
            (Some(rows), _) => {
                plane.mapped(&rows, &data.with_rows(&rows, |points| map(settings, points, known))?)
            }
        })
    }
}

fn whole_map(settings: &NeighborMap, data: &Data, known: KnownNeighbours) -> Result<Vec<f32>> {
    map(settings, data.points()?, known).map_err(|error| data.locate(error, |row| row))
}

fn map(settings: &NeighborMap, points: Points, known: KnownNeighbours) -> Result<Vec<f32>, Error> {
    let (coordinates, warnings) = Bar::during("mapping", |bar| {
        let map = match known {
            KnownNeighbours::Fitted(predictor) => {
                let placed = predictor.predict_with(points, bar.observer())?;
                return Ok((placed.coordinates().to_vec(), placed.warnings().to_vec()));
            }
            KnownNeighbours::Topics(topics) => settings.fit_topics_with(topics, bar.observer())?,
            KnownNeighbours::Unknown | KnownNeighbours::Searched => {
                settings.fit_with(points, bar.observer())?
            }
        };
        Ok::<_, Error>((map.coordinates().to_vec(), map.warnings().to_vec()))
    })?;
    terminal::warn(&warnings);
    Ok(coordinates)
}

impl Coordinates {
    /// Adds them to the right of a result.
    pub fn after(self, mut sheet: Sheet) -> Sheet {
        let Some(coordinates) = self.0 else { return sheet };
        for (axis, name) in ["map_x", "map_y"].into_iter().enumerate() {
            let values = coordinates.iter().skip(axis).step_by(2).map(|&value| value.into());
            sheet.push(name, Cells::Real(values.collect()));
        }
        sheet
    }
}
