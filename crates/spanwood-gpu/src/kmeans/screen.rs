//! Taking the centres' moves off the bounds, and choosing what to sweep.
//!
//! A row's gap is the bound of Hamerly's k-means (SDM 2010): the rows that have none left are
//! listed, to sweep every band. Rows in row blocks share the bounds of Yinyang k-means (Ding et
//! al., ICML 2015) instead, and a row block sweeps the bands whose margins are used up.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use super::bands::{BANDS, RowBlocks};
use super::filter::{Frame, List, beyond};
use super::search::{Assigner, Centres, Listed};
use super::table::Piece;
use crate::Scalar;
use crate::device::{CUBE, Device, UNITS, check_loops, cubes, spread};
use crate::neighbours::brute::filter::OPEN;

/// Routes the row blocks, if there are any. Returns the rows to sweep, and an empty list for close
/// calls.
pub fn screen<R: Runtime, F: Scalar>(
    device: &Device<R>,
    search: &Assigner<R, F>,
    piece: &Piece<F>,
    centres: &Centres<F>,
    row_blocks: Option<&RowBlocks>,
) -> Result<[Listed; 2]> {
    let (client, rows, framed) = (&device.client, piece.rows.len(), &centres.framed);
    let (counts, drifts) = ([device.empty(1)?, device.empty(1)?], device.empty::<f32>(BANDS + 1)?);
    max_drift::launch::<F, R>(
        client,
        cubes(1),
        CUBE,
        search.frame(),
        framed.order.arg(),
        framed.band_centres(),
        centres.moves.arg(),
        drifts.arg(),
        counts[0].arg(),
        counts[1].arg(),
        device.alarm.arg(),
    );
    let (frame, [open, close]) = (search.frame(), counts);
    let moves = MovesLaunch::new(centres.moves.arg(), drifts.arg(), search.labels.arg());
    let open = if let Some(row_blocks) = row_blocks {
        update_block_bounds::launch::<F, R>(
            client,
            cubes(row_blocks.routes.len()),
            CubeDim::new_1d(framed.height as u32),
            frame,
            moves,
            piece.rows.start,
            framed.bands(),
            row_blocks.rows.arg(),
            row_blocks.margins.arg(),
            row_blocks.routes.arg(),
        );
        Listed { rows: row_blocks.rows.clone(), count: search.endless.clone() }
    } else {
        let open = Listed { rows: device.empty(rows)?, count: open };
        let (first, gaps) = (piece.rows.start, search.gaps.arg());
        update_row_bounds::launch::<F, R>(
            client,
            spread(rows),
            CUBE,
            frame,
            moves,
            first,
            gaps,
            open.arg(),
        );
        open
    };
    Ok([open, Listed { rows: device.empty(rows)?, count: close }])
}

/// An upper bound on how far a centre has moved.
#[cube]
fn drift<F: Float>(frame: &Frame<F>, moves: &Array<F>, centre: u32) -> f32 {
    beyond(frame, max(moves[centre as usize], F::new(0.0)))
}

/// A bound less a drift, rounded down.
#[cube]
fn left(bound: f32, drift: f32) -> f32 {
    (bound - drift) * (1.0 - 2.0 * f32::EPSILON)
}

/// Finds the farthest drift in each band, and then in all. It also empties two lists.
#[cube(launch)]
fn max_drift<F: Float>(
    frame: &Frame<F>,
    order: &Array<u32>,
    band_centres: usize,
    moves: &Array<F>,
    drifts: &mut Array<u32>,
    open: &mut Array<u32>,
    close: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    let (unit, farthest) = (UNIT_POS as usize, SharedMemory::<Atomic<u32>>::new(BANDS + 1));
    if unit <= BANDS {
        farthest[unit].store(0);
    }
    sync_cube();
    for place in range_stepped(unit, order.len(), UNITS) {
        let bits = u32::reinterpret(drift(frame, moves, order[place]));
        farthest[place / band_centres].fetch_max(bits);
        farthest[BANDS].fetch_max(bits);
    }
    sync_cube();
    if unit <= BANDS {
        drifts[unit] = farthest[unit].load();
    }
    if unit == 0 {
        open[0] = 0;
        close[0] = 0;
    }
    check_loops(alarm);
}

#[derive(CubeType, CubeLaunch)]
struct Moves<F: Float> {
    /// [`Centres::moves`].
    squares: Array<F>,
    /// What [`max_drift`] found.
    farthest: Array<f32>,
    labels: Array<u32>,
}

/// Narrows the rows' gaps, and lists the rows that have none left.
#[cube(launch)]
fn update_row_bounds<F: Float>(
    frame: &Frame<F>,
    moves: &Moves<F>,
    first: usize,
    gaps: &mut Array<f32>,
    open: &mut List,
) {
    let count = SharedMemory::<Atomic<u32>>::new(1usize);
    let mut start = SharedMemory::<u32>::new(1usize);
    if UNIT_POS == 0 {
        count[0].store(0);
    }
    sync_cube();
    let mut place = NONE.runtime();
    if ABSOLUTE_POS < open.rows.len() {
        let row = first + ABSOLUTE_POS;
        let mut gap = gaps[row];
        // At the start a row has neither a gap nor a label.
        if gap > 0.0 {
            gap =
                left(gap, drift(frame, &moves.squares, moves.labels[row]) + moves.farthest[BANDS]);
            gaps[row] = gap;
        }
        if gap <= 0.0 {
            place = count[0].fetch_add(1);
        }
    }
    sync_cube();
    if UNIT_POS == 0 {
        start[0] = open.count[0].fetch_add(count[0].load());
    }
    sync_cube();
    if place != NONE {
        open.rows[(start[0] + place) as usize] = ABSOLUTE_POS as u32;
    }
}

/// Narrows the margins of each cube's row block, and routes it through the bands that have none left.
/// Those of the rows' own centres never have any.
#[cube(launch)]
fn update_block_bounds<F: Float>(
    frame: &Frame<F>,
    moves: &Moves<F>,
    first: usize,
    bands: usize,
    rows: &Array<u32>,
    margins: &mut Array<f32>,
    routes: &mut Array<u32>,
) {
    // The farthest drift of the rows' centres, and the route.
    let (unit, found) = (UNIT_POS as usize, SharedMemory::<Atomic<u32>>::new(2usize));
    if unit < 2 {
        found[unit].store(0);
    }
    sync_cube();
    let label = moves.labels[first + rows[min(ABSOLUTE_POS, rows.len() - 1)] as usize];
    found[0].fetch_max(u32::reinterpret(drift(frame, &moves.squares, label)));
    sync_cube();
    if CUBE_POS < routes.len() && unit < bands {
        let (at, own) = (CUBE_POS * BANDS + unit, f32::reinterpret(found[0].load()));
        let margin = left(margins[at], own + moves.farthest[unit]);
        margins[at] = select(margin > 0.0, margin, OPEN);
        found[1].fetch_or(u32::cast_from(margin <= 0.0) << UNIT_POS);
    }
    sync_cube();
    if CUBE_POS < routes.len() && unit == 0 {
        routes[CUBE_POS] = found[1].load();
    }
}
