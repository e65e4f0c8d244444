//! Keeping the nearest of many candidates, in heaps of any size.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use super::key::{Graph, Key, assign, before, far, key};
use crate::Scalar;
use crate::device::{Buffer, Device};
use crate::points::distance::{Rows, comes_first};

/// A heap for each query, with the worst neighbour on top. Unused places hold [`NONE`].
///
/// One place of every heap is stored together, so that neighbouring units read neighbouring words.
#[derive(CubeType, CubeLaunch)]
pub struct Heaps<F: Float> {
    pub points: Array<u32>,
    pub distances: Array<F>,
    pub weights: Array<u32>,
    pub places: usize,
    /// The first point that has a heap, and how many do.
    first: usize,
    pitch: usize,
    /// If 0, the heaps are the lists of all points, and take each outsider once. If 1, they are
    /// those of some consecutive points and take every other row, so that with `min_samples - 1`
    /// places the top is the core distance.
    pub counting: u32,
}

/// The buffers behind [`Heaps`].
pub struct HeapBuffers<F> {
    pub points: Buffer<u32>,
    pub distances: Buffer<F>,
    weights: Buffer<u32>,
    pub places: usize,
    /// The points that have a heap.
    pub owners: Range<usize>,
    counting: bool,
}

impl<F: Scalar> HeapBuffers<F> {
    /// Empty heaps.
    pub fn new<R: Runtime>(
        device: &Device<R>,
        weights: &Buffer<u32>,
        places: usize,
        owners: Range<usize>,
        counting: bool,
    ) -> Result<Self> {
        Ok(Self {
            points: device.filled(places * owners.len(), NONE)?,
            distances: device.filled(places * owners.len(), F::FAR)?,
            weights: weights.clone(),
            places,
            owners,
            counting,
        })
    }

    pub fn arg<R: Runtime>(&self) -> HeapsLaunch<F, R> {
        let (points, distances, weights) =
            (self.points.arg(), self.distances.arg(), self.weights.arg());
        HeapsLaunch::new(
            points,
            distances,
            weights,
            self.places,
            self.owners.start,
            self.owners.len(),
            self.counting.into(),
        )
    }
}

/// Where one place of a point's heap is.
#[cube]
pub fn slot<F: Float>(heaps: &Heaps<F>, own: usize, place: usize) -> usize {
    place * heaps.pitch + own - heaps.first
}

#[cube]
pub fn clear<F: Float>(heaps: &mut Heaps<F>, own: usize, place: usize) {
    let at = slot::<F>(heaps, own, place);
    heaps.points[at] = NONE;
    heaps.distances[at] = F::max_value();
}

/// The key of the edge from `own` to a point, or [`far`] to [`NONE`].
/// Unless `keyed`, core distances are not read, and the order is that of distances.
#[cube]
pub fn rank<F: Float + CubeElement>(
    graph: &Graph<F>,
    own: usize,
    point: u32,
    distance: F,
    #[comptime] keyed: bool,
) -> Key<F> {
    let mut result = far::<F>();
    if comptime!(!keyed) {
        result.reach = distance;
        result.distance = distance;
    } else if point != NONE {
        let core = max(graph.cores[own], graph.cores[point as usize]);
        assign::<F>(&mut result, &key::<F>(core, distance, graph.gain));
    }
    result
}

/// The key of the neighbour in one place of a point's heap.
#[cube]
pub fn entry<F: Float + CubeElement>(
    heaps: &Heaps<F>,
    graph: &Graph<F>,
    own: usize,
    place: usize,
    #[comptime] keyed: bool,
) -> Key<F> {
    let at = slot::<F>(heaps, own, place);
    rank::<F>(graph, own, heaps.points[at], heaps.distances[at], keyed)
}

/// Puts a point in the heap of `own`, as often as it counts and beats `top`, which is kept current.
#[cube]
pub fn offer<F: Float + CubeElement>(
    heaps: &mut Heaps<F>,
    graph: &Graph<F>,
    own: usize,
    point: u32,
    distance: F,
    top: &mut Key<F>,
    #[comptime] keyed: bool,
) {
    let new = rank::<F>(graph, own, point, distance, keyed);
    if before::<F>(&new, top) {
        let mut copies = select(heaps.counting == 1, heaps.weights[point as usize], 1u32);
        copies -= u32::cast_from(point as usize == own);
        loop {
            if copies == 0 || !before::<F>(&new, top) {
                break;
            }
            replace_top::<F>(heaps, graph, own, point, &new, keyed);
            assign::<F>(top, &entry::<F>(heaps, graph, own, 0, keyed));
            copies -= 1;
        }
    }
}

/// Puts a point in a heap of one place if its key beats `top`, which is kept current, or ties with
/// it and its coordinates come first.
#[cube]
pub fn offer_link<F: Float, N: Size>(
    best: &mut Heaps<F>,
    rows: &Rows<F, N>,
    own: usize,
    point: u32,
    new: &Key<F>,
    top: &mut Key<F>,
) {
    if !before::<F>(top, new) {
        let at = slot::<F>(best, own, 0);
        let mut wins = before::<F>(new, top) || best.points[at] == NONE;
        if !wins {
            wins = comes_first::<F, N>(rows, point, best.points[at]);
        }
        if wins {
            best.points[at] = point;
            best.distances[at] = new.distance;
            assign::<F>(top, new);
        }
    }
}

#[cube]
fn replace_top<F: Float + CubeElement>(
    heaps: &mut Heaps<F>,
    graph: &Graph<F>,
    own: usize,
    point: u32,
    new: &Key<F>,
    #[comptime] keyed: bool,
) {
    let mut place = 0usize.runtime();
    loop {
        let left = 2 * place + 1;
        if left >= heaps.places {
            break;
        }
        let right = min(left + 1, heaps.places - 1);
        let left_key = entry::<F>(heaps, graph, own, left, keyed);
        let right_key = entry::<F>(heaps, graph, own, right, keyed);
        if !before::<F>(new, &left_key) && !before::<F>(new, &right_key) {
            break;
        }
        let worse = select(before::<F>(&left_key, &right_key), right, left);
        let from = slot::<F>(heaps, own, worse);
        let to = slot::<F>(heaps, own, place);
        heaps.points[to] = heaps.points[from];
        heaps.distances[to] = heaps.distances[from];
        place = worse;
    }
    let at = slot::<F>(heaps, own, place);
    heaps.points[at] = point;
    heaps.distances[at] = new.distance;
}

/// The least listed distance within which each point has `min_samples` rows.
#[cube(launch)]
pub fn listed_cores<F: Float>(lists: &Heaps<F>, min_samples: u32, cores: &mut Array<F>) {
    let own = ABSOLUTE_POS;
    if own < cores.len() {
        let mut core = select(lists.weights[own] < min_samples, F::max_value(), F::new(0.0));
        for candidate in 0..lists.places {
            let radius = lists.distances[slot::<F>(lists, own, candidate)];
            if radius < core {
                let mut enclosed = lists.weights[own];
                for place in 0..lists.places {
                    let at = slot::<F>(lists, own, place);
                    if lists.distances[at] <= radius {
                        enclosed += lists.weights[lists.points[at] as usize];
                    }
                }
                if enclosed >= min_samples {
                    core = radius;
                }
            }
        }
        cores[own] = core;
    }
}
