//! The work behind `spanwood.stitch`, `spanwood.place_tiles` and `spanwood.assemble`.

use std::path::PathBuf;

use numpy::{
    IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use spanwood::stitch::{
    Grid, Image, Layout, Mosaic, Order, Placer, Samples, Seam, Stitcher, Tiles,
};
use spanwood_core::reserve;
use spanwood_io::{Catalogue, Metadata, Places, TileFiles};

use crate::error::exception;
use crate::job::{Job, detached};

/// An aligned, C-contiguous array of rows, columns and channels.
#[derive(FromPyObject)]
pub enum Pixels<'py> {
    U8(PyReadonlyArray3<'py, u8>),
    U16(PyReadonlyArray3<'py, u16>),
    F32(PyReadonlyArray3<'py, f32>),
}

impl Pixels<'_> {
    pub fn image(&self) -> PyResult<Image<'_>> {
        let (samples, shape): (Samples, _) = match self {
            Self::U8(array) => (array.as_slice()?.into(), array.shape()),
            Self::U16(array) => (array.as_slice()?.into(), array.shape()),
            Self::F32(array) => (array.as_slice()?.into(), array.shape()),
        };
        Image::new(samples, shape[1], shape[0]).map_err(exception)
    }
}

/// `None` is a hole.
#[derive(FromPyObject)]
pub enum TileList<'py> {
    Arrays(Vec<Option<Pixels<'py>>>),
    Paths(Vec<Option<PathBuf>>),
}

impl TileList<'_> {
    /// A warning, if the first file holds more than is read of it.
    fn unread_planes(&self) -> Option<String> {
        let Self::Paths(paths) = self else { return None };
        let path = paths.iter().flatten().next()?;
        let planes = Metadata::read(path).ok()?.planes;
        let path = path.display();
        (planes > 1)
            .then(|| format!("{path} holds {planes} planes, of which only the first is used"))
    }

    fn tiles(&self) -> PyResult<Box<dyn Tiles + '_>> {
        Ok(match self {
            Self::Paths(paths) => Box::new(TileFiles::at(paths.clone())),
            Self::Arrays(arrays) => {
                let images =
                    arrays.iter().map(|array| array.as_ref().map(Pixels::image).transpose());
                Box::new(images.collect::<PyResult<Vec<_>>>()?)
            }
        })
    }
}

/// The arguments of both ways to place tiles, with their types checked.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Placing {
    solve: String,
    tolerance: f64,
    device: String,
    threads: Option<usize>,
}

#[derive(FromPyObject)]
pub enum GivenLayout<'py> {
    Grid(usize, usize, String, bool, String),
    Positions(PyReadonlyArray2<'py, f64>),
}

fn pairs(positions: &PyReadonlyArray2<f64>) -> PyResult<Vec<[f64; 2]>> {
    Ok(positions.as_slice()?.as_chunks().0.to_vec())
}

/// A seam as a row of Python's structured array.
type SeamRow = (usize, usize, f64, f64, f64, f64, String);

fn rows(seams: &[Seam]) -> Vec<SeamRow> {
    let row = |seam: &Seam| {
        let Seam { source, target, offset: [dx, dy], quality, residual, status, .. } = *seam;
        (source, target, dx, dy, quality, residual, status.to_string())
    };
    seams.iter().map(row).collect()
}

pub fn texts(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

#[derive(IntoPyObject)]
pub struct Stitched {
    positions: Vec<[f64; 2]>,
    status: Vec<String>,
    seams: Vec<SeamRow>,
    overlap: (f64, f64),
    repeatability: f64,
    device: String,
    warnings: Vec<String>,
}

#[pyfunction]
pub fn stitch(
    py: Python<'_>,
    tiles: TileList,
    layout: GivenLayout,
    overlap: Option<f64>,
    placing: Placing,
) -> PyResult<Stitched> {
    let layout: Layout = match layout {
        GivenLayout::Positions(positions) => pairs(&positions)?.into(),
        GivenLayout::Grid(rows, columns, order, snake, origin) => {
            let (order, origin) =
                (order.parse().map_err(exception)?, origin.parse().map_err(exception)?);
            Grid::new(rows, columns).order(order).snake(snake).origin(origin).into()
        }
    };
    let unread = tiles.unread_planes();
    let (tiles, job) = (tiles.tiles()?, Job::default());
    let tiles = &*tiles;
    let stitching = job.run(py, || {
        let stitcher = Stitcher::new(layout)
            .solve(placing.solve.parse()?)
            .tolerance(placing.tolerance)
            .device(placing.device.parse()?);
        let stitcher = overlap.into_iter().fold(stitcher, Stitcher::overlap);
        let stitcher = placing.threads.into_iter().fold(stitcher, Stitcher::threads);
        stitcher.fit_with(tiles, |progress| job.report(progress))
    })?;
    Ok(Stitched {
        status: texts(&stitching.status),
        seams: rows(&stitching.seams),
        overlap: stitching.overlap.into(),
        repeatability: stitching.repeatability,
        device: stitching.device.to_string(),
        warnings: unread.into_iter().chain(texts(&stitching.warnings)).collect(),
        positions: stitching.positions,
    })
}

#[derive(IntoPyObject)]
pub struct Placed<'py> {
    positions: Vec<[f64; 2]>,
    groups: Bound<'py, PyArray1<u32>>,
    seams: Vec<SeamRow>,
    device: String,
    warnings: Vec<String>,
}

