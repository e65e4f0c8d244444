//! The filter in f16, on NVIDIA's tensor cores. Each warp marks a tile's sites for 32 queries.
//!
//! Of a 16 × 8 product, lane `l` holds rows `l / 4` and `l / 4 + 8`, and columns `2 (l % 4)` and
//! the next. Across the 16 products of a tile that is 32 columns of each row: one word of marks.
//! The sites are staged in the order that makes those 32 consecutive.

use cubecl::features::MmaConfig;
use cubecl::ir::MatrixIdent;
use cubecl::prelude::*;
use half::f16;

use super::filter::{Filter, Side, Sides, TILE, passes, query_side, query_site, site_side, start};
use super::gaps::{Table, gap, lower, pair, score, side};
use crate::search::Batch;

pub const CUBE: CubeDim = CubeDim::new_1d(TILE as u32);
/// The queries in a tile.
const HEIGHT: usize = 128;
/// The columns staged at a time.
pub const DEPTH: usize = 64;

/// The vectors of eight in a staged row, and the same with one of padding against bank conflicts.
const OCTETS: usize = DEPTH / 8;
const PITCH: usize = OCTETS + 1;
/// The rows that a cube stages at once.
const LINES: usize = TILE / OCTETS;

type Octet = Vector<f16, Const<8>>;
type Halves = Vector<f16, Const<2>>;
type Sums = Vector<f32, Const<2>>;

/// Whether the card has the instructions that [`mark`] uses.
pub fn available<R: Runtime>(client: &ComputeClient<R>) -> bool {
    let matmul = &client.properties().features.matmul;
    let product = MmaConfig {
        a_type: f16::cube_type(),
        b_type: f16::cube_type(),
        cd_type: f32::cube_type(),
        m: 16,
        n: 8,
        k: 16,
    };
    R::name(client) == "cuda"
        && matmul.mma.contains(&product)
        && matmul.ldmatrix.contains(&f16::cube_type())
}

/// The site of a tile that a column of its products stands for.
#[cube]
fn site_of(column: usize) -> usize {
    column % 8 / 2 * 32 + column / 8 * 2 + column % 2
}

/// How many of that many pairs of tiles a cube takes in a row. A long run spreads the cost of its
/// first, unhidden loads, but there must be cubes enough for the card.
pub fn run(pairs: usize) -> usize {
    (pairs / 4096).clamp(1, 32)
}

/// The cubes that mark that many tiles for that many queries, and the [`run`] of each.
pub fn plan(queries: usize, tiles: usize) -> (CubeCount, usize) {
    let bands = queries.div_ceil(HEIGHT);
    let run = run(bands * tiles);
    (CubeCount::new_2d(bands as u32, tiles.div_ceil(run) as u32), run)
}

/// Each step multiplies the columns that are in shared memory while the next are on their way to
/// registers. Rows of a single step keep their queries staged from one tile to the next.
#[cube(launch_unchecked)]
pub fn mark(framed: &Array<Vector<f16, Const<8>>>, batch: &Batch, filter: &mut Filter, run: usize) {
    let unit = UNIT_POS as usize;
    let top = CUBE_POS_X as usize * HEIGHT;
    let first_tile = CUBE_POS_Y as usize * run;
    let last_tile = min(first_tile + run, filter.words / 4) - 1;
    let length = filter.width / 8;
    let steps = length / OCTETS;
    let first_row = top + unit / 32 * 32 + unit % 32 / 4;

    let mut queries = SharedMemory::<Octet>::new_aligned(HEIGHT * PITCH, 16usize);
    let mut sites = SharedMemory::<Octet>::new_aligned(TILE * PITCH, 16usize);
    let mut sides = Sides::new();
    let mut starts = SharedMemory::<u32>::new(HEIGHT);
    starts[unit] = (query_site(batch, top + unit) * length) as u32;
    let mut rows = Sequence::<Side>::new();
    #[unroll]
    for row in 0..4usize {
        rows.push(query_side(filter, batch, first_row + 8 * row));
    }
    let mut sums = no_sums();
    sync_cube();

    let mut coming_queries = Array::<Octet>::new(OCTETS);
    let mut coming_sites = Array::<Octet>::new(OCTETS);
    fetch_queries(framed, &starts, 0, &mut coming_queries);
    fetch_sites(framed, filter.from + first_tile * TILE, length, 0, &mut coming_sites);
    let mut coming_side = site_side(filter, filter.from + first_tile * TILE + site_of(unit));

    for tile in first_tile..last_tile + 1 {
        let next_tile = min(tile + 1, last_tile);
        sync_cube();
        sides.set(unit, &coming_side);
        coming_side.take(&site_side(filter, filter.from + next_tile * TILE + site_of(unit)));
        sync_cube();
        begin(&mut sums, &rows, &sides);
        for step in 0..steps {
            if step > 0 {
                sync_cube();
            }
            if steps > 1 || tile == first_tile {
                stage(&coming_queries, &mut queries);
            }
            stage(&coming_sites, &mut sites);
            sync_cube();
            let next_step = select(step + 1 < steps, step + 1, 0usize);
            if steps > 1 {
                fetch_queries(framed, &starts, next_step, &mut coming_queries);
            }
            let first = filter.from + select(next_step == 0, next_tile, tile) * TILE;
            fetch_sites(framed, first, length, next_step, &mut coming_sites);
            multiply(&queries, &sites, &mut sums);
        }
        let marks = judge(&sums, &rows, &sides);
        #[unroll]
        for row in 0..4usize {
            let query = first_row + 8 * row;
            if query < batch.count {
                filter.marks[query * filter.words + tile * 4 + unit % 4] = marks[row];
            }
        }
    }
}

