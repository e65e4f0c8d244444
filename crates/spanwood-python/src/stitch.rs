//! The work behind `spanwood.stitch`, `spanwood.place_tiles` and `spanwood.assemble`.

mod mosaic;
mod scan;
mod source;

use numpy::{
    IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use spanwood::check_memory;
use spanwood::stitch::{Grid, Image, Layout, Placer, Samples, Seam, Stitcher, Stitching, Tiles};

pub use self::mosaic::{assemble, save_mosaics};
pub use self::scan::{find_tiles, list_tiles};
use self::source::{GivenPlane, Source};
use crate::error::exception;
use crate::job::{Job, detached, texts};
use crate::settings::{Options, settings};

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

/// The library's own exception where the library failed, and otherwise a `ValueError`.
fn failure(error: Box<dyn std::error::Error + Send + Sync>) -> PyErr {
    match (error.downcast_ref::<spanwood::Error>(), error.downcast_ref()) {
        (Some(error), _) | (_, Some(spanwood_io::Error::Job(error))) => exception(error.clone()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

#[derive(FromPyObject)]
pub enum GivenLayout<'py> {
    Grid(usize, usize, String, bool, String),
    /// The positions of each well.
    Wells(Vec<PyReadonlyArray2<'py, f64>>),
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

#[derive(IntoPyObject)]
pub struct Stitched {
    positions: Vec<[f64; 2]>,
    status: Vec<String>,
    seams: Vec<SeamRow>,
    overlap: (f64, f64),
    repeatability: f64,
    axes: String,
    device: String,
    warnings: Vec<String>,
}

/// What became of a well: where its tiles lie, or why that is not known.
#[derive(IntoPyObject)]
pub enum Outcome {
    Stitched(Stitched),
    Failed(String),
}

/// Returns the number of the channel that was measured, and the outcome of each well.
#[pyfunction]
pub fn stitch(
    py: Python<'_>,
    source: Source,
    plane: GivenPlane,
    layout: GivenLayout,
    overlap: Option<f64>,
    placing: Options,
) -> PyResult<(usize, Vec<Outcome>)> {
    let layout: Layout = match layout {
        GivenLayout::Wells(wells) => {
            Layout::Wells(wells.iter().map(pairs).collect::<PyResult<_>>()?)
        }
        GivenLayout::Grid(rows, columns, order, snake, origin) => {
            let (order, origin) =
                (order.parse().map_err(exception)?, origin.parse().map_err(exception)?);
            Grid::new(rows, columns).order(order).snake(snake).origin(origin).into()
        }
    };
    let (opened, job) = (source.open()?, Job::default());
    let plate = opened.plate();
    let plane = plane.resolve(&plate)?;
    let wells: Vec<_> = (0..plate.wells.len()).map(|well| plate.tiles(well, plane)).collect();
    let wells: Vec<&dyn Tiles> = wells.iter().map(|tiles| tiles as _).collect();
    let stitcher = Stitcher::new(layout).placer(settings(&placing)?);
    let stitcher = overlap.into_iter().fold(stitcher, Stitcher::overlap);
    let stitchings = job.run(py, || stitcher.fit_plate(&wells, |progress| job.report(progress)))?;
    let outcome = |(well, stitching): (usize, Result<Stitching, spanwood::Error>)| match stitching {
        Ok(stitching) => Outcome::Stitched(Stitched {
            status: texts(&stitching.status),
            seams: rows(&stitching.seams),
            overlap: stitching.overlap.into(),
            repeatability: stitching.repeatability,
            axes: stitching.axes.to_string(),
            device: stitching.device.to_string(),
            warnings: [plate.gaps(well, Some(plane)), texts(&stitching.warnings)].concat(),
            positions: stitching.positions,
        }),
        Err(error) => Outcome::Failed(error.to_string()),
    };
    Ok((plane.channel, stitchings.into_iter().enumerate().map(outcome).collect()))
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
    placing: Options,
) -> PyResult<Placed<'py>> {
    // Each seam and each tile comes back as several of Python's objects.
    let room = |count: usize| check_memory(400 * count, format_args!("{count} seams and tiles"));
    room(quality.len()).map_err(exception)?;
    let columns =
        ends.as_slice()?.as_chunks().0.iter().zip(pairs(&offsets)?).zip(quality.as_slice()?);
    let seams: Vec<_> = columns
        .map(|((&[source, target], offset), &quality)| Seam::new(source, target, offset, quality))
        .collect();
    let placer: Placer = settings(&placing)?;
    let placement = detached(py, || placer.place(tiles, &seams))?;
    room(seams.len() + tiles).map_err(exception)?;
    Ok(Placed {
        seams: rows(&placement.seams),
        device: placement.device.to_string(),
        warnings: texts(&placement.warnings),
        groups: placement.groups.into_pyarray(py),
        positions: placement.positions,
    })
}
