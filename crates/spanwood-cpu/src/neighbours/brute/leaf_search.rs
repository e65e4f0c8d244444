//! The pairs between some rows and the points of one leaf.

use spanwood_core::{CHAIN, NONE, Real};

use super::filter::{Panels, RowBounds, Tile};
use super::framing::Floats;
use super::group_bounds::{GroupBounds, GroupColumn};
use super::partition::Leaf;
use super::sweep::Sweep;
use crate::distance::{distance_by, long_distance, with_norm};
use crate::packet::Packet;
use crate::simd::{
    Isa, Lanes, PANEL, PanelValues, Scalar, TILE, Vector, gather, prefetch, set_bits,
};

/// With fewer rows than this, measuring every pair costs less than making the panels.
const FILTERED: usize = 4;

/// A row that meets a leaf.
#[derive(Clone, Copy)]
pub struct Visit {
    pub place: u32,
    /// The leaf that it is in.
    pub leaf: u32,
    /// Whether it is offered to the leaf's points too.
    pub is_mutual: bool,
}

/// The leaf's points are known here by their lanes, which count on through the panels.
pub struct LeafSearch<'a, T, S> {
    isa: S,
    sweep: &'a Sweep<'a, T>,
    leaf: &'a Leaf<T>,
    number: usize,
    points: &'a [u32],
    /// For each lane: its component as an id, and its threshold when that was last read.
    components: Vec<PanelValues<f32>>,
    thresholds: Vec<PanelValues<f32>>,
    /// Each lane's least bound to the mutual rows, since that was last noted.
    least: Vec<PanelValues<f32>>,
    /// For each panel, the lanes whose bounds from the present row are within a threshold.
    masks: Vec<u32>,
    /// The panels in which the present row has candidates.
    hits: Vec<Hit>,
}

/// A row's candidates in one panel.
#[derive(Clone, Copy)]
struct Hit {
    /// They are infinite where the pair is of one component.
    bounds: [f32; PANEL],
    panel: usize,
    mask: u32,
}

impl Hit {
    /// The candidates whose bounds are at most a threshold.
    #[inline(always)]
    fn within<S: Isa>(&self, isa: S, threshold: f32) -> u32 {
        let mut mask = 0;
        for lane in vectors::<S>() {
            let bounds = Floats::<S>::load(isa, &self.bounds[lane..]);
            mask |= bounds.at_most(Vector::splat(isa, threshold)) << lane;
        }
        mask & self.mask
    }
}

/// The first lane of each vector of a panel.
#[inline(always)]
fn vectors<S: Isa>() -> impl Iterator<Item = usize> {
    (0..PANEL / Floats::<S>::LANES).map(|vector| vector * Floats::<S>::LANES)
}

impl<'a, T: Scalar, S: Isa> LeafSearch<'a, T, S> {
    #[inline(always)]
    pub fn new(isa: S, sweep: &'a Sweep<'a, T>, number: usize) -> Self {
        let leaf = &sweep.search.partition.leaves[number];
        let panels = leaf.places.len().div_ceil(PANEL);
        let [mut components, mut thresholds, least] =
            [f32::from_id(0), f32::NEG_INFINITY, f32::INFINITY]
                .map(|value| vec![PanelValues([value; PANEL]); panels]);
        if !sweep.components.is_empty() {
            for (lane, place) in leaf.places.clone().enumerate() {
                components[lane / PANEL].0[lane % PANEL] = f32::from_id(sweep.components[place]);
                thresholds[lane / PANEL].0[lane % PANEL] = sweep.threshold(place);
            }
        }
        let points = &sweep.search.partition.order[leaf.places.clone()];
        let (masks, hits) = (vec![0; panels], Vec::new());
        Self { isa, sweep, leaf, number, points, components, thresholds, least, masks, hits }
    }

    #[inline(always)]
    pub fn run(mut self, visits: &[Visit], noted: Option<&GroupBounds>) {
        let (isa, sweep, search) = (self.isa, self.sweep, self.sweep.search);
        if visits.len() < FILTERED && noted.is_none() {
            for lane in 0..self.points.len() {
                for &visit in visits {
                    if self.is_outside(visit, lane) {
                        self.offer(visit, lane, self.distance(visit, lane));
                    }
                }
            }
            return;
        }
        let points = (&search.points.coordinates[..], self.points);
        let panels = Panels::new(isa, search.instructions, search.norm, &self.leaf.frame, points);
        let (mut tile, mut unresolved) = (Tile::default(), Vec::new());
        let (each, own) = (TILE.div_ceil(self.thresholds.len()), noted.map(|n| n.to(self.number)));
        for (number, tiled) in visits.chunks(TILE).enumerate() {
            let next = visits.iter().skip((number + 1) * TILE).take(TILE);
            let fetch = |panel: usize| {
                let part = next.clone().skip(panel * each).take(each);
                part.for_each(|visit| prefetch(sweep.row(visit.place as usize)));
            };
            let rows = tiled.iter().map(|visit| sweep.row(visit.place as usize));
            panels.multiply(isa, rows, &mut tile, fetch);
            for (row, &visit) in tiled.iter().enumerate() {
                let (count, least) = self.find_candidates(visit, &panels.bounds(isa, &tile, row));
                if let Some((noted, own)) = noted.zip(own) {
                    own.note(visit.place as usize, least.least());
                    let next = visits.get(number * TILE + row + 1);
                    if visit.is_mutual && next.is_none_or(|next| next.leaf != visit.leaf) {
                        self.note_lanes(noted.to(visit.leaf as usize));
                    }
                }
                if count > 0 && !self.verify(visit, count) {
                    unresolved.push(visit);
                }
            }
        }
        if !unresolved.is_empty() {
            self.measure_all(&unresolved);
        }
    }

