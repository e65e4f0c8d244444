//! Searching the groups in which a block's rows are active.
//!
//! The f32 filter finds a group's two likeliest centres. If it discards the second, the one distance
//! to the first decides, and otherwise the one distance to them all. The 8-bit filter discards
//! fewer, so each centre that it leaves is measured, unless they are many.

use spanwood_core::{NONE, Real};

use super::assign::{Filter, Pass};
use super::bounds::Block;
use super::byte_filter::CentreBounds;
use super::lanes::{Top2, retain_branchless};
use super::panel::Panel;
use super::rounding::{BoundRounding, sqrt_down};
use crate::distance::distance;
use crate::neighbours::brute::Tile;
use crate::packet::Packet;
use crate::simd::{Isa, Lanes, Scalar, TILE, Vector};

/// A row's distance to its own centre.
#[derive(Clone, Copy)]
struct OwnDistance<T> {
    squared: T,
    threshold: f32,
}

/// A block of rows, during a pass.
pub struct BlockSearch<'a, T, S, const CENTRES: usize> {
    isa: S,
    pass: &'a Pass<'a, T, CENTRES>,
    block: Block<'a>,
    // Copies of what the loops over rows read, which they would otherwise load again after each store.
    round: BoundRounding<'a, T>,
    rows: &'a [T],
    centres: &'a [T],
    stride: usize,
    /// Known only for the active rows.
    owns: Vec<OwnDistance<T>>,
    changed: bool,
}

impl<'a, T: Scalar, S: Isa, const CENTRES: usize> BlockSearch<'a, T, S, CENTRES> {
    #[inline(always)]
    pub fn new(isa: S, pass: &'a Pass<'a, T, CENTRES>, block: Block<'a>) -> Self {
        let (stride, centres) = (pass.steps.table.stride, &pass.steps.centres[..]);
        let rows = &pass.steps.table.coordinates[block.first * stride..];
        let owns =
            vec![OwnDistance { squared: T::FAR, threshold: f32::INFINITY }; block.labels.len()];
        Self { isa, pass, round: pass.round, block, rows, centres, stride, owns, changed: false }
    }

    /// Returns whether any label changed.
    #[inline(always)]
    pub fn run(mut self) -> bool {
        let (isa, pass, steps) = (self.isa, self.pass, self.pass.steps);
        let (mut active, mut ambiguous) = (Vec::with_capacity(self.owns.len()), Vec::new());
        self.block.apply_drifts(isa, &pass.drifts, &pass.max_drifts, &mut active);
        for &place in &active {
            let (place, label) = (place as usize, self.block.labels[place as usize]);
            if label != NONE {
                self.tighten_upper(place, self.distance(place, label));
            }
        }

        let mut panel = Panel::new(isa, steps.table);
        let (mut tile, mut bounds, mut listed) =
            (Tile::default(), CentreBounds::default(), Vec::new());
        for (group, (filter, separations)) in pass.filters.iter().zip(&pass.separations).enumerate()
        {
            self.block.list_active(isa, group, &mut active);
            retain_branchless(
                &mut active,
                #[inline(always)]
                |place| self.block.is_still_active(group, place, separations),
            );
            ambiguous.clear();
            match filter {
                Filter::Floats(centre_panels) => {
                    for places in active.chunks(Panel::<T, S>::ROWS) {
                        panel.fill(self.rows, &steps.groups.frames[group], places);
                        let tops = panel.search(centre_panels);
                        for (places, top) in places.chunks(Panel::<T, S>::ROWS / 2).zip(&tops) {
                            self.filter(group, places, top, &mut ambiguous);
                        }
                    }
                }
                Filter::Bytes(panels) => {
                    for places in active.chunks(TILE) {
                        let rows = places.iter().map(|&place| self.row(place as usize));
                        panels.multiply(isa, rows, &mut tile, |_| ());
                        for (row, &place) in places.iter().enumerate() {
                            bounds.read(isa, panels, &tile, row);
                            if !self.verify(group, place as usize, &mut bounds, &mut listed) {
                                ambiguous.push(place);
                            }
                        }
                    }
                }
            }
            for places in ambiguous.chunks(Lanes::<T, S>::LANES) {
                panel.packet.fill(self.rows, places);
                self.search_exactly(group, places, &panel.packet);
            }
        }
        self.changed
    }

