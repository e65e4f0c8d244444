//! Multiplying a block of queries with panels of points on NVIDIA's tensor cores, in 8 bits or in f16.
//!
//! Rows are cut into *slabs* of 64 bytes. One slab of all a panel's points is a *slice*, and the slices
//! of a panel follow each other, so that a cube reads whole cache lines in order.
//!
//! Each warp takes every query, from shared memory, and 32 points at a time, straight from global
//! memory. If the whole block fits in shared memory, no warp ever waits for another. Otherwise it
//! passes through a slice at a time.
//!
//! Of a 16 × 8 product, lane `l` holds rows `l / 4` and `l / 4 + 8`, and columns `2 (l % 4)` and the
//! next. Queries and points are given to the products in the order that leaves a lane with 16 adjacent
//! queries and 8 adjacent points. A dot product may take its terms in any order, so of each slab a
//! lane takes 16 adjacent bytes.
//!
//! The rows are declared mutable so that they can be fetched ahead: NVRTC puts off a load that it
//! knows to be constant.

use std::marker::PhantomData;

use cubecl::prelude::*;

use crate::device::Device;

/// The points in a panel, the queries in a block, and the units of a cube.
pub const PANEL: usize = 128;
pub const CUBE: CubeDim = CubeDim::new_1d(PANEL as u32);
pub const WARPS: usize = PANEL / 32;
/// The bytes in a slab, its vectors of four words, and those of a slice.
pub const SLAB: usize = 64;
pub const VECTORS: usize = SLAB / 16;
pub const SLICE: usize = VECTORS * PANEL;

/// Sixteen bytes of a row.
pub type Words = Vector<u32, Const<4>>;

/// The queries that a unit brings to shared memory.
pub const FETCHED: usize = 4;
/// The points of a lane.
pub const LANE_POINTS: usize = 8;
/// The queries of a lane.
pub const ROWS: usize = 16;
/// The products that a warp's points take, and its queries.
const ACROSS: usize = LANE_POINTS / 2;
const DOWN: usize = ROWS / 2;
/// The most slabs whose products are unrolled. That makes them a fifth faster, but slow to compile.
const MOST_UNROLLED: usize = 6;

/// How many slabs of its block a cube holds in shared memory: all if two such cubes fit, or none.
/// A slice's worth is left for the kernel's own use.
pub fn held<R: Runtime>(device: &Device<R>, slabs: usize) -> usize {
    let room = device.client.properties().hardware.max_shared_memory_size / 2;
    if (slabs + 1) * SLAB * PANEL <= room { slabs } else { 0 }
}

/// Where the first slab of a point is.
#[cube]
pub fn first_vector(point: usize, slabs: usize) -> usize {
    point / PANEL * slabs * SLICE + point % PANEL * VECTORS
}

/// The place in the block of the first query that this unit fetches.
#[cube]
pub fn first_fetched() -> usize {
    let unit = UNIT_POS as usize % PANEL;
    unit % 32 / 4 * ROWS + unit / 32 * FETCHED
}

/// A word holds `N` values of type `E`, and their products are summed as `S`.
#[derive(CubeType)]
pub struct Pipe<E: Numeric, N: Size, S: Numeric> {
    sums: Sequence<Array<Vector<S, Const<2>>>>,
    /// The block's slices, or two of them, so that one wait separates their writes and reads.
    staged: SharedMemory<Words>,
    /// Where the queries that this unit fetches start, and how far apart a query's slabs are.
    fetched: Array<usize>,
    apart: usize,
    coming_queries: Array<Words>,
    /// The points of the next slab.
    coming_points: Array<Words>,
    /// Where this lane's part of the slab after that is, and how many slices have passed through.
    next: Array<usize>,
    slabs: usize,
    /// [`held`].
    #[cube(comptime)]
    held: usize,
    #[cube(comptime)]
    element: PhantomData<(E, N)>,
}

