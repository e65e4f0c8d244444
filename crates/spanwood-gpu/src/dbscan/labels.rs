//! Numbering the clusters in the order of their first core rows, and labelling the rows.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use crate::device::{Buffer, CUBE, Device, spread};
use crate::flags::{Flags, Ranks, insert, insert_all, no_members, rank};

/// [`DbscanLabels`](spanwood_core::DbscanLabels) on the device.
pub struct LabelBuffers {
    pub labels: Buffer<i32>,
    pub core_bits: Buffer<u32>,
    pub clusters: usize,
}

impl LabelBuffers {
    /// Labels that many rows, given each point's component, nearest core point and first row.
    pub fn new<R: Runtime>(
        device: &Device<R>,
        components: &Buffer<u32>,
        nearest: &Buffer<u32>,
        rows: &Buffer<u32>,
        row_count: usize,
    ) -> Result<Self> {
        let (client, points) = (&device.client, || spread(rows.len()));
        let (firsts, core_bits) =
            (device.filled(rows.len(), NONE)?, no_members(device, row_count)?);
        note_core_rows::launch(
            client,
            points(),
            CUBE,
            components.arg(),
            nearest.arg(),
            rows.arg(),
            firsts.arg(),
            firsts.arg(),
            core_bits.arg(),
        );
        let words = no_members(device, row_count)?;
        insert_all::launch(client, points(), CUBE, firsts.arg(), words.arg());
        let (first_rows, labels) = (Flags::new(device, words)?, device.filled(row_count, -1)?);
        label_first_rows::launch(
            client,
            points(),
            CUBE,
            components.arg(),
            nearest.arg(),
            rows.arg(),
            firsts.arg(),
            first_rows.arg(),
            labels.arg(),
        );
        Ok(Self { labels, core_bits, clusters: first_rows.count })
    }
}

/// Sets the core rows' bits, and finds each component's first. `seen` and `firsts` are one buffer.
#[cube(launch)]
fn note_core_rows(
    components: &Array<u32>,
    nearest: &Array<u32>,
    rows: &Array<u32>,
    seen: &mut Array<u32>,
    firsts: &mut Array<Atomic<u32>>,
    core_bits: &mut Array<Atomic<u32>>,
) {
    let point = ABSOLUTE_POS;
    if point < rows.len() {
        if nearest[point] == point as u32 {
            let (row, component) = (rows[point], components[point] as usize);
            insert(core_bits, row as usize);
            if row < seen[component] {
                firsts[component].fetch_min(row);
            }
        }
    }
}

/// Labels the first row of each point that is not noise.
#[cube(launch)]
fn label_first_rows(
    components: &Array<u32>,
    nearest: &Array<u32>,
    rows: &Array<u32>,
    firsts: &Array<u32>,
    first_rows: &Ranks,
    labels: &mut Array<i32>,
) {
    let point = ABSOLUTE_POS;
    if point < rows.len() {
        if nearest[point] != NONE {
            let first = firsts[components[nearest[point] as usize] as usize];
            let row = rows[point] as usize;
            labels[row] = rank(first_rows, first as usize) as i32;
        }
    }
}
