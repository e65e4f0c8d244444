//! `--plot`: a table of any width as points in the plane. `--plot-tree`: its hierarchy.

use std::path::{Path, PathBuf};

use spanwood::{Clustering, Icicle};
use spanwood_io::{Column, ImageFormat, Output, Outputs, Scatter, TreePlot};

use crate::Result;
use crate::projection::Projection;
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

/// Where the rows go, what the axes are called, and what the summary says of them.
struct Plane {
    points: Vec<[f64; 2]>,
    names: Vec<String>,
    note: String,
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
    pub fn draw(&self, data: &Data, labels: &[i32], title: &str) -> Result<String> {
        let Plane { points, names, note } = Bar::during("projecting", |_| Plane::of(data));
        let y_name = names.get(1).map(String::as_str);
        let scatter = Scatter { title, x_name: &names[0], y_name, points: &points, labels };
        Bar::during("drawing", |_| self.output.write(|out| scatter.write(out, self.format)))?;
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

impl Plane {
    fn of(data: &Data) -> Self {
        if let [(x_column, xs), (y_column, ys)] = &data.table.plotted[..] {
            return Self {
                points: xs.iter().zip(ys).map(|(&x, &y)| [x, y]).collect(),
                names: vec![x_column.title(), y_column.title()],
                note: format!(", by {}", report::columns(&[x_column.clone(), y_column.clone()])),
            };
        }
        let array = data.array();
        let rows = (0..array.rows).map(|row| array.row(row));
        if array.width <= 2 {
            let suffix = if data.preparation.scale.is_some() { ", scaled" } else { "" };
            return Self {
                points: rows.map(|mut row| [(); 2].map(|()| row.next().unwrap_or(0.0))).collect(),
                names: data.table.columns.iter().map(|column| column.title() + suffix).collect(),
                note: String::new(),
            };
        }
        let projection = Projection::fit(array.rows, array.width, |row| array.row(row));
        let [first, second] = projection.shares.map(|share| 100.0 * share);
        let name = |(rank, share)| format!("principal component {rank} ({share:.0}%)");
        Self {
            points: rows.map(|row| projection.apply(row)).collect(),
            names: [(1, first), (2, second)].map(name).into(),
            note: format!(
                ", on the first two principal components ({:.0}% of the variance)",
                first + second
            ),
        }
    }
}
