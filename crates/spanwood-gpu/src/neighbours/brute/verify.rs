//! Measuring the pairs that passed the filter. One cube serves one query.

use cubecl::prelude::*;
use spanwood_core::NONE;

use super::filter::{Filter, gate, query_point};
use super::merge::SharedList;
use crate::device::check_loops;
use crate::neighbours::Batch;
use crate::neighbours::heaps::{
    Heaps, Keep, heap_of, id_of, offer, offer_edge, rank, rank_at, slot, was_found,
};
use crate::neighbours::key::{Graph, assign, far, store};
use crate::neighbours::outgoing::{BestEdges, pick_listed};
use crate::points::distance::{Rows, UNITS, distances};

pub const CUBE: CubeDim = CubeDim::new_1d(UNITS as u32);
/// The marked points that can wait at once: a full word from each unit.
const QUEUE: usize = 32 * UNITS;
/// The words that a unit asks for before it looks at any.
const AHEAD: usize = 8;

/// Offers each query's marked points to its heap, and narrows its gate. `scale` is the frame's,
/// and `tiny` is more than a distance can lose to underflow.
///
/// If `merging`, the heap is a sorted list, which the whole cube merges with the candidates.
/// Otherwise it may be of any size, and the first unit works on it where it lies.
#[cube(launch)]
pub fn verify<F: Float + CubeElement, N: Size>(
    rows: &Rows<F, N>,
    scale: F,
    tiny: F,
    graph: &Graph<F>,
    batch: &Batch,
    filter: &mut Filter,
    heaps: &mut Heaps<F>,
    alarm: &mut Array<u32>,
    #[comptime] merging: bool,
) {
    let unit = UNIT_POS as usize;
    let row = CUBE_POS_X as usize;
    let own = query_point(batch, row);
    let (heap, places) = (heap_of::<F>(heaps, batch, row), heaps.places);
    let candidates = if comptime!(merging) { places } else { 0usize.runtime() };
    let mut queue = SharedMemory::<u32>::new(QUEUE);
    let mut list = SharedList::<F>::new();
    let mut top = far::<F>();
    if comptime!(merging) {
        if unit < places {
            let at = slot::<F>(heaps, heap, unit);
            list.set(unit, heaps.ids[at], &rank_at::<F>(heaps, graph, own, at));
        }
    } else if unit == 0 {
        assign::<F>(&mut top, &rank_at::<F>(heaps, graph, own, heap));
        // The filter marks only other points, and a point's own repeats count too.
        if comptime!(heaps.keep == Keep::Distances) {
            if filter.from == 0 {
                offer::<F>(heaps, heap, own, own as u32, F::new(0.0), &mut top);
            }
        }
    }

    // The whole stretch usually fits in the queue. If not, it is taken a sure fit at a time.
    let mut window = filter.words;
    let mut done = 0usize.runtime();
    while done < filter.words {
        let end = min(done + window, filter.words);
        let waiting = enqueue(filter, row, done, end, &mut queue);
        let fits = waiting <= QUEUE;
        window = select(fits, window, UNITS);
        done = select(fits, end, done);
        for batch_number in 0..select(fits, (waiting + UNITS - 1) / UNITS, 0usize) {
            let first = batch_number * UNITS;
            let count = min(UNITS, waiting - first);
            let mut distance = distances::<F, N>(rows, own, &queue, first, waiting - 1);
            let point = queue[min(first + unit, waiting - 1)];
            let mut id = if comptime!(merging) { id_of::<F>(heaps, point) } else { point };
            if comptime!(merging && heaps.are_shared) {
                if was_found::<F>(heaps, heap, point) {
                    id = NONE;
                    distance = F::max_value();
                }
            }
            list.set(candidates + unit, id, &rank::<F>(heaps, graph, own, point, distance));
            sync_cube();
            if comptime!(merging) {
                list.merge(places, count, comptime!(heaps.keep == Keep::Nearest));
            } else if unit == 0 {
                for place in 0..count {
                    let (point, key) = (list.ids[place], list.key(place));
                    if comptime!(heaps.keep == Keep::CheapestEdge) {
                        offer_edge::<F, N>(heaps, rows, heap, point, &key, &mut top);
                    } else if key.distance <= top.distance {
                        if !was_found::<F>(heaps, heap, point) {
                            offer::<F>(heaps, heap, own, point, key.distance, &mut top);
                        }
                    }
                }
            }
            sync_cube();
        }
    }

    if comptime!(merging) {
        if unit < places {
            assign::<F>(&mut top, &list.key(unit));
            let at = slot::<F>(heaps, heap, unit);
            heaps.ids[at] = list.ids[unit];
            heaps.distances[at] = top.distance;
        }
    }
    if unit == 0 {
        let mut limit = top.distance;
        if comptime!(heaps.keep.is_by_key()) {
            // No edge has less reachability than its own end's core distance: it must then be shorter.
            limit = select(top.reach > graph.cores[own], (top.reach + tiny) / graph.gain, limit);
        }
        filter.gates[row] = gate::<F>(filter, own, limit + tiny, scale);
    }
    check_loops(alarm);
}

