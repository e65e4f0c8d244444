//! The work behind `spanwood.superpixels` and `spanwood.SuperpixelTree`.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use spanwood::Error;
use spanwood::superpixels::{Image, Segmenter, SuperpixelTree};

use crate::error::exception;
use crate::job::Job;
use crate::stitch::{Pixels, texts};

/// The settings, with their types checked.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    compactness: f64,
    linkage: String,
    connectivity: usize,
    sigma: f64,
    lab: bool,
    device: String,
    threads: Option<usize>,
}

impl Options {
    fn segmenter(&self) -> Result<Segmenter, Error> {
        let segmenter = Segmenter::new()
            .compactness(self.compactness)
            .linkage(self.linkage.parse()?)
            .connectivity(self.connectivity)
            .sigma(self.sigma)
            .lab(self.lab)
            .device(self.device.parse()?);
        Ok(self.threads.into_iter().fold(segmenter, Segmenter::threads))
    }
}

fn steps(image: &Image) -> f64 {
    let [width, height] = image.size();
    100.0 * (width * height * image.channels()) as f64
}

/// Returns the labels, row after row, and any warnings.
#[pyfunction]
pub fn superpixels<'py>(
    py: Python<'py>,
    image: Pixels<'py>,
    mask: Option<PyReadonlyArray2<'py, bool>>,
    options: Options,
    n_segments: usize,
) -> PyResult<(Bound<'py, PyArray1<i32>>, Vec<String>)> {
    let (image, job) = (image.image()?, Job::default());
    let mask = mask.as_ref().map(|mask| mask.as_slice()).transpose()?;
    let found = job.run(py, steps(&image), || {
        options.segmenter()?.segment_with(&image, n_segments, mask, |progress| job.report(progress))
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
        image: Pixels,
        mask: Option<PyReadonlyArray2<bool>>,
        options: Options,
    ) -> PyResult<Self> {
        let (image, job) = (image.image()?, Job::default());
        let mask = mask.as_ref().map(|mask| mask.as_slice()).transpose()?;
        let tree = job.run(py, steps(&image), || {
            options.segmenter()?.tree_with(&image, mask, |progress| job.report(progress))
        });
        tree.map(Self)
    }

    /// Returns the fewest and most regions, the device that ran, and any warnings.
    fn describe(&self) -> (usize, usize, String, Vec<String>) {
        let (fewest, most) = self.0.counts().into_inner();
        (fewest, most, self.0.device().to_string(), texts(self.0.warnings()))
    }

    fn cut<'py>(&self, py: Python<'py>, n_segments: usize) -> PyResult<Bound<'py, PyArray1<i32>>> {
        Ok(py.detach(|| self.0.cut(n_segments)).map_err(exception)?.into_pyarray(py))
    }
}
