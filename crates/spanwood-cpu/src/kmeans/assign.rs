//! Giving each row its nearest centre.
//!
//! A row searches only the groups that its bounds leave in doubt. The filter finds a group's two
//! likeliest centres. If it discards the second, the one distance to the first decides, and otherwise
//! the one distance to them all.

use rayon::prelude::*;
use spanwood_core::{NONE, Real, Result, Span};

use super::Means;
use super::bounds::{Block, Bounds};
use super::packet::{Packet, Podium, keep};
use super::panel::{Panel, Tile};
use super::ruler::{Ruler, root};
use crate::distance::distance;
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, within};

/// The rows for each centre that repay measuring the gaps between the centres.
const CROWD: usize = 64;

/// One pass over the rows. It gives whether any label changed.
pub struct Assign<'a, T> {
    pub means: &'a Means<'a, T>,
    pub bounds: &'a mut Bounds,
    pub span: Span<'a>,
}

impl<T: Scalar> Kernel for Assign<'_, T> {
    type Output = Result<bool>;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Result<bool> {
        if const { S::REGISTER_COUNT >= 32 } {
            self.pass::<S, 12>(isa)
        } else {
            self.pass::<S, 6>(isa)
        }
    }
}

impl<T: Scalar> Assign<'_, T> {
    #[inline(always)]
    fn pass<S: Isa, const CENTRES: usize>(self, isa: S) -> Result<bool> {
        let (means, counter) = (self.means, self.span.counter(self.means.table.rows()));
        let pass = &Pass::<T, CENTRES>::new(isa, means);
        let changes = self.bounds.blocks().map(|block| {
            let rows = block.labels.len();
            let changed = within(
                isa,
                #[inline(always)]
                || Search::new(isa, pass, block).run(),
            );
            counter.advance(rows).map(|()| changed)
        });
        changes.try_reduce(|| false, |a, b| Ok(a || b))
    }
}

/// What a pass knows of the centres.
struct Pass<'a, T, const CENTRES: usize> {
    means: &'a Means<'a, T>,
    ruler: Ruler<'a, T>,
    /// Each group's centres.
    tiles: Vec<Vec<Tile<CENTRES>>>,
    /// How far each centre has moved, and the farthest of each group.
    drifts: Vec<f32>,
    farthest: Vec<f32>,
    /// For each group, a bound below each centre's distance to the group's others. It may be empty.
    gaps: Vec<Vec<f32>>,
}

impl<'a, T: Scalar, const CENTRES: usize> Pass<'a, T, CENTRES> {
    #[inline(always)]
    fn new<S: Isa>(isa: S, means: &'a Means<'a, T>) -> Self {
        let (ruler, groups) = (Ruler::new(&means.frame), &means.groups);
        let drifts: Vec<f32> =
            means.moves.iter().map(|&moved| ruler.above(ruler.threshold(moved))).collect();
        let members = |group: usize| &groups.order[groups.places[group].clone()];
        let farthest =
            |group| members(group).iter().fold(0.0, |most, &at| drifts[at as usize].max(most));
        let farthest = (0..groups.places.len()).map(farthest).collect();
        let crowded = means.table.rows() >= CROWD * drifts.len();
        let everyone: Vec<u32> = (0..if crowded { drifts.len() as u32 } else { 0 }).collect();
        let each = (0..groups.places.len()).into_par_iter().map(|group| {
            let tile = |centres| Tile::new(&means.frame, &means.centres, centres);
            let tiles: Vec<_> = members(group).chunks(CENTRES).map(tile).collect();
            let gaps = within(
                isa,
                #[inline(always)]
                || gaps(isa, means, &everyone, &tiles),
            );
            (tiles, gaps)
        });
        let (tiles, gaps) = each.collect::<Vec<_>>().into_iter().unzip();
        Self { means, ruler, tiles, drifts, farthest, gaps }
    }
}

/// A bound below the distance from each of these centres to the others in some tiles.
#[inline(always)]
fn gaps<T: Scalar, S: Isa, const CENTRES: usize>(
    isa: S,
    means: &Means<T>,
    centres: &[u32],
    tiles: &[Tile<CENTRES>],
) -> Vec<f32> {
    let (mut panel, mut gaps) = (Panel::new(isa, means.table), Vec::new());
    for centres in centres.chunks(Panel::<T, S>::ROWS) {
        panel.fill(&means.centres, &means.frame, centres);
        let podiums = panel.search(tiles);
        for (centres, podium) in centres.chunks(Panel::<T, S>::ROWS / 2).zip(&podiums) {
            for (lane, &centre) in centres.iter().enumerate() {
                gaps.push(root(podium.besides(lane, centre)));
            }
        }
    }
    gaps
}

/// A row's distance to its own centre.
#[derive(Clone, Copy)]
struct Own<T> {
    squared: T,
    threshold: f32,
}

/// A block of rows, during a pass.
struct Search<'a, T, S, const CENTRES: usize> {
    isa: S,
    pass: &'a Pass<'a, T, CENTRES>,
    ruler: Ruler<'a, T>,
    block: Block<'a>,
    rows: &'a [T],
    centres: &'a [T],
    stride: usize,
    /// Known only for the rows that doubt a group.
    owns: Vec<Own<T>>,
    changed: bool,
}

impl<'a, T: Scalar, S: Isa, const CENTRES: usize> Search<'a, T, S, CENTRES> {
    #[inline(always)]
    fn new(isa: S, pass: &'a Pass<'a, T, CENTRES>, block: Block<'a>) -> Self {
        let (stride, centres) = (pass.means.table.stride, &pass.means.centres[..]);
        let rows = &pass.means.table.coordinates[block.first * stride..];
        let owns = vec![Own { squared: T::FAR, threshold: f32::INFINITY }; block.labels.len()];
        Self { isa, pass, ruler: pass.ruler, block, rows, centres, stride, owns, changed: false }
    }

    /// Returns whether any label changed.
    #[inline(always)]
    fn run(mut self) -> bool {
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
        for (group, (tiles, gaps)) in pass.tiles.iter().zip(&pass.gaps).enumerate() {
            self.block.doubters(isa, group, &mut doubters);
            keep(
                &mut doubters,
                #[inline(always)]
                |place| self.block.still_doubts(group, place, gaps),
            );
            close.clear();
            for places in doubters.chunks(Panel::<T, S>::ROWS) {
                panel.fill(self.rows, &means.frame, places);
                let podiums = panel.search(tiles);
                for (places, podium) in places.chunks(Panel::<T, S>::ROWS / 2).zip(&podiums) {
                    self.sift(group, places, podium, &mut close);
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
    fn sift(
        &mut self,
        group: usize,
        places: &[u32],
        podium: &Podium<f32, S>,
        close: &mut Vec<u32>,
    ) {
        for (lane, &place) in places.iter().enumerate() {
            let place = place as usize;
            let mut rival = podium.besides(lane, self.block.labels[place]);
            if rival <= self.owns[place].threshold {
                let centre = podium.centre(lane);
                self.offer(place, centre, self.distance(place, centre));
                rival = podium.besides(lane, self.block.labels[place]);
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
        let (means, mut podium) = (self.pass.means, Podium::<T, S>::new(self.isa, T::FAR));
        for &centre in &means.groups.order[means.groups.places[group].clone()] {
            podium.enter(self.isa, centre, packet.distances(means.centre(centre)));
        }
        for (lane, &place) in places.iter().enumerate() {
            let place = place as usize;
            self.offer(place, podium.centre(lane), podium.first.lanes()[lane]);
            let rival = podium.besides(lane, self.block.labels[place]);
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
