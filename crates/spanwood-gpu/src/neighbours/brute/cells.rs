//! Points in cells, each of which is whole panels and has a frame of its own.
//!
//! Rounding errors grow with the lengths of the framed rows. So a cell's frame is centred on its own
//! points, and queries are framed anew for each cell that they meet.

use cubecl::prelude::*;
use spanwood_core::{NONE, Norm, Result};

use super::codes::Codes;
use super::filter::PANEL;
use super::plan::Plan;
use super::tensor;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::pipe::SLAB;
use crate::points::UniquePoints;
use crate::points::frame::FramesLaunch;

/// The points whose median is a cell's centre.
const CELL_SAMPLE: usize = 31;

#[derive(Clone)]
pub struct Cells<R: Runtime, F> {
    pub device: Device<R>,
    /// All the points, whether or not they are in a cell.
    pub points: UniquePoints<F>,
    pub scale: F,
    /// The point at each place of the panels, or [`NONE`].
    pub members: Buffer<u32>,
    /// The first panel of each cell, and the end of the last.
    pub starts: Vec<u32>,
    pub starts_on_device: Buffer<u32>,
    centres: Buffer<F>,
    /// The members' codes, if tensor cores multiply them.
    pub codes: Option<Codes>,
}

impl<R: Runtime, F: Scalar> Cells<R, F> {
    /// Each cell has a point, its points are in pseudo-random order, and its padding follows them.
    pub fn new(
        device: &Device<R>,
        points: &UniquePoints<F>,
        scale: F,
        members: Buffer<u32>,
        starts: Vec<u32>,
    ) -> Result<Self> {
        let (pitch, starts_on_device) =
            (points.stride.next_multiple_of(4), Buffer::small(&device.client, &starts));
        let centres = device.empty((starts.len() - 1) * pitch)?;
        find_centres::launch::<F, R>(
            &device.client,
            spread(centres.len()),
            CUBE,
            points.coordinates.arg(),
            points.stride,
            members.arg(),
            starts_on_device.arg(),
            centres.arg(),
        );
        let (device, points) = (device.clone(), points.clone());
        let mut cells =
            Self { device, points, scale, members, starts, starts_on_device, centres, codes: None };
        if tensor::supports(&cells.device, cells.norm()) {
            cells.device.reserve((cells.members.len() * (pitch + SLAB + 16)) as u64)?;
            let blocks = Vec::from_iter(Plan::within(&cells).blocks());
            let blocks = Buffer::small(&cells.device.client, bytemuck::cast_slice(&blocks));
            cells.codes =
                Some(Codes::new(&cells, (&cells.points.coordinates, 0), &blocks, &cells.members)?);
        }
        Ok(cells)
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn norm(&self) -> Norm {
        self.points.norm
    }

    /// The panels of the largest cell.
    pub fn most_panels(&self) -> usize {
        self.starts.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max().unwrap_or(0)
    }

    /// Rows like the points', with the cells' frames.
    pub fn frames<N: Size>(&self, coordinates: &Buffer<F>) -> FramesLaunch<F, N, R> {
        self.points.in_frames(coordinates, &self.centres, self.scale)
    }
}

/// Each unit finds one column's median among a cell's first points.
#[cube(launch)]
fn find_centres<F: Float>(
    coordinates: &Array<F>,
    stride: usize,
    members: &Array<u32>,
    starts: &Array<u32>,
    centres: &mut Array<F>,
) {
    if ABSOLUTE_POS >= centres.len() {
        terminate!();
    }
    let pitch = (stride + 3) / 4 * 4;
    let (first, column) = (starts[ABSOLUTE_POS / pitch] as usize * PANEL, ABSOLUTE_POS % pitch);
    let mut values = Array::<F>::new(CELL_SAMPLE);
    let mut count = 0usize.runtime();
    for at in 0..CELL_SAMPLE {
        let point = members[first + at];
        let real = select(point == NONE, 0u32, point) as usize;
        values[at] = coordinates[real * stride + min(column, stride - 1)];
        count += usize::cast_from(point != NONE);
    }
    // The median is the least value that more than half are no greater than.
    let mut median = F::max_value();
    for at in 0..count {
        let mut no_greater = 0usize.runtime();
        for other in 0..count {
            no_greater += usize::cast_from(values[other] <= values[at]);
        }
        median = select(2 * no_greater > count, min(median, values[at]), median);
    }
    centres[ABSOLUTE_POS] = select(column < stride, median, F::new(0.0));
}
