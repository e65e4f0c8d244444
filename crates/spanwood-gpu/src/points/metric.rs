//! The steps of [`Metric::embed`], on a device whose f64 rounds as the host's does.

use cubecl::prelude::*;
use spanwood_core::{Metric, Result};

use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::raw::{Imported, Raw, bits, flaw, real};

/// The length of a row after it is divided by its largest magnitude.
#[cube]
pub fn scaled_length(raw: &Raw, row: usize, columns: usize, largest: f64) -> f64 {
    let mut length = 0.0f64.runtime();
    for column in 0..columns {
        let value = real(&raw.format, &bits(raw, row, column)) / largest;
        // The host rounds the square before it adds it, and a plain product would be fused.
        length += fma(value, value, 0.0);
    }
    f64::sqrt(length)
}

/// What each row of a table is divided by, in turn. It is shorter than that if they stay as they are.
pub fn divisors<R: Runtime>(
    device: &Device<R>,
    table: &Imported,
    metric: Metric,
) -> Result<Buffer<f64>> {
    if metric != Metric::Cosine {
        return device.empty(1);
    }
    let [rows, columns] = table.shape();
    let (divisors, alarm) = (device.empty(2 * rows)?, device.alarm.arg());
    measure::launch(
        &device.client,
        spread(rows),
        CUBE,
        table.arg(),
        columns,
        divisors.arg(),
        alarm,
    );
    Ok(divisors)
}

#[cube(launch)]
fn measure(raw: &Raw, columns: usize, divisors: &mut Array<f64>, alarm: &mut Array<u32>) {
    let row = ABSOLUTE_POS;
    if 2 * row >= divisors.len() {
        terminate!();
    }
    let mut largest = 0.0f64.runtime();
    for column in 0..columns {
        // A row that is not finite is refused for that, and must not pass for a zero vector.
        let value = bits(raw, row, column);
        let size = select(flaw(&raw.format, &value) > 0, 1.0, f64::abs(real(&raw.format, &value)));
        largest = max(largest, size);
    }
    divisors[2 * row] = largest;
    divisors[2 * row + 1] = scaled_length(raw, row, columns, largest);
    check_loops(alarm);
}

/// Whether a row can be embedded, which a zero vector cannot under the cosine metric.
#[cube]
pub fn has_direction(divisors: &Array<f64>, row: usize) -> bool {
    divisors.len() == 1 || divisors[min(2 * row, divisors.len() - 1)] > 0.0
}

#[cube]
pub fn embedded(raw: &Raw, divisors: &Array<f64>, row: usize, column: usize) -> f64 {
    let mut value = real(&raw.format, &bits(raw, row, column));
    if divisors.len() > 1 {
        value = value / divisors[2 * row] / divisors[2 * row + 1];
    }
    value
}