/// Measures a run of the pairs of tiles in some cells, in the steps of [`mark`].
#[cube(launch_unchecked)]
pub fn measure(
    framed: &Array<Vector<f16, Const<8>>>,
    cells: &Batch,
    table: &mut Table,
    run: usize,
) {
    let (unit, length) = (UNIT_POS as usize, table.width / 8);
    let (first, count) = (CUBE_POS * run, cells.count * table.tiles * table.tiles);
    if first >= count {
        terminate!();
    }
    let (last, steps) = (min(first + run, count) - 1, length / OCTETS);
    let first_row = unit / 32 * 32 + unit % 32 / 4;

    let mut queries = SharedMemory::<Octet>::new_aligned(HEIGHT * PITCH, 16usize);
    let mut sites = SharedMemory::<Octet>::new_aligned(TILE * PITCH, 16usize);
    let mut row_sides = Sides::new();
    let mut sides = Sides::new();
    let mut sums = no_sums();
    let mut coming_queries = Array::<Octet>::new(OCTETS);
    let mut coming_sites = Array::<Octet>::new(OCTETS);
    let opening = pair(table, cells, first);
    fetch_sites(framed, opening.top, length, 0, &mut coming_queries);
    fetch_sites(framed, opening.left, length, 0, &mut coming_sites);
    let mut coming_row = side(table, opening.top + site_of(unit));
    let mut coming_side = side(table, opening.left + site_of(unit));

    for number in first..last + 1 {
        let (own, next) = (pair(table, cells, number), pair(table, cells, min(number + 1, last)));
        sync_cube();
        row_sides.set(unit, &coming_row);
        sides.set(unit, &coming_side);
        coming_row.take(&side(table, next.top + site_of(unit)));
        coming_side.take(&side(table, next.left + site_of(unit)));
        sync_cube();
        let mut rows = Sequence::<Side>::new();
        #[unroll]
        for row in 0..4usize {
            rows.push(row_sides.get(first_row + 8 * row));
        }
        begin(&mut sums, &rows, &sides);
        for step in 0..steps {
            if step > 0 {
                sync_cube();
            }
            stage(&coming_queries, &mut queries);
            stage(&coming_sites, &mut sites);
            sync_cube();
            let ends = step + 1 == steps;
            let next_step = select(ends, 0usize, step + 1);
            let (top, left) = (select(ends, next.top, own.top), select(ends, next.left, own.left));
            fetch_sites(framed, top, length, next_step, &mut coming_queries);
            fetch_sites(framed, left, length, next_step, &mut coming_sites);
            multiply(&queries, &sites, &mut sums);
        }
        let least = least_gap(&sums, &rows, &sides, table);
        table.nearest[own.top + site_of(first_row + 8 * (unit % 4))].fetch_min(least);
        let least = plane_min(least);
        if unit % 32 == 0 {
            lower(table, &own, least);
        }
    }
}

#[cube]
fn no_sums() -> Sequence<Array<Sums>> {
    let mut sums = Sequence::<Array<Sums>>::new();
    #[unroll]
    for _ in 0..32usize {
        sums.push(Array::<Sums>::new(2usize));
    }
    sums
}

/// The line of a tile that this unit moves in one pass.
#[cube]
fn line(pass: usize) -> usize {
    pass * LINES + UNIT_POS as usize / OCTETS
}

#[cube]
fn fetch_queries(
    framed: &Array<Octet>,
    starts: &SharedMemory<u32>,
    step: usize,
    coming: &mut Array<Octet>,
) {
    let column = step * OCTETS + UNIT_POS as usize % OCTETS;
    #[unroll]
    for pass in 0..OCTETS {
        coming[pass] = framed[starts[line(pass)] as usize + column];
    }
}

#[cube]
fn fetch_sites(
    framed: &Array<Octet>,
    first: usize,
    length: usize,
    step: usize,
    coming: &mut Array<Octet>,
) {
    let column = step * OCTETS + UNIT_POS as usize % OCTETS;
    #[unroll]
    for pass in 0..OCTETS {
        coming[pass] = framed[(first + site_of(line(pass))) * length + column];
    }
}

