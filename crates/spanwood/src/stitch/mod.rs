//! Stitching microscope tiles: from overlapping images to their positions, and on to a mosaic.
//!
//! [`Stitcher`] measures the seams and places the tiles, [`Placer`] places them by offsets that
//! were measured elsewhere, and [`Mosaic`] blends them. [`Projected`] makes one plane of a stack,
//! and [`FlatField`] corrects shading.
//!
//! ```
//! use spanwood::stitch::{Grid, Image, Mosaic, Stitcher};
//!
//! // Two views of one speckled sample, the second 80 pixels to the right and 3 down.
//! let sample = |x: u32, y: u32| ((x + 1000 * y).wrapping_pow(3).wrapping_mul(2654435761) >> 24) as u8;
//! let view = |left: u32, top: u32| {
//!     let pixels: Vec<u8> = (0..100 * 100).map(|at| sample(left + at % 100, top + at / 100)).collect();
//!     Image::new(pixels, 100, 100)
//! };
//! let tiles = vec![view(0, 0)?, view(80, 3)?];
//!
//! let stitching = Stitcher::new(Grid::new(1, 2)).fit(&tiles)?;
//! assert_eq!(stitching.positions[1].map(f64::round), [80.0, 3.0]);
//! assert_eq!(Mosaic::new(&tiles, &stitching.positions)?.size(), [180, 103]);
//! # Ok::<(), spanwood::Error>(())
//! ```

mod axes;
mod cache;
mod doubt;
mod flat_field;
mod grid;
mod lattice;
mod layout;
mod measure;
mod model;
mod mosaic;
mod order;
mod place;
mod polynomial;
mod projection;
mod seam;
mod statistics;
mod stitching;

use std::ops::ControlFlow;

pub use axes::StageAxes;
pub use doubt::{Doubt, Warning};
pub use flat_field::FlatField;
pub use grid::{Grid, Order, Origin};
use lattice::Lattice;
pub use layout::Layout;
use measure::Plate;
pub use mosaic::{Blend, Mosaic};
pub use place::{Placement, Placer, Seam, SeamStatus, Solve};
pub use projection::{Projected, Projection};
use serde::{Deserialize, Serialize};
use spanwood_core::names::float;
pub use spanwood_core::{Depth, Format, Image, Samples, Tiles};
use spanwood_core::{Error, Observer, Progress, Result, Span, Stage};
pub use stitching::{Stitching, TileStatus};

use crate::{Device, threads};

/// The settings for finding where tiles lie.
///
/// The result does not depend on the device or the number of threads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Stitcher {
    layout: Layout,
    #[serde(default, with = "float")]
    overlap: Option<f64>,
    #[serde(flatten)]
    placer: Placer,
}

impl Stitcher {
    /// The default settings, for a [`Grid`] or a vector of rough positions.
    pub fn new(layout: impl Into<Layout>) -> Self {
        Self { layout: layout.into(), overlap: None, placer: Placer::new() }
    }

    /// A hint of how far the tiles of a grid overlap, in percent; below 1 it is taken as a share.
    /// It is searched first, and used where no seam says otherwise.
    pub fn overlap(mut self, percent: f64) -> Self {
        self.overlap = Some(percent);
        self
    }

    /// All the settings of the placement at once: the solve, the tolerance, the device and the threads.
    pub fn placer(self, placer: Placer) -> Self {
        Self { placer, ..self }
    }

    /// How positions are made of the seams. By least squares by default.
    pub fn solve(mut self, solve: Solve) -> Self {
        self.placer = self.placer.solve(solve);
        self
    }

    /// The pixels by which a loop of four seams may fail to close. 3 by default.
    pub fn tolerance(mut self, pixels: f64) -> Self {
        self.placer = self.placer.tolerance(pixels);
        self
    }

    /// Where the spanning forest is found. Seams are measured on the CPU. [`Device::Auto`] by default.
    pub fn device(mut self, device: Device) -> Self {
        self.placer = self.placer.device(device);
        self
    }

