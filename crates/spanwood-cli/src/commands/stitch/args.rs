//! The options of `spanwood stitch`.

use std::num::ParseFloatError;
use std::path::{Path, PathBuf};

use spanwood::stitch::{Blend, Grid, Order, Origin, Projection, Solve};
use spanwood_io::Pattern;
use spanwood_plate::{Depths, Destinations};

use crate::engine::{Engine, at_least, named};

const LAYOUT: &str = "Layout";
const PLACEMENT: &str = "Placement";
const OUTPUT: &str = "Output (in a name, {well} and {channel} stand for each one)";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// The folder of the tiles: TIFF, PNG, JPEG or BMP [default: that of --layout]
    #[arg(value_name = "DIR", required_unless_present = "layout")]
    pub folder: Option<PathBuf>,

    #[command(flatten)]
    pub engine: Engine,

    /// The rows and columns of tiles, which are taken in the natural order of their names
    /// [default: the stage positions in the files]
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

    /// The tiles' names, such as 'img_r{rr}_c{cc}.tif' or '{well}_s{site}_{channel}.tif'; {z} and
    /// {t} are a depth and a time, and *, ? and [0-9] are as in a shell
    #[arg(long, help_heading = LAYOUT)]
    pub pattern: Option<Pattern>,

    /// Leave out the files or folders with such names; it may be given again
    #[arg(long, value_name = "PATTERN", help_heading = LAYOUT)]
    pub exclude: Vec<Pattern>,

    /// The side of a pixel [default: what the files say]
    #[arg(long, value_name = "MICROMETRES", value_parser = length, help_heading = LAYOUT)]
    pub pixel_size: Option<f64>,

    /// Rough positions instead of a grid: a Fiji or MIST position file, or CSV of file,x,y
    #[arg(long, value_name = "FILE", help_heading = LAYOUT)]
    #[arg(conflicts_with_all = ["grid", "order", "snake", "origin", "overlap"])]
    pub layout: Option<PathBuf>,

    /// The channel to measure the seams on, by name or by number from 1 [default: the first]
    #[arg(long, value_name = "NAME", help_heading = PLACEMENT)]
    pub channel: Option<String>,

    /// The depth to measure the seams on, by number from 1, or a projection of all
    #[arg(long, value_name = "max|mean|min|N", default_value = "max", value_parser = depths)]
    #[arg(help_heading = PLACEMENT)]
    pub depth: Depths,

    /// The time point to measure the seams on, by number from 1
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = at_least::<1>)]
    #[arg(help_heading = PLACEMENT)]
    pub time: usize,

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

    /// Write the mosaic: a pyramidal .ome.tif or .ome.zarr of any size, or a small .png
    #[arg(short, long, value_name = "FILE", help_heading = OUTPUT)]
    pub output: Option<PathBuf>,

    /// What the mosaic shows where tiles overlap
    #[arg(long, value_name = "linear|average|overlay", default_value = "linear")]
    #[arg(help_heading = OUTPUT)]
    pub blend: Blend,

    /// Write the projection of the depths [default: every depth]
    #[arg(long, value_name = "max|mean|min", value_parser = named::<Projection>)]
    #[arg(requires = "output", help_heading = OUTPUT)]
    pub project: Option<Projection>,

    /// Correct each channel's shading: estimated from the plate, or by an image of it
    #[arg(long, value_name = "FILE", requires = "output", help_heading = OUTPUT)]
    pub flat_field: Option<Option<PathBuf>>,

    /// Write the positions: .txt for Fiji, or .csv [default: standard output, if there is no -o]
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub positions: Option<PathBuf>,

    /// Draw every seam's quality and residual in a .png or .svg file
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub report: Option<PathBuf>,
}

impl Args {
    /// The folder that was given, or else the layout's.
    pub fn tile_folder(&self) -> &Path {
        let beside = self.layout.as_deref().and_then(Path::parent).filter(|folder| *folder != "");
        self.folder.as_deref().or(beside).unwrap_or(Path::new("."))
    }

    /// Whether an option is given that only a grid has.
    pub fn describes_a_grid(&self) -> bool {
        self.overlap.is_some()
            || self.snake
            || self.order != Order::default()
            || self.origin != Origin::default()
    }

    /// Whether the pattern or an output has `{well}` in it.
    pub fn names_wells(&self) -> bool {
        let mut outputs = [&self.output, &self.positions, &self.report].into_iter().flatten();
        self.pattern.as_ref().is_some_and(Pattern::has_wells)
            || outputs.any(|path| Destinations::names_wells(path))
    }

    /// Whether the tiles' names give their rows and columns.
    pub fn names_cells(&self) -> bool {
        self.pattern.as_ref().is_some_and(Pattern::has_cells)
    }
}

fn depths(text: &str) -> Result<Depths, &'static str> {
    let one = at_least::<1>(text).map(|depth| Depths::One(depth - 1));
    let projected = |_| text.parse().map(Depths::Projected);
    one.or_else(projected).map_err(|_| "it must be max, mean, min, or a whole number from 1")
}

fn length(text: &str) -> Result<f64, &'static str> {
    let length = text.trim().replace(',', ".").parse().ok();
    length
        .filter(|length: &f64| length.is_normal() && *length > 0.0)
        .ok_or("it must be a number above 0")
}

fn percent(text: &str) -> Result<f64, ParseFloatError> {
    text.trim_end_matches('%').trim().replace(',', ".").parse()
}
