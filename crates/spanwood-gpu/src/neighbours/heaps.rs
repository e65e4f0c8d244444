//! Keeping the best of many candidates, in heaps of any size.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use super::key::{Graph, Key, assign, before, far, key};
use super::{Batch, Queries};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::points::UniquePoints;
use crate::points::distance::{Rows, comes_first};

/// The children of a place in a heap. Their loads overlap, so more than two make for fewer waits.
const CHILDREN: usize = 4;

/// What a query keeps of the points that it is offered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Keep {
    /// The nearest points, as their first rows, with ties going to the lower row. They end sorted.
    Nearest,
    /// The first rows of the points within the radius, in no order. The top place is not one of
    /// them: it holds the radius, and in the place of an id, how many there are, stored or not.
    Within,
    /// The least distances to other rows, each as often as its point weighs, so that the top is a
    /// core distance.
    Distances,
    /// The one point at the end of its cheapest edge, with ties broken by coordinates.
    CheapestEdge,
}

impl Keep {
    /// Whether neighbours are known by their first rows, and one at the limit may be kept.
    pub fn is_by_row(self) -> bool {
        matches!(self, Self::Nearest | Self::Within)
    }
}

/// A heap for each query, with the worst neighbour on top. Unused places hold [`NONE`].
/// A list that is sorted with the worst first is such a heap.
///
/// One place of every heap is stored together, so that neighbouring units read neighbouring words.
#[derive(CubeType, CubeLaunch)]
pub struct Heaps<F: Float> {
    /// What [`Keep`] says: points or rows. Heaps of distances have none.
    pub ids: Array<u32>,
    pub distances: Array<F>,
    /// Each point's weight, and its first row.
    pub weights: Array<u32>,
    pub rows: Array<u32>,
    pub places: usize,
    /// The position of the first query that has a heap, and how many do.
    first: usize,
    pub count: usize,
    #[cube(comptime)]
    pub keep: Keep,
    /// See [`HeapBuffers::are_shared`].
    #[cube(comptime)]
    pub are_shared: bool,
}

/// The buffers behind [`Heaps`].
#[derive(Clone)]
pub struct HeapBuffers<F> {
    pub ids: Buffer<u32>,
    pub distances: Buffer<F>,
    weights: Buffer<u32>,
    rows: Buffer<u32>,
    pub places: usize,
    /// The positions of the queries that have a heap.
    pub owners: Range<usize>,
    pub keep: Keep,
    /// Whether several searches fill them, so that a point may be offered twice.
    pub are_shared: bool,
    /// Whether their radii are already close upper bounds on their worst neighbours.
    pub are_limited: bool,
}

impl<F: Scalar> HeapBuffers<F> {
    /// Empty heaps, which will be offered these points.
    pub fn new<R: Runtime>(
        device: &Device<R>,
        points: &UniquePoints<F>,
        keep: Keep,
        places: usize,
        owners: Range<usize>,
    ) -> Result<Self> {
        let (len, unused) = (places * owners.len(), if keep == Keep::Within { 0 } else { NONE });
        Ok(Self {
            ids: device.filled(if keep == Keep::Distances { 1 } else { len }, unused)?,
            distances: device.filled(len, F::FAR)?,
            weights: points.weights.clone(),
            rows: points.rows.clone(),
            places,
            owners,
            keep,
            are_shared: false,
            are_limited: false,
        })
    }

    /// These heaps, with points known by their own numbers and not by their rows.
    pub fn of_points<R: Runtime>(self, device: &Device<R>) -> Result<Self> {
        Ok(Self { rows: device.ascending(self.rows.len())?, ..self })
    }

    /// The ids or the distances of sorted heaps, nearest first, a heap after another.
    pub fn read_lists<R: Runtime, E: Numeric + CubeElement>(
        &self,
        device: &Device<R>,
        values: &Buffer<E>,
    ) -> Result<Vec<E>> {
        let (lists, cubes) = (device.empty(values.len())?, spread(values.len()));
        transpose::launch::<E, R>(
            &device.client,
            cubes,
            CUBE,
            values.arg(),
            self.places,
            lists.arg(),
        );
        device.read(&lists)
    }

    /// Has each empty heap take nothing beyond its query's radius.
    pub fn limit<R: Runtime>(&self, device: &Device<R>, radii: &Buffer<F>) {
        let cubes = spread(self.distances.len());
        repeat::launch::<F, R>(&device.client, cubes, CUBE, radii.arg(), self.distances.arg());
    }

    /// Empties the queries' heaps, and has each take nothing beyond what was its worst neighbour.
    pub fn forget<R: Runtime>(&self, device: &Device<R>, queries: &Queries) {
        let cubes = spread(queries.range.len());
        forget::launch::<F, R>(&device.client, cubes, CUBE, queries.arg(), self.arg());
    }

    /// Sorts heaps of the nearest points.
    pub fn sort<R: Runtime>(&self, device: &Device<R>) {
        let (cubes, alarm) = (spread(self.owners.len()), device.alarm.arg());
        heapsort::launch::<F, R>(&device.client, cubes, CUBE, self.arg(), alarm);
    }