    #[inline(always)]
    fn note_lanes(&mut self, column: GroupColumn) {
        for (place, least) in
            self.leaf.places.clone().zip(self.least.iter_mut().flat_map(|panel| &mut panel.0))
        {
            column.note(place, std::mem::replace(least, f32::INFINITY));
        }
    }

    /// Finds the points of other components whose bounds are within a threshold that applies.
    /// Returns how many they are, and lanes that hold the least of all the row's bounds.
    #[inline(always)]
    fn find_candidates(&mut self, visit: Visit, bounds: &RowBounds<S>) -> (usize, Floats<S>) {
        let (isa, component) = (self.isa, Vector::splat(self.isa, self.component(visit)));
        // Spare lanes have infinite bounds, which no finite threshold lets through.
        let own =
            Floats::<S>::splat(isa, self.sweep.threshold(visit.place as usize).smaller(f32::MAX));
        let far = Floats::<S>::splat(isa, f32::MAX);
        let (mut count, mut least) = (0, Floats::<S>::splat(isa, f32::INFINITY));
        // This loop makes no call, so its vectors stay in registers.
        let panels = self.thresholds.iter().zip(&mut self.least).zip(&mut self.masks);
        for (panel, ((thresholds, theirs), mask)) in panels.enumerate() {
            let mut within = 0;
            for lane in vectors::<S>() {
                let (bound, mut either) = (bounds.vector(panel, lane), own);
                least = least.min(bound);
                if visit.is_mutual {
                    either = own.max(Vector::load(isa, &thresholds.0[lane..])).min(far);
                    let lower = bound.min(Vector::load(isa, &theirs.0[lane..]));
                    theirs.0[lane..][..Floats::<S>::LANES].copy_from_slice(lower.lanes());
                }
                within |= bound.at_most(either) << lane;
            }
            *mask = within;
        }
        self.hits.clear();
        if self.masks.iter().fold(0, |any, mask| any | mask) == 0 {
            return (0, least);
        }
        for (panel, &mask) in self.masks.iter().enumerate().filter(|(_, mask)| **mask != 0) {
            let mut hit = Hit { bounds: [0.0; PANEL], panel, mask };
            for lane in vectors::<S>() {
                let components = Floats::<S>::load(isa, &self.components[panel].0[lane..]);
                let infinity = Vector::splat(isa, f32::INFINITY);
                let kept = components.if_same(component, infinity, bounds.vector(panel, lane));
                hit.bounds[lane..][..Floats::<S>::LANES].copy_from_slice(kept.lanes());
                hit.mask &= !(components.same(component) << lane);
            }
            count += hit.mask.count_ones() as usize;
            self.hits.push(hit);
        }
        (count, least)
    }

    /// Measures and offers a row's candidates, unless the filter cannot tell many of them apart.
    #[inline(always)]
    fn verify(&mut self, visit: Visit, count: usize) -> bool {
        let (many, kept) = (self.points.len().max(4 * PANEL) / 4, self.sweep.kept);
        let mut likely = None;
        if count > many || count / 2 > kept.max(4) {
            let [least, most] = self.range();
            if count > many && self.sweep.search.points.stride > CHAIN {
                let mut likeliest = 0;
                for hit in &self.hits {
                    let lane = set_bits(hit.within(self.isa, least)).next();
                    likeliest = lane.map_or(likeliest, |lane| hit.panel * PANEL + lane);
                }
                let distance = self.distance(visit, likeliest).to_f64();
                if self.count(self.sweep.threshold_of(distance)) > many {
                    return false;
                }
            }
            likely = (count / 2 > kept).then_some([least, most]);
        }
        // The likeliest go first, and then the threshold that they leave rules out most others.
        let first = likely.map(
            #[inline(always)]
            |range| self.bisect(range, kept.max(1)),
        );
        for most in first.into_iter().chain([f32::MAX]) {
            for at in 0..self.hits.len() {
                let own = self.sweep.threshold(visit.place as usize);
                let hit = &mut self.hits[at];
                let mask =
                    hit.within(self.isa, if visit.is_mutual { most } else { own.smaller(most) });
                hit.mask &= !mask;
                let panel = hit.panel;
                for lane in set_bits(mask) {
                    let (bound, lane) = (self.hits[at].bounds[lane], panel * PANEL + lane);
                    let mut threshold = self.sweep.threshold(visit.place as usize);
                    if visit.is_mutual {
                        let theirs = self.sweep.threshold(self.leaf.places.start + lane);
                        self.thresholds[lane / PANEL].0[lane % PANEL] = theirs;
                        threshold = threshold.larger(theirs);
                    }
                    if bound <= threshold {
                        self.offer(visit, lane, self.distance(visit, lane));
                    }
                }
            }
        }
        true
    }

