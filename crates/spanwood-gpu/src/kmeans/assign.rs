//! Giving each row its nearest centre.
//!
//! A row keeps one bound: how much farther every other centre is than its own, as in Hamerly's
//! k-means (SDM 2010). Rows that have used it up are swept, which settles most. The close calls are
//! swept again to mark their candidates, and among those the one distance decides.

use cubecl::prelude::*;
use spanwood_core::Result;

use super::filter::{Frame, GROUP, List, Queue, beyond, length, row_at};
use super::search::{Batch, Framed, Listed, Purpose, Search};
use super::table::{Piece, Rows};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::distance::between;

/// The words of marks that there is room for, for each row of a piece.
const MARKS: usize = 6;
/// A batch of fewer close calls would leave most of a card idle.
const BATCH: usize = 1 << 14;

/// Centres, and the squares of their moves since the rows last met them. A negative one is none.
pub struct Centres<F> {
    pub values: Buffer<F>,
    pub framed: Framed,
    pub moves: Buffer<F>,
    pub farthest: F,
}

pub fn assign<R: Runtime, F: Scalar>(
    device: &Device<R>,
    search: &Search<R, F>,
    piece: &Piece<F>,
    centres: &Centres<F>,
) -> Result<()> {
    let (client, rows, framed) = (&device.client, piece.rows.len(), &centres.framed);
    let open = Listed { rows: device.empty(rows)?, count: device.filled(1, 0)? };
    let close = Listed { rows: device.empty(rows)?, count: device.empty(1)? };
    screen::launch::<F, R>(
        client,
        spread(rows),
        CUBE,
        search.frame(),
        piece.rows.start,
        centres.moves.arg(),
        centres.farthest,
        search.labels.arg(),
        search.gaps.arg(),
        open.arg(),
        close.count.arg(),
    );
    search.sweep(
        piece,
        framed,
        Batch { listed: &open, from: 0, most: rows },
        Purpose::Settle(&close),
    )?;

    // Launches that find nothing to do cost less than asking how many rows are close.
    let room = device.scratch_bytes() / size_of::<u32>() / framed.groups;
    let most = (MARKS * rows / framed.groups).max(BATCH).min(room).clamp(1, rows);
    let marks = device.empty(most * framed.groups)?;
    for from in (0..rows).step_by(most) {
        let batch = Batch { listed: &close, from, most };
        search.sweep(piece, framed, batch, Purpose::Mark(&marks))?;
        verify::launch::<F, R>(
            client,
            spread(most),
            CUBE,
            piece.arg(),
            centres.values.arg(),
            batch.arg(),
            marks.arg(),
            search.labels.arg(),
            device.alarm.arg(),
        );
    }
    Ok(())
}

/// Takes the centres' moves off the rows' gaps, lists the rows that have none left, and empties
/// the list of close calls.
#[cube(launch)]
fn screen<F: Float + CubeElement>(
    frame: &Frame<F>,
    first: usize,
    moves: &Array<F>,
    farthest: F,
    labels: &Array<u32>,
    gaps: &mut Array<f32>,
    open: &mut List,
    close: &mut Array<u32>,
) {
    let count = SharedMemory::<Atomic<u32>>::new(1usize);
    let mut start = SharedMemory::<u32>::new(1usize);
    if UNIT_POS == 0 {
        count[0].store(0);
    }
    if ABSOLUTE_POS == 0 {
        close[0] = 0;
    }
    sync_cube();
    let mut listed = false.runtime();
    let mut place = 0u32.runtime();
    if ABSOLUTE_POS < open.rows.len() {
        let row = first + ABSOLUTE_POS;
        let mut gap = gaps[row];
        if gap > 0.0 {
            let drift = beyond(frame, max(moves[labels[row] as usize], F::new(0.0)))
                + beyond(frame, farthest);
            gap = (gap - drift) * (1.0 - 2.0 * f32::EPSILON);
            gaps[row] = gap;
        }
        if gap <= 0.0 {
            listed = true;
            place = count[0].fetch_add(1);
        }
    }
    sync_cube();
    if UNIT_POS == 0 {
        start[0] = open.count[0].fetch_add(count[0].load());
    }
    sync_cube();
    if listed {
        open.rows[(start[0] + place) as usize] = ABSOLUTE_POS as u32;
    }
}

/// Gives each row of a queue the nearest of its marked centres, the first on ties.
#[cube(launch)]
fn verify<F: Float>(
    rows: &Rows<F>,
    centres: &Array<Vector<F, Const<4>>>,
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
        let centre = group * GROUP + word.trailing_zeros() as usize;
        word &= word - 1;
        let distance = between(&rows.values, row, centres, centre, rows.quads);
        if least < F::new(0.0) || distance < least {
            least = distance;
            labels[rows.first + row] = centre as u32;
        }
    }
    check_loops(alarm);
}