    /// The number of CPU threads. One for each core by default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.placer = self.placer.threads(threads);
        self
    }

    /// Finds where the tiles lie.
    ///
    /// # Errors
    /// If a setting is out of range, the layout has another number of tiles, a tile cannot be read
    /// or is unlike the first, or the device cannot do the job.
    pub fn fit(&self, tiles: &dyn Tiles) -> Result<Stitching> {
        self.fit_with(tiles, |_| ControlFlow::Continue(()))
    }

    /// As [`fit`](Self::fit), telling `progress` how far it has come. The callback is called from
    /// several threads.
    ///
    /// # Errors
    /// As `fit`, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn fit_with(
        &self,
        tiles: &dyn Tiles,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Stitching> {
        self.run(&[tiles], &progress)?.remove(0)
    }

    /// Finds where the tiles of each well of a plate lie. The wells share one stage model, so
    /// those with much detail help those with little.
    ///
    /// # Errors
    /// As [`fit_with`](Self::fit_with), except that a fault in a well's tiles fails that well alone.
    pub fn fit_plate(
        &self,
        wells: &[&dyn Tiles],
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Vec<Result<Stitching>>> {
        self.run(wells, &progress)
    }

    /// The positions of the tiles of a well as the layout has them, with no seam measured.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or if the layout is a grid and no overlap was given.
    pub fn nominal_positions(&self, well: usize, tiles: &dyn Tiles) -> Result<Vec<[f64; 2]>> {
        let overlap = self.validate()?;
        if matches!(self.layout, Layout::Grid(_)) && overlap.is_none() {
            return Err(Error::parameter(
                "overlap",
                "not given",
                "known to lay out a grid unmeasured",
            ));
        }
        let source = cache::Source::open(tiles, self.layout.count(well))?;
        Ok(self.layout.plan(well, source.format.size, overlap, StageAxes::default()).positions)
    }

    fn run(&self, wells: &[&dyn Tiles], observer: Observer) -> Result<Vec<Result<Stitching>>> {
        let overlap = self.validate()?;
        // A device that cannot run should be refused before the seams are measured.
        self.placer.place(1, &[])?;
        let sources = threads::run(self.placer.threads, || Ok(measure::open(wells, &self.layout)))?;
        let Some(format) = sources.iter().flatten().map(|source| source.format).next() else {
            return Ok(sources.into_iter().filter_map(Result::err).map(Err).collect());
        };
        let is_grid = matches!(self.layout, Layout::Grid(_));
        let is_informed = overlap.is_some() || !is_grid;
        let (plate, model, axes, rival) = threads::run(self.placer.threads, || {
            let span = Span::begin(observer, Stage::Survey)?;
            let pattern = measure::fixed_pattern(&sources, format)?;
            let (mut axes, mut rival) = (StageAxes::default(), None);
            if !is_grid {
                let wells = sources.iter().enumerate().filter_map(|(well, source)| {
                    Some((*source.as_ref().ok()?, self.layout.positions(well)))
                });
                (axes, rival) =
                    order::stage_axes(&wells.collect::<Vec<_>>(), pattern.as_ref(), span)?;
            }
            let plan = |well| self.layout.plan(well, format.size, overlap, axes);
            let mut plate = Plate::new(sources, format, pattern, plan);
            let model = plate.measure(is_informed, observer)?;
            Ok((plate, model, axes, rival))
        })?;

        let place = |well| stitching::place(well, &model, plate.is_a_line(), &self.placer);
        let placements: Vec<_> = plate.wells.iter().flatten().map(place).collect::<Result<_>>()?;
        let lattice = Lattice::fit(&plate, &placements, &model);
        let mut placements = placements.into_iter();
        let finish = |well: &Result<_>| {
            let well = well.as_ref().map_err(Error::clone)?;
            let placement = placements.next().expect("every sound well was placed");
            Ok(Stitching::new(well, placement, &model, lattice.as_ref(), axes))
        };
        let mut results: Vec<_> = plate.wells.iter().map(finish).collect();
        for well in results.iter_mut().flatten().filter(|w| !is_informed && w.overlaps_deeply()) {
            well.warnings.insert(0, Warning::Doubt(Doubt::DeepOverlap));
        }
        let doubt = match rival {
            Some(rival) => Some(Doubt::Axes { assumed: axes, rival }),
            None => self
                .better_grid(&plate, &model, &results, observer)?
                .map(|fits| Doubt::Order { fits }),
        };
        if let Some(warning) = doubt.map(Warning::Doubt) {
            results.iter_mut().flatten().for_each(|well| well.warnings.insert(0, warning.clone()));
        }
        Ok(results)
    }

    /// Tries the other orders on the well with the most matches, if no well bears out this one.
    fn better_grid(
        &self,
        plate: &Plate,
        model: &model::Model,
        results: &[Result<Stitching>],
        observer: Observer,
    ) -> Result<Option<Grid>> {
        let Layout::Grid(grid) = self.layout else { return Ok(None) };
        let wells = plate.wells.iter().flatten().rev();
        match wells.max_by_key(|well| well.matches.iter().flatten().count()) {
            Some(well) if results.iter().flatten().all(Stitching::looks_disordered) => {
                let span = Span::begin(observer, Stage::Survey)?;
                let is_touching = well.plan.pairs.iter().all(|pair| model.only_touch(pair));
                threads::run(self.placer.threads, || {
                    order::better_grid(grid, well, is_touching, plate.pattern.as_ref(), span)
                })
            }
            _ => Ok(None),
        }
    }

    /// Returns the overlap as a share.
    fn validate(&self) -> Result<Option<f64>> {
        match &self.layout {
            Layout::Grid(_) => {}
            Layout::Positions(positions) => layout::check_positions(positions)?,
            Layout::Wells(wells) => {
                wells.iter().try_for_each(|well| layout::check_positions(well))?
            }
        }
        match self.overlap {
            None => Ok(None),
            Some(share @ 0.0..1.0) => Ok(Some(share)),
            Some(percent @ 1.0..100.0) => Ok(Some(percent / 100.0)),
            Some(other) => {
                Err(Error::parameter("overlap", other, "a percentage, from 0 to below 100"))
            }
        }
    }
}
