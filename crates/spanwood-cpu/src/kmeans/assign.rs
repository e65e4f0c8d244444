//! Giving each row its nearest centre.
//!
//! A row keeps a bound above its distance to its own centre, and one below its distance to the
//! others of each group, as in Yinyang k-means (Ding et al., ICML 2015). Only groups whose bound has
//! fallen to its own are searched. There the tiles' filter discards, and the one distance decides.
//!
//! The bounds are square roots of the filter's values, so the triangle inequality holds for them.

use rayon::prelude::*;
use spanwood_core::{CHAIN, NONE, Result, Span};

use super::groups::GROUPS;
use super::{Means, PIECE};
use crate::distance::distance;
use crate::simd::{Isa, Kernel, Scalar, Vector, set_bits, within};
use crate::tiles::{Floats, frame_lane, frame_site, products, threshold};

/// Keeps a bound on its side of one rounding.
const NUDGE: f32 = 2.0 * f32::EPSILON;
/// Beyond every value of the filter.
const BEYOND: f32 = f32::MAX / 2.0;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub label: u32,
    upper: f32,
    lower: [f32; GROUPS],
}

impl Bounds {
    pub fn unknown(label: u32) -> Self {
        Self { label, upper: f32::INFINITY, lower: [0.0; GROUPS] }
    }
}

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
        let (pass, counter) = (Pass::new(isa, self.means), self.span.counter(self.bounds.len()));
        let pieces = self.bounds.par_chunks_mut(PIECE).enumerate();
        let changes = pieces.map_init(Vec::new, |framed, (piece, bounds)| {
            let changed = within(
                isa,
                #[inline(always)]
                || match S::REGISTER_COUNT {
                    32.. => pass.piece::<12>(piece * PIECE, bounds, framed),
                    _ => pass.piece::<6>(piece * PIECE, bounds, framed),
                },
            );
            counter.advance(bounds.len()).map(|()| changed)
        });
        changes.try_reduce(|| false, |a, b| Ok(a || b))
    }
}

/// Two vectors of framed centres.
struct Panel<S: Isa> {
    columns: Vec<[Floats<S>; 2]>,
    norms: [Floats<S>; 2],
}

struct Pass<'a, T, S: Isa> {
    isa: S,
    means: &'a Means<'a, T>,
    /// The centres in the order of their groups.
    panels: Vec<Panel<S>>,
    /// More than the relative error of the one distance.
    slack: f32,
    /// How far each centre has moved, and the farthest of each group.
    drifts: Vec<f32>,
    group_drifts: [f32; GROUPS],
}

/// A row that searches.
struct Seeker<T> {
    place: usize,
    norm: f32,
    distance: T,
    threshold: f32,
}

impl<'a, T: Scalar, S: Isa> Pass<'a, T, S> {
    #[inline(always)]
    fn new(isa: S, means: &'a Means<'a, T>) -> Self {
        let (stride, lanes) = (means.table.stride, Floats::<S>::LANES);
        let slack = (stride + 48) as f32 * f32::EPSILON;
        let (panels, drifts) = (Vec::new(), Vec::new());
        let mut pass = Self { isa, means, panels, slack, drifts, group_drifts: [0.0; GROUPS] };
        for centres in means.groups.order.chunks(2 * lanes) {
            let mut panel = Panel {
                columns: vec![[Floats::<S>::splat(isa, 0.0); 2]; stride.next_multiple_of(CHAIN)],
                norms: [Floats::<S>::splat(isa, BEYOND); 2],
            };
            for (at, &centre) in centres.iter().enumerate() {
                panel.norms[at / lanes].lanes_mut()[at % lanes] =
                    frame_lane(&means.frame, means.centre(centre), &mut panel.columns, at);
            }
            pass.panels.push(panel);
        }
        for (&squared, &group) in means.moves.iter().zip(&means.groups.of) {
            let (drift, group) = (pass.above(squared), usize::from(group));
            pass.drifts.push(drift);
            pass.group_drifts[group] = pass.group_drifts[group].max(drift);
        }
        pass
    }

    /// A bound above a distance, by enough that whatever is beyond it is also computed to be.
    #[inline(always)]
    fn above(&self, squared: T) -> f32 {
        threshold(&self.means.frame, squared.to_f64()).sqrt() * (1.0 + self.slack)
    }

    /// Lowers the bound of a centre's group to below its distance.
    #[inline(always)]
    fn pass_over(&self, bounds: &mut Bounds, centre: u32, squared: T) {
        let scale = self.means.frame.scale.to_f64();
        let value = (0.5 * (squared.to_f64() - T::TINY.to_f64()) * scale * scale) as f32;
        let below = (value - f32::MIN_POSITIVE).clamp(0.0, BEYOND).sqrt() * (1.0 - self.slack);
        let lower = &mut bounds.lower[usize::from(self.means.groups.of[centre as usize])];
        *lower = lower.min(below);
    }

    /// The groups that may hold a centre as near as a row's own.
    #[inline(always)]
    fn doubts(&self, bounds: &Bounds) -> u32 {
        let open =
            |doubts, group: usize| doubts | u32::from(bounds.lower[group] <= bounds.upper) << group;
        (0..GROUPS).fold(0, open) & ((1 << self.means.groups.places.len()) - 1)
    }

