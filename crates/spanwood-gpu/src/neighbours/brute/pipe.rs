//! Multiplying a block with a run of panels in 8 bits, on NVIDIA's tensor cores.
//!
//! Each warp takes every query, from shared memory, and 32 points of each panel, straight from global
//! memory. If the whole block fits in shared memory, no warp ever waits for another. Otherwise it
//! passes through a slice at a time.
//!
//! Of a 16 × 8 product, lane `l` holds rows `l / 4` and `l / 4 + 8`, and columns `2 (l % 4)` and the
//! next. Queries and points are given to the products in the order that leaves a lane with 16 adjacent
//! queries and 8 adjacent points. A dot product may take its terms in any order, so of each slab a
//! lane takes 16 adjacent bytes.
//!
//! The codes are declared mutable so that they can be fetched ahead: NVRTC puts off a load that it
//! knows to be constant.

use cubecl::prelude::*;

use super::codes::{SLICE, VECTORS};
use super::filter::{GROUP, PANEL};

/// Sixteen columns.
pub type Words = Vector<u32, Const<4>>;
type Bytes = Vector<i8, Const<4>>;
type Sums = Vector<i32, Const<2>>;

/// The queries of a lane.
pub const ROWS: usize = 16;
/// The products that a warp's points take, and its queries.
const ACROSS: usize = GROUP / 2;
const DOWN: usize = ROWS / 2;
/// The most slabs whose products are unrolled. That makes them a fifth faster, but slow to compile.
const MOST_UNROLLED: usize = 6;

/// This lane's first query in the block, and its first point in a panel.
#[cube]
pub fn corner() -> (usize, usize) {
    let unit = UNIT_POS as usize % PANEL;
    (unit % 32 / 4 * ROWS, unit / 32 * 32 + unit % 4 * GROUP)
}

#[derive(CubeType)]
pub struct Pipe {
    sums: Sequence<Array<Sums>>,
    /// The block's slices, or two of them, so that one wait separates their writes and reads.
    staged: SharedMemory<Words>,
    coming_queries: Array<Words>,
    /// The points of the next slice, and the number of the one after it.
    coming_points: Array<Words>,
    next: Array<usize>,
    /// The block's first slice, the run's last, and the slabs in a row.
    block: usize,
    last: usize,
    slabs: usize,
    /// That number of slabs if the block stays in shared memory, and otherwise 0.
    #[cube(comptime)]
    held: usize,
}

#[cube]
impl Pipe {
    /// A barrier must follow before the first product.
    pub fn new(
        queries: &mut Array<Words>,
        points: &mut Array<Words>,
        block: usize,
        first: usize,
        end: usize,
        slabs: usize,
        #[comptime] held: usize,
    ) -> Pipe {
        let mut sums = Sequence::<Array<Sums>>::new();
        #[unroll]
        for _ in 0..DOWN * ACROSS {
            sums.push(Array::<Sums>::new(2usize));
        }
        let mut pipe = Pipe {
            sums,
            staged: SharedMemory::new_aligned(
                comptime!(SLICE * if held > 0 { held } else { 2 }),
                16usize,
            ),
            coming_queries: Array::new(4usize),
            coming_points: Array::new(ACROSS),
            next: Array::new(1usize),
            block: block * slabs,
            last: end * slabs - 1,
            slabs,
            held,
        };
        pipe.next[0] = first * slabs;
        pipe.fetch_points(points);
        pipe.fetch_queries(queries, 0usize);
        #[unroll]
        for slab in 0..held {
            if comptime!(slab > 0) {
                pipe.fetch_queries(queries, slab);
            }
            pipe.stage(slab);
        }
        pipe
    }

    fn fetch_points(&mut self, points: &mut Array<Words>) {
        let unit = UNIT_POS as usize % PANEL;
        let point = unit / 8 * 8 + unit / 4 % 2;
        let first = first_of(min(self.next[0], self.last), point * VECTORS + unit % 4);
        #[unroll]
        for product in 0..ACROSS {
            self.coming_points[product] = points[first + 2 * VECTORS * product];
        }
        self.next[0] += 1;
    }

