//! Giving each row its nearest centre.
//!
//! A row searches only the groups that its bounds leave in doubt. The filter finds a group's two
//! likeliest centres. If it discards the second, the one distance to the first decides, and otherwise
//! the one distance to them all.

use rayon::prelude::*;
use spanwood_core::{NONE, Result, Span};

use super::Means;
use super::bounds::{Bounds, Ruler};
use super::packet::{Packet, Podium, select};
use super::panel::{Panel, Tile};
use crate::distance::distance;
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, within};

/// The bytes of the rows that search together. They are read for each group, so they fit in cache.
const CACHED: usize = 1 << 18;
/// The fewest rows that do, and the most. Too few leave lanes empty.
const TOGETHER: [usize; 2] = [256, 2048];

/// One pass over the rows. It gives whether any label changed.
pub struct Assign<'a, T> {
    pub means: &'a Means<'a, T>,
    pub bounds: &'a mut [Bounds],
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
        let (means, counter) = (self.means, self.span.counter(self.bounds.len()));
        let (table, ruler) = (means.table, &Ruler::new(&means.frame, &means.groups, &means.moves));
        let mut tiles = Vec::new();
        for centres in means.groups.order.chunks(CENTRES) {
            tiles.push(Tile::<CENTRES>::new(&means.frame, &means.centres, centres));
        }
        let size = (CACHED / size_of_val(table.row(0)))
            .min(table.rows().div_ceil(2 * rayon::current_num_threads()))
            .clamp(TOGETHER[0], TOGETHER[1]);
        let changes = self.bounds.par_chunks_mut(size).enumerate().map(|(piece, bounds)| {
            let (first, rows) = (piece * size, bounds.len());
            let owns = vec![Own { squared: T::FAR, threshold: f32::INFINITY }; rows];
            let piece = Piece { isa, means, ruler, first, bounds, owns, changed: false };
            let changed = within(
                isa,
                #[inline(always)]
                || piece.assign(&tiles),
            );
            counter.advance(rows).map(|()| changed)
        });
        changes.try_reduce(|| false, |a, b| Ok(a || b))
    }
}

/// A row's distance to its own centre.
#[derive(Clone, Copy)]
struct Own<T> {
    squared: T,
    threshold: f32,
}

/// Consecutive rows, during a pass.
struct Piece<'a, T, S> {
    isa: S,
    means: &'a Means<'a, T>,
    ruler: &'a Ruler<'a, T>,
    first: usize,
    bounds: &'a mut [Bounds],
    /// Known only for the rows that search.
    owns: Vec<Own<T>>,
    changed: bool,
}

impl<T: Scalar, S: Isa> Piece<'_, T, S> {
    #[inline(always)]
    fn assign<const CENTRES: usize>(mut self, tiles: &[Tile<CENTRES>]) -> bool {
        let (means, first) = (self.means, self.first);
        let (mut seekers, mut waiting, mut close) = (Vec::new(), Vec::new(), Vec::new());
        select(
            &mut seekers,
            first as u32..(first + self.bounds.len()) as u32,
            #[inline(always)]
            |row| self.ruler.loosen(&mut self.bounds[row - first]),
        );
        for &row in &seekers {
            let (place, label) = (row as usize - first, self.bounds[row as usize - first].label);
            if label != NONE {
                self.settle(place, self.distance(place, label));
            }
        }

        let mut panel = Panel::new(self.isa, means.table.columns());
        let mut packet = Packet::new(self.isa, means.table);
        for (group, places) in means.groups.places.iter().enumerate() {
            select(&mut waiting, seekers.iter().copied(), |row| {
                self.bounds[row - first].doubts(group)
            });
            let tiles = &tiles[places.start / CENTRES..places.end.div_ceil(CENTRES)];
            close.clear();
            for rows in waiting.chunks(Panel::<S>::ROWS) {
                panel.fill(means.table, &means.frame, rows, &mut packet);
                let podiums = panel.search(tiles);
                for (rows, podium) in rows.chunks(Panel::<S>::ROWS / 2).zip(&podiums) {
                    self.sift(group, rows, podium, &mut close);
                }
            }
            for rows in close.chunks(Lanes::<T, S>::LANES) {
                packet.fill(means.table, rows);
                self.measure(group, rows, &packet);
            }
        }
        self.changed
    }

    /// Takes in what the filter found in a group, and notes the rows for which it is too close.
    #[inline(always)]
    fn sift(&mut self, group: usize, rows: &[u32], podium: &Podium<f32, S>, close: &mut Vec<u32>) {
        for (lane, &row) in rows.iter().enumerate() {
            let (place, (centre, first, second)) = (row as usize - self.first, podium.lane(lane));
            if (centre != self.bounds[place].label) & (first <= self.owns[place].threshold) {
                self.offer(place, centre, self.distance(place, centre));
            }
            if second <= self.owns[place].threshold {
                close.push(row);
            }
            let bounds = &mut self.bounds[place];
            let other = std::hint::select_unpredictable(centre == bounds.label, second, first);
            bounds.lower[group] = self.ruler.below_value(other);
        }
    }

    /// Searches a group by the one distance alone.
    #[inline(always)]
    fn measure(&mut self, group: usize, rows: &[u32], packet: &Packet<T, S>) {
        let (groups, mut podium) = (&self.means.groups, Podium::<T, S>::new(self.isa, T::FAR));
        for &centre in &groups.order[groups.places[group].clone()] {
            podium.enter(self.isa, centre, packet.distances(self.means.centre(centre)));
        }
        for (lane, &row) in rows.iter().enumerate() {
            let (place, (centre, first, second)) = (row as usize - self.first, podium.lane(lane));
            self.offer(place, centre, first);
            let bounds = &mut self.bounds[place];
            bounds.lower[group] =
                self.ruler.below(if centre == bounds.label { second } else { first });
        }
    }

    /// Gives a row this centre if it is nearer than its own, or as near and earlier.
    #[inline(always)]
    fn offer(&mut self, place: usize, centre: u32, squared: T) {
        let (bounds, own) = (&mut self.bounds[place], self.owns[place].squared);
        if (squared, centre) < (own, bounds.label) {
            if bounds.label != NONE {
                let group = usize::from(self.means.groups.of[bounds.label as usize]);
                bounds.lower[group] = bounds.lower[group].min(self.ruler.below(own));
            }
            (bounds.label, self.changed) = (centre, true);
            self.settle(place, squared);
        }
    }

    /// Notes a row's squared distance to its own centre.
    #[inline(always)]
    fn settle(&mut self, place: usize, squared: T) {
        let threshold = self.ruler.threshold(squared);
        self.owns[place] = Own { squared, threshold };
        self.bounds[place].upper = self.ruler.above(threshold);
    }

    #[inline(always)]
    fn distance(&self, place: usize, centre: u32) -> T {
        distance(self.isa, self.means.table.row(self.first + place), self.means.centre(centre))
    }
}
