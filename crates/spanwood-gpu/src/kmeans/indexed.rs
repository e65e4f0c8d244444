//! Giving each row its nearest among many centres, by the neighbours' search in 8 bits.
//!
//! The centres are indexed anew for each pass. A row's distance to its last centre is its radius.

use cubecl::prelude::*;
use spanwood_core::{Norm, Result, Span, Stage};

use super::table::{Piece, Rows};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::neighbours::Queries;
use crate::neighbours::brute::{BruteForce, partition, tensor};
use crate::neighbours::heaps::{HeapBuffers, Keep};
use crate::neighbours::key::GraphBuffers;
use crate::points::UniquePoints;
use crate::points::distance::between;

/// Whether that many centres are searched here sooner than in f16.
pub fn repays<R: Runtime>(device: &Device<R>, centres: usize, pitch: usize) -> bool {
    tensor::supports(device, Norm::SquaredL2) && pitch > 16 && centres >= crate::knob("MANY", 4096)
}

pub struct IndexedCentres<R: Runtime, F> {
    search: BruteForce<R, F>,
    values: Buffer<F>,
}

impl<R: Runtime, F: Scalar> IndexedCentres<R, F> {
    pub fn new(device: &Device<R>, values: &Buffer<F>, stride: usize) -> Result<Self> {
        let (count, coordinates) = (values.len() / stride, values.clone());
        let (weights, rows) = (device.filled(count, 1)?, device.ascending(count)?);
        let points = UniquePoints { coordinates, stride, weights, rows, norm: Norm::SquaredL2 };
        let levels = partition::levels(count).min(crate::knob("LEVELS", 0));
        Ok(Self { search: BruteForce::new(device, &points, levels)?, values: values.clone() })
    }

    /// Labels a piece's rows. If `are_labelled`, they have labels from earlier centres.
    pub fn assign(&self, piece: &Piece<F>, labels: &Buffer<u32>, are_labelled: bool) -> Result<()> {
        let (device, centres) = (&self.search.cells.device, &self.search.cells.points);
        let range = centres.len()..centres.len() + piece.rows.len();
        let mut heaps = HeapBuffers::new(device, centres, Keep::Nearest, 1, range.clone())?;
        if are_labelled && crate::knob("AGAIN", 1) == 1 {
            let (count, radii) = (spread(range.len()), heaps.distances.arg());
            own_radii::launch::<F, R>(&device.client, count, CUBE, piece.arg(), self.values.arg(), labels.arg(), radii);
            heaps.are_limited = true;
        }
        let graph = GraphBuffers::plain(device, range.end)?;
        let search = self.search.with_queries(piece.values.clone(), range.clone());
        let (queries, span) = (Queries { points: &graph.components, range }, Span::silent(Stage::Iterating));
        search.search(&graph, queries, &[&heaps], &search.cell_bounds(false)?, span)?;
        device.copy(&heaps.ids, labels, piece.rows.start);
        Ok(())
    }
}

#[cube(launch)]
fn own_radii<F: Float>(rows: &Rows<F>, centres: &Array<Vector<F, Const<4>>>, labels: &Array<u32>, radii: &mut Array<F>) {
    if ABSOLUTE_POS < rows.count {
        let centre = labels[rows.first + ABSOLUTE_POS] as usize;
        radii[ABSOLUTE_POS] = between(&rows.values, ABSOLUTE_POS, centres, centre, rows.quads);
    }
}