    pub fn arg<R: Runtime>(&self) -> HeapsLaunch<F, R> {
        HeapsLaunch::new(
            self.ids.arg(),
            self.distances.arg(),
            self.weights.arg(),
            self.rows.arg(),
            self.places,
            self.owners.start,
            self.owners.len(),
            self.keep,
            self.are_shared,
        )
    }
}

/// The number of the heap of one query of a batch.
#[cube]
pub fn heap_of<F: Float>(heaps: &Heaps<F>, batch: &Batch, query: usize) -> usize {
    batch.first + query - heaps.first
}

/// Where one place of a heap is.
#[cube]
pub fn slot<F: Float>(heaps: &Heaps<F>, heap: usize, place: usize) -> usize {
    place * heaps.count + heap
}

/// What a heap holds for a point.
#[cube]
pub fn id_of<F: Float>(heaps: &Heaps<F>, point: u32) -> u32 {
    if comptime!(heaps.keep.is_by_row()) { heaps.rows[point as usize] } else { point }
}

/// Whether another search has already put a point in a heap.
#[cube]
pub fn was_found<F: Float>(heaps: &Heaps<F>, heap: usize, point: u32) -> bool {
    let mut found = false.runtime();
    if comptime!(heaps.are_shared) {
        let id = id_of::<F>(heaps, point);
        for place in 0..heaps.places {
            found = found || heaps.ids[slot::<F>(heaps, heap, place)] == id;
        }
    }
    found
}

/// The key of the edge from `own` to a point, or [`far`] to [`NONE`].
#[cube]
pub fn edge_key<F: Float + CubeElement>(
    graph: &Graph<F>,
    own: usize,
    point: u32,
    distance: F,
) -> Key<F> {
    let mut result = far::<F>();
    if point != NONE {
        let core = max(graph.cores[own], graph.cores[point as usize]);
        assign::<F>(&mut result, &key::<F>(core, distance, graph.gain));
    }
    result
}

/// What a neighbour of `own` is ranked by. Unless the heaps keep an edge, that is its distance.
#[cube]
pub fn rank<F: Float + CubeElement>(
    heaps: &Heaps<F>,
    graph: &Graph<F>,
    own: usize,
    id: u32,
    distance: F,
) -> Key<F> {
    if comptime!(heaps.keep == Keep::CheapestEdge) {
        edge_key::<F>(graph, own, id, distance)
    } else {
        Key::<F> { reach: distance, distance }
    }
}

/// The [`rank`] of the neighbour in a slot.
#[cube]
pub fn rank_at<F: Float + CubeElement>(
    heaps: &Heaps<F>,
    graph: &Graph<F>,
    own: usize,
    at: usize,
) -> Key<F> {
    rank::<F>(heaps, graph, own, id_at::<F>(heaps, at), heaps.distances[at])
}

#[cube]
fn id_at<F: Float>(heaps: &Heaps<F>, at: usize) -> u32 {
    if comptime!(heaps.keep == Keep::Distances) { NONE.runtime() } else { heaps.ids[at] }
}

/// Whether one neighbour comes before another: by distance, and for the nearest points then by row.
#[cube]
pub fn nearer<F: Float>(a: F, a_id: u32, b: F, b_id: u32, #[comptime] keep: Keep) -> bool {
    if comptime!(keep == Keep::Nearest) { a < b || (a == b && a_id < b_id) } else { a < b }
}

/// Offers a point to the heap of `own`, which ranks by distance alone. `top` is the
/// heap's greatest distance, and is kept current.
#[cube]
pub fn offer<F: Float>(
    heaps: &mut Heaps<F>,
    heap: usize,
    own: usize,
    point: u32,
    distance: F,
    top: &mut Key<F>,
) {
    if distance <= top.distance {
        let (id, at) = (id_of::<F>(heaps, point), slot::<F>(heaps, heap, 0));
        if comptime!(heaps.keep == Keep::Within) {
            if point as usize != own {
                let count = heaps.ids[at] + 1;
                heaps.ids[at] = count;
                if (count as usize) < heaps.places {
                    let next = slot::<F>(heaps, heap, count as usize);
                    put::<F>(heaps, next, distance, id);
                }
            }
        } else {
            let mut copies = 1u32.runtime();
            if comptime!(heaps.keep == Keep::Distances) {
                copies = heaps.weights[point as usize];
            }
            copies -= u32::cast_from(point as usize == own);
            loop {
                if copies == 0
                    || !nearer::<F>(distance, id, top.distance, id_at::<F>(heaps, at), heaps.keep)
                {
                    break;
                }
                replace_top::<F>(heaps, heap, heaps.places, distance, id);
                top.distance = heaps.distances[at];
                copies -= 1;
            }
        }
    }
}

