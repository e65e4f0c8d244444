//! The unique points of a table, on the device. It mirrors [`spanwood_core::UniquePoints`].

pub mod distance;
pub mod metric;

use cubecl::prelude::*;
use spanwood_core::{Metric, NONE, Norm, Request, Result, RowMap, SAMPLE, Survey, stride};

use self::metric::scaled_length;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::flags::{Flags, Ranks, insert, no_members, rank};
use crate::mst::label::scramble;
use crate::raw::{Imported, Raw, bits, flaw, real};

/// The rows that a unit surveys.
const RUN: usize = 256;

pub struct UniquePoints<F> {
    pub coordinates: Buffer<F>,
    pub stride: usize,
    pub weights: Buffer<u32>,
    pub rows: Buffer<u32>,
    pub norm: Norm,
    /// How many, from the first, can be found. Any others only pad a tile, or are queries.
    pub searched: usize,
}

impl<F: Scalar> UniquePoints<F> {
    /// Copies points that the host has prepared.
    pub fn upload<R: Runtime>(
        device: &Device<R>,
        points: &spanwood_core::UniquePoints<F>,
        norm: Norm,
    ) -> Result<Self> {
        Ok(Self {
            coordinates: device.upload(&points.coordinates)?,
            stride: points.stride,
            weights: device.upload(&points.weights)?,
            rows: device.upload(&points.rows)?,
            norm,
            searched: points.len(),
        })
    }

    /// Prepares the points on a device whose f64 rounds as the host's does, and gets the same bits.
    ///
    /// Identical rows meet in a hash table, whose order is the pseudo-random one that brute force
    /// needs.
    pub fn new<R: Runtime>(device: &Device<R>, request: &Request) -> Result<(Self, RowMap)> {
        let (client, input, alarm) = (&device.client, request.points, || device.alarm.arg());
        let (rows, columns, stride) = (input.rows(), input.columns(), stride(input.columns()));
        let imported = Imported::new(device, &input.array())?;
        let (values, largest) = (device.empty::<F>(rows * columns)?, device.empty::<F>(rows)?);
        let (places, hashes) = (device.empty::<u32>(rows)?, device.empty::<u32>(rows)?);
        let table = || EmbeddedRowsLaunch::new(values.arg(), columns, largest.arg(), hashes.arg());
        let cosine = u32::from(request.metric == Metric::Cosine);
        embed::launch::<F, R>(client, spread(rows), CUBE, imported.arg(), cosine, table(), alarm());
        drop(imported);

        let slots = device.filled(rows + rows / 2 + 1, NONE)?;
        let taken = no_members(device, slots.len())?;
        claim::launch::<F, R>(
            client,
            spread(rows),
            CUBE,
            table(),
            slots.arg(),
            taken.arg(),
            places.arg(),
            alarm(),
        );
        let survey = survey(device, &largest)?;
        let mut row_map = survey.row_map::<F>(columns, request.metric, request.gain)?;

        let taken = Flags::new(device, taken)?;
        let points = Self {
            coordinates: device.empty(taken.count * stride)?,
            stride,
            weights: device.filled(taken.count, 0)?,
            rows: device.empty(taken.count)?,
            norm: request.metric.norm(),
            searched: taken.count,
        };
        let (weights, first_rows) = (points.weights.arg(), points.rows.arg());
        collapse::launch(
            client,
            spread(rows),
            CUBE,
            slots.arg(),
            taken.arg(),
            places.arg(),
            weights,
            first_rows,
        );
        if points.len() + row_map.missing.len() + row_map.infinite.len() < rows {
            let firsts = device.read(&places)?.into_iter().zip(0..);
            row_map
                .repeats
                .extend(firsts.filter(|&(first, row)| first < row).map(<[u32; 2]>::from));
        }
        let factors = Buffer::small(client, &row_map.unit.factors());
        let (count, coordinates) = (spread(points.coordinates.len()), points.coordinates.arg());
        scale::launch::<F, R>(
            client,
            count,
            CUBE,
            table(),
            points.rows.arg(),
            factors.arg(),
            stride,
            coordinates,
        );
        request.check(&points.sample(device)?, stride, &row_map)?;
        Ok((points, row_map))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The coordinates of the first points.
    pub fn sample<R: Runtime>(&self, device: &Device<R>) -> Result<Vec<F>> {
        let first = device.ascending(self.searched.min(SAMPLE))?;
        device.read(&device.gather(&self.coordinates, &first, self.stride)?)
    }

    /// The points in another order.
    pub fn reordered<R: Runtime>(&self, device: &Device<R>, order: &Buffer<u32>) -> Result<Self> {
        Ok(Self {
            coordinates: device.gather(&self.coordinates, order, self.stride)?,
            weights: device.gather(&self.weights, order, 1)?,
            rows: device.gather(&self.rows, order, 1)?,
            ..*self
        })
    }
}

/// The survey of rows that have these [magnitudes](EmbeddedRows::largest).
fn survey<R: Runtime, F: Scalar>(device: &Device<R>, largest: &Buffer<F>) -> Result<Survey> {
    // It is enough to note the largest of each run, unless some row is zero or not finite.
    let runs = largest.len().div_ceil(RUN);
    let leaders = device.empty::<u32>(runs)?;
    lead::launch::<F, R>(&device.client, spread(runs), CUBE, largest.arg(), leaders.arg());
    let (rows, mut survey) = (device.read(&leaders)?, Survey::default());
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
        false => {
            rows.into_iter().zip(device.read(&device.gather(largest, &leaders, 1)?)?).for_each(note)
        }
    }
    Ok(survey)
}

