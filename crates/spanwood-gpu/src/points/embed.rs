//! From the caller's rows to coordinates, on a device whose f64 rounds as the host's does.
//! It gives the same bits as [`Reader`].

use cubecl::prelude::*;
use spanwood_core::{Metric, NONE, Reader, Result, Survey, Unit, stride};

use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::hash::column_hash;
use crate::raw::{Imported, Raw, bits, flaw, real};

/// The rows that a unit surveys.
const RUN: usize = 256;

/// A device's sines differ from the host's, so the host takes all the steps that need them.
pub fn can_embed(metric: Metric) -> bool {
    metric != Metric::Haversine
}

/// The rows, in the form in which equal points have equal bits.
pub struct EmbeddedRows<F> {
    values: Buffer<F>,
    columns: usize,
    largest: Buffer<F>,
    /// Those of [`Reader::hash`].
    pub hashes: Buffer<u32>,
}

/// [`EmbeddedRows`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct EmbeddedTable<F: Float> {
    pub values: Array<F>,
    pub columns: usize,
    /// Each row's largest magnitude; or -2 if it holds a NaN, and otherwise -1 if an infinity.
    pub largest: Array<F>,
    pub hashes: Array<u32>,
}

impl<F: Scalar> EmbeddedRows<F> {
    pub fn new<R: Runtime>(device: &Device<R>, reader: Reader) -> Result<Self> {
        let imported = Imported::new(device, &reader.points.array())?;
        let [rows, columns] = imported.shape();
        let (values, largest) = (device.empty(rows * columns)?, device.empty(rows)?);
        let table = Self { values, columns, largest, hashes: device.empty(rows)? };
        embed_rows::launch::<F, R>(
            &device.client,
            spread(rows),
            CUBE,
            imported.arg(),
            divisors(device, &imported, reader.metric)?.arg(),
            table.arg(),
            device.alarm.arg(),
        );
        Ok(table)
    }

    pub fn arg<R: Runtime>(&self) -> EmbeddedTableLaunch<F, R> {
        let Self { values, columns, largest, hashes } = self;
        EmbeddedTableLaunch::new(values.arg(), *columns, largest.arg(), hashes.arg())
    }

    pub fn survey<R: Runtime>(&self, device: &Device<R>) -> Result<Survey> {
        survey(device, &self.largest)
    }

    /// The coordinates that these rows have as points, one after another.
    pub fn coordinates<R: Runtime>(
        &self,
        device: &Device<R>,
        rows: &Buffer<u32>,
        unit: Unit,
    ) -> Result<Buffer<F>> {
        let (client, stride) = (&device.client, stride(self.columns));
        let (coordinates, factors) =
            (device.empty(rows.len() * stride)?, Buffer::small(client, &unit.factors()));
        scale_rows::launch::<F, R>(
            client,
            spread(coordinates.len()),
            CUBE,
            self.arg(),
            rows.arg(),
            factors.arg(),
            stride,
            coordinates.arg(),
        );
        Ok(coordinates)
    }
}

#[cube(launch)]
fn embed_rows<F: Float>(
    raw: &Raw,
    divisors: &Array<f64>,
    table: &mut EmbeddedTable<F>,
    alarm: &mut Array<u32>,
) {
    let row = ABSOLUTE_POS;
    if row >= table.hashes.len() {
        terminate!();
    }
    let directed = has_direction(divisors, row);
    let mut worst = 0u32.runtime();
    let mut hash = 0u32.runtime();
    let mut largest = F::new(0.0);
    for column in 0..table.columns {
        worst = max(worst, flaw(&raw.format, &bits(raw, row, column)));
        let mut value = F::cast_from(embedded(raw, divisors, row, column));
        let mut word = u64::reinterpret(f64::cast_from(value));
        // This also turns a negative zero positive.
        if value == F::new(0.0) || !directed || worst > 0 {
            value = F::new(0.0);
            word = 0;
        }
        table.values[row * table.columns + column] = value;
        largest = max(largest, F::abs(value));
        hash += column_hash(word, column);
    }
    table.largest[row] = select(worst > 0, -F::cast_from(worst), largest);
    table.hashes[row] = hash;
    check_loops(alarm);
}

#[cube(launch)]
fn scale_rows<F: Float>(
    table: &EmbeddedTable<F>,
    rows: &Array<u32>,
    factors: &Array<f64>,
    stride: usize,
    coordinates: &mut Array<F>,
) {
    let at = ABSOLUTE_POS;
    if at < coordinates.len() {
        let mut value = F::new(0.0);
        if at % stride < table.columns {
            value = table.values[rows[at / stride] as usize * table.columns + at % stride];
        }
        coordinates[at] = scaled::<F>(f64::cast_from(value), factors);
    }
}

/// A value times the factors of a unit.
#[cube]
pub fn scaled<F: Float>(value: f64, factors: &Array<f64>) -> F {
    F::cast_from(value * factors[0] * factors[1])
}

/// The survey of rows that have these [magnitudes](EmbeddedTable::largest).
fn survey<R: Runtime, F: Scalar>(device: &Device<R>, largest: &Buffer<F>) -> Result<Survey> {
    // It is enough to note the largest of each run, unless some row is zero or not finite.
    let runs = largest.len().div_ceil(RUN);
    let largest_rows = device.empty::<u32>(runs)?;
    find_largest::launch::<F, R>(
        &device.client,
        spread(runs),
        CUBE,
        largest.arg(),
        largest_rows.arg(),
    );
    let (rows, mut survey) = (device.read(&largest_rows)?, Survey::default());
    let note = |(row, largest): (u32, F)| {
        let largest = match largest.to_f64() {
            -2.0 => f64::NAN,
            -1.0 => f64::INFINITY,
            finite => finite,
        };
        survey.note(row as usize, largest);
    };
    match rows.contains(&NONE) {
        true => (0..).zip(device.read(largest)?).for_each(note),
        false => rows
            .into_iter()
            .zip(device.read(&device.gather(largest, &largest_rows, 1)?)?)
            .for_each(note),
    }
    Ok(survey)
}

/// Finds the first of the largest rows in each run, or [`NONE`] if a magnitude is not positive.
#[cube(launch)]
fn find_largest<F: Float>(largest: &Array<F>, largest_rows: &mut Array<u32>) {
    if ABSOLUTE_POS < largest_rows.len() {
        let first = ABSOLUTE_POS * RUN;
        let mut largest_row = first;
        let mut most = F::new(0.0);
        let mut usual = true.runtime();
        for row in first..min(first + RUN, largest.len()) {
            let value = largest[row];
            largest_row = select(value > most, row, largest_row);
            most = max(most, value);
            usual = usual && value > F::new(0.0);
        }
        largest_rows[ABSOLUTE_POS] = select(usual, largest_row as u32, NONE);
    }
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
    let mut length = 0.0f64.runtime();
    for column in 0..columns {
        let value = real(&raw.format, &bits(raw, row, column)) / largest;
        // The host rounds the square before it adds it, and a plain product would be fused.
        length += fma(value, value, 0.0);
    }
    divisors[2 * row] = largest;
    divisors[2 * row + 1] = f64::sqrt(length);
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
