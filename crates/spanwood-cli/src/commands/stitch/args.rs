//! The options of `spanwood stitch`.

use std::num::ParseFloatError;
use std::path::PathBuf;

use spanwood::stitch::{Blend, Grid, Order, Origin, Solve};
use spanwood_io::Pattern;

use crate::engine::Engine;

const LAYOUT: &str = "Layout";
const PLACEMENT: &str = "Placement";
const OUTPUT: &str = "Output (in a name, {well} and {channel} stand for each one)";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(group(clap::ArgGroup::new("places").required(true).multiple(true).args(["grid", "pattern", "layout"])))]
pub struct Args {
    /// The folder of the tiles: TIFF, PNG or JPEG [default: that of --layout]
    #[arg(value_name = "DIR", required_unless_present = "layout")]
    pub folder: Option<PathBuf>,

    #[command(flatten)]
    pub engine: Engine,

    /// The rows and columns of tiles, which are taken in the natural order of their names
    #[arg(long, value_name = "ROWSxCOLS", help_heading = LAYOUT)]
    pub grid: Option<Grid>,

    /// Whether the stage finishes a row or a column before it starts the next
    #[arg(long, value_name = "rows|columns", default_value = "rows", help_heading = LAYOUT)]
    pub order: Order,

    /// Every other row or column runs backwards
    #[arg(long, help_heading = LAYOUT)]
    pub snake: bool,

    /// The corner of the first tile: upper or lower, left or right
    #[arg(long, value_name = "ul|ur|ll|lr", default_value = "ul", help_heading = LAYOUT)]
    pub origin: Origin,

    /// A hint of how far tiles overlap [default: found from the tiles]
    #[arg(long, value_name = "PERCENT", value_parser = percent, help_heading = LAYOUT)]
    pub overlap: Option<f64>,

    /// The tiles' names, such as 'img_r{rr}_c{cc}.tif' or '{well}_s{site}_{channel}.tif'; * stands
    /// for anything
    #[arg(long, help_heading = LAYOUT)]
    pub pattern: Option<Pattern>,

    /// Rough positions instead of a grid: a Fiji or MIST position file, or CSV of file,x,y
    #[arg(long, value_name = "FILE", help_heading = LAYOUT)]
    #[arg(conflicts_with_all = ["grid", "order", "snake", "origin", "overlap"])]
    pub layout: Option<PathBuf>,

    /// The channel to measure the seams on, by name or by number from 1 [default: the first]
    #[arg(long, value_name = "NAME", help_heading = PLACEMENT)]
    pub channel: Option<String>,

    /// least-squares drops contradicted seams and fits the rest; tree keeps the plain spanning tree
    #[arg(long, value_name = "least-squares|tree", default_value = "least-squares")]
    #[arg(help_heading = PLACEMENT)]
    pub solve: Solve,

    /// The pixels by which a loop of four seams may fail to close
    #[arg(long, value_name = "PIXELS", default_value_t = 3.0, help_heading = PLACEMENT)]
    pub tolerance: f64,

    /// Measure nothing, and assemble the layout as it stands
    #[arg(long, conflicts_with_all = ["solve", "tolerance", "report"], help_heading = PLACEMENT)]
    pub no_register: bool,

    /// Write the mosaic: a pyramidal .ome.tif of any size, or a small .png
    #[arg(short, long, value_name = "FILE", help_heading = OUTPUT)]
    pub output: Option<PathBuf>,

    /// What the mosaic shows where tiles overlap
    #[arg(long, value_name = "linear|average|overlay", default_value = "linear")]
    #[arg(help_heading = OUTPUT)]
    pub blend: Blend,

    /// Write the positions: .txt for Fiji, or .csv [default: standard output, if there is no -o]
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub positions: Option<PathBuf>,

    /// Draw every seam's quality and residual in a .png or .svg file
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub report: Option<PathBuf>,
}

impl Args {
    /// Whether the tiles' names give their rows and columns.
    pub fn names_cells(&self) -> bool {
        self.pattern.as_ref().is_some_and(Pattern::has_cells)
    }
}

fn percent(text: &str) -> Result<f64, ParseFloatError> {
    text.trim_end_matches('%').trim().replace(',', ".").parse()
}
