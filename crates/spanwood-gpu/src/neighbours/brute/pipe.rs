//! Multiplying two panels in 8 bits on NVIDIA's tensor cores. Each warp takes 32 rows and every point.
//!
//! Of a 16 × 8 product, lane `l` holds rows `l / 4` and `l / 4 + 8`, and columns `2 (l % 4)` and
//! the next. Across the 16 products of a panel that is 32 columns of each row: one word.
//! The points are staged in the order that makes those 32 consecutive.
//!
//! A dot product may take its columns in any order, so of each slab a lane takes sixteen adjacent
//! ones, of rows and points alike. Its rows then come straight from memory, and only the points, which
//! all warps need, go through shared memory. While one slice is multiplied, the next is on its way.
//! The rows are declared mutable for that: NVRTC puts off a load that it knows to be constant.

use cubecl::prelude::*;

use super::codes::{SLICE, VECTORS};
use super::filter::PANEL;

/// Sixteen columns.
pub type Words = Vector<u32, Const<4>>;
type Bytes = Vector<i8, Const<4>>;
pub type Sums = Vector<i32, Const<2>>;

/// The column of a panel's products that stands for one of its points.
#[cube]
fn column_of(point: usize) -> usize {
    point % 32 / 2 * 8 + point / 32 * 2 + point % 2
}

/// The first of this lane's four rows in a panel. They are eight apart.
#[cube]
pub fn first_row() -> usize {
    UNIT_POS as usize / 32 * 32 + UNIT_POS as usize % 32 / 4
}

/// Room for this lane's sums.
#[cube]
pub fn no_sums() -> Sequence<Array<Sums>> {
    let mut sums = Sequence::<Array<Sums>>::new();
    #[unroll]
    for _ in 0..32usize {
        sums.push(Array::<Sums>::new(2usize));
    }
    sums
}

#[cube]
pub fn clear(sums: &mut Sequence<Array<Sums>>) {
    #[unroll]
    for at in 0..64usize {
        sums.index_mut(comptime!(at / 2))[at % 2] = Sums::new(0i32);
    }
}

/// The sum of one of this lane's rows and one of its 32 points.
#[cube]
pub fn sum(sums: &Sequence<Array<Sums>>, #[comptime] row: usize, #[comptime] bit: usize) -> i32 {
    let pair = sums.index(comptime!(row / 2 * 16 + bit / 2))[row % 2];
    pair[bit % 2]
}

#[derive(CubeType)]
pub struct Pipe {
    /// Two slices of points, so that one wait separates their writes and reads.
    staged: SharedMemory<Words>,
    /// Where the later of them starts.
    start: Array<usize>,
    coming_points: Array<Words>,
    coming_rows: Array<Words>,
}

#[cube]
impl Pipe {
    /// A slice of rows and one of points must be asked for first.
    pub fn new() -> Pipe {
        let mut pipe = Pipe {
            staged: SharedMemory::new_aligned(2 * SLICE, 16usize),
            start: Array::new(1usize),
            coming_points: Array::new(VECTORS),
            coming_rows: Array::new(4usize),
        };
        pipe.start[0] = 0;
        pipe
    }

    pub fn fetch_points(&mut self, points: &mut Array<Words>, slice: usize) {
        #[unroll]
        for pass in 0..VECTORS {
            self.coming_points[pass] =
                points[first_of(slice, UNIT_POS as usize % PANEL) + pass * PANEL];
        }
    }

    pub fn fetch_rows(&mut self, rows: &mut Array<Words>, slice: usize) {
        let own = UNIT_POS as usize % PANEL / 32 * 128 + UNIT_POS as usize % 32;
        #[unroll]
        for row in 0..4usize {
            self.coming_rows[row] = rows[first_of(slice, own) + 32 * row];
        }
    }

    /// Stages the points that were asked for, and asks for another slice of them.
    /// The whole cube must call it, and it ends with a barrier.
    pub fn stage(&mut self, points: &mut Array<Words>, next: usize) {
        let (start, unit) = (self.start[0] ^ SLICE, UNIT_POS as usize % PANEL);
        self.start[0] = start;
        #[unroll]
        for pass in 0..VECTORS {
            // Each pass has 32 points, whose columns are two on from those of the last.
            let place = (column_of(unit / VECTORS) + 2 * pass) * VECTORS + unit % VECTORS;
            self.staged[start + place] = self.coming_points[pass];
        }
        self.fetch_points(points, next);
        sync_cube();
    }

    /// Adds the products of the rows that were asked for and the staged points to the sums, and
    /// asks for another slice of rows.
    pub fn multiply(
        &mut self,
        rows: &mut Array<Words>,
        next: usize,
        sums: &mut Sequence<Array<Sums>>,
    ) {
        let mma = cmma::MmaDefinition::<i8, i8, i32>::new(16usize, 8usize, 32usize);
        // For each half of the slab, the upper sixteen rows and the lower.
        let mut held = Sequence::<Array<Bytes>>::new();
        #[unroll]
        for part in 0..4usize {
            let mut bytes = Array::<Bytes>::new(4usize);
            #[unroll]
            for place in 0..4usize {
                let words = self.coming_rows[part % 2 * 2 + place % 2];
                bytes[place] = Bytes::reinterpret(words[part / 2 * 2 + place / 2]);
            }
            held.push(bytes);
        }
        self.fetch_rows(rows, next);
        let first = self.start[0] + UNIT_POS as usize % 32;
        #[unroll]
        for product in 0..16usize {
            let words = self.staged[first + 32 * product];
            #[unroll]
            for part in 0..4usize {
                let mut columns = Array::<Bytes>::new(2usize);
                columns[0] = Bytes::reinterpret(words[part / 2 * 2]);
                columns[1] = Bytes::reinterpret(words[part / 2 * 2 + 1]);
                let sums = sums.index_mut(comptime!(part % 2 * 16 + product));
                mma.execute_inplace(held.index(part), &columns, sums);
            }
        }
    }
}

/// A place in a slice. The remainder changes nothing, but shows that adding to it cannot wrap, so
/// a lane's loads share one address.
#[cube]
fn first_of(slice: usize, place: usize) -> usize {
    (slice * SLICE + place) % (1 << 31)
}
