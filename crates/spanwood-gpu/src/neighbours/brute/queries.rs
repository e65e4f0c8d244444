//! The queries of a search by brute force, and what is known of their distances to the cells.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::Result;

use super::filter::{CLOSED, PANEL};
use crate::device::{Buffer, Device};

/// The points that may be queries, which are those from `first` on.
pub struct QueryRows<F> {
    pub coordinates: Buffer<F>,
    /// Their gates, padded to whole panels.
    pub gates: Buffer<f32>,
    pub first: usize,
}

impl<F: Clone> QueryRows<F> {
    /// None wants anything as yet.
    pub fn new<R: Runtime>(
        device: &Device<R>,
        coordinates: &Buffer<F>,
        points: Range<usize>,
    ) -> Result<Self> {
        let gates = device.filled(points.len().next_multiple_of(PANEL), CLOSED)?;
        Ok(Self { coordinates: coordinates.clone(), gates, first: points.start })
    }
}

/// A lower bound from each query to each cell. It has a column for each gate.
pub struct CellBounds {
    /// A cell after another.
    pub bounds: Buffer<f32>,
    /// The cells that each query is nearest to, a byte each, from its own on.
    pub probes: Buffer<u32>,
    /// Whether sweeps replace the bounds by what they find.
    pub are_noted: bool,
}