#[cube]
impl<E: Numeric, N: Size, S: Numeric> Pipe<E, N, S> {
    /// A pipe whose warp starts with the 32 points from `first` on. A barrier must follow before the
    /// first product.
    pub fn new(
        queries: &mut Array<Words>,
        points: &mut Array<Words>,
        fetched: Array<usize>,
        apart: usize,
        first: usize,
        slabs: usize,
        #[comptime] held: usize,
    ) -> Pipe<E, N, S> {
        let mut sums = Sequence::<Array<Vector<S, Const<2>>>>::new();
        #[unroll]
        for _ in 0..DOWN * ACROSS {
            sums.push(Array::<Vector<S, Const<2>>>::new(2usize));
        }
        let mut pipe = Pipe::<E, N, S> {
            sums,
            staged: SharedMemory::new_aligned(
                comptime!(SLICE * if held > 0 { held } else { 2 }),
                16usize,
            ),
            fetched,
            apart,
            coming_queries: Array::new(FETCHED),
            coming_points: Array::new(ACROSS),
            next: Array::new(2usize),
            slabs,
            held,
            element: PhantomData,
        };
        pipe.next[0] = pipe.lane_part(first);
        pipe.next[1] = 0;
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

    /// Where this lane's part of 32 points starts.
    fn lane_part(&self, first: usize) -> usize {
        let lane = UNIT_POS as usize % 32;
        first_vector(first, self.slabs) + (lane / 8 * 8 + lane / 4 % 2) * VECTORS + lane % 4
    }

    fn fetch_points(&mut self, points: &mut Array<Words>) {
        // The remainder changes nothing, but shows that no sum wraps, so the loads share an address.
        let first = self.next[0] % (1 << 31);
        #[unroll]
        for product in 0..ACROSS {
            self.coming_points[product] = points[first + 2 * VECTORS * product];
        }
        self.next[0] += SLICE;
    }

    fn fetch_queries(&mut self, queries: &mut Array<Words>, slab: usize) {
        #[unroll]
        for row in 0..FETCHED {
            let first = (self.fetched[row] + UNIT_POS as usize % 4) % (1 << 31);
            self.coming_queries[row] = queries[first + slab * self.apart];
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

    /// Multiplies the block with this warp's points, and starts to fetch those from `following` on.
    /// Unless the block is held, the whole cube must call it.
    pub fn multiply(
        &mut self,
        queries: &mut Array<Words>,
        points: &mut Array<Words>,
        following: usize,
        #[comptime] unrolls: bool,
    ) {
        #[unroll]
        for at in 0..2 * DOWN * ACROSS {
            self.sums.index_mut(comptime!(at / 2))[at % 2] = Vector::new(S::from_int(0));
        }
        let following = self.lane_part(following);
        if comptime!(self.held > 0) {
            let held = comptime!(self.held);
            let each = comptime!(if unrolls { unrolled(held) } else { 1 });
            #[unroll(each == held)]
            for part in 0..comptime!(held / each) {
                #[unroll]
                for within in 0..each {
                    let slab = part * each + within;
                    if comptime!(within + 1 == each) {
                        self.next[0] = select(slab + 1 == held, following, self.next[0]);
                    }
                    self.add_slice(points, slab);
                }
            }
        } else {
            for slab in 1..self.slabs + 1 {
                let (slice, is_last) = (self.next[1] % 2, slab == self.slabs);
                self.next[0] = select(is_last, following, self.next[0]);
                self.next[1] += 1;
                self.stage(slice);
                self.fetch_queries(queries, select(is_last, 0usize, slab));
                sync_cube();
                self.add_slice(points, slice);
            }
        }
    }

    fn add_slice(&mut self, points: &mut Array<Words>, slice: usize) {
        let in_word = N::value();
        let mma = cmma::MmaDefinition::<E, E, S>::new(16usize, 8usize, comptime!(8 * in_word));
        let mut columns = Sequence::<Array<Vector<E, N>>>::new();
        #[unroll]
        for at in 0..2 * ACROSS {
            let (own, mut words) =
                (self.coming_points[at % ACROSS], Array::<Vector<E, N>>::new(2usize));
            words[0] = Vector::<E, N>::reinterpret(own[comptime!(at / ACROSS * 2)]);
            words[1] = Vector::<E, N>::reinterpret(own[comptime!(at / ACROSS * 2 + 1)]);
            columns.push(words);
        }
        self.fetch_points(points);
        let first = slice * SLICE + UNIT_POS as usize % 32;
        #[unroll]
        for step in 0..2 * DOWN {
            let (half, down) = (comptime!(step / DOWN), comptime!(step % DOWN));
            let words = self.staged[first + comptime!((2 * down + half) * 32)];
            let mut rows = Array::<Vector<E, N>>::new(4usize);
            #[unroll]
            for at in 0..4usize {
                rows[at] = Vector::<E, N>::reinterpret(words[at]);
            }
            #[unroll]
            for across in 0..ACROSS {
                let sums = self.sums.index_mut(comptime!(down * ACROSS + across));
                mma.execute_inplace(&rows, columns.index(comptime!(half * ACROSS + across)), sums);
            }
        }
    }

    /// The product of one of this lane's queries and one of its points.
    pub fn sum(&self, #[comptime] row: usize, #[comptime] column: usize) -> S {
        let pair = self.sums.index(comptime!(row / 2 * ACROSS + column / 2))[row % 2];
        pair[column % 2]
    }
}

/// How many of a block's slabs are unrolled: the most that divide them.
fn unrolled(held: usize) -> usize {
    (1..=MOST_UNROLLED).rfind(|&each| held.is_multiple_of(each)).unwrap_or(1)
}
