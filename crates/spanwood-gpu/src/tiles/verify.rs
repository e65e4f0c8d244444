//! Measuring the pairs that passed the filter. One cube serves one query.

use cubecl::prelude::*;
use spanwood_core::NONE;

use super::filter::{Filter, gate, query_site};
use crate::device::check_loops;
use crate::distance::distance;
use crate::key::{Graph, assign, before, far, store};
use crate::neighbours::{Heaps, clear, entry, offer, rank};
use crate::picks::{Memory, pick_listed};
use crate::rounds::Batch;

const UNITS: usize = 64;
pub const CUBE: CubeDim = CubeDim::new_1d(UNITS as u32);
/// Fewer than `UNITS` sites are left waiting when each unit adds a word of marks.
const QUEUE: usize = 33 * UNITS;

/// The sites as the caller gave them.
#[derive(CubeType, CubeLaunch)]
pub struct Exact<F: Float + CubeElement, N: Size> {
    pub coordinates: Array<Vector<F, N>>,
    pub stride: usize,
    /// The frame's.
    pub scale: F,
}

/// Offers each query's marked sites to its heap, and narrows its gate.
///
/// The units queue the marked sites and measure them side by side. The first alone has the heap.
#[cube(launch)]
pub fn verify<F: Float + CubeElement, N: Size>(
    exact: &Exact<F, N>,
    graph: &Graph<F>,
    batch: &Batch,
    filter: &mut Filter,
    heaps: &mut Heaps<F>,
    alarm: &mut Array<u32>,
) {
    let unit = UNIT_POS as usize;
    let row = CUBE_POS_X as usize;
    let own = query_site(batch, row);
    let mut queue = SharedMemory::<u32>::new(QUEUE);
    let counter = SharedMemory::<Atomic<u32>>::new(1usize);
    let queued = &counter[0];
    let mut distances = SharedMemory::<F>::new(UNITS);

    // Only the first unit's top stays current, but an old one still spares it most refusals.
    let mut top = far::<F>();
    assign::<F>(&mut top, &entry::<F>(heaps, graph, own, 0, true));
    if unit == 0 {
        queued.store(0);
    }
    sync_cube();
    // The filter marks only outsiders, and a site's own repeats count towards its core distance.
    if unit == 0 && filter.from == 0 {
        offer::<F>(heaps, graph, own, own as u32, F::new(0.0), &mut top, true);
    }

    let slabs = (filter.words + UNITS - 1) / UNITS;
    for slab in 0..slabs {
        let word = slab * UNITS + unit;
        if word < filter.words {
            let mut marks = filter.marks[row * filter.words + word];
            if marks != 0 {
                let count = u32::count_ones(marks);
                let first = queued.fetch_add(count);
                for at in first..first + count {
                    queue[at as usize] =
                        (filter.from + 32 * word) as u32 + u32::trailing_zeros(marks);
                    marks &= marks - 1;
                }
            }
        }
        sync_cube();
        let waiting = queued.load() as usize;
        sync_cube();
        if waiting >= UNITS || slab + 1 == slabs {
            for lot in 0..(waiting + UNITS - 1) / UNITS {
                let first = lot * UNITS;
                if first + unit < waiting {
                    let site = queue[first + unit];
                    let found =
                        distance::<F, N>(&exact.coordinates, exact.stride, own, site as usize);
                    distances[unit] = found;
                    if !before::<F>(&rank::<F>(graph, own, site, found, true), &top) {
                        queue[first + unit] = NONE;
                    }
                }
                sync_cube();
                if unit == 0 {
                    for at in 0..min(UNITS, waiting - first) {
                        if queue[first + at] != NONE {
                            offer::<F>(
                                heaps,
                                graph,
                                own,
                                queue[first + at],
                                distances[at],
                                &mut top,
                                true,
                            );
                        }
                    }
                    queued.store(0);
                }
                sync_cube();
            }
        }
    }

    if unit == 0 {
        // No edge has less reachability than its own end's core distance: it must then be shorter.
        let tiny = F::new(f32::MIN_POSITIVE);
        let limit =
            select(top.reach > graph.cores[own], (top.reach + tiny) / graph.gain, top.distance);
        filter.gates[row] = gate::<F>(filter, own, limit + tiny, exact.scale);
    }
    check_loops(alarm);
}

/// Empties the queries' lists.
#[cube(launch)]
pub fn forget<F: Float>(batch: &Batch, lists: &mut Heaps<F>) {
    if ABSOLUTE_POS < batch.count {
        let own = query_site(batch, ABSOLUTE_POS);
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
    memory: &mut Memory<F>,
) {
    if ABSOLUTE_POS < batch.count {
        let own = query_site(batch, ABSOLUTE_POS);
        store::<F>(&mut memory.floors, own, &entry::<F>(lists, graph, own, 0, true));
        pick_listed::<F>(graph, lists, own, memory);
    }
}