/// `ends` has the columns source and target.
#[pyfunction]
pub fn place_tiles<'py>(
    py: Python<'py>,
    tiles: usize,
    ends: PyReadonlyArray2<'py, usize>,
    offsets: PyReadonlyArray2<'py, f64>,
    quality: PyReadonlyArray1<'py, f64>,
    placing: Placing,
) -> PyResult<Placed<'py>> {
    // Each seam and each tile comes back as several of Python's objects.
    let room = |count: usize| reserve(400 * count, format_args!("{count} seams and tiles"));
    room(quality.len()).map_err(exception)?;
    let columns =
        ends.as_slice()?.as_chunks().0.iter().zip(pairs(&offsets)?).zip(quality.as_slice()?);
    let seams: Vec<_> = columns
        .map(|((&[source, target], offset), &quality)| Seam::new(source, target, offset, quality))
        .collect();
    let placement = detached(py, || {
        let placer = Placer::new()
            .solve(placing.solve.parse()?)
            .tolerance(placing.tolerance)
            .device(placing.device.parse()?);
        placing.threads.into_iter().fold(placer, Placer::threads).place(tiles, &seams)
    })?;
    room(seams.len() + tiles).map_err(exception)?;
    Ok(Placed {
        seams: rows(&placement.seams),
        device: placement.device.to_string(),
        warnings: texts(&placement.warnings),
        groups: placement.groups.into_pyarray(py),
        positions: placement.positions,
    })
}

/// Returns the mosaic's values, and its height and width.
#[pyfunction]
pub fn assemble<'py>(
    py: Python<'py>,
    tiles: TileList<'py>,
    positions: PyReadonlyArray2<'py, f64>,
    blend: &str,
    threads: Option<usize>,
) -> PyResult<(Bound<'py, PyAny>, usize, usize)> {
    let (tiles, positions, job) = (tiles.tiles()?, pairs(&positions)?, Job::default());
    let tiles = &*tiles;
    let image = job.run(py, || {
        let mosaic = Mosaic::new(tiles, &positions)?.blend(blend.parse()?);
        let mosaic = threads.into_iter().fold(mosaic, Mosaic::threads);
        mosaic.render_with([0, 0], mosaic.size(), |progress| job.report(progress))
    })?;
    let [width, height] = image.size();
    let values = match image.into_samples() {
        Samples::U8(values) => values.into_owned().into_pyarray(py).into_any(),
        Samples::U16(values) => values.into_owned().into_pyarray(py).into_any(),
        Samples::F32(values) => values.into_owned().into_pyarray(py).into_any(),
        _ => unreachable!("every type of sample is listed"),
    };
    Ok((values, height, width))
}

/// Returns the paths of a grid's tiles in a folder, with `None` for a hole, and any warnings.
#[pyfunction]
pub fn find_tiles(
    folder: PathBuf,
    shape: [usize; 2],
    order: &str,
) -> PyResult<(Vec<Option<PathBuf>>, Vec<String>)> {
    let by_columns = order.parse::<Order>().map_err(exception)? == Order::Columns;
    let refusal = |error: spanwood_io::Error| PyValueError::new_err(error.to_string());
    let places = Places::Grid { shape: Some(shape), by_columns };
    let mut catalogue = Catalogue::find(&folder, None, places).map_err(refusal)?;
    let channels = catalogue.wells.remove(0).channels.map_err(refusal)?;
    Ok((channels[0].paths().collect(), texts(&catalogue.warnings)))
}
