//! Giving each row its nearest among many centres, by the neighbours' search in 8 bits.
//!
//! The centres are indexed anew for each pass. A row's distance to its last centre is its radius.

use cubecl::prelude::*;
use spanwood_core::{CHAIN, Frame, Norm, Result, Span, Stage};

use super::measure::measure_piece;
use super::table::Piece;
use crate::Scalar;
use crate::device::{Buffer, Device};
use crate::neighbours::Queries;
use crate::neighbours::brute::{BruteForce, tensor};
use crate::neighbours::heaps::{HeapBuffers, Keep};
use crate::neighbours::key::GraphBuffers;
use crate::points::UniquePoints;

/// The fewest centres that repay it, and the fewest of their values. On an H200, rows of 384 columns
/// break even at about 8,000 centres, and rows of 128 at about 16,000.
const LEAST_CENTRES: usize = 8000;
const LEAST_VALUES: usize = 1 << 21;

/// Whether that many centres are searched here sooner than in f16.
pub fn repays<R: Runtime>(device: &Device<R>, centres: usize, pitch: usize) -> bool {
    tensor::supports(device, Norm::SquaredL2)
        && pitch > CHAIN
        && centres >= LEAST_CENTRES
        && centres * pitch >= LEAST_VALUES
}

pub struct IndexedCentres<R: Runtime, F> {
    /// It has one cell, so its points are the centres in their own order.
    search: BruteForce<R, F>,
}

impl<R: Runtime, F: Scalar> IndexedCentres<R, F> {
    pub fn new(device: &Device<R>, values: &Buffer<F>, frame: &Frame<F>) -> Result<Self> {
        let stride = frame.centre.len();
        let (count, coordinates) = (values.len() / stride, values.clone());
        let (weights, rows) = (device.filled(count, 1)?, device.ascending(count)?);
        let points = UniquePoints { coordinates, stride, weights, rows, norm: Norm::SquaredL2 };
        // A partition would rule out few centres, and each of its cells would cost the rows new codes.
        Ok(Self { search: BruteForce::new(device, &points, frame, 0)? })
    }

    /// Labels a piece's rows. If `are_labelled`, they have labels from earlier centres.
    pub fn assign(&self, piece: &Piece<F>, labels: &Buffer<u32>, are_labelled: bool) -> Result<()> {
        let (device, centres) = (&self.search.cells.device, &self.search.cells.points);
        let range = centres.len()..centres.len() + piece.rows.len();
        let mut heaps = HeapBuffers::new(device, centres, Keep::Nearest, 1, range.clone())?;
        if are_labelled {
            measure_piece(device, piece, &centres.coordinates, labels, (&heaps.distances, 0));
            heaps.are_limited = true;
        }
        let graph = GraphBuffers::plain(device, range.end)?;
        let search = self.search.with_queries(piece.values.clone(), range.clone());
        let (queries, span) =
            (Queries { points: &graph.components, range }, Span::silent(Stage::Iterating));
        search.search(&graph, queries, &[&heaps], &search.cell_bounds(false)?, span)?;
        device.copy(&heaps.ids, labels, piece.rows.start);
        Ok(())
    }
}
