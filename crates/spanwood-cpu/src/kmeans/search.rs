//! Searching the groups that a block of rows doubts.
//!
//! The filter finds a group's two likeliest centres. If it discards the second, the one distance to
//! the first decides, and otherwise the one distance to them all.

use spanwood_core::{NONE, Real};

use super::assign::Pass;
use super::bounds::Block;
use super::packet::{Packet, Top2, keep};
use super::panel::Panel;
use super::ruler::{BoundRounding, root};
use crate::distance::distance;
use crate::simd::{Isa, Lanes, Scalar, Vector};

/// A row's distance to its own centre.
#[derive(Clone, Copy)]
struct Own<T> {
    squared: T,
    threshold: f32,
}

/// A block of rows, during a pass.
pub struct BlockSearch<'a, T, S, const CENTRES: usize> {
    isa: S,
    pass: &'a Pass<'a, T, CENTRES>,
    block: Block<'a>,
    // Copies of what the loops over rows read, which they would otherwise load again after each store.
    ruler: BoundRounding<'a, T>,
    rows: &'a [T],
    centres: &'a [T],
    stride: usize,
    /// Known only for the rows that doubt a group.
    owns: Vec<Own<T>>,
    changed: bool,
}

impl<'a, T: Scalar, S: Isa, const CENTRES: usize> BlockSearch<'a, T, S, CENTRES> {
    #[inline(always)]
    pub fn new(isa: S, pass: &'a Pass<'a, T, CENTRES>, block: Block<'a>) -> Self {
        let (stride, centres) = (pass.means.table.stride, &pass.means.centres[..]);
        let rows = &pass.means.table.coordinates[block.first * stride..];
        let owns = vec![Own { squared: T::FAR, threshold: f32::INFINITY }; block.labels.len()];
        Self { isa, pass, ruler: pass.ruler, block, rows, centres, stride, owns, changed: false }
    }

    /// Returns whether any label changed.
    #[inline(always)]
    pub fn run(mut self) -> bool {
        let (isa, pass, means) = (self.isa, self.pass, self.pass.means);
        let (mut doubters, mut close) = (Vec::with_capacity(self.owns.len()), Vec::new());
        self.block.loosen(isa, &pass.drifts, &pass.farthest, &mut doubters);
        for &place in &doubters {
            let (place, label) = (place as usize, self.block.labels[place as usize]);
            if label != NONE {
                self.settle(place, self.distance(place, label));
            }
        }

        let mut panel = Panel::new(isa, means.table);
        for (group, (centre_panels, gaps)) in pass.centre_panels.iter().zip(&pass.gaps).enumerate()
        {
            self.block.doubters(isa, group, &mut doubters);
            keep(
                &mut doubters,
                #[inline(always)]
                |place| self.block.still_doubts(group, place, gaps),
            );
            close.clear();
            for places in doubters.chunks(Panel::<T, S>::ROWS) {
                panel.fill(self.rows, &means.frame, places);
                let tops = panel.search(centre_panels);
                for (places, top) in places.chunks(Panel::<T, S>::ROWS / 2).zip(&tops) {
                    self.sift(group, places, top, &mut close);
                }
            }
            for places in close.chunks(Lanes::<T, S>::LANES) {
                panel.packet.fill(self.rows, places);
                self.measure(group, places, &panel.packet);
            }
        }
        self.changed
    }

    /// Takes in what the filter found in a group, and notes the rows for which it is too close.
    #[inline(always)]
    fn sift(&mut self, group: usize, places: &[u32], top: &Top2<f32, S>, close: &mut Vec<u32>) {
        for (lane, &place) in places.iter().enumerate() {
            let place = place as usize;
            let mut rival = top.besides(lane, self.block.labels[place]);
            if rival <= self.owns[place].threshold {
                let centre = top.centre(lane);
                self.offer(place, centre, self.distance(place, centre));
                rival = top.besides(lane, self.block.labels[place]);
                if rival <= self.owns[place].threshold {
                    close.push(place as u32);
                }
            }
            *self.block.lower(group, place) = root(rival);
        }
    }

    /// Searches a group by the one distance alone.
    #[inline(always)]
    fn measure(&mut self, group: usize, places: &[u32], packet: &Packet<T, S>) {
        let (means, mut top) = (self.pass.means, Top2::<T, S>::new(self.isa, T::FAR));
        for &centre in &means.groups.members[group] {
            top.enter(self.isa, centre, packet.distances(means.centre(centre)));
        }
        for (lane, &place) in places.iter().enumerate() {
            let place = place as usize;
            self.offer(place, top.centre(lane), top.first.lanes()[lane]);
            let rival = top.besides(lane, self.block.labels[place]);
            *self.block.lower(group, place) = self.ruler.below(rival);
        }
    }

    /// Gives a row this centre if it is nearer than its own, or as near and earlier.
    #[inline(always)]
    fn offer(&mut self, place: usize, centre: u32, squared: T) {
        let (label, own) = (self.block.labels[place], self.owns[place].squared);
        if (squared, centre) < (own, label) {
            if label != NONE {
                let group = usize::from(self.pass.means.groups.of[label as usize]);
                let lower = self.block.lower(group, place);
                *lower = self.ruler.below(own).smaller(*lower);
            }
            (self.block.labels[place], self.changed) = (centre, true);
            self.settle(place, squared);
        }
    }

    /// Notes a row's squared distance to its own centre.
    #[inline(always)]
    fn settle(&mut self, place: usize, squared: T) {
        let threshold = self.ruler.threshold(squared);
        self.owns[place] = Own { squared, threshold };
        self.block.upper[place] = self.ruler.above(threshold);
    }

    #[inline(always)]
    fn distance(&self, place: usize, centre: u32) -> T {
        let centre = &self.centres[centre as usize * self.stride..][..self.stride];
        distance(self.isa, &self.rows[place * self.stride..][..self.stride], centre)
    }
}