/// Finds the first of the largest rows in each run, or [`NONE`] if a magnitude is not positive.
#[cube(launch)]
fn lead<F: Float>(largest: &Array<F>, leaders: &mut Array<u32>) {
    if ABSOLUTE_POS < leaders.len() {
        let first = ABSOLUTE_POS * RUN;
        let mut leader = first;
        let mut most = F::new(0.0);
        let mut usual = true.runtime();
        for row in first..min(first + RUN, largest.len()) {
            let value = largest[row];
            leader = select(value > most, row, leader);
            most = max(most, value);
            usual = usual && value > F::new(0.0);
        }
        leaders[ABSOLUTE_POS] = select(usual, leader as u32, NONE);
    }
}

/// The rows, in the form in which equal points have equal bits.
#[derive(CubeType, CubeLaunch)]
struct EmbeddedRows<F: Float> {
    values: Array<F>,
    columns: usize,
    /// Each row's largest magnitude; or -2 if it holds a NaN, and otherwise -1 if an infinity.
    largest: Array<F>,
    hashes: Array<u32>,
}

/// Fills the table, by the steps of [`Metric::embed`].
#[cube(launch)]
fn embed<F: Float>(raw: &Raw, cosine: u32, table: &mut EmbeddedRows<F>, alarm: &mut Array<u32>) {
    let row = ABSOLUTE_POS;
    if row >= table.hashes.len() {
        terminate!();
    }
    let mut worst = 0u32.runtime();
    let mut largest = 0.0f64.runtime();
    for column in 0..table.columns {
        let value = bits(raw, row, column);
        worst = max(worst, flaw(&raw.format, &value));
        largest = max(largest, f64::abs(real(&raw.format, &value)));
    }
    if worst > 0 {
        table.largest[row] = -F::cast_from(worst);
    } else {
        let normalise = cosine == 1 && largest > 0.0;
        let mut length = 0.0f64.runtime();
        if normalise {
            length = scaled_length(raw, row, table.columns, largest);
        }
        let mut hash = 1u32.runtime();
        let mut embedded = F::new(0.0);
        for column in 0..table.columns {
            let mut value = real(&raw.format, &bits(raw, row, column));
            if normalise {
                value = value / largest / length;
            }
            let mut rounded = F::cast_from(value);
            let mut word = u64::reinterpret(f64::cast_from(rounded));
            if rounded == F::new(0.0) {
                rounded = F::new(0.0);
                word = 0;
            }
            table.values[row * table.columns + column] = rounded;
            embedded = max(embedded, F::abs(rounded));
            hash = scramble(scramble(hash + u32::cast_from(word >> 32)) + u32::cast_from(word) + 1);
        }
        table.largest[row] = embedded;
        table.hashes[row] = hash;
    }
    check_loops(alarm);
}

/// Finds each finite row's place among the slots, each of which ends with the first of its rows.
#[cube(launch)]
fn claim<F: Float>(
    table: &EmbeddedRows<F>,
    slots: &mut Array<Atomic<u32>>,
    taken: &mut Array<Atomic<u32>>,
    places: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    let row = ABSOLUTE_POS;
    if row >= places.len() {
        terminate!();
    }
    let mut place = NONE.runtime();
    if table.largest[row] >= F::new(0.0) {
        place = table.hashes[row] % slots.len() as u32;
        loop {
            let slot = &slots[place as usize];
            let other = slot.compare_exchange_weak(NONE, row as u32);
            if other == NONE {
                // A weak exchange may fail for no reason, and CubeCL does not pass that on.
                if slot.load() == row as u32 {
                    break;
                }
            } else {
                let mut same = table.hashes[other as usize] == table.hashes[row];
                for column in 0..select(same, table.columns, 0usize) {
                    let value = table.values[other as usize * table.columns + column];
                    same = same && value == table.values[row * table.columns + column];
                }
                if same {
                    if other > row as u32 {
                        slot.fetch_min(row as u32);
                    }
                    break;
                }
                place = (place + 1) % slots.len() as u32;
            }
        }
        insert(taken, place as usize);
    }
    places[row] = place;
    check_loops(alarm);
}

/// Gives each point its weight and first row, and replaces each row's place by that first row.
#[cube(launch)]
fn collapse(
    slots: &Array<u32>,
    taken: &Ranks,
    places: &mut Array<u32>,
    weights: &mut Array<Atomic<u32>>,
    rows: &mut Array<u32>,
) {
    if ABSOLUTE_POS < places.len() {
        let place = places[ABSOLUTE_POS];
        if place != NONE {
            let (point, first) = (rank(taken, place as usize) as usize, slots[place as usize]);
            weights[point].fetch_add(1);
            rows[point] = first;
            places[ABSOLUTE_POS] = first;
        }
    }
}

#[cube(launch)]
fn scale<F: Float>(
    table: &EmbeddedRows<F>,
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
        coordinates[at] = F::cast_from(f64::cast_from(value) * factors[0] * factors[1]);
    }
}