/// Sets each query's gate by the worst neighbour in its heap, as [`verify`] leaves it.
#[cube(launch)]
pub fn resume_gates<F: Float + CubeElement>(
    scale: F,
    tiny: F,
    batch: &Batch,
    filter: &mut Filter,
    heaps: &Heaps<F>,
) {
    let row = ABSOLUTE_POS;
    if row < batch.count {
        let limit = heaps.distances[slot::<F>(heaps, heap_of::<F>(heaps, batch, row), 0)];
        filter.gates[row] = gate::<F>(filter, query_point(batch, row), limit + tiny, scale);
    }
}

/// Counts the points marked in some words of a row, and queues them if they fit.
/// The whole cube must call it.
#[cube]
fn enqueue(
    filter: &Filter,
    row: usize,
    from: usize,
    to: usize,
    queue: &mut SharedMemory<u32>,
) -> usize {
    let counter = SharedMemory::<Atomic<u32>>::new(1usize);
    let queued = &counter[0];
    if UNIT_POS == 0 {
        queued.store(0);
    }
    sync_cube();
    for turn in 0..(to - from + AHEAD * UNITS - 1) / (AHEAD * UNITS) {
        let start = from + turn * AHEAD * UNITS + UNIT_POS as usize;
        let mut words = Array::<u32>::new(AHEAD);
        #[unroll]
        for ahead in 0..AHEAD {
            words[ahead] = filter.marks[row * filter.words + min(start + ahead * UNITS, to - 1)];
        }
        #[unroll]
        for ahead in 0..AHEAD {
            let word = start + ahead * UNITS;
            let mut marks = words[ahead];
            if word < to && marks != 0 {
                let count = u32::count_ones(marks);
                let first = queued.fetch_add(count);
                for at in first as usize..min((first + count) as usize, QUEUE) {
                    queue[at] = (filter.from + 32 * word) as u32 + u32::trailing_zeros(marks);
                    marks &= marks - 1;
                }
            }
        }
    }
    sync_cube();
    let waiting = queued.load() as usize;
    sync_cube();
    waiting
}

/// Empties the queries' lists.
#[cube(launch)]
pub fn clear_lists<F: Float>(batch: &Batch, lists: &mut Heaps<F>) {
    if ABSOLUTE_POS < batch.count {
        let own = query_point(batch, ABSOLUTE_POS);
        for place in 0..lists.places {
            let at = slot::<F>(lists, own, place);
            lists.ids[at] = NONE;
            lists.distances[at] = F::max_value();
        }
    }
}

/// Takes each query's pick and floor from a list of its best outsiders.
#[cube(launch)]
pub fn take_best<F: Float + CubeElement>(
    graph: &Graph<F>,
    batch: &Batch,
    lists: &Heaps<F>,
    best: &mut BestEdges<F>,
) {
    if ABSOLUTE_POS < batch.count {
        let own = query_point(batch, ABSOLUTE_POS);
        store::<F>(&mut best.floors, own, &rank_at::<F>(lists, graph, own, own));
        pick_listed::<F>(graph, lists, own, best);
    }
}