    #[inline(always)]
    fn piece<const ROWS: usize>(
        &self,
        first: usize,
        bounds: &mut [Bounds],
        framed: &mut Vec<[f32; CHAIN]>,
    ) -> bool {
        let (means, chains) = (self.means, self.means.table.stride.div_ceil(CHAIN));
        let mut seekers = Vec::new();
        let mut waiting: [Vec<usize>; GROUPS] = Default::default();
        framed.clear();
        for (place, bounds) in bounds.iter_mut().enumerate() {
            let (row, mut squared) = (means.table.row(first + place), T::FAR);
            if bounds.label != NONE {
                bounds.upper = (bounds.upper + self.drifts[bounds.label as usize]) * (1.0 + NUDGE);
                for (lower, drift) in bounds.lower.iter_mut().zip(self.group_drifts) {
                    *lower = (*lower - drift) * (1.0 - NUDGE);
                }
                if self.doubts(bounds) == 0 {
                    continue;
                }
                squared = distance(self.isa, row, means.centre(bounds.label));
                bounds.upper = self.above(squared);
            }
            let doubts = self.doubts(bounds);
            if doubts != 0 {
                for group in set_bits(doubts) {
                    bounds.lower[group] = BEYOND;
                    waiting[group].push(seekers.len());
                }
                let norm = frame_site(&means.frame, row, |_, values| framed.push(*values));
                let threshold = threshold(&means.frame, squared.to_f64());
                seekers.push(Seeker { place, norm, distance: squared, threshold });
            }
        }

        let (mut rows, mut changed) = (vec![[[0.0; CHAIN]; ROWS]; chains], false);
        for (group, waiting) in waiting.iter().enumerate() {
            for batch in waiting.chunks(ROWS) {
                for (at, &seeker) in batch.iter().enumerate() {
                    let values = &framed[seeker * chains..][..chains];
                    rows.iter_mut().zip(values).for_each(|(rows, values)| rows[at] = *values);
                }
                changed |= self.search(group, batch, &rows, &mut seekers, first, bounds);
            }
        }
        changed
    }

    /// Searches one group for a batch of seekers, whose framed rows these are.
    #[inline(always)]
    fn search<const ROWS: usize>(
        &self,
        group: usize,
        batch: &[usize],
        rows: &[[[f32; CHAIN]; ROWS]],
        seekers: &mut [Seeker<T>],
        first: usize,
        bounds: &mut [Bounds],
    ) -> bool {
        let (isa, lanes, groups) = (self.isa, Floats::<S>::LANES, &self.means.groups);
        let (mut least, mut changed) = ([Floats::<S>::splat(isa, BEYOND); ROWS], false);
        for start in groups.places[group].clone().step_by(2 * lanes) {
            let panel = &self.panels[start / (2 * lanes)];
            let sums = products(isa, rows, &panel.columns);
            for ((&seeker, sums), least) in batch.iter().zip(&sums).zip(&mut least) {
                let seeker = &mut seekers[seeker];
                let (norm, gate) =
                    (Vector::splat(isa, seeker.norm), Vector::splat(isa, seeker.threshold));
                let values = [panel.norms[0] + norm - sums[0], panel.norms[1] + norm - sums[1]];
                let passed = values[0].at_most(gate) | values[1].at_most(gate) << lanes;
                // What passes is the row's own centre, or is bounded when it is looked at.
                for values in values {
                    *least = gate.if_below(values, least.min(values), *least);
                }
                for at in set_bits(passed) {
                    let Some(&centre) = groups.order.get(start + at) else { break };
                    let bounds = &mut bounds[seeker.place];
                    if centre != bounds.label {
                        let value = values[at / lanes].lanes()[at % lanes];
                        if value <= seeker.threshold {
                            changed |= self.verify(seeker, first, bounds, centre);
                        } else {
                            least.lanes_mut()[0] = least.lanes()[0].min(value);
                        }
                    }
                }
            }
        }
        for (&seeker, least) in batch.iter().zip(least) {
            // These are above a threshold, so they are positive, and order as their bits do.
            let least =
                least.lanes().iter().fold(u32::MAX, |least, value| least.min(value.to_bits()));
            let lower = &mut bounds[seekers[seeker].place].lower[group];
            *lower = lower.min(f32::from_bits(least).sqrt() * (1.0 - NUDGE));
        }
        changed
    }

    /// Gives a row this centre if it is nearer than its own, or as near and earlier.
    #[inline(always)]
    fn verify(
        &self,
        seeker: &mut Seeker<T>,
        first: usize,
        bounds: &mut Bounds,
        centre: u32,
    ) -> bool {
        let row = self.means.table.row(first + seeker.place);
        let squared = distance(self.isa, row, self.means.centre(centre));
        let nearer = (squared, centre) < (seeker.distance, bounds.label);
        if !nearer {
            self.pass_over(bounds, centre, squared);
            return false;
        }
        if bounds.label != NONE {
            self.pass_over(bounds, bounds.label, seeker.distance);
        }
        (seeker.distance, seeker.threshold) =
            (squared, threshold(&self.means.frame, squared.to_f64()));
        (bounds.label, bounds.upper) = (centre, self.above(squared));
        true
    }
}
