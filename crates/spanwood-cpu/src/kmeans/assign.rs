//! Giving each row its nearest centre.
//!
//! A row searches only the groups of centres that its bounds leave in doubt. Two things keep the
//! bounds true without a search: how far the centres have moved, and how far apart they are.

use rayon::prelude::*;
use spanwood_core::{Result, Span};

use super::LloydSteps;
use super::bounds::Bounds;
use super::panel::{CentrePanel, Panel};
use super::ruler::{BoundRounding, root};
use super::search::BlockSearch;
use crate::simd::{Isa, Kernel, Scalar, within};

/// The rows for each centre that repay measuring the gaps between the centres.
const CROWD: usize = 64;

/// One pass over the rows. It gives whether any label changed.
pub struct Assign<'a, T> {
    pub means: &'a LloydSteps<'a, T>,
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
                || BlockSearch::new(isa, pass, block).run(),
            );
            counter.advance(rows).map(|()| changed)
        });
        changes.try_reduce(|| false, |a, b| Ok(a || b))
    }
}

/// What a pass knows of the centres.
pub struct Pass<'a, T, const CENTRES: usize> {
    pub means: &'a LloydSteps<'a, T>,
    pub ruler: BoundRounding<'a, T>,
    /// Each group's centres.
    pub centre_panels: Vec<Vec<CentrePanel<CENTRES>>>,
    /// How far each centre has moved, and the farthest of each group.
    pub drifts: Vec<f32>,
    pub farthest: Vec<f32>,
    /// For each group, a bound below each centre's distance to the group's others, or nothing.
    pub gaps: Vec<Vec<f32>>,
}

impl<'a, T: Scalar, const CENTRES: usize> Pass<'a, T, CENTRES> {
    #[inline(always)]
    fn new<S: Isa>(isa: S, means: &'a LloydSteps<'a, T>) -> Self {
        let (ruler, groups) = (BoundRounding::new(&means.frame), &means.groups);
        let drifts: Vec<f32> =
            means.moves.iter().map(|&moved| ruler.above(ruler.threshold(moved))).collect();
        let farthest = |members: &Vec<u32>| {
            members.iter().fold(0.0, |most, &at| drifts[at as usize].max(most))
        };
        let farthest = groups.members.iter().map(farthest).collect();
        let crowded = means.table.rows() >= CROWD * drifts.len();
        let everyone: Vec<u32> = (0..if crowded { drifts.len() as u32 } else { 0 }).collect();
        let each = groups.members.par_iter().map(|members| {
            let centre_panel = |centres| CentrePanel::new(&means.frame, &means.centres, centres);
            let centre_panels: Vec<_> = members.chunks(CENTRES).map(centre_panel).collect();
            let gaps = within(
                isa,
                #[inline(always)]
                || gaps(isa, means, &everyone, &centre_panels),
            );
            (centre_panels, gaps)
        });
        let (centre_panels, gaps) = each.collect::<Vec<_>>().into_iter().unzip();
        Self { means, ruler, centre_panels, drifts, farthest, gaps }
    }
}

/// A bound below the distance from each of these centres to the others in some panels.
#[inline(always)]
fn gaps<T: Scalar, S: Isa, const CENTRES: usize>(
    isa: S,
    means: &LloydSteps<T>,
    centres: &[u32],
    centre_panels: &[CentrePanel<CENTRES>],
) -> Vec<f32> {
    let (mut panel, mut gaps) = (Panel::new(isa, means.table), Vec::new());
    for centres in centres.chunks(Panel::<T, S>::ROWS) {
        panel.fill(&means.centres, &means.frame, centres);
        let tops = panel.search(centre_panels);
        for (centres, top) in centres.chunks(Panel::<T, S>::ROWS / 2).zip(&tops) {
            for (lane, &centre) in centres.iter().enumerate() {
                gaps.push(root(top.besides(lane, centre)));
            }
        }
    }
    gaps
}
