//! `--plot`: a table of any width as points in the plane. `--plot-tree`: its hierarchy.

use std::path::{Path, PathBuf};

use spanwood::{Clustering, Icicle};
use spanwood_io::{
    Column, Features, ImageFormat, Output, Outputs, Plane, PlaneKind, Scatter, TreePlot, Words,
};

use crate::Result;
use crate::report;
use crate::table::Data;
use crate::terminal::Bar;

pub const PLOT: &str = "Plot";

#[derive(clap::Args, Default)]
pub struct PlotArgs {
    /// Draw the clusters in a .png or .svg file
    #[arg(long, value_name = "FILE", help_heading = PLOT)]
    pub plot: Option<PathBuf>,

    /// Place the points by these two columns [default: those used, projected if there are more]
    #[arg(long, value_name = "X,Y", value_delimiter = ',', requires = "plot", help_heading = PLOT)]
    pub plot_columns: Vec<String>,

    /// Take the two columns from this file, such as the output of UMAP
    #[arg(long, value_name = "FILE", requires = "plot", help_heading = PLOT)]
    pub plot_from: Option<PathBuf>,
}

impl PlotArgs {
    pub fn claim(&self, outputs: &mut Outputs) -> Result<Option<Plot>> {
        if self.plot_columns.len() > 2 {
            let count = self.plot_columns.len();
            return Err(
                format!("a plot needs two columns, but --plot-columns lists {count}").into()
            );
        }
        Plot::claim(self.plot.as_deref(), outputs)
    }
}

/// A picture that is yet to be drawn.
pub struct Plot {
    path: PathBuf,
    format: ImageFormat,
    output: Output,
}

impl Plot {
    pub fn claim(path: Option<&Path>, outputs: &mut Outputs) -> Result<Option<Self>> {
        let Some(path) = path else { return Ok(None) };
        let format = ImageFormat::of(path)?;
        Ok(Some(Self { format, output: outputs.claim(path)?, path: path.to_owned() }))
    }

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

    /// Writes the picture, and returns a line for the summary.
    pub fn draw(
        &self,
        data: &Data,
        labels: &[i32],
        words: Option<&Words>,
        title: &str,
    ) -> Result<String> {
        let (plane, mut note) = Bar::during("projecting", |_| plane(data));
        let scatter = Scatter { title, plane: &plane, labels, words };
        Bar::during("drawing", |_| self.output.write(|out| scatter.write(out, self.format)))?;
        if scatter.omits_words(self.format) {
            note += "; some words are in a script that only .svg shows";
        }
        Ok(format!("{}{note}", self.path.display()))
    }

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

/// Where the rows go, and what the summary says of that.
fn plane(data: &Data) -> (Plane, String) {
    if let [(x, xs), (y, ys)] = &data.table.plotted[..] {
        let (columns, value) = (&[x.clone(), y.clone()], |row: usize, at: usize| [xs, ys][at][row]);
        let plane = Plane::of(&Features { rows: xs.len(), columns, value, turn: None });
        return (plane, format!(", by {}", report::columns(columns)));
    }
    let mut plane = Plane::of(&data.features());
    let note = match plane.kind {
        PlaneKind::Columns if data.preparation.scale.is_some() => {
            plane.names.iter_mut().for_each(|name| *name += ", scaled");
            String::new()
        }
        PlaneKind::Columns | PlaneKind::Map => String::new(),
        PlaneKind::Components(share) => {
            format!(
                ", on the first two principal components ({:.0}% of the variance)",
                100.0 * share
            )
        }
    };
    (plane, note)
}
