//! The tiles that were found in files, as plain Python data, which a `Stitching` keeps and pickles.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use spanwood::stitch::Order;
use spanwood_io::{
    Catalogue, Channel, Dimensions, Page, Pattern, Places, Search, TileFile, TileFiles,
};

use super::{failure, texts};
use crate::job::detached;

/// Red, green and blue. An array of them would become `bytes`.
type Colour = (u8, u8, u8);

/// Pickles hold these keys, so none may go or change its meaning.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Scan {
    pub folder: OsString,
    times: usize,
    /// The name, the label and the colour of each.
    channels: Vec<(String, String, Option<Colour>)>,
    depths: usize,
    pixel_size: Option<(f64, f64)>,
    depth_step: Option<f64>,
    time_step: Option<f64>,
    /// The name of each, and the tiles of each of its planes.
    wells: Vec<(String, Vec<Vec<Tile>>)>,
}

#[derive(FromPyObject, IntoPyObject)]
enum Tile {
    /// What to call it.
    Hole(String),
    /// The name, the series, and the directory and frame of the page.
    File(OsString, Option<usize>, u64, u64),
}

impl Scan {
    pub fn dimensions(&self) -> Dimensions {
        let Self { times, depths, depth_step, time_step, .. } = *self;
        let channel = |(name, label, colour): (_, _, Option<_>)| Channel {
            name,
            label,
            colour: colour.map(Into::into),
        };
        let channels = self.channels.iter().cloned().map(channel).collect();
        Dimensions {
            times,
            channels,
            depths,
            pixel_size: self.pixel_size.map(Into::into),
            depth_step,
            time_step,
        }
    }

    pub fn wells(&self) -> Vec<(String, Vec<TileFiles>)> {
        let file = |tile: &Tile| match *tile {
            Tile::Hole(ref name) => Err(name.clone()),
            Tile::File(ref name, series, directory, frame) => Ok(TileFile {
                name: PathBuf::from(name).into(),
                series,
                page: Page { directory, frame },
            }),
        };
        let plane = |tiles: &Vec<Tile>| TileFiles {
            folder: self.folder.clone().into(),
            files: tiles.iter().map(file).collect(),
        };
        self.wells
            .iter()
            .map(|(name, planes)| (name.clone(), planes.iter().map(plane).collect()))
            .collect()
    }
}

#[derive(IntoPyObject)]
pub struct FoundTiles {
    /// Without the wells that failed.
    scan: Scan,
    /// For each well of the scan, the stage's positions in pixels, if they were asked for.
    stage: Vec<Vec<[f64; 2]>>,
    /// The rows and columns, if the names gave them.
    cells: Option<(usize, usize)>,
    /// Each well whose files make no mosaic, and why.
    failed: Vec<(String, String)>,
    warnings: Vec<String>,
}

impl FoundTiles {
    fn new(folder: OsString, catalogue: Catalogue) -> Self {
        let Dimensions { times, channels, depths, pixel_size, depth_step, time_step } =
            catalogue.dimensions;
        let tile = |file: Result<TileFile, String>| match file {
            Ok(TileFile { name, series, page }) => {
                Tile::File(name.as_os_str().to_owned(), series, page.directory, page.frame)
            }
            Err(hole) => Tile::Hole(hole),
        };
        let plane = |plane: TileFiles| plane.files.into_iter().map(tile).collect();
        let (mut wells, mut stage, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for well in catalogue.wells {
            match well.planes {
                Ok(planes) => {
                    wells.push((well.name, planes.into_iter().map(plane).collect()));
                    stage.push(well.stage);
                }
                Err(error) => failed.push((well.name, error.to_string())),
            }
        }
        let channel = |Channel { name, label, colour }| (name, label, colour.map(Into::into));
        let (channels, pixel_size) =
            (channels.into_iter().map(channel).collect(), pixel_size.map(Into::into));
        let scan =
            Scan { folder, times, channels, depths, pixel_size, depth_step, time_step, wells };
        Self { scan, stage, cells: None, failed, warnings: texts(&catalogue.warnings) }
    }
}

/// Which files of a folder are tiles, and what places they are sorted into.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Finding {
    pattern: Option<String>,
    exclude: Vec<String>,
    grid: Option<[usize; 2]>,
    order: String,
    pixel_size: Option<f64>,
}

#[pyfunction]
pub fn find_tiles(
    py: Python,
    folder: PathBuf,
    finding: Finding,
    threads: Option<usize>,
) -> PyResult<FoundTiles> {
    let Finding { pattern, exclude, grid, order, pixel_size } = finding;
    let find = || -> spanwood_plate::Result<_> {
        let parse = |text: &String| {
            text.parse::<Pattern>().map_err(|cause| format!("in the pattern {text}, {cause}"))
        };
        let pattern = pattern.as_ref().map(parse).transpose()?;
        let exclude = exclude.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        let has_cells = pattern.as_ref().is_some_and(Pattern::has_cells);
        let places = match grid.is_some() || has_cells {
            true => {
                Places::Grid { shape: grid, by_columns: order.parse::<Order>()? == Order::Columns }
            }
            false => Places::Stage { pixel_size },
        };
        let search =
            Search { folder: &folder, pattern: pattern.as_ref(), exclude: &exclude, threads };
        let catalogue = Catalogue::find(search, places)?;
        let cells = catalogue.shape.filter(|_| has_cells).map(Into::into);
        Ok(FoundTiles { cells, ..FoundTiles::new(folder.clone().into(), catalogue) })
    };
    detached(py, || Ok(find()))?.map_err(failure)
}

/// Each path is a tile, and `None` a hole.
#[pyfunction]
pub fn list_tiles(
    py: Python,
    paths: Vec<Option<PathBuf>>,
    threads: Option<usize>,
) -> PyResult<FoundTiles> {
    let catalogue = detached(py, || Ok(Catalogue::of_paths(paths, threads)))?;
    Ok(FoundTiles::new(OsString::new(), catalogue.map_err(|error| failure(error.into()))?))
}
