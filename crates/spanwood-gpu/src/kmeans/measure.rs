//! The one distance, from rows to centres, and the exact sum of those distances.

use cubecl::prelude::*;
use spanwood_core::{Kind, Norm, Result, Span};

use super::sums::weight;
use super::table::{DeviceRows, Piece};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::points::distance::{Rows, RowsLaunch, team, team_distance, vector_size};
use crate::raw::SIGN;

/// Each row's squared distance to the centre of its label.
pub fn distances<R: Runtime, F: Scalar>(
    table: &DeviceRows<R, F>,
    centres: &Buffer<F>,
    labels: &Buffer<u32>,
    span: Span,
) -> Result<Buffer<F>> {
    let (device, distances) = (table.device, table.device.empty(table.rows())?);
    for piece in table.pieces(span) {
        let piece = piece?;
        measure_piece(device, &piece, centres, labels, (&distances, piece.rows.start));
    }
    Ok(distances)
}

/// Writes those distances of one piece's rows, from a place in a buffer on.
pub fn measure_piece<R: Runtime, F: Scalar>(
    device: &Device<R>,
    piece: &Piece<F>,
    centres: &Buffer<F>,
    labels: &Buffer<u32>,
    (distances, start): (&Buffer<F>, usize),
) {
    let (count, pitch) = (piece.rows.len(), piece.values.len() / piece.rows.len());
    let (rows, width) = (
        |values: &Buffer<F>| RowsLaunch::new(values.arg(), pitch, Norm::SquaredL2),
        vector_size(pitch),
    );
    own_distances::launch::<F, R>(
        &device.client,
        spread(count * team(width)),
        CUBE,
        width,
        rows(&piece.values),
        rows(centres),
        labels.arg(),
        piece.rows.start,
        count,
        distances.arg(),
        start,
        device.alarm.arg(),
    );
}

#[cube(launch)]
fn own_distances<F: Float, N: Size>(
    rows: &Rows<F, N>,
    centres: &Rows<F, N>,
    labels: &Array<u32>,
    first: usize,
    count: usize,
    distances: &mut Array<F>,
    start: usize,
    alarm: &mut Array<u32>,
) {
    let width = rows.coordinates.vector_size();
    let (row, member) =
        (ABSOLUTE_POS / comptime!(team(width)), ABSOLUTE_POS % comptime!(team(width)));
    let own = min(row, count - 1);
    let distance = team_distance::<F, N>(rows, own, centres, labels[first + own] as usize);
    if row < count && member == 0 {
        distances[start + row] = distance;
    }
    check_loops(alarm);
}

/// The exact sum of the weighted distances, rounded once.
pub fn inertia<R: Runtime, F: Scalar, W: Scalar>(
    device: &Device<R>,
    distances: &Buffer<F>,
    weights: &Buffer<W>,
) -> Result<f64> {
    let (rows, wide) = (distances.len(), size_of::<W>() == 8);
    let keys = device.empty(rows * size_of::<W>() / 4)?;
    terms::launch::<F, W, R>(
        &device.client,
        spread(rows),
        CUBE,
        distances.arg(),
        weights.arg(),
        keys.arg(),
        wide,
    );
    let kind = if wide { Kind::F64 } else { Kind::F32 };
    Ok(crate::sum::total(device, kind, &keys, 0, &device.ascending(rows)?)?.real())
}

/// The [`Kind::key`] of each weighted distance.
#[cube(launch)]
fn terms<F: Float, W: Float>(
    distances: &Array<F>,
    weights: &Array<W>,
    keys: &mut Array<u32>,
    #[comptime] wide: bool,
) {
    let row = ABSOLUTE_POS;
    if row < distances.len() {
        let term = W::cast_from(distances[row]) * weight(weights, row);
        if wide {
            let bits = u64::reinterpret(f64::cast_from(term));
            keys[2 * row] = u32::cast_from(bits >> 32) | SIGN;
            keys[2 * row + 1] = u32::cast_from(bits);
        } else {
            keys[row] = u32::reinterpret(f32::cast_from(term)) | SIGN;
        }
    }
}
