//! `--plot`: a table of any width as points in the plane. `--plot-tree`: its hierarchy.

use std::path::{Path, PathBuf};

use spanwood::{Clustering, Icicle};
use spanwood_io::{
    Column, Features, ImageFormat, Output, Outputs, Plane, PlaneKind, PlotFormat, Scatter,
    TreePlot, WebPage, Words,
};

use crate::Result;
use crate::engine::Engine;
use crate::report;
use crate::table::Data;
use crate::terminal::Bar;

pub const PLOT: &str = "Plot";

#[derive(clap::Args, Default)]
pub struct PlotArgs {
    /// Draw the clusters in a .png or .svg file, or in a .html page to explore
    #[arg(long, value_name = "FILE", help_heading = PLOT)]
    pub plot: Option<PathBuf>,

    /// Place the points by these two columns [default: those used, projected or mapped if more]
    #[arg(long, value_name = "X,Y", value_delimiter = ',', requires = "plot", help_heading = PLOT)]
    pub plot_columns: Vec<String>,

    /// Take the two columns from this file, such as the output of UMAP
    #[arg(long, value_name = "FILE", requires = "plot", help_heading = PLOT)]
    pub plot_from: Option<PathBuf>,

    /// Project on two principal components, even where they show little and a map would be drawn
    #[arg(long, requires = "plot", help_heading = PLOT)]
    #[arg(conflicts_with_all = ["plot_columns", "plot_from"])]
    pub plot_components: bool,

    /// Add map_x and map_y, each row's place on a map of neighbours, and plot by that
    #[arg(long, help_heading = PLOT)]
    pub map: bool,
}

impl PlotArgs {
    /// Whether the options say where the points go.
    pub fn is_placed(&self) -> bool {
        self.plot_components || self.plot_from.is_some() || !self.plot_columns.is_empty()
    }

    pub fn claim(&self, outputs: &mut Outputs) -> Result<Option<Plot>> {
        if self.plot_columns.len() > 2 {
            let count = self.plot_columns.len();
            return Err(
                format!("a plot needs two columns, but --plot-columns lists {count}").into()
            );
        }
        Plot::claim(self.plot.as_deref(), PlotFormat::of, outputs)
    }
}

/// A result, as a plot shows it.
pub struct PlotLabels<'a> {
    pub title: &'a str,
    pub labels: &'a [i32],
    pub words: Option<&'a Words>,
    /// Other labels that a page can switch to.
    pub layers: &'a [Vec<i32>],
}

impl<'a> PlotLabels<'a> {
    pub fn new(title: &'a str, labels: &'a [i32], words: Option<&'a Words>) -> Self {
        Self { title, labels, words, layers: &[] }
    }
}

/// A picture that is yet to be drawn.
pub struct Plot<Format = PlotFormat> {
    path: PathBuf,
    format: Format,
    output: Output,
}

impl<Format> Plot<Format> {
    /// Claims a file, whose name gives its `format`.
    pub fn claim(
        path: Option<&Path>,
        format: fn(&Path) -> spanwood_io::Result<Format>,
        outputs: &mut Outputs,
    ) -> Result<Option<Self>> {
        let Some(path) = path else { return Ok(None) };
        let format = format(path)?;
        Ok(Some(Self { format, output: outputs.claim(path)?, path: path.to_owned() }))
    }
}

impl Plot {
    /// Refuses coordinates that cannot be drawn, so that no fit is wasted.
    pub fn check(data: &Data) -> Result<()> {
        let columns: Vec<Column> = data.table.plotted.iter().map(|(c, _)| c.clone()).collect();
        match columns.len() {
            0 | 2 => Ok(()),
            _ => Err(format!(
                "a plot needs two columns, but was given {}; choose two with --plot-columns",
                report::columns(&columns)
            )
            .into()),
        }
    }

    /// Writes the picture or the page, and returns a line for the summary.
    pub fn draw(
        &self,
        data: &Data,
        plane: &Plane,
        labelled: PlotLabels,
        engine: &Engine,
    ) -> Result<String> {
        let (PlotLabels { title, labels, words, layers }, mut note) = (labelled, note(data, plane));
        let scatter = Scatter { title, plane, labels, words };
        Bar::during("drawing", |_| match self.format {
            PlotFormat::Image(format) => {
                if scatter.omits_words(format) {
                    note += "; some words are in a script that only .svg shows";
                }
                Result::<()>::Ok(self.output.write(|out| scatter.write(out, format))?)
            }
            PlotFormat::Html => {
                let page =
                    engine.install(|| WebPage::new(&scatter, layers, &data.table.kept, 1))??;
                note.extend(page.sample.map(|rows| format!("; it shows a sample of {rows} rows")));
                Ok(self.output.write(|out| page.write(out))?)
            }
        })?;
        Ok(format!("{}{note}", self.path.display()))
    }
}

impl Plot<ImageFormat> {
    /// Writes a picture of the condensed tree, and returns a line for the summary.
    pub fn draw_tree(&self, clustering: &Clustering, title: &str) -> Result<String> {
        let Icicle { bars, splits, hidden, .. } = &clustering.icicle()?;
        let bars: Vec<_> = bars.iter().map(|bar| (bar.across, bar.down, bar.label)).collect();
        let splits: Vec<_> =
            splits.iter().map(|s| [s.across[0], s.across[1], s.distance]).collect();
        let (caption, note) = match report::counted(hidden, "cluster") {
            _ if *hidden == 0 => ("width is rows; grey is not chosen".to_owned(), String::new()),
            count => (
                format!("width is rows; {count} too small to show"),
                format!(", without {count} too small to show"),
            ),
        };
        let (caption, labels) = (&format!("Condensed tree: {caption}"), clustering.labels());
        let plot = TreePlot { title, caption, bars: &bars, splits: &splits, labels };
        self.output.write(|out| plot.write(out, self.format))?;
        Ok(format!("{}{note}", self.path.display()))
    }
}

/// Where the rows go by their columns: the plotted ones, or else the used ones, perhaps projected.
pub fn plane(data: &Data) -> Plane {
    if let [(x, xs), (y, ys)] = &data.table.plotted[..] {
        let (columns, value) = (&[x.clone(), y.clone()], |row: usize, at: usize| [xs, ys][at][row]);
        return Plane::of(&Features { rows: xs.len(), columns, value, turn: None });
    }
    let mut plane = Bar::during("projecting", |_| Plane::of(&data.features()));
    if plane.kind == PlaneKind::Columns && data.preparation.scale.is_some() {
        plane.names.iter_mut().for_each(|name| *name += ", scaled");
    }
    plane
}

/// What the summary says of where the rows went.
fn note(data: &Data, plane: &Plane) -> String {
    match (plane.kind, &data.table.plotted[..]) {
        (_, [(x, _), (y, _)]) => format!(", by {}", report::columns(&[x.clone(), y.clone()])),
        (PlaneKind::Columns | PlaneKind::Map, _) => String::new(),
        (PlaneKind::Components(share), _) => {
            let percent = 100.0 * share;
            format!(", on the first two principal components ({percent:.0}% of the variance)")
        }
        (PlaneKind::Neighbours(None), _) => ", on a map of neighbours".to_owned(),
        (PlaneKind::Neighbours(Some(rows)), _) => {
            format!(", on a map of neighbours in a sample of the {rows} rows; --map takes them all")
        }
    }
}
