//! The options of `spanwood superpixels`.

use std::path::PathBuf;

use spanwood::superpixels::{Linkage, Segmenter};
use spanwood_io::Drawing;

use crate::engine::{Engine, at_least, named};

const OUTPUT: &str = "Output (in a name, {name} stands for each image's, without its ending)";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// PNG, JPEG or TIFF files; each page of a TIFF is a frame, unless the pages are channels
    #[arg(value_name = "IMAGE", required = true)]
    pub images: Vec<PathBuf>,

    /// The number of regions in each image
    #[arg(short, long, value_name = "K", value_parser = at_least::<1>)]
    pub n_segments: usize,

    /// How much regular shapes count against fitting the boundaries: 0 is not at all, and 30 gives
    /// compact regions, whose sizes still differ
    #[arg(long, value_name = "C", default_value_t = 4.0)]
    compactness: f64,

    /// How colours are compared: ward, centroid, minimum or maximum
    #[arg(long, value_name = "NAME", default_value = "ward", value_parser = named::<Linkage>)]
    linkage: Linkage,

    /// The number of a pixel's neighbours
    #[arg(long, value_name = "4|8", default_value_t = 4)]
    connectivity: usize,

    /// Smooth the colours first, by a Gaussian with this standard deviation
    #[arg(long, value_name = "PIXELS", default_value_t = 0.0)]
    sigma: f64,

    /// Compare one or three channels as they are, and not as sRGB in CIELAB
    #[arg(long)]
    no_lab: bool,

    /// An image of the same size, which is black where pixels are to be left out
    #[arg(long, value_name = "FILE")]
    pub mask: Option<PathBuf>,

    #[command(flatten)]
    engine: Engine,

    /// Write the labels: .npy, or a 16-bit .png or .tif
    #[arg(short, long, value_name = "LABELS", help_heading = OUTPUT)]
    pub output: Option<PathBuf>,

    /// The label of the first region; pixels that are left out get one less
    #[arg(long, value_name = "0|1", default_value_t = 0, help_heading = OUTPUT)]
    #[arg(value_parser = clap::value_parser!(u8).range(..=1))]
    pub start_label: u8,

    /// Draw the regions in a .png or .tif file
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub overlay: Option<PathBuf>,

    /// Draw the regions' mean colours, and not their outlines
    #[arg(long, requires = "overlay", help_heading = OUTPUT)]
    mean_colours: bool,
}

impl Args {
    pub fn segmenter(&self) -> Segmenter {
        let segmenter = Segmenter::new()
            .compactness(self.compactness)
            .linkage(self.linkage)
            .connectivity(self.connectivity)
            .sigma(self.sigma)
            .lab(!self.no_lab)
            .device(self.engine.device);
        self.engine.threads.into_iter().fold(segmenter, Segmenter::threads)
    }

    pub fn drawing(&self) -> Drawing {
        if self.mean_colours { Drawing::Means } else { Drawing::Outlines }
    }
}
