//! The one distance, from rows to centres, and the exact sum of those distances.

use cubecl::prelude::*;
use spanwood_core::{Kind, Layout, Observer, Result, Span, Stage, Task};

use super::sums::weight;
use super::table::{DeviceRows, Rows, Source};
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
        own::launch::<F, R>(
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
fn own<F: Float>(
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

/// Every row's squared distance to each given centre.
pub fn all_distances<R: Runtime, F: Scalar>(
    device: &Device<R>,
    task: &Task,
    source: &Source<F>,
    pieces: [usize; 2],
    observer: Observer,
) -> Result<(Vec<F>, Layout)> {
    let span = Span::begin(observer, Stage::Iterating)?;
    let (table, layout, _) = DeviceRows::new(device, task, source, pieces, span.part(0.0, 0.1))?;
    let (centres, clusters) =
        (table.upload(&layout.adopt(task.plan.given()), layout)?, task.plan.clusters);
    let each = (device.scratch_bytes() / size_of::<F>() / clusters).max(1);
    let mut all = Vec::with_capacity(table.rows() * clusters);
    for piece in table.pieces(span.part(0.1, 1.0)) {
        let piece = piece?;
        for from in (0..piece.rows.len()).step_by(each) {
            let distances = device.empty::<F>(each.min(piece.rows.len() - from) * clusters)?;
            let (count, alarm) = (spread(distances.len()), device.alarm.arg());
            every::launch::<F, R>(
                &device.client,
                count,
                CUBE,
                piece.arg(),
                from,
                centres.arg(),
                distances.arg(),
                alarm,
            );
            all.append(&mut device.read(&distances)?);
        }
    }
    Ok((all, layout))
}

#[cube(launch)]
fn every<F: Float>(
    rows: &Rows<F>,
    from: usize,
    centres: &Array<Vector<F, Const<4>>>,
    distances: &mut Array<F>,
    alarm: &mut Array<u32>,
) {
    let (at, clusters) = (ABSOLUTE_POS, centres.len() / rows.quads);
    if at < distances.len() {
        distances[at] =
            between(&rows.values, from + at / clusters, centres, at % clusters, rows.quads);
        check_loops(alarm);
    }
}
