//! Giving each row its nearest centre: update the bounds, label, mark the ambiguous, and verify.

use cubecl::prelude::*;
use spanwood_core::Result;

use super::bounds::update_bounds;
use super::filter::{Queue, WORD, length, row_at};
use super::groups::RowBlocks;
use super::search::{Assigner, Batch, Centres, Framed, FramedPiece, Purpose};
use super::table::{Piece, Rows};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::points::distance::between;

pub fn assign<R: Runtime, F: Scalar>(
    device: &Device<R>,
    search: &Assigner<R, F>,
    piece: &Piece<F>,
    centres: &Centres<R, F>,
    row_blocks: Option<&RowBlocks>,
) -> Result<()> {
    let framed_rows = search.frame_piece(piece)?;
    framed_rows.members.iter().try_for_each(|(frame, members)| {
        let framed = match frame {
            0 => centres.framed.clone(),
            _ => search.framed(&centres.values, &centres.framed.order, *frame)?,
        };
        assign_members(device, search, (&framed_rows, members), (centres, &framed), row_blocks)
    })
}

/// Labels the rows of a piece that are in the same frame as the framed centres.
fn assign_members<R: Runtime, F: Scalar>(
    device: &Device<R>,
    search: &Assigner<R, F>,
    (framed_rows, members): (&FramedPiece<F>, &Buffer<u32>),
    (centres, framed): (&Centres<R, F>, &Framed),
    row_blocks: Option<&RowBlocks>,
) -> Result<()> {
    let (client, piece, rows) = (&device.client, &framed_rows.piece, members.len());
    let [active, ambiguous] = update_bounds(device, search, piece, members, centres, row_blocks)?;
    let batch = Batch { listed: &active, from: 0, most: rows };
    search.sweep(framed_rows, framed, batch, Purpose::Label(&ambiguous, row_blocks));

    // Launches that find nothing to do cost less than asking how many rows are ambiguous.
    let most = (device.scratch_bytes() / size_of::<u32>() / framed.words).clamp(1, rows);
    let marks = device.empty(most * framed.words)?;
    for from in (0..rows).step_by(most) {
        let batch = Batch { listed: &ambiguous, from, most };
        search.sweep(framed_rows, framed, batch, Purpose::Mark(&marks));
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
    let (row, words) = (row_at(queue, ABSOLUTE_POS), marks.len() / queue.most);
    let mut least = F::new(-1.0);
    let mut label = 0u32.runtime();
    let mut word = 0usize.runtime();
    let mut bits = marks[ABSOLUTE_POS];
    loop {
        // Every unit finds its next mark before any measures, so that they measure together.
        while bits == 0 && word + 1 < words {
            word += 1;
            bits = marks[word * queue.most + ABSOLUTE_POS];
        }
        if bits == 0 {
            break;
        }
        let centre = order[word * WORD + bits.trailing_zeros() as usize];
        bits &= bits - 1;
        let distance = between(&rows.values, row, centres, centre as usize, rows.quads);
        if least < F::new(0.0) || distance < least || (distance == least && centre < label) {
            least = distance;
            label = centre;
        }
    }
    labels[rows.first + row] = label;
    check_loops(alarm);
}
