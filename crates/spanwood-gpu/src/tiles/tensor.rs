//! The filter in f16, on NVIDIA's tensor cores. Each warp marks a tile's sites for 32 queries.
//!
//! Of a 16 × 8 product, lane `l` holds rows `l / 4` and `l / 4 + 8`, and columns `2 (l % 4)` and
//! the next. Across the 16 products of a tile that is 32 columns of each row: one word of marks.
//! The sites are staged in the order that makes those 32 consecutive.

use cubecl::features::MmaConfig;
use cubecl::ir::MatrixIdent;
use cubecl::prelude::*;
use half::f16;

use super::filter::{Filter, Side, Sides, TILE, passes, query_side, query_site};
use crate::rounds::Batch;

pub const CUBE: CubeDim = CubeDim::new_1d(TILE as u32);
/// The queries in a tile.
pub const HEIGHT: usize = 128;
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

#[cube(launch_unchecked)]
pub fn mark(framed: &Array<Vector<f16, Const<8>>>, batch: &Batch, filter: &mut Filter) {
    let mma = cmma::MmaDefinition::<f16, f16, f32>::new(16usize, 8usize, 16usize);
    let unit = UNIT_POS as usize;
    let lane = unit % 32;
    let band = unit / 32 * 32;
    let top = CUBE_POS_X as usize * HEIGHT;
    let left = filter.from + CUBE_POS_Y as usize * TILE;
    let length = filter.width / 8;

    let mut queries = SharedMemory::<Octet>::new_aligned(HEIGHT * PITCH, 16usize);
    let mut sites = SharedMemory::<Octet>::new_aligned(TILE * PITCH, 16usize);
    let mut sides = Sides::new();
    sides.set(unit, filter, left + site_of(unit));
    let mut starts = Array::<usize>::new(OCTETS);
    #[unroll]
    for pass in 0..OCTETS {
        starts[pass] = query_site(batch, top + pass * LINES + unit / OCTETS) * length;
    }
    let mut sums = Sequence::<Array<Sums>>::new();
    #[unroll]
    for _ in 0..32usize {
        let mut sum = Array::<Sums>::new(2usize);
        sum[0] = Vector::new(0.0f32);
        sum[1] = Vector::new(0.0f32);
        sums.push(sum);
    }

    for step in 0..length / OCTETS {
        sync_cube();
        #[unroll]
        for pass in 0..OCTETS {
            let line = pass * LINES + unit / OCTETS;
            let column = step * OCTETS + unit % OCTETS;
            queries[line * PITCH + unit % OCTETS] = framed[starts[pass] + column];
            sites[line * PITCH + unit % OCTETS] = framed[(left + site_of(line)) * length + column];
        }
        sync_cube();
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
                    mma.execute_inplace(
                        &upper,
                        &columns,
                        sums.index_mut(comptime!(2 * pair + which)),
                    );
                    mma.execute_inplace(
                        &lower,
                        &columns,
                        sums.index_mut(comptime!(16 + 2 * pair + which)),
                    );
                }
            }
        }
    }

    let first = top + band + lane / 4;
    let mut rows = Sequence::<Side>::new();
    let mut marks = Array::<u32>::new(4usize);
    #[unroll]
    for row in 0..4usize {
        rows.push(query_side(filter, batch, first + 8 * row));
        marks[row] = 0;
    }
    #[unroll]
    for bit in 0..32usize {
        let side = sides.get(bit / 2 * 8 + lane % 4 * 2 + bit % 2);
        #[unroll]
        for row in 0..4usize {
            let pair = sums.index(comptime!(row / 2 * 16 + bit / 2))[row % 2];
            if passes(pair[bit % 2], rows.index(row), &side) {
                marks[row] |= 1 << bit as u32;
            }
        }
    }
    #[unroll]
    for row in 0..4usize {
        let query = first + 8 * row;
        if query < batch.count {
            filter.marks[query * filter.words + CUBE_POS_Y as usize * 4 + lane % 4] = marks[row];
        }
    }
}
