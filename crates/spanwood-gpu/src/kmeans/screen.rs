//! Taking the centres' moves off the bounds, and choosing what to sweep.
//!
//! A row's gap is the bound of Hamerly's k-means (SDM 2010), and a squad's margins are those of
//! Yinyang k-means (Ding et al., ICML 2015), shared by its rows. While the centres move far, few gaps
//! last, and a squad sweeps the bands whose margins are used up. Later, few rows have no gap left,
//! and those are listed to sweep every band.

use cubecl::prelude::*;
use spanwood_core::Result;

use super::bands::{BANDS, Squads};
use super::filter::{Frame, List, beyond};
use super::search::{Centres, Listed, Search};
use super::table::Piece;
use crate::Scalar;
use crate::device::{CUBE, Device, UNITS, check_loops, cubes};
use crate::tiles::filter::OPEN;

const OPEN_BITS: u32 = OPEN.to_bits();

/// Routes the squads, if there are any. Returns the loose rows, and an empty list for close calls.
pub fn screen<R: Runtime, F: Scalar>(
    device: &Device<R>,
    search: &Search<R, F>,
    piece: &Piece<F>,
    centres: &Centres<F>,
    squads: Option<&Squads>,
) -> Result<[Listed; 2]> {
    let (client, rows, framed) = (&device.client, piece.rows.len(), &centres.framed);
    let list = || Ok(Listed { rows: device.empty(rows)?, count: device.empty(1)? });
    let (loose, close, drifts) = (list()?, list()?, device.empty::<f32>(BANDS + 1)?);
    gauge::launch::<F, R>(
        client,
        cubes(1),
        CUBE,
        search.frame(),
        framed.order.arg(),
        framed.band_centres(),
        centres.moves.arg(),
        drifts.arg(),
        loose.count.arg(),
        close.count.arg(),
        device.alarm.arg(),
    );
    let [members, margins, routes] =
        squads.map_or([&search.unused; 3], |it| [&it.rows, &it.margins, &it.routes]);
    let height = if squads.is_some() { framed.height } else { UNITS };
    spend::launch::<F, R>(
        client,
        cubes(rows.div_ceil(height)),
        CubeDim::new_1d(height as u32),
        search.frame(),
        piece.rows.start,
        centres.moves.arg(),
        drifts.arg(),
        search.labels.arg(),
        search.gaps.arg(),
        loose.arg(),
        RosterLaunch::new(members.arg(), margins.arg(), routes.arg(), framed.bands()),
        squads.is_some(),
    );
    Ok([loose, close])
}

/// More than how far a centre has moved.
#[cube]
fn drift<F: Float>(frame: &Frame<F>, moves: &Array<F>, centre: u32) -> f32 {
    beyond(frame, max(moves[centre as usize], F::new(0.0)))
}

/// What a drift leaves of a bound.
#[cube]
fn left(bound: f32, drift: f32) -> f32 {
    (bound - drift) * (1.0 - 2.0 * f32::EPSILON)
}

/// Finds the farthest drift in each band, and then in all. It also empties two lists.
#[cube(launch)]
fn gauge<F: Float>(
    frame: &Frame<F>,
    order: &Array<u32>,
    band_centres: usize,
    moves: &Array<F>,
    drifts: &mut Array<u32>,
    loose: &mut Array<u32>,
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
        loose[0] = 0;
        close[0] = 0;
    }
    check_loops(alarm);
}

/// [`Squads`], in a kernel.
#[derive(CubeType, CubeLaunch)]
struct Roster {
    rows: Array<u32>,
    margins: Array<f32>,
    routes: Array<u32>,
    bands: usize,
}

/// A cube has a squad, or else a run of rows.
#[cube(launch)]
fn spend<F: Float>(
    frame: &Frame<F>,
    first: usize,
    moves: &Array<F>,
    drifts: &Array<f32>,
    labels: &Array<u32>,
    gaps: &mut Array<f32>,
    loose: &mut List,
    squads: &mut Roster,
    #[comptime] in_squads: bool,
) {
    // The rows with no gap, the farthest drift of the rows' centres, and the squad's route.
    let found = SharedMemory::<Atomic<u32>>::new(4usize);
    // Where the loose rows go in their list, and the bands that the squad sweeps instead.
    let mut chosen = SharedMemory::<u32>::new(2usize);
    let unit = UNIT_POS as usize;
    if unit < 4 {
        found[unit].store(select(unit == 3, OPEN_BITS, 0u32));
    }
    sync_cube();
    let mut row = ABSOLUTE_POS as u32;
    let mut open = false.runtime();
    let mut place = 0u32.runtime();
    if ABSOLUTE_POS < loose.rows.len() {
        if in_squads {
            row = squads.rows[ABSOLUTE_POS];
        }
        let at = first + row as usize;
        let mut gap = gaps[at];
        // At the start a row has neither a gap nor a label.
        if in_squads || gap > 0.0 {
            let own = drift(frame, moves, labels[at]);
            gap = left(gap, own + drifts[BANDS]);
            gaps[at] = gap;
            if in_squads {
                found[1].fetch_max(u32::reinterpret(own));
            }
        }
        if gap <= 0.0 {
            open = true;
            place = found[0].fetch_add(1);
        }
    }
    sync_cube();
    let real = ABSOLUTE_POS - unit < loose.rows.len();
    let mut margin = 0.0f32.runtime();
    if in_squads {
        if real && unit < squads.bands {
            let own = f32::reinterpret(found[1].load());
            margin = max(left(squads.margins[CUBE_POS * BANDS + unit], own + drifts[unit]), 0.0);
            if margin > 0.0 {
                found[3].fetch_min(u32::reinterpret(margin));
            } else {
                found[2].fetch_or(1u32.runtime() << UNIT_POS);
            }
        }
        sync_cube();
    }
    if unit == 0 {
        let count = found[0].load();
        let mut route = found[2].load();
        // Only a squad's sweep renews its margins, so it may cost twice what the loose rows would.
        if 2 * count * squads.bands as u32 <= CUBE_DIM * route.count_ones() {
            route = 0;
        }
        chosen[0] = loose.count[0].fetch_add(select(route == 0, count, 0u32));
        chosen[1] = route;
        if in_squads && real {
            squads.routes[2 * CUBE_POS] = route;
            squads.routes[2 * CUBE_POS + 1] = found[3].load();
        }
    }
    sync_cube();
    if open && chosen[1] == 0 {
        loose.rows[(chosen[0] + place) as usize] = row;
    }
    if in_squads && real && unit < squads.bands {
        squads.margins[CUBE_POS * BANDS + unit] =
            select((chosen[1] >> UNIT_POS) % 2 == 1, OPEN, margin);
    }
}
