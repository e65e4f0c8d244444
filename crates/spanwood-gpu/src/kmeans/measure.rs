//! The one distance, from rows to centres, and the exact sum of those distances.

use cubecl::prelude::*;
use spanwood_core::{Kind, Result, Span};

use super::sums::weight;
use super::table::{DeviceRows, Rows};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::points::distance::between;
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
        let (count, alarm) = (spread(piece.rows.len()), device.alarm.arg());
        own_distances::launch::<F, R>(
            &device.client,
            count,
            CUBE,
            piece.arg(),
            centres.arg(),
            labels.arg(),
            distances.arg(),
            alarm,
        );
    }
    Ok(distances)
}

#[cube(launch)]
fn own_distances<F: Float>(
    rows: &Rows<F>,
    centres: &Array<Vector<F, Const<4>>>,
    labels: &Array<u32>,
    distances: &mut Array<F>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS < rows.count {
        let row = rows.first + ABSOLUTE_POS;
        distances[row] =
            between(&rows.values, ABSOLUTE_POS, centres, labels[row] as usize, rows.quads);
        check_loops(alarm);
    }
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
