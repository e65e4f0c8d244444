//! Subtracting the centres' drifts from the margins, and choosing what to sweep.
//!
//! A row's margin is l - u, of the bounds in Hamerly's k-means (SDM 2010). A row block's margins
//! are the group bounds of Yinyang k-means (Ding et al., ICML 2015).

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use super::filter::{Frame, List, upper_bound};
use super::groups::{GROUPS, RowBlocks};
use super::search::{Assigner, Centres, Listed};
use super::table::Piece;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, UNITS, check_loops, cubes, spread};
use crate::points::frame::OPEN;

/// Sets any row blocks' masks. Returns the active members, and an empty list for ambiguous ones.
pub fn update_bounds<R: Runtime, F: Scalar>(
    device: &Device<R>,
    search: &Assigner<R, F>,
    piece: &Piece<F>,
    members: &Buffer<u32>,
    centres: &Centres<R, F>,
    row_blocks: Option<&RowBlocks>,
) -> Result<[Listed; 2]> {
    let (client, rows, framed) = (&device.client, members.len(), &centres.framed);
    let (counts, drifts) = ([device.empty(1)?, device.empty(1)?], device.empty::<f32>(GROUPS + 1)?);
    max_drift::launch::<F, R>(
        client,
        cubes(1),
        CUBE,
        search.frame(0),
        framed.order.arg(),
        framed.group_size(),
        centres.moves.arg(),
        drifts.arg(),
        counts[0].arg(),
        counts[1].arg(),
        device.alarm.arg(),
    );
    let (frame, [active, ambiguous]) = (search.frame(0), counts);
    let moves = MovesLaunch::new(centres.moves.arg(), drifts.arg(), search.labels.arg());
    let active = if let Some(row_blocks) = row_blocks {
        update_block_bounds::launch::<F, R>(
            client,
            cubes(row_blocks.masks.len()),
            CubeDim::new_1d(framed.kernel.height() as u32),
            frame,
            moves,
            piece.rows.start,
            framed.groups(),
            row_blocks.rows.arg(),
            row_blocks.margins.arg(),
            row_blocks.masks.arg(),
        );
        Listed { rows: row_blocks.rows.clone(), count: search.max_count.clone() }
    } else {
        let active = Listed { rows: device.empty(rows)?, count: active };
        let (first, row_margins) = (piece.rows.start, search.row_margins.arg());
        update_row_bounds::launch::<F, R>(
            client,
            spread(rows),
            CUBE,
            frame,
            moves,
            first,
            members.arg(),
            row_margins,
            active.arg(),
        );
        active
    };
    Ok([active, Listed { rows: device.empty(rows)?, count: ambiguous }])
}

/// An upper bound on how far a centre has moved.
#[cube]
fn drift<F: Float>(frame: &Frame<F>, moves: &Array<F>, centre: u32) -> f32 {
    upper_bound(frame, max(moves[centre as usize], F::new(0.0)))
}

/// `bound - drift`, rounded down.
#[cube]
fn sub_down(bound: f32, drift: f32) -> f32 {
    (bound - drift) * (1.0 - 2.0 * f32::EPSILON)
}

/// Finds the largest drift in each group, and then in all. It also empties two lists.
#[cube(launch)]
fn max_drift<F: Float>(
    frame: &Frame<F>,
    order: &Array<u32>,
    group_size: usize,
    moves: &Array<F>,
    drifts: &mut Array<u32>,
    active: &mut Array<u32>,
    ambiguous: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    let (unit, max_drifts) = (UNIT_POS as usize, SharedMemory::<Atomic<u32>>::new(GROUPS + 1));
    if unit <= GROUPS {
        max_drifts[unit].store(0);
    }
    sync_cube();
    for place in range_stepped(unit, order.len(), UNITS) {
        let bits = u32::reinterpret(drift(frame, moves, order[place]));
        max_drifts[place / group_size].fetch_max(bits);
        max_drifts[GROUPS].fetch_max(bits);
    }
    sync_cube();
    if unit <= GROUPS {
        drifts[unit] = max_drifts[unit].load();
    }
    if unit == 0 {
        active[0] = 0;
        ambiguous[0] = 0;
    }
    check_loops(alarm);
}

#[derive(CubeType, CubeLaunch)]
struct Moves<F: Float> {
    /// [`Centres::moves`].
    squares: Array<F>,
    /// What [`max_drift`] found.
    max_drifts: Array<f32>,
    labels: Array<u32>,
}

/// Takes own drift + largest drift from each row's margin, and lists the rows with margin ≤ 0.
#[cube(launch)]
fn update_row_bounds<F: Float>(
    frame: &Frame<F>,
    moves: &Moves<F>,
    first: usize,
    members: &Array<u32>,
    row_margins: &mut Array<f32>,
    active: &mut List,
) {
    let count = SharedMemory::<Atomic<u32>>::new(1usize);
    let mut start = SharedMemory::<u32>::new(1usize);
    if UNIT_POS == 0 {
        count[0].store(0);
    }
    sync_cube();
    let mut place = NONE.runtime();
    if ABSOLUTE_POS < active.rows.len() {
        let row = first + members[ABSOLUTE_POS] as usize;
        let mut margin = row_margins[row];
        // At the start a row has neither a margin nor a label.
        if margin > 0.0 {
            let own = drift(frame, &moves.squares, moves.labels[row]);
            margin = sub_down(margin, own + moves.max_drifts[GROUPS]);
            row_margins[row] = margin;
        }
        if margin <= 0.0 {
            place = count[0].fetch_add(1);
        }
    }
    sync_cube();
    if UNIT_POS == 0 {
        start[0] = active.count[0].fetch_add(count[0].load());
    }
    sync_cube();
    if place != NONE {
        active.rows[(start[0] + place) as usize] = members[ABSOLUTE_POS];
    }
}

/// Takes its rows' largest own drift + the group's largest drift from each margin of a cube's row
/// block. Its mask gets the groups with margin ≤ 0, which include those of the rows' own centres.
#[cube(launch)]
fn update_block_bounds<F: Float>(
    frame: &Frame<F>,
    moves: &Moves<F>,
    first: usize,
    groups: usize,
    rows: &Array<u32>,
    margins: &mut Array<f32>,
    masks: &mut Array<u32>,
) {
    // The largest drift of the rows' centres, and the mask.
    let (unit, found) = (UNIT_POS as usize, SharedMemory::<Atomic<u32>>::new(2usize));
    if unit < 2 {
        found[unit].store(0);
    }
    sync_cube();
    let label = moves.labels[first + rows[min(ABSOLUTE_POS, rows.len() - 1)] as usize];
    found[0].fetch_max(u32::reinterpret(drift(frame, &moves.squares, label)));
    sync_cube();
    if CUBE_POS < masks.len() && unit < groups {
        let (at, own) = (CUBE_POS * GROUPS + unit, f32::reinterpret(found[0].load()));
        let margin = sub_down(margins[at], own + moves.max_drifts[unit]);
        margins[at] = select(margin > 0.0, margin, OPEN);
        found[1].fetch_or(u32::cast_from(margin <= 0.0) << UNIT_POS);
    }
    sync_cube();
    if CUBE_POS < masks.len() && unit == 0 {
        masks[CUBE_POS] = found[1].load();
    }
}