    /// The least and the greatest finite bound in the panels that have candidates.
    #[inline(always)]
    fn range(&self) -> [f32; 2] {
        let (isa, far) = (self.isa, Floats::<S>::splat(self.isa, f32::MAX));
        let zero = Floats::<S>::splat(isa, 0.0);
        let (mut least, mut most) = (far, zero);
        for hit in &self.hits {
            for lane in vectors::<S>() {
                let bounds = Floats::<S>::load(isa, &hit.bounds[lane..]);
                (least, most) = (least.min(bounds), most.max(bounds.if_below(far, bounds, zero)));
            }
        }
        [least.least(), most.largest()]
    }

    /// The candidates whose bounds are at most a threshold.
    #[inline(always)]
    fn count(&self, threshold: f32) -> usize {
        let mut count = 0;
        for hit in &self.hits {
            count += hit.within(self.isa, threshold).count_ones() as usize;
        }
        count
    }

    /// A threshold in a range that a few more than `wanted` candidates are within.
    #[inline(always)]
    fn bisect(&self, [mut low, mut high]: [f32; 2], wanted: usize) -> f32 {
        for _ in 0..12 {
            let middle = low.midpoint(high);
            match self.count(middle) {
                count if count < wanted => low = middle,
                count if count > wanted + wanted / 4 => high = middle,
                _ => return middle,
            }
        }
        high
    }

    /// Measures every pair of these rows, with a row in each lane.
    #[inline(always)]
    fn measure_all(&mut self, visits: &[Visit]) {
        let (isa, sweep, search) = (self.isa, self.sweep, self.sweep.search);
        let (stride, norm) = (search.points.stride, search.norm);
        let mut packet = Packet::<T, S>::new(isa, stride);
        for visits in visits.chunks(Lanes::<T, S>::LANES) {
            let places = Vec::from_iter(visits.iter().map(|visit| visit.place));
            let rows = Vec::from_iter(places.iter().map(|&place| sweep.order[place as usize]));
            packet.fill(&sweep.table.coordinates, &rows);
            let limit = |place: usize| T::from_f64(sweep.limit(place));
            let mut limits = gather(isa, &places, limit);
            let mutual =
                visits.iter().rfold(0, |bits, visit| bits << 1 | u32::from(visit.is_mutual));
            for (lane, &point) in self.points.iter().enumerate() {
                let (columns, point) =
                    (&packet.columns[..stride], search.points.point(point as usize));
                let distances = with_norm!(norm => long_distance(isa, norm, columns, point));
                let mut mask = distances.at_most(limits) & ((1 << visits.len()) - 1);
                if mutual != 0 {
                    let theirs = Vector::splat(isa, limit(self.leaf.places.start + lane));
                    mask |= distances.at_most(theirs) & mutual;
                }
                for row in set_bits(mask) {
                    if self.is_outside(visits[row], lane) {
                        self.offer(visits[row], lane, distances.lanes()[row]);
                        limits.lanes_mut()[row] = limit(places[row] as usize);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn component(&self, visit: Visit) -> f32 {
        f32::from_id(self.sweep.components.get(visit.place as usize).copied().unwrap_or(NONE))
    }

    #[inline(always)]
    fn is_outside(&self, visit: Visit, lane: usize) -> bool {
        self.components[lane / PANEL].0[lane % PANEL].to_id() != self.component(visit).to_id()
    }

    #[inline(always)]
    fn distance(&self, visit: Visit, lane: usize) -> T {
        let (search, row) = (self.sweep.search, self.sweep.row(visit.place as usize));
        let (norm, point) = (search.norm, search.points.point(self.points[lane] as usize));
        with_norm!(norm => distance_by(self.isa, norm, row, point))
    }

    /// Offers a pair to the ends that may want it.
    #[inline(always)]
    fn offer(&self, visit: Visit, lane: usize, distance: T) {
        let (sweep, place) = (self.sweep, visit.place as usize);
        sweep.offer(place, self.points[lane], distance);
        if visit.is_mutual {
            sweep.offer(self.leaf.places.start + lane, sweep.order[place], distance);
        }
    }
}
