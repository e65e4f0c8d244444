//! Giving each row its nearest centre.
//!
//! A row searches only the groups whose lower bound is at most its upper bound. The centres' drifts
//! loosen the bounds, and the distances between centres tighten them, as in Elkan's k-means.

use rayon::prelude::*;
use spanwood_core::{Result, Span};

use super::LloydSteps;
use super::bounds::Bounds;
use super::panel::{CentrePanel, Panel};
use super::rounding::{BoundRounding, sqrt_down};
use super::search::BlockSearch;
use crate::simd::{Isa, Kernel, Scalar, within};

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

/// What a pass knows of the centres.
pub struct Pass<'a, T, const CENTRES: usize> {
    pub steps: &'a LloydSteps<'a, T>,
    pub round: BoundRounding<'a, T>,
    /// Each group's centres.
    pub centre_panels: Vec<Vec<CentrePanel<CENTRES>>>,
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
        let each = groups.members.par_iter().map(|members| {
            let centre_panel = |centres| CentrePanel::new(&steps.frame, &steps.centres, centres);
            let centre_panels: Vec<_> = members.chunks(CENTRES).map(centre_panel).collect();
            let separations = within(
                isa,
                #[inline(always)]
                || separations(isa, steps, &all, &centre_panels),
            );
            (centre_panels, separations)
        });
        let (centre_panels, separations) = each.collect::<Vec<_>>().into_iter().unzip();
        Self { steps, round, centre_panels, drifts, max_drifts, separations }
    }
}

/// For each of these centres c, a lower bound on d(c, any other centre of the panels).
#[inline(always)]
fn separations<T: Scalar, S: Isa, const CENTRES: usize>(
    isa: S,
    steps: &LloydSteps<T>,
    centres: &[u32],
    centre_panels: &[CentrePanel<CENTRES>],
) -> Vec<f32> {
    let (mut panel, mut separations) = (Panel::new(isa, steps.table), Vec::new());
    for centres in centres.chunks(Panel::<T, S>::ROWS) {
        panel.fill(&steps.centres, &steps.frame, centres);
        let tops = panel.search(centre_panels);
        for (centres, top) in centres.chunks(Panel::<T, S>::ROWS / 2).zip(&tops) {
            for (lane, &centre) in centres.iter().enumerate() {
                separations.push(sqrt_down(top.least_except(lane, centre)));
            }
        }
    }
    separations
}
