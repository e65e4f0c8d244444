//! The work behind `spanwood.superpixels` and `spanwood.SuperpixelTree`.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;
use spanwood::check_memory;
use spanwood::superpixels::{Image, Segmenter, SuperpixelTree};
use spanwood_io::narrowed;

use crate::error::exception;
use crate::job::{Job, detached, texts};
use crate::settings::{Options, settings};
use crate::stitch::Pixels;

/// As [`Pixels`], or of a type that f32 would round.
#[derive(FromPyObject)]
pub enum AnyPixels<'py> {
    Narrow(Pixels<'py>),
    Signed(PyReadonlyArray3<'py, i64>),
    Unsigned(PyReadonlyArray3<'py, u64>),
    Real(PyReadonlyArray3<'py, f64>),
}

impl AnyPixels<'_> {
    fn image(&self, mask: Option<&[bool]>) -> PyResult<Image<'_>> {
        macro_rules! narrow {
            ($array:ident) => {{
                let (values, shape) = ($array.as_slice()?, $array.shape());
                check_memory(4 * values.len(), "a copy of the image").map_err(exception)?;
                (narrowed(values, shape[2], mask), shape)
            }};
        }
        let (values, shape) = match self {
            Self::Narrow(pixels) => return pixels.image(),
            Self::Signed(array) => narrow!(array),
            Self::Unsigned(array) => narrow!(array),
            Self::Real(array) => narrow!(array),
        };
        Image::new(values, shape[1], shape[0]).map_err(exception)
    }
}

/// Returns the labels, row after row, and any warnings.
#[pyfunction]
pub fn superpixels<'py>(
    py: Python<'py>,
    image: AnyPixels<'py>,
    mask: Option<PyReadonlyArray2<'py, bool>>,
    options: Options,
    n_segments: usize,
) -> PyResult<(Bound<'py, PyArray1<i32>>, Vec<String>)> {
    let mask = mask.as_ref().map(|mask| mask.as_slice()).transpose()?;
    let (image, job) = (image.image(mask)?, Job::default());
    let mut segmenter: Segmenter = settings(&options)?;
    let found = job.run(py, || {
        segmenter.segment_with(&image, n_segments, mask, |progress| job.report(progress))
    })?;
    Ok((found.labels.into_pyarray(py), texts(&found.warnings)))
}

#[pyclass(frozen, module = "spanwood._native")]
pub struct PixelTree(SuperpixelTree);

#[pymethods]
impl PixelTree {
    #[new]
    fn new(
        py: Python<'_>,
        image: AnyPixels,
        mask: Option<PyReadonlyArray2<bool>>,
        options: Options,
    ) -> PyResult<Self> {
        let mask = mask.as_ref().map(|mask| mask.as_slice()).transpose()?;
        let (image, job) = (image.image(mask)?, Job::default());
        let mut segmenter: Segmenter = settings(&options)?;
        let tree =
            job.run(py, || segmenter.tree_with(&image, mask, |progress| job.report(progress)));
        tree.map(Self)
    }

    /// Returns the fewest and most regions, the device that ran, and any warnings.
    fn describe(&self) -> (usize, usize, String, Vec<String>) {
        let (fewest, most) = self.0.counts().into_inner();
        (fewest, most, self.0.device().to_string(), texts(self.0.warnings()))
    }

    fn cut<'py>(&self, py: Python<'py>, n_segments: usize) -> PyResult<Bound<'py, PyArray1<i32>>> {
        Ok(detached(py, || self.0.cut(n_segments))?.into_pyarray(py))
    }
}