    /// Each warp asks for four of each lane's queries.
    fn fetch_queries(&mut self, queries: &mut Array<Words>, slab: usize) {
        let unit = UNIT_POS as usize % PANEL;
        let query = unit % 32 / 4 * ROWS + unit / 32 * 4;
        let first = first_of(self.block + slab, query * VECTORS + unit % 4);
        #[unroll]
        for row in 0..4usize {
            self.coming_queries[row] = queries[first + VECTORS * row];
        }
    }

    /// Stores those as tensor cores take them: by pair of queries, half of the slab, and lane.
    fn stage(&mut self, slice: usize) {
        let unit = UNIT_POS as usize % PANEL;
        #[unroll]
        for part in 0..4usize {
            let mut words = Words::empty();
            #[unroll]
            for at in 0..4usize {
                let query = self.coming_queries[part / 2 * 2 + at % 2];
                words[at] = query[part % 2 * 2 + at / 2];
            }
            self.staged[slice * SLICE + unit / 32 * 128 + part * 32 + unit % 32] = words;
        }
    }

    /// Multiplies the block with the next panel. The whole cube must call it.
    pub fn multiply(
        &mut self,
        queries: &mut Array<Words>,
        points: &mut Array<Words>,
        #[comptime] unrolls: bool,
    ) {
        #[unroll]
        for at in 0..2 * DOWN * ACROSS {
            self.sums.index_mut(comptime!(at / 2))[at % 2] = Sums::new(0i32);
        }
        if comptime!(self.held > 0) {
            let (held, is_short) =
                (comptime!(self.held), comptime!(unrolls && self.held <= MOST_UNROLLED));
            #[unroll(is_short)]
            for slab in 0..held {
                self.add_slice(points, slab);
            }
        } else {
            for slab in 1..self.slabs + 1 {
                let slice = self.next[0] % 2;
                self.stage(slice);
                self.fetch_queries(queries, select(slab == self.slabs, 0usize, slab));
                sync_cube();
                self.add_slice(points, slice);
            }
        }
    }

    fn add_slice(&mut self, points: &mut Array<Words>, slice: usize) {
        let mma = cmma::MmaDefinition::<i8, i8, i32>::new(16usize, 8usize, 32usize);
        let mut columns = Sequence::<Array<Bytes>>::new();
        #[unroll]
        for at in 0..2 * ACROSS {
            let (own, mut bytes) = (self.coming_points[at % ACROSS], Array::<Bytes>::new(2usize));
            bytes[0] = Bytes::reinterpret(own[comptime!(at / ACROSS * 2)]);
            bytes[1] = Bytes::reinterpret(own[comptime!(at / ACROSS * 2 + 1)]);
            columns.push(bytes);
        }
        self.fetch_points(points);
        let first = slice * SLICE + UNIT_POS as usize % 32;
        #[unroll]
        for step in 0..2 * DOWN {
            let (half, down) = (comptime!(step / DOWN), comptime!(step % DOWN));
            let words = self.staged[first + comptime!((2 * down + half) * 32)];
            let mut rows = Array::<Bytes>::new(4usize);
            #[unroll]
            for at in 0..4usize {
                rows[at] = Bytes::reinterpret(words[at]);
            }
            #[unroll]
            for across in 0..ACROSS {
                let sums = self.sums.index_mut(comptime!(down * ACROSS + across));
                mma.execute_inplace(&rows, columns.index(comptime!(half * ACROSS + across)), sums);
            }
        }
    }

    /// The product of one of this lane's queries and one of its points.
    pub fn sum(&self, #[comptime] row: usize, #[comptime] column: usize) -> i32 {
        let pair = self.sums.index(comptime!(row / 2 * ACROSS + column / 2))[row % 2];
        pair[column % 2]
    }
}

/// A place in a slice. The remainder changes nothing, but shows that adding to it cannot wrap, so
/// a lane's loads share one address.
#[cube]
fn first_of(slice: usize, place: usize) -> usize {
    (slice * SLICE + place) % (1 << 31)
}
