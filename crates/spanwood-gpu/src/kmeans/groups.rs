//! Sorting the centres and the rows, so that one bound can rule out many centres for many rows.
//!
//! A group is a run of the centres' order, and the rows are sorted by their centres' places in it.
//! This decides only how much is skipped, never a result.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use super::filter::{Frame, FrameLaunch, scale};
use super::table::{Piece, Rows};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::points::distance::between;
use crate::points::frame::framed_distance;
use crate::scan::sums_before;

/// The most groups, so that a mask of them is a u32.
pub const GROUPS: usize = 32;
/// The most centres that each is compared with, and the most such pairs in all.
const PIVOTS: usize = 512;
const PAIRS: usize = 1 << 26;

/// The centres in the order of a sweep, and each one's place in it.
pub struct Order {
    pub centres: Buffer<u32>,
    places: Buffer<u32>,
}

impl Order {
    /// Joins each centre to the nearest of a few earlier ones, the pivots. Prim's order of that
    /// tree keeps nearby centres together. The returned function finds that order on the host, so
    /// the device can be given other work first.
    pub fn begin<'a, R: Runtime, F: Scalar>(
        device: &'a Device<R>,
        frame: FrameLaunch<F, R>,
        centres: &Piece<F>,
    ) -> Result<impl FnOnce() -> Result<Self> + use<'a, R, F>> {
        let count = centres.rows.len();
        let step = count.div_ceil((PAIRS / count).clamp(1, PIVOTS));
        let (edges, units) = (device.filled(count, NONE)?, count * count.div_ceil(step));
        let (client, alarm) = (&device.client, device.alarm.arg());
        let (centres, units) = (centres.arg(), spread(units));
        join_to_pivots::launch::<F, R>(
            client,
            units,
            CUBE,
            centres,
            frame,
            step,
            edges.arg(),
            alarm,
        );
        let edges = device.send_for(&edges, Vec::new())?;
        Ok(move || Ok(Self::by_prim(client, &edges()?, step)))
    }

    fn by_prim<R: Runtime>(client: &ComputeClient<R>, edges: &[u32], step: usize) -> Self {
        let (mut below, count) = (vec![Vec::new(); PIVOTS], edges.len());
        for (centre, &edge) in edges.iter().enumerate().skip(1) {
            below[edge as usize % PIVOTS].push(Reverse((edge, centre)));
        }
        let (mut order, mut places) = (Vec::with_capacity(count), vec![0; count]);
        let mut frontier = BinaryHeap::from([Reverse((0, 0))]);
        while let Some(Reverse((_, centre))) = frontier.pop() {
            places[centre] = order.len() as u32;
            order.push(centre as u32);
            if centre % step == 0 {
                frontier.extend(&below[centre / step]);
            }
        }
        Self { centres: Buffer::small(client, &order), places: Buffer::small(client, &places) }
    }
}

/// Each edge is one word: the high bits of its length, and then the number of its pivot.
#[cube(launch)]
fn join_to_pivots<F: Float>(
    centres: &Rows<F>,
    frame: &Frame<F>,
    step: usize,
    edges: &mut Array<Atomic<u32>>,
    alarm: &mut Array<u32>,
) {
    let (pivot, centre) = (ABSOLUTE_POS / centres.count, ABSOLUTE_POS % centres.count);
    if pivot * step < centre {
        let square = between(&centres.values, centre, &centres.values, pivot * step, centres.quads);
        let length = u32::reinterpret(framed_distance::<F>(square, scale(frame))) as usize;
        edges[centre].fetch_min((length / PIVOTS * PIVOTS + pivot) as u32);
        check_loops(alarm);
    }
}

/// The row blocks of a piece.
pub struct RowBlocks {
    /// Their rows, one row block after another.
    pub rows: Buffer<u32>,
    /// Yinyang's group bound, shared by a block of rows: for each block and group, a lower bound on
    /// d(row, any centre of the group) - d(row, its own centre), as f32 bits. It is never negative,
    /// so the bits order as the numbers do.
    pub margins: Buffer<u32>,
    /// For each row block, a bit for each group that it must sweep.
    pub masks: Buffer<u32>,
}

impl RowBlocks {
    /// Row blocks of that height, by a counting sort. Their margins start at 0.
    pub fn new<R: Runtime>(
        device: &Device<R>,
        order: &Order,
        labels: &Buffer<u32>,
        piece: Range<usize>,
        height: usize,
    ) -> Result<Self> {
        let (client, count) = (&device.client, piece.len().div_ceil(height));
        let [sizes, margins] = device.zeros([order.places.len(), GROUPS * count])?;
        let (ranks, rows) = (device.empty::<u32>(piece.len())?, device.empty(piece.len())?);
        let keys = || SortKeysLaunch::new(labels.arg(), piece.start, order.places.arg());
        count_keys::launch(client, spread(rows.len()), CUBE, keys(), sizes.arg(), ranks.arg());
        let starts = sums_before(device, &sizes)?.0.arg();
        scatter_rows::launch(
            client,
            spread(rows.len()),
            CUBE,
            keys(),
            starts,
            ranks.arg(),
            rows.arg(),
        );
        Ok(Self { rows, margins, masks: device.empty(count)? })
    }
}

/// What the rows of a piece are sorted by.
#[derive(CubeType, CubeLaunch)]
struct SortKeys {
    labels: Array<u32>,
    first: usize,
    places: Array<u32>,
}

#[cube]
fn place(keys: &SortKeys, row: usize) -> usize {
    keys.places[keys.labels[keys.first + row] as usize] as usize
}

#[cube(launch)]
fn count_keys(keys: &SortKeys, sizes: &mut Array<Atomic<u32>>, ranks: &mut Array<u32>) {
    if ABSOLUTE_POS < ranks.len() {
        ranks[ABSOLUTE_POS] = sizes[place(keys, ABSOLUTE_POS)].fetch_add(1);
    }
}

#[cube(launch)]
fn scatter_rows(keys: &SortKeys, starts: &Array<u32>, ranks: &Array<u32>, rows: &mut Array<u32>) {
    let row = ABSOLUTE_POS;
    if row < ranks.len() {
        let at = starts[place(keys, row)] + ranks[row];
        rows[at as usize] = row as u32;
    }
}
