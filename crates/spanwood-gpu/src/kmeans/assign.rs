//! Giving each row its nearest centre.
//!
//! What the [`screen`] leaves is swept, which settles most rows. The close calls are swept again to
//! mark their candidates, and among those the one distance decides.

use cubecl::prelude::*;
use spanwood_core::Result;

use super::bands::RowBlocks;
use super::filter::{GROUP, Queue, length, row_at};
use super::screen::screen;
use super::search::{Assigner, Batch, Centres, Purpose};
use super::table::{Piece, Rows};
use crate::Scalar;
use crate::device::{CUBE, Device, check_loops, spread};
use crate::points::distance::between;

pub fn assign<R: Runtime, F: Scalar>(
    device: &Device<R>,
    search: &Assigner<R, F>,
    piece: &Piece<F>,
    centres: &Centres<F>,
    row_blocks: Option<&RowBlocks>,
) -> Result<()> {
    let (client, rows, framed) = (&device.client, piece.rows.len(), &centres.framed);
    let ([open, close], swept) =
        (screen(device, search, piece, centres, row_blocks)?, search.swept(piece)?);
    let batch = Batch { listed: &open, from: 0, most: rows };
    search.sweep(&swept, framed, batch, Purpose::Settle(&close, row_blocks));

    // Launches that find nothing to do cost less than asking how many rows are close.
    let most = (device.scratch_bytes() / size_of::<u32>() / framed.groups).clamp(1, rows);
    let marks = device.empty(most * framed.groups)?;
    for from in (0..rows).step_by(most) {
        let batch = Batch { listed: &close, from, most };
        search.sweep(&swept, framed, batch, Purpose::Mark(&marks));
        verify::launch::<F, R>(
            client,
            spread(most),
            CUBE,
            piece.arg(),
            centres.values.arg(),
            framed.order.arg(),
            batch.arg(),
            marks.arg(),
            search.labels.arg(),
            device.alarm.arg(),
        );
    }
    Ok(())
}

/// Gives each row of a queue the nearest of its marked centres, the first on ties.
#[cube(launch)]
fn verify<F: Float>(
    rows: &Rows<F>,
    centres: &Array<Vector<F, Const<4>>>,
    order: &Array<u32>,
    queue: &Queue,
    marks: &Array<u32>,
    labels: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= length(queue) {
        terminate!();
    }
    let (row, groups) = (row_at(queue, ABSOLUTE_POS), marks.len() / queue.most);
    let mut least = F::new(-1.0);
    let mut label = 0u32.runtime();
    let mut group = 0usize.runtime();
    let mut word = marks[ABSOLUTE_POS];
    loop {
        // Every unit finds its next mark before any measures, so that they measure together.
        while word == 0 && group + 1 < groups {
            group += 1;
            word = marks[group * queue.most + ABSOLUTE_POS];
        }
        if word == 0 {
            break;
        }
        let centre = order[group * GROUP + word.trailing_zeros() as usize];
        word &= word - 1;
        let distance = between(&rows.values, row, centres, centre as usize, rows.quads);
        if least < F::new(0.0) || distance < least || (distance == least && centre < label) {
            least = distance;
            label = centre;
        }
    }
    labels[rows.first + row] = label;
    check_loops(alarm);
}
