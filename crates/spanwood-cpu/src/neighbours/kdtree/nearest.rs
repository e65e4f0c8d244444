//! The k nearest neighbours, by the tree.
//!
//! For a small k each lane keeps a sorted list, and all lanes insert at once. That does not break
//! ties, so the list has one place to spare. If the last two places tie, or k is large, the query
//! gets a heap of its own.

use spanwood_core::{LISTED, ListBatch, ListMemory, NONE, Neighbour, Radius};

use super::KdTreeSearch;
use super::walk::{Visitor, walk};
use crate::neighbours::list::{NeighbourHeap, NeighbourList};
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, gather, set_bits};

/// The most places in a lane's sorted list. Beyond that, a heap is faster.
const MOST_PLACES: usize = 128;

/// Fills in the first `k` places of the lists of some queries, with ties broken in any way.
pub struct Lists<'a, T> {
    pub tree: KdTreeSearch<'a, T>,
    pub k: usize,
    pub queries: &'a [u32],
    pub lists: &'a mut [NeighbourList<T>],
}

impl<T: Scalar> Kernel for Lists<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { tree, k, queries, lists } = self;
        let (lanes, far) = (Lanes::<T, S>::LANES, Lanes::<T, S>::splat(isa, T::FAR));
        let mut places = [[far; 2]; LISTED];
        let places = &mut places[..k];
        for (queries, lists) in queries.chunks(lanes).zip(lists.chunks_mut(lanes)) {
            fill_sorted_lists(isa, tree, queries, far, places);
            for (lane, list) in lists.iter_mut().enumerate() {
                for (place, [distances, points]) in places.iter().enumerate() {
                    list.points[place] = points.lanes()[lane].to_id();
                    list.distances[place] = distances.lanes()[lane];
                }
                list.distances[LISTED - 1] = list.distances[k - 1];
            }
        }
    }
}

/// [`Index::nearest`](spanwood_core::Index::nearest), for some queries.
pub struct Nearest<'a, T> {
    pub tree: KdTreeSearch<'a, T>,
    pub k: usize,
    pub radius: Radius<'a, T>,
    pub memory: &'a ListMemory,
    pub queries: &'a [u32],
}

impl<T: Scalar> Kernel for Nearest<'_, T> {
    type Output = ListBatch<T>;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> ListBatch<T> {
        let Self { tree, k, radius, memory, queries } = self;
        let (rows, query_rows) = (&tree.points.rows, &tree.queries().rows);
        let listed = if k < MOST_PLACES { k } else { 0 };
        let mut batch = ListBatch::with_capacity(queries.len() * listed);
        let mut places = vec![[Lanes::<T, S>::splat(isa, T::FAR); 2]; listed + 1];
        for queries in queries.chunks(Lanes::<T, S>::LANES) {
            let mut radii = gather(isa, queries, |query| radius.of(query_rows[query]));
            let mut undecided = (1 << queries.len()) - 1;
            if listed > 0 {
                let mut beyond = radii;
                beyond.lanes_mut().iter_mut().for_each(|r| *r = r.next_up().smaller(T::FAR));
                fill_sorted_lists(isa, tree, queries, beyond, &mut places);
                let (last, spare) = (places[k - 1][0], places[k][0]);
                let tied = undecided & last.same(spare) & last.below(beyond);
                for lane in set_bits(undecided & !tied) {
                    let list = places[..k].iter().map_while(|[distances, points]| {
                        let row = *rows.get(points.lanes()[lane].to_id() as usize)?;
                        Some(Neighbour { distance: distances.lanes()[lane], row })
                    });
                    batch.push(query_rows[queries[lane] as usize], list);
                }
                (undecided, radii) = (tied, last);
            }
            if undecided != 0 {
                let mut visitor = HeapVisitor::<T, S> {
                    rows,
                    memory,
                    own: own_points(isa, tree, queries),
                    heaps: radii.lanes().iter().map(|&r| NeighbourHeap::new(k, r)).collect(),
                    limits: Vector::splat(isa, T::from_f64(-1.0)),
                };
                for lane in set_bits(undecided) {
                    visitor.limits.lanes_mut()[lane] = radii.lanes()[lane];
                }
                walk(isa, tree, queries, &mut visitor);
                for lane in set_bits(undecided) {
                    batch.push(query_rows[queries[lane] as usize], visitor.heaps[lane].take());
                }
            }
        }
        batch
    }
}

/// The point that each query is, or [`NONE`].
#[inline(always)]
fn own_points<T: Scalar, S: Isa>(isa: S, tree: KdTreeSearch<T>, queries: &[u32]) -> Lanes<T, S> {
    let are_new = tree.new_queries.is_some();
    gather(isa, queries, |query| T::from_id(if are_new { NONE } else { query as u32 }))
}

/// Gives each lane its nearest other points below its limit, as pairs of distances and points.
/// Unused places hold the limit and [`NONE`].
#[inline(always)]
fn fill_sorted_lists<T: Scalar, S: Isa>(
    isa: S,
    tree: KdTreeSearch<T>,
    queries: &[u32],
    limits: Lanes<T, S>,
    places: &mut [[Lanes<T, S>; 2]],
) {
    places.fill([limits, Vector::splat(isa, T::from_id(NONE))]);
    let own = own_points(isa, tree, queries);
    walk(isa, tree, queries, &mut SortedListVisitor::<T, S> { isa, own, places, limits });
}

struct SortedListVisitor<'a, T: Scalar, S: Isa> {
    isa: S,
    own: Lanes<T, S>,
    places: &'a mut [[Lanes<T, S>; 2]],
    /// The distances in the last place.
    limits: Lanes<T, S>,
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for SortedListVisitor<'_, T, S> {
    #[inline(always)]
    fn wants(&mut self, _: usize, gap: Lanes<T, S>) -> u32 {
        gap.below(self.limits)
    }

    #[inline(always)]
    fn wants_point(&mut self, _: usize, distance: Lanes<T, S>) -> u32 {
        distance.below(self.limits)
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        let point = Lanes::<T, S>::splat(self.isa, T::from_id(point as u32));
        let distance = point.if_same(self.own, Vector::splat(self.isa, T::FAR), distance);
        // A place that the new distance is below takes it, or what the place before gives up.
        let mut incoming = [distance, point];
        for place in self.places.iter_mut() {
            let [kept, kept_point] = *place;
            self.limits = kept.min(incoming[0]);
            *place = [self.limits, distance.if_below(kept, incoming[1], kept_point)];
            incoming = [kept.max(distance), distance.if_below(kept, kept_point, point)];
        }
    }
}

struct HeapVisitor<'a, T: Scalar, S: Isa> {
    rows: &'a [u32],
    memory: &'a ListMemory,
    own: Lanes<T, S>,
    heaps: Vec<NeighbourHeap<T>>,
    /// Those of the heaps, and below zero in a lane that wants nothing.
    limits: Lanes<T, S>,
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for HeapVisitor<'_, T, S> {
    #[inline(always)]
    fn wants(&mut self, _: usize, gap: Lanes<T, S>) -> u32 {
        gap.at_most(self.limits)
    }

    #[inline(always)]
    fn wants_point(&mut self, _: usize, distance: Lanes<T, S>) -> u32 {
        distance.at_most(self.limits)
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        for lane in set_bits(distance.at_most(self.limits)) {
            if self.own.lanes()[lane].to_id() != point as u32 {
                let neighbour =
                    Neighbour { distance: distance.lanes()[lane], row: self.rows[point] };
                self.heaps[lane].offer(neighbour, self.memory);
                self.limits.lanes_mut()[lane] = self.heaps[lane].limit;
            }
        }
    }
}