    /// Applies the f32 filter's result for a group, and adds the ambiguous rows to `rest`.
    #[inline(always)]
    fn filter(&mut self, group: usize, places: &[u32], top: &Top2<f32, S>, rest: &mut Vec<u32>) {
        for (lane, &place) in places.iter().enumerate() {
            let place = place as usize;
            let mut other = top.least_except(lane, self.block.labels[place]);
            if other <= self.owns[place].threshold {
                let centre = top.centre(lane);
                self.offer(place, centre, self.distance(place, centre));
                other = top.least_except(lane, self.block.labels[place]);
                if other <= self.owns[place].threshold {
                    rest.push(place as u32);
                }
            }
            *self.block.lower(group, place) = sqrt_down(other);
        }
    }

    /// Measures the centres of a group that a row's bounds leave, the likeliest first. It gives up,
    /// and returns false, if they are many.
    #[inline(always)]
    fn verify(
        &mut self,
        group: usize,
        place: usize,
        bounds: &mut CentreBounds,
        listed: &mut Vec<u32>,
    ) -> bool {
        let (isa, groups) = (self.isa, &self.pass.steps.groups);
        if let Some(own) = groups.place_in(group, self.block.labels[place]) {
            bounds.remove(own);
        }
        let (members, mut least) = (&groups.members[group], bounds.least(isa));
        *self.block.lower(group, place) = f32::INFINITY;
        for is_first in [true, false] {
            let threshold = self.owns[place].threshold;
            if least > threshold {
                break;
            }
            bounds.list_within(isa, if is_first { least } else { threshold }, listed);
            if listed.len() > members.len() / 2 {
                return false;
            }
            for &at in &*listed {
                let centre = members[at as usize];
                bounds.remove(at as usize);
                let squared = self.distance(place, centre);
                self.offer(place, centre, squared);
                if self.block.labels[place] != centre {
                    let lower = self.block.lower(group, place);
                    *lower = self.round.lower(squared).smaller(*lower);
                }
            }
            least = bounds.least(isa);
        }
        let lower = self.block.lower(group, place);
        *lower = sqrt_down(least).smaller(*lower);
        true
    }

    /// Searches a group by the one distance alone.
    #[inline(always)]
    fn search_exactly(&mut self, group: usize, places: &[u32], packet: &Packet<T, S>) {
        let (steps, mut top) = (self.pass.steps, Top2::<T, S>::new(self.isa, T::FAR));
        for &centre in &steps.groups.members[group] {
            top.insert(self.isa, centre, packet.distances(steps.centre(centre)));
        }
        for (lane, &place) in places.iter().enumerate() {
            let place = place as usize;
            self.offer(place, top.centre(lane), top.first.lanes()[lane]);
            let other = top.least_except(lane, self.block.labels[place]);
            *self.block.lower(group, place) = self.round.lower(other);
        }
    }

    /// Gives a row this centre if it is nearer than its own, or as near and earlier.
    #[inline(always)]
    fn offer(&mut self, place: usize, centre: u32, squared: T) {
        let (label, own) = (self.block.labels[place], self.owns[place].squared);
        if (squared, centre) < (own, label) {
            if label != NONE {
                let group = usize::from(self.pass.steps.groups.of[label as usize]);
                let lower = self.block.lower(group, place);
                *lower = self.round.lower(own).smaller(*lower);
            }
            (self.block.labels[place], self.changed) = (centre, true);
            self.tighten_upper(place, squared);
        }
    }

    /// Tightens a row's upper bound, given the squared distance to its own centre.
    #[inline(always)]
    fn tighten_upper(&mut self, place: usize, squared: T) {
        let threshold = self.round.threshold(squared);
        self.owns[place] = OwnDistance { squared, threshold };
        self.block.upper[place] = self.round.upper(threshold);
    }

    #[inline(always)]
    fn distance(&self, place: usize, centre: u32) -> T {
        let centre = &self.centres[centre as usize * self.stride..][..self.stride];
        distance(self.isa, self.row(place), centre)
    }

    #[inline(always)]
    fn row(&self, place: usize) -> &'a [T] {
        &self.rows[place * self.stride..][..self.stride]
    }
}
