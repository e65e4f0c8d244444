//! Giving each row its nearest centre.
//!
//! A row searches only the groups whose lower bound is at most its upper bound. The centres' drifts
//! loosen the bounds, and the distances between centres tighten them, as in Elkan's k-means.

use spanwood_core::parallel::*;
use spanwood_core::{Norm, Result, Span};

use super::LloydSteps;
use super::bounds::Bounds;
use super::byte_filter::CentreBounds;
use super::panel::{CentrePanel, Panel};
use super::rounding::{BoundRounding, sqrt_down};
use super::search::BlockSearch;
use crate::neighbours::brute::{Panels, Tile};
use crate::simd::{Isa, Kernel, Scalar, TILE, within};

/// With fewer rows than this for each centre, the distances between centres are not measured.
const ROWS_PER_CENTRE: usize = 64;

/// One pass over the rows. It gives whether any label changed.
pub struct Assign<'a, T> {
    pub steps: &'a LloydSteps<'a, T>,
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
        let (steps, counter) = (self.steps, self.span.counter(self.steps.table.rows()));
        let pass = &Pass::<T, CENTRES>::new(isa, steps);
        let changes = self.bounds.blocks().map(|block| {
            let rows = block.labels.len();
            let changed = within(
                isa,
                #[inline(always)]
                || BlockSearch::new(isa, pass, block).run(),
            );
            counter.advance(rows).map(|()| changed)
        });
        changes.try_reduce(|| false, |a, b| Ok(a || b))
    }
}

/// A group's centres, laid out for one filter or the other.
pub enum Filter<'a, T, const CENTRES: usize> {
    Floats(Vec<CentrePanel<CENTRES>>),
    Bytes(Panels<'a, T>),
}

/// What a pass knows of the centres.
pub struct Pass<'a, T, const CENTRES: usize> {
    pub steps: &'a LloydSteps<'a, T>,
    pub round: BoundRounding<'a, T>,
    /// Each group's centres.
    pub filters: Vec<Filter<'a, T, CENTRES>>,
    /// Upper bounds on how far each centre has moved, and the largest in each group.
    pub drifts: Vec<f32>,
    pub max_drifts: Vec<f32>,
    /// For each group and centre c, a lower bound on d(c, any other centre of the group), or empty.
    pub separations: Vec<Vec<f32>>,
}

impl<'a, T: Scalar, const CENTRES: usize> Pass<'a, T, CENTRES> {
    #[inline(always)]
    fn new<S: Isa>(isa: S, steps: &'a LloydSteps<'a, T>) -> Self {
        let (round, groups) = (BoundRounding::new(&steps.frame), &steps.groups);
        let drifts: Vec<f32> =
            steps.moves.iter().map(|&moved| round.upper(round.threshold(moved))).collect();
        let max_drift = |members: &Vec<u32>| {
            members.iter().fold(0.0, |most, &at| drifts[at as usize].max(most))
        };
        let max_drifts = groups.members.iter().map(max_drift).collect();
        let many_rows = steps.table.rows() >= ROWS_PER_CENTRE * drifts.len();
        let all: Vec<u32> = (0..if many_rows { drifts.len() as u32 } else { 0 }).collect();
        let each = (0..groups.members.len()).into_par_iter().map(|group| {
            within(
                isa,
                #[inline(always)]
                || {
                    let filter = Filter::new(isa, steps, group);
                    let separations = filter.separations(isa, steps, group, &all);
                    (filter, separations)
                },
            )
        });
        let (filters, separations) = each.collect::<Vec<_>>().into_iter().unzip();
        Self { steps, round, filters, drifts, max_drifts, separations }
    }
}

impl<'a, T: Scalar, const CENTRES: usize> Filter<'a, T, CENTRES> {
    #[inline(always)]
    fn new<S: Isa>(isa: S, steps: &'a LloydSteps<T>, group: usize) -> Self {
        let (frame, members) = (&steps.groups.frames[group], &steps.groups.members[group]);
        if steps.groups.in_bytes {
            let centres = (&steps.centres[..], &members[..]);
            return Self::Bytes(Panels::new(
                isa,
                steps.instructions,
                Norm::SquaredL2,
                frame,
                centres,
            ));
        }
        let mut centre_panels = Vec::new();
        for centres in members.chunks(CENTRES) {
            centre_panels.push(CentrePanel::new(isa, frame, &steps.centres, centres));
        }
        Self::Floats(centre_panels)
    }

    /// For each of these centres c, a lower bound on d(c, any other centre of the group).
    #[inline(always)]
    fn separations<S: Isa>(
        &self,
        isa: S,
        steps: &LloydSteps<T>,
        group: usize,
        centres: &[u32],
    ) -> Vec<f32> {
        let mut separations = Vec::with_capacity(centres.len());
        match self {
            Self::Floats(centre_panels) => {
                let mut panel = Panel::new(isa, steps.table);
                for centres in centres.chunks(Panel::<T, S>::ROWS) {
                    panel.fill(&steps.centres, &steps.groups.frames[group], centres);
                    let tops = panel.search(centre_panels);
                    for (centres, top) in centres.chunks(Panel::<T, S>::ROWS / 2).zip(&tops) {
                        for (lane, &centre) in centres.iter().enumerate() {
                            separations.push(sqrt_down(top.least_except(lane, centre)));
                        }
                    }
                }
            }
            Self::Bytes(panels) => {
                let (mut tile, mut bounds) = (Tile::default(), CentreBounds::default());
                for centres in centres.chunks(TILE) {
                    let rows = centres.iter().map(|&centre| steps.centre(centre));
                    panels.multiply(isa, rows, &mut tile, |_| ());
                    for (row, &centre) in centres.iter().enumerate() {
                        bounds.read(isa, panels, &tile, row);
                        if let Some(own) = steps.groups.place_in(group, centre) {
                            bounds.remove(own);
                        }
                        separations.push(sqrt_down(bounds.least(isa)));
                    }
                }
            }
        }
        separations
    }
}
