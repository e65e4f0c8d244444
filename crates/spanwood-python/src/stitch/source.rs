//! Tiles as Python passes them, and the plate that they make.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use spanwood::stitch::Image;
use spanwood_io::{Dimensions, TileFiles};
use spanwood_plate::{Depths, Plane, Plate, Well};

use super::scan::Scan;
use super::{Pixels, failure};
use crate::error::exception;

#[derive(FromPyObject)]
pub enum Source<'py> {
    Files(Scan),
    /// `None` is a hole.
    Arrays(Vec<Option<Pixels<'py>>>),
}

/// What a plate borrows, which can be used without the GIL.
#[derive(Default)]
pub struct Opened<'a> {
    pub folder: PathBuf,
    dimensions: Dimensions,
    files: Vec<(String, Vec<TileFiles>)>,
    arrays: Option<Vec<Option<Image<'a>>>>,
}

impl Source<'_> {
    pub fn open(&self) -> PyResult<Opened<'_>> {
        Ok(match self {
            Self::Files(scan) => Opened {
                folder: scan.folder.clone().into(),
                dimensions: scan.dimensions(),
                files: scan.wells(),
                arrays: None,
            },
            Self::Arrays(arrays) => {
                let images =
                    arrays.iter().map(|array| array.as_ref().map(Pixels::image).transpose());
                Opened { arrays: Some(images.collect::<PyResult<_>>()?), ..Opened::default() }
            }
        })
    }
}

impl Opened<'_> {
    pub fn plate(&self) -> Plate<'_> {
        let files = self.files.iter().map(|(name, planes)| Well {
            name,
            planes: planes.iter().map(|files| files as _).collect(),
        });
        let arrays = self.arrays.iter().map(|images| Well { name: "", planes: vec![images] });
        Plate { dimensions: &self.dimensions, wells: files.chain(arrays).collect() }
    }

    /// The files of all the tiles.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().flat_map(|(_, planes)| planes).flat_map(TileFiles::paths).collect()
    }
}

/// A number from 0, or a name.
#[derive(FromPyObject)]
pub enum Choice {
    Number(usize),
    Name(String),
}

/// The time, the channel and the depth or projection.
#[derive(FromPyObject)]
pub struct GivenPlane(usize, Choice, Choice);

impl GivenPlane {
    pub fn resolve(&self, plate: &Plate) -> PyResult<Plane> {
        let Dimensions { times, ref channels, depths, .. } = *plate.dimensions;
        let within = |name: &str, at: usize, count: usize| match at < count {
            true => Ok(at),
            false => Err(PyValueError::new_err(format!(
                "{name} is {at}, but it must be below {count}, counting from 0"
            ))),
        };
        let channel = match &self.1 {
            Choice::Number(at) => within("channel", *at, channels.len())?,
            Choice::Name(name) => plate.find_channel(name).map_err(failure)?,
        };
        let depths = match &self.2 {
            Choice::Number(at) => Depths::One(within("depth", *at, depths)?),
            Choice::Name(name) => Depths::Projected(name.parse().map_err(exception)?),
        };
        Ok(Plane { time: within("time", self.0, times)?, channel, depths })
    }
}