#[cube]
fn stage(coming: &Array<Octet>, staged: &mut SharedMemory<Octet>) {
    #[unroll]
    for pass in 0..OCTETS {
        staged[line(pass) * PITCH + UNIT_POS as usize % OCTETS] = coming[pass];
    }
}

/// The side of the site behind one bit of this lane's marks.
#[cube]
fn side_of(sides: &Sides, bit: usize) -> Side {
    sides.get(bit / 2 * 8 + UNIT_POS as usize % 4 * 2 + bit % 2)
}

#[cube]
fn begin(sums: &mut Sequence<Array<Sums>>, rows: &Sequence<Side>, sides: &Sides) {
    #[unroll]
    for product in 0..16usize {
        let even = side_of(sides, 2 * product);
        let odd = side_of(sides, 2 * product + 1);
        #[unroll]
        for row in 0..4usize {
            let mut pair = Sums::empty();
            pair[0] = start(rows.index(row), &even);
            pair[1] = start(rows.index(row), &odd);
            sums.index_mut(comptime!(row / 2 * 16 + product))[row % 2] = pair;
        }
    }
}

#[cube]
fn multiply(
    queries: &SharedMemory<Octet>,
    sites: &SharedMemory<Octet>,
    sums: &mut Sequence<Array<Sums>>,
) {
    let mma = cmma::MmaDefinition::<f16, f16, f32>::new(16usize, 8usize, 16usize);
    let lane = UNIT_POS as usize % 32;
    let band = UNIT_POS as usize / 32 * 32;
    #[unroll]
    for depth in 0..DEPTH / 16 {
        let at = (band + lane % 16) * PITCH + 2 * depth + lane / 16;
        let below = at + 16 * PITCH;
        let upper = mma.load_matrix::<_, Const<2>>(
            &queries.slice(at, at + 1),
            MatrixIdent::A,
            4usize,
            false,
        );
        let lower = mma.load_matrix::<_, Const<2>>(
            &queries.slice(below, below + 1),
            MatrixIdent::A,
            4usize,
            false,
        );
        #[unroll]
        for pair in 0..8usize {
            // One load fetches the sites of two products.
            let at = (16 * pair + lane / 16 * 8 + lane % 8) * PITCH + 2 * depth + lane / 8 % 2;
            let both = mma.load_matrix::<_, Const<2>>(
                &sites.slice(at, at + 1),
                MatrixIdent::B,
                4usize,
                false,
            );
            #[unroll]
            for which in 0..2usize {
                let mut columns = Array::<Halves>::new(2usize);
                columns[0] = both[2 * which];
                columns[1] = both[2 * which + 1];
                mma.execute_inplace(&upper, &columns, sums.index_mut(comptime!(2 * pair + which)));
                mma.execute_inplace(
                    &lower,
                    &columns,
                    sums.index_mut(comptime!(16 + 2 * pair + which)),
                );
            }
        }
    }
}

/// This lane's word of marks for each of its four rows.
#[cube]
fn judge(sums: &Sequence<Array<Sums>>, rows: &Sequence<Side>, sides: &Sides) -> Array<u32> {
    let mut marks = Array::<u32>::new(4usize);
    #[unroll]
    for row in 0..4usize {
        marks[row] = 0;
    }
    #[unroll]
    for bit in 0..32usize {
        let side = side_of(sides, bit);
        #[unroll]
        for row in 0..4usize {
            let pair = sums.index(comptime!(row / 2 * 16 + bit / 2))[row % 2];
            if passes(pair[bit % 2], rows.index(row), &side) {
                marks[row] |= 1 << bit as u32;
            }
        }
    }
    marks
}

/// Of the four lanes that share four rows, gives each the gap of the row that has its number.
#[cube]
fn least_gap(
    sums: &Sequence<Array<Sums>>,
    rows: &Sequence<Side>,
    sides: &Sides,
    table: &Table,
) -> u32 {
    let mut best = Array::<f32>::new(4usize);
    #[unroll]
    for bit in 0..32usize {
        let side = side_of(sides, bit);
        #[unroll]
        for row in 0..4usize {
            let pair = sums.index(comptime!(row / 2 * 16 + bit / 2))[row % 2];
            let score = score(pair[bit % 2], rows.index(row), &side);
            best[row] = if comptime!(bit == 0) { score } else { max(best[row], score) };
        }
    }
    let mut own = 0u32.runtime();
    #[unroll]
    for row in 0..4usize {
        let half = max(best[row], plane_shuffle_xor(best[row], 1));
        let gap = gap(table, rows.index(row), max(half, plane_shuffle_xor(half, 2)));
        own = select(UNIT_POS as usize % 4 == row, gap, own);
    }
    own
}