/// Offers a point to a heap of one [`Keep::CheapestEdge`], whose key is `top` and is kept current.
#[cube]
pub fn offer_edge<F: Float, N: Size>(
    best: &mut Heaps<F>,
    rows: &Rows<F, N>,
    heap: usize,
    point: u32,
    new: &Key<F>,
    top: &mut Key<F>,
) {
    if !before::<F>(top, new) {
        let mut wins = before::<F>(new, top) || best.ids[heap] == NONE;
        if !wins {
            wins = comes_first::<F, N>(rows, point, best.ids[heap]);
        }
        if wins {
            best.ids[heap] = point;
            best.distances[heap] = new.distance;
            assign::<F>(top, new);
        }
    }
}

#[cube]
fn put<F: Float>(heaps: &mut Heaps<F>, at: usize, distance: F, id: u32) {
    heaps.distances[at] = distance;
    if comptime!(heaps.keep != Keep::Distances) {
        heaps.ids[at] = id;
    }
}

/// Drops the top of the heap in the first `size` places, and sifts a neighbour down from there.
#[cube]
fn replace_top<F: Float>(heaps: &mut Heaps<F>, heap: usize, size: usize, distance: F, id: u32) {
    let mut place = 0usize.runtime();
    loop {
        let first = CHILDREN * place + 1;
        if first >= size {
            break;
        }
        // The worst of the neighbour and the children goes in this place.
        let mut worst = place;
        let mut moved = distance;
        let mut moved_id = id;
        #[unroll]
        for child in 0..CHILDREN {
            let other = min(first + child, size - 1);
            let at = slot::<F>(heaps, heap, other);
            let (own, own_id) = (heaps.distances[at], id_at::<F>(heaps, at));
            let is_worse = nearer::<F>(moved, moved_id, own, own_id, heaps.keep);
            worst = select(is_worse, other, worst);
            moved = select(is_worse, own, moved);
            moved_id = select(is_worse, own_id, moved_id);
        }
        if worst == place {
            break;
        }
        let to = slot::<F>(heaps, heap, place);
        put::<F>(heaps, to, moved, moved_id);
        place = worst;
    }
    let at = slot::<F>(heaps, heap, place);
    put::<F>(heaps, at, distance, id);
}

#[cube]
fn swap<F: Float>(heaps: &mut Heaps<F>, a: usize, b: usize) {
    let (a_distance, a_id) = (heaps.distances[a], heaps.ids[a]);
    let (b_distance, b_id) = (heaps.distances[b], heaps.ids[b]);
    put::<F>(heaps, a, b_distance, b_id);
    put::<F>(heaps, b, a_distance, a_id);
}

/// Sorts each heap, which leaves the worst last, and then reverses it.
#[cube(launch)]
fn heapsort<F: Float>(heaps: &mut Heaps<F>, alarm: &mut Array<u32>) {
    let (heap, places) = (ABSOLUTE_POS, heaps.places);
    if heap < heaps.count {
        for done in 1..places {
            let last = slot::<F>(heaps, heap, places - done);
            let (distance, id) = (heaps.distances[last], heaps.ids[last]);
            swap::<F>(heaps, heap, last);
            replace_top::<F>(heaps, heap, places - done, distance, id);
        }
        for place in 0..places / 2 {
            let (a, b) =
                (slot::<F>(heaps, heap, place), slot::<F>(heaps, heap, places - 1 - place));
            swap::<F>(heaps, a, b);
        }
        check_loops(alarm);
    }
}

#[cube(launch)]
fn forget<F: Float>(batch: &Batch, heaps: &mut Heaps<F>) {
    if ABSOLUTE_POS < batch.count {
        let heap = heap_of::<F>(heaps, batch, ABSOLUTE_POS);
        let worst = heaps.distances[heap];
        for place in 0..heaps.places {
            let at = slot::<F>(heaps, heap, place);
            put::<F>(heaps, at, worst, NONE);
        }
    }
}

#[cube(launch)]
fn repeat<F: Float>(values: &Array<F>, repeated: &mut Array<F>) {
    if ABSOLUTE_POS < repeated.len() {
        repeated[ABSOLUTE_POS] = values[ABSOLUTE_POS % values.len()];
    }
}

#[cube(launch)]
fn transpose<E: Numeric>(heaps: &Array<E>, places: usize, lists: &mut Array<E>) {
    if ABSOLUTE_POS < lists.len() {
        let place = places - 1 - ABSOLUTE_POS % places;
        lists[ABSOLUTE_POS] = heaps[place * (lists.len() / places) + ABSOLUTE_POS / places];
    }
}

/// The least listed distance within which each point has `min_samples` rows. The lists are sorted.
#[cube(launch)]
pub fn listed_cores<F: Float>(lists: &Heaps<F>, min_samples: u32, cores: &mut Array<F>) {
    let own = ABSOLUTE_POS;
    if own < cores.len() {
        let mut core = F::new(0.0);
        let mut enclosed = lists.weights[own];
        for nearer in 0..lists.places {
            let at = slot::<F>(lists, own, lists.places - 1 - nearer);
            if enclosed >= min_samples || lists.ids[at] == NONE {
                break;
            }
            enclosed += lists.weights[lists.ids[at] as usize];
            core = lists.distances[at];
        }
        cores[own] = core;
    }
}
