//! The unique points of a table, on the device. It mirrors [`spanwood_core::UniquePoints`].

pub mod distance;
pub mod embed;
pub mod frame;
pub mod prepared;

use cubecl::prelude::*;
use spanwood_core::{Embedding, NONE, Norm, Result, RowMap, SAMPLE, Source, check_spread, stride};

use self::distance::RowsLaunch;
use self::embed::{EmbeddedRows, EmbeddedTable};
use self::frame::FramesLaunch;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::flags::{Flags, Ranks, insert, no_members, rank};

#[derive(Clone)]
pub struct UniquePoints<F> {
    pub coordinates: Buffer<F>,
    pub stride: usize,
    pub weights: Buffer<u32>,
    pub rows: Buffer<u32>,
    pub norm: Norm,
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
        })
    }

    /// Prepares the points on a device whose f64 rounds as the host's does, and gets the same bits.
    ///
    /// Identical rows meet in a hash table, whose order is the pseudo-random one that brute force
    /// needs.
    pub fn new<R: Runtime>(device: &Device<R>, source: &Source) -> Result<(Self, RowMap)> {
        Self::with_hashes(device, source).map(|(points, row_map, _)| (points, row_map))
    }

    /// [`Self::new`], and each row's hash.
    fn with_hashes<R: Runtime>(
        device: &Device<R>,
        source: &Source,
    ) -> Result<(Self, RowMap, Buffer<u32>)> {
        let (client, rows) = (&device.client, source.reader.points.rows());
        let table = EmbeddedRows::<F>::new(device, source.reader)?;
        let places = device.empty::<u32>(rows)?;
        let slots = device.filled(rows + rows / 2 + 1, NONE)?;
        let taken = no_members(device, slots.len())?;
        claim::launch::<F, R>(
            client,
            spread(rows),
            CUBE,
            table.arg(),
            slots.arg(),
            taken.arg(),
            places.arg(),
            device.alarm.arg(),
        );
        let mut row_map = source.row_map::<F>(table.survey(device)?)?;

        let taken = Flags::new(device, taken)?;
        let (weights, first_rows) = (device.filled(taken.count, 0)?, device.empty(taken.count)?);
        collapse::launch(
            client,
            spread(rows),
            CUBE,
            slots.arg(),
            taken.arg(),
            places.arg(),
            weights.arg(),
            first_rows.arg(),
        );
        if taken.count + row_map.missing.len() + row_map.infinite.len() < rows {
            let repeated = no_members(device, rows)?;
            flag_repeats::launch(client, spread(rows), CUBE, places.arg(), repeated.arg());
            let repeated = Flags::new(device, repeated)?.members(device)?;
            let pairs = device.empty::<[u32; 2]>(repeated.len())?;
            let words = pairs.clone().cast::<u32>(2 * pairs.len());
            pair_repeats::launch(
                client,
                spread(pairs.len()),
                CUBE,
                places.arg(),
                repeated.arg(),
                words.arg(),
            );
            row_map.repeats = device.read(&pairs)?;
        }
        let points = Self {
            coordinates: table.coordinates(device, &first_rows, row_map.unit)?,
            stride: stride(source.reader.width()),
            weights,
            rows: first_rows,
            norm: source.reader.metric.norm(),
        };
        check_spread(&points.sample(device)?, points.stride, &row_map)?;
        Ok((points, row_map, table.hashes))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Rows like these points', as an argument of a kernel.
    pub fn rows_of<R: Runtime, N: Size>(&self, coordinates: &Buffer<F>) -> RowsLaunch<F, N, R> {
        RowsLaunch::new(coordinates.arg(), self.stride, self.norm)
    }

    /// Such rows with some frames, whose centres are padded to whole vectors of four.
    pub fn in_frames<R: Runtime, N: Size>(
        &self,
        coordinates: &Buffer<F>,
        centres: &Buffer<F>,
        scale: F,
    ) -> FramesLaunch<F, N, R> {
        FramesLaunch::new(self.rows_of(coordinates), centres.arg(), self.stride.div_ceil(4), scale)
    }

    /// The coordinates of the first points.
    pub fn sample<R: Runtime>(&self, device: &Device<R>) -> Result<Vec<F>> {
        let first = device.ascending(self.len().min(SAMPLE))?;
        device.read(&device.gather(&self.coordinates, &first, self.stride)?)
    }

    /// These points and some queries, which are numbered from `first` on. The coordinates stay as they are.
    pub fn with_queries<R: Runtime>(
        &self,
        device: &Device<R>,
        first: usize,
        new: &Self,
    ) -> Result<Self> {
        Ok(Self {
            weights: device.splice(&self.weights, first, &new.weights)?,
            rows: device.splice(&self.rows, first, &new.rows)?,
            ..self.clone()
        })
    }

    /// The points in another order.
    pub fn reordered<R: Runtime>(&self, device: &Device<R>, order: &Buffer<u32>) -> Result<Self> {
        self.reordered_as(device, order, device.gather(&self.coordinates, order, self.stride)?)
    }

    /// The same, given their coordinates in that order.
    pub fn reordered_as<R: Runtime>(
        &self,
        device: &Device<R>,
        order: &Buffer<u32>,
        coordinates: Buffer<F>,
    ) -> Result<Self> {
        Ok(Self {
            coordinates,
            weights: device.gather(&self.weights, order, 1)?,
            rows: device.gather(&self.rows, order, 1)?,
            ..*self
        })
    }
}

/// Finds each finite row's place among the slots, each of which ends with the first of its rows.
#[cube(launch)]
fn claim<F: Float>(
    table: &EmbeddedTable<F>,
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
fn flag_repeats(firsts: &Array<u32>, repeated: &mut Array<Atomic<u32>>) {
    if ABSOLUTE_POS < firsts.len() {
        if firsts[ABSOLUTE_POS] < ABSOLUTE_POS as u32 {
            insert(repeated, ABSOLUTE_POS);
        }
    }
}

#[cube(launch)]
fn pair_repeats(firsts: &Array<u32>, repeated: &Array<u32>, pairs: &mut Array<u32>) {
    if ABSOLUTE_POS < repeated.len() {
        pairs[2 * ABSOLUTE_POS] = firsts[repeated[ABSOLUTE_POS] as usize];
        pairs[2 * ABSOLUTE_POS + 1] = repeated[ABSOLUTE_POS];
    }
}
