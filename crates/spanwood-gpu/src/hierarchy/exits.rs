//! What the rows' exits give: the clusters' tallies, and the rows' labels and probabilities.
//! It needs f64 that rounds as the host's does, and then gives the same bits.

use std::mem::offset_of;

use cubecl::prelude::*;
use spanwood_core::{Branch, DeviceHierarchy, Grids, Metric, NONE, Result, Tally, Unit};

use super::condense::ExitBuffers;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};

/// The nodes that a unit tallies. Neighbours often leave one cluster, and then share its atomics.
const RUN: usize = 8;

/// The exponent's bits in an f64 that is not finite.
const INFINITE_EXPONENT: u32 = 0x7ff;

// Where a tally's fields are: among its 64-bit values, and among its words.
const VALUES: usize = size_of::<Tally>() / 8;
const BIRTH: usize = offset_of!(Tally, birth) / 8;
const SPAN: usize = offset_of!(Tally, span) / 8;
const LIVES: usize = offset_of!(Tally, lives) / 8;
const PEAK: usize = offset_of!(Tally, peak) / 8;
const ROWS: usize = offset_of!(Tally, rows) / 4;
const IDENTICAL: usize = offset_of!(Tally, identical) / 4;

pub struct GpuHierarchy<R: Runtime, F> {
    pub device: Device<R>,
    pub branches: Vec<Branch>,
    pub exits: ExitBuffers,
    /// Each edge's key.
    pub keys: Buffer<F>,
    /// Each node's row.
    pub rows: Buffer<u32>,
    pub unit: Unit,
    /// Memory for each row's label and probability.
    pub output: (Vec<i32>, Vec<f64>),
}

/// [`ExitBuffers`], and how to read their densities.
#[derive(CubeType, CubeLaunch)]
struct Exits<F: Float> {
    clusters: Array<u32>,
    edges: Array<u32>,
    keys: Array<F>,
    /// What a squared distance is multiplied by, in turn, unless its root is taken.
    factors: Array<f64>,
    #[cube(comptime)]
    takes_root: bool,
}

impl<R: Runtime, F: Scalar> GpuHierarchy<R, F> {
    fn exits(&self) -> ExitsLaunch<F, R> {
        let metric = self.unit.metric();
        let factors =
            if metric == Metric::Cosine { self.unit.distance_factors() } else { [1.0; 2] };
        ExitsLaunch::new(
            self.exits.clusters.arg(),
            self.exits.edges.arg(),
            self.keys.arg(),
            Buffer::small(&self.device.client, &factors).arg(),
            metric == Metric::Euclidean,
        )
    }
}

impl<R: Runtime, F: Scalar> DeviceHierarchy for GpuHierarchy<R, F> {
    fn branches(&self) -> &[Branch] {
        &self.branches
    }

    fn tally(&self, tallies: Vec<Tally>, grids: Grids) -> Result<Vec<Tally>> {
        let (device, client, count) = (&self.device, &self.device.client, tallies.len());
        let (buffer, densest) = (device.upload(&tallies)?, device.filled(count, NONE)?);
        let grids = Buffer::small(client, [grids.offsets, grids.steps()].as_flattened());
        let values = || buffer.clone().cast::<u64>(VALUES * count).arg();
        let words = || buffer.clone().cast::<u32>(2 * VALUES * count).arg();
        let (lives, launch): (_, fn(_, _, _, _, _, _, _, _, _)) = match device.has_wide_atomics() {
            true => (values(), tally_rows::launch::<F, u64, R>),
            false => (words(), tally_rows::launch::<F, u32, R>),
        };
        let cubes = spread(self.rows.len().div_ceil(RUN));
        launch(
            client,
            cubes,
            CUBE,
            self.exits(),
            grids.arg(),
            values(),
            words(),
            lives,
            densest.arg(),
        );
        finish_tallies::launch::<F, R>(
            client,
            spread(count),
            CUBE,
            self.exits(),
            grids.arg(),
            densest.arg(),
            values(),
        );
        device.send_for(&buffer, tallies)?()
    }

    fn label(&mut self, labels: &[i32], peaks: &[f64]) -> Result<(Vec<i32>, Vec<f64>)> {
        let (output, device) = (std::mem::take(&mut self.output), &self.device);
        let (of_rows, probabilities) =
            (device.empty(output.0.len())?, device.empty(output.1.len())?);
        label_rows::launch::<F, R>(
            &device.client,
            spread(self.rows.len()),
            CUBE,
            self.exits(),
            self.rows.arg(),
            device.upload(labels)?.arg(),
            device.upload(peaks)?.arg(),
            of_rows.arg(),
            probabilities.arg(),
        );
        Ok((device.send_for(&of_rows, output.0)?()?, device.send_for(&probabilities, output.1)?()?))
    }
}

