//! Mosaics as arrays, and in files.

use std::ops::Range;
use std::path::PathBuf;

use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use spanwood::stitch::Samples;
use spanwood_plate::{Assembler, Destinations, Mosaics, Plate, Shading};

use super::source::{GivenPlane, Source};
use super::{Pixels, failure, pairs};
use crate::error::exception;
use crate::job::detached;

#[derive(FromPyObject)]
pub enum GivenShading<'py> {
    Estimated(bool),
    File(PathBuf),
    Images(Vec<Pixels<'py>>),
}

/// The arguments of every way to make a mosaic, with their types checked.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Blending<'py> {
    blend: String,
    flat_field: GivenShading<'py>,
    threads: Option<usize>,
}

impl Blending<'_> {
    /// What blends these channels of a plate.
    fn assembler<'a>(
        &self,
        py: Python,
        plate: &'a Plate<'a>,
        channels: Range<usize>,
    ) -> PyResult<Assembler<'a>> {
        let mut assembler =
            Assembler::new(plate, self.blend.parse().map_err(exception)?, self.threads);
        let shading = match &self.flat_field {
            GivenShading::Estimated(false) => return Ok(assembler),
            GivenShading::Estimated(true) => Shading::Estimated,
            GivenShading::File(path) => Shading::File(path.clone()),
            GivenShading::Images(arrays) => {
                Shading::Images(arrays.iter().map(Pixels::image).collect::<PyResult<_>>()?)
            }
        };
        detached(py, || Ok(assembler.correct(&shading, channels)))?.map_err(failure)?;
        Ok(assembler)
    }
}

/// Calls `take` with the values of each plane's mosaic, and its height and width. `placed` is a
/// well and its tiles' positions.
#[pyfunction]
pub fn assemble<'py>(
    py: Python<'py>,
    source: Source<'py>,
    placed: (usize, PyReadonlyArray2<'py, f64>),
    planes: Vec<GivenPlane>,
    blending: Blending<'py>,
    take: Bound<'py, PyAny>,
) -> PyResult<()> {
    let (opened, well, positions) = (source.open()?, placed.0, pairs(&placed.1)?);
    let plate = opened.plate();
    let planes = planes.iter().map(|plane| plane.resolve(&plate)).collect::<PyResult<Vec<_>>>()?;
    let channels = planes.iter().map(|plane| plane.channel);
    let channels = channels.clone().min().unwrap_or(0)..channels.max().map_or(0, |last| last + 1);
    let assembler = blending.assembler(py, &plate, channels)?;
    for plane in planes {
        let image = detached(py, || assembler.render(well, plane, &positions))?;
        let [width, height] = image.size();
        let values = match image.into_samples() {
            Samples::U8(values) => values.into_owned().into_pyarray(py).into_any(),
            Samples::U16(values) => values.into_owned().into_pyarray(py).into_any(),
            Samples::F32(values) => values.into_owned().into_pyarray(py).into_any(),
            _ => unreachable!("every type of sample is listed"),
        };
        take.call1((values, height, width))?;
    }
    Ok(())
}

/// Writes the mosaics of these wells, each at its positions. The others only show the shading.
#[pyfunction]
pub fn save_mosaics<'py>(
    py: Python<'py>,
    source: Source<'py>,
    wells: Vec<(usize, PyReadonlyArray2<'py, f64>)>,
    path: PathBuf,
    project: Option<&str>,
    blending: Blending<'py>,
) -> PyResult<()> {
    let opened = source.open()?;
    let whole = opened.plate();
    let chosen = wells.iter().map(|&(well, _)| whole.wells[well].clone());
    let plate = Plate { wells: chosen.collect(), ..whole };
    let positions =
        wells.iter().map(|(_, positions)| pairs(positions)).collect::<PyResult<Vec<_>>>()?;
    let projection = project.map(str::parse).transpose().map_err(exception)?;
    let flat_field = if let GivenShading::File(path) = &blending.flat_field {
        vec![path.clone()]
    } else {
        Vec::new()
    };
    let mut destinations = Destinations::new(&plate, &opened.folder, opened.paths(), flat_field);
    let mosaics = Mosaics::claim(&path, &plate, projection, &mut destinations).map_err(failure)?;
    let mut assembler = blending.assembler(py, &whole, 0..plate.dimensions.channels.len())?;
    assembler.plate = &plate;
    let write = move || {
        for (well, positions) in positions.iter().enumerate() {
            mosaics.write(&assembler, well, positions, &|_| {})?.keep()?;
        }
        mosaics.finish()
    };
    detached(py, || Ok(write()))?.map_err(failure)
}
