//! Measuring the pairs that passed the filter. One cube serves one query.

use cubecl::prelude::*;
use spanwood_core::LISTED;

use super::filter::{Filter, gate, query_point};
use super::pool::Pool;
use crate::device::check_loops;
use crate::mst::picks::{BestEdges, pick_listed};
use crate::neighbours::Batch;
use crate::neighbours::heaps::{Heaps, clear, entry, offer, offer_link, rank, slot};
use crate::neighbours::key::{Graph, assign, before, far, store};
use crate::points::distance::{Rows, UNITS, distances};

pub const CUBE: CubeDim = CubeDim::new_1d(UNITS as u32);
/// The marked points that can wait at once: a full word from each unit.
const QUEUE: usize = 32 * UNITS;
/// The words that a unit asks for before it looks at any.
const AHEAD: usize = 8;

/// Offers each query's marked points to its heap, and narrows its gate. `scale` is the frame's,
/// and `tiny` is more than a distance can lose to underflow.
///
/// A list is merged by the whole cube, and ends sorted, which is also an order of a heap.
/// A counting heap may be of any size, and the first unit works on it where it lies.
/// If `linking`, it has one place, and ties are broken.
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
    #[comptime] linking: bool,
) {
    let unit = UNIT_POS as usize;
    let row = CUBE_POS_X as usize;
    let own = query_point(batch, row);
    let listing = heaps.counting == 0;
    let mut queue = SharedMemory::<u32>::new(QUEUE);
    let mut pool = Pool::<F>::new();
    let mut top = far::<F>();
    if listing && unit < LISTED {
        let point = heaps.points[slot::<F>(heaps, own, unit)];
        pool.set(unit, point, &entry::<F>(heaps, graph, own, unit, true));
    }
    if !listing && unit == 0 {
        assign::<F>(&mut top, &entry::<F>(heaps, graph, own, 0, true));
        // The filter marks only outsiders, and a point's own repeats count too.
        if filter.from == 0 {
            offer::<F>(heaps, graph, own, own as u32, F::new(0.0), &mut top, true);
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
        for lot in 0..select(fits, (waiting + UNITS - 1) / UNITS, 0usize) {
            let first = lot * UNITS;
            let count = min(UNITS, waiting - first);
            let distance = distances::<F, N>(rows, own, &queue, first, waiting - 1);
            let point = queue[min(first + unit, waiting - 1)];
            pool.set(LISTED + unit, point, &rank::<F>(graph, own, point, distance, true));
            sync_cube();
            if listing {
                pool.merge(count);
            } else if unit == 0 {
                for place in LISTED..LISTED + count {
                    let key = pool.key(place);
                    if comptime!(linking) {
                        offer_link::<F, N>(heaps, rows, own, pool.points[place], &key, &mut top);
                    } else if before::<F>(&key, &top) {
                        offer::<F>(
                            heaps,
                            graph,
                            own,
                            pool.points[place],
                            key.distance,
                            &mut top,
                            true,
                        );
                    }
                }
            }
            sync_cube();
        }
    }

    if listing && unit < LISTED {
        assign::<F>(&mut top, &pool.key(unit));
        let at = slot::<F>(heaps, own, unit);
        heaps.points[at] = pool.points[unit];
        heaps.distances[at] = top.distance;
    }
    if unit == 0 {
        // No edge has less reachability than its own end's core distance: it must then be shorter.
        let limit =
            select(top.reach > graph.cores[own], (top.reach + tiny) / graph.gain, top.distance);
        filter.gates[row] = gate::<F>(filter, own, limit + tiny, scale);
    }
    check_loops(alarm);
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
pub fn forget<F: Float>(batch: &Batch, lists: &mut Heaps<F>) {
    if ABSOLUTE_POS < batch.count {
        let own = query_point(batch, ABSOLUTE_POS);
        for place in 0..lists.places {
            clear::<F>(lists, own, place);
        }
    }
}

/// Takes each query's pick and floor from a list of its best outsiders.
#[cube(launch)]
pub fn remember<F: Float + CubeElement>(
    graph: &Graph<F>,
    batch: &Batch,
    lists: &Heaps<F>,
    memory: &mut BestEdges<F>,
) {
    if ABSOLUTE_POS < batch.count {
        let own = query_point(batch, ABSOLUTE_POS);
        store::<F>(&mut memory.floors, own, &entry::<F>(lists, graph, own, 0, true));
        pick_listed::<F>(graph, lists, own, memory);
    }
}