/// [`Unit::density`] of an edge's reachability.
#[cube]
fn density<F: Float>(exits: &Exits<F>, edge: u32) -> f64 {
    let squared = f64::cast_from(exits.keys[2 * edge as usize]);
    if comptime!(exits.takes_root) {
        1.0 / f64::sqrt(squared)
    } else {
        1.0 / (squared * exits.factors[0] * exits.factors[1])
    }
}

/// Adds to one of some 64-bit numbers, which are whole or in halves, the low one first. Halves serve
/// the tests, on a driver that has no 64-bit atomics.
#[cube]
fn add_wide<W: Int>(numbers: &mut Array<Atomic<W>>, at: usize, value: u64) {
    let (low, size) = (W::cast_from(value), W::type_size());
    if comptime!(size == 8) {
        numbers[at].fetch_add(low);
    } else {
        let carry = W::cast_from(numbers[2 * at].fetch_add(low) + low < low);
        numbers[2 * at + 1].fetch_add(W::cast_from(value >> 32) + carry);
    }
}

/// How many steps of a grid a value is, in two's complement, given the grid's offset.
#[cube]
fn steps(value: f64, offset: f64) -> u64 {
    u64::reinterpret(value + offset) - u64::reinterpret(offset)
}

/// [`Tally::add`], for each node. `grids` holds the two offsets, and then the two steps.
///
/// `values`, `words` and `lives` are the one buffer of tallies, whose lives count steps for now.
/// `densest` gets each cluster's least edge at which a row of finite density leaves.
#[cube(launch)]
fn tally_rows<F: Float, W: Int>(
    exits: &Exits<F>,
    grids: &Array<f64>,
    values: &mut Array<f64>,
    words: &mut Array<Atomic<u32>>,
    lives: &mut Array<Atomic<W>>,
    densest: &mut Array<Atomic<u32>>,
) {
    let mut node = ABSOLUTE_POS * RUN;
    let end = min(node + RUN, exits.edges.len());
    while node < end {
        let cluster = exits.clusters[node];
        let at = VALUES * cluster as usize;
        let (birth, span) = (values[at + BIRTH], values[at + SPAN]);
        let mut rows = 0u32.runtime();
        let mut identical = 0u32.runtime();
        let mut least = NONE.runtime();
        let mut coarse = 0u64.runtime();
        let mut fine = 0u64.runtime();
        while node < end && exits.clusters[min(node, end - 1)] == cluster {
            let density = density::<F>(exits, exits.edges[node]);
            if u32::cast_from(u64::reinterpret(density) >> 52) == INFINITE_EXPONENT {
                identical += 1;
            } else {
                least = min(least, exits.edges[node]);
                if span > 0.0 {
                    let share = (density - birth) / span;
                    let whole = steps(share, grids[0]);
                    coarse += whole;
                    fine += steps(share - f64::cast_from(whole) * grids[2], grids[1]);
                }
            }
            rows += 1;
            node += 1;
        }
        words[2 * at + ROWS].fetch_add(rows);
        if identical > 0 {
            words[2 * at + IDENTICAL].fetch_add(identical);
        }
        densest[cluster as usize].fetch_min(least);
        add_wide::<W>(lives, at + LIVES, coarse);
        add_wide::<W>(lives, at + LIVES + 1, fine);
    }
}

/// Turns the tallies' counts of steps into lives, and raises their peaks.
#[cube(launch)]
fn finish_tallies<F: Float>(
    exits: &Exits<F>,
    grids: &Array<f64>,
    densest: &Array<u32>,
    values: &mut Array<u64>,
) {
    if ABSOLUTE_POS < densest.len() {
        let (at, edge) = (VALUES * ABSOLUTE_POS, densest[ABSOLUTE_POS]);
        for part in 0..2usize {
            let steps = f64::cast_from(i64::reinterpret(values[at + LIVES + part]));
            values[at + LIVES + part] = u64::reinterpret(steps * grids[2 + part]);
        }
        if edge != NONE {
            // Floats that are not negative order as their bits do.
            values[at + PEAK] = max(values[at + PEAK], u64::reinterpret(density::<F>(exits, edge)));
        }
    }
}

#[cube(launch)]
fn label_rows<F: Float>(
    exits: &Exits<F>,
    rows: &Array<u32>,
    of_clusters: &Array<i32>,
    peaks: &Array<f64>,
    labels: &mut Array<i32>,
    probabilities: &mut Array<f64>,
) {
    let node = ABSOLUTE_POS;
    if node < rows.len() {
        let (cluster, row) = (exits.clusters[node] as usize, rows[node] as usize);
        let mut probability = 0.0f64.runtime();
        if of_clusters[cluster] >= 0 {
            let density = density::<F>(exits, exits.edges[node]);
            probability = select(density < peaks[cluster], density / peaks[cluster], 1.0);
        }
        labels[row] = of_clusters[cluster];
        probabilities[row] = probability;
    }
}
