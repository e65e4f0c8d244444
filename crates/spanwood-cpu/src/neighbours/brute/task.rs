//! Choosing the rows that meet one leaf.
//!
//! If the queries are points, two leaves may each want the other. When that would cost more than
//! one full product, a single product serves both.

use std::ops::Range;

use spanwood_core::NONE;

use super::group_bounds::{GroupBounds, GroupColumn};
use super::leaf_search::{LeafSearch, Visit};
use super::projection::Extent;
use super::sweep::{Block, Sweep};
use crate::simd::{Isa, Kernel, Scalar};

/// The pairs between a leaf and those of some blocks that are far enough from it.
pub struct Task<'a, T> {
    pub sweep: &'a Sweep<'a, T>,
    pub noted: Option<&'a GroupBounds>,
    pub leaf: usize,
    pub blocks: Range<usize>,
    pub least_apart: usize,
}

impl<T: Scalar> Kernel for Task<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { sweep, noted, leaf: number, blocks, least_apart } = self;
        let partition = sweep.search.partition;
        let leaf = &partition.leaves[number];
        let earlier = sweep.earlier.map(|all| all.to(number));
        let own = if sweep.components.is_empty() { None } else { Some(&sweep.blocks[number]) };
        let (owner, mut visits) = (own.map_or(NONE, |own| own.owner), Vec::new());
        for block in &sweep.blocks[blocks] {
            if block.leaf.abs_diff(number) < least_apart || owner != NONE && owner == block.owner {
                continue;
            }
            let gap = partition.projection.bound(isa, &block.extent, &leaf.extent);
            let wanted_back = own.map_or(f32::NEG_INFINITY, |own| own.threshold);
            if gap > block.threshold.max(wanted_back) {
                continue;
            }
            let mutual = match own {
                Some(own) => block.leaf != number && sweep.is_mutual(isa, block, own),
                None => false,
            };
            // Each leaf takes half of its mutual pairs.
            let is_others = (block.leaf + number).is_multiple_of(2) == (block.leaf < number);
            if mutual && is_others || !mutual && gap > block.threshold {
                continue;
            }
            // The leaf's points may want a row that does not want them, and their bounds need all.
            let least = match (mutual, noted) {
                (false, _) => f32::NEG_INFINITY,
                (true, None) => wanted_back,
                (true, Some(_)) => f32::INFINITY,
            };
            for place in block.places.clone() {
                let threshold = sweep.threshold(place).max(least);
                if gap <= threshold
                    && (owner == NONE || sweep.components[place] != owner)
                    && sweep.bound(isa, place, &leaf.extent, earlier) <= threshold
                {
                    visits.push(Visit {
                        place: place as u32,
                        leaf: block.leaf as u32,
                        is_mutual: mutual,
                    });
                }
            }
        }
        if !visits.is_empty() {
            LeafSearch::new(isa, sweep, number).run(&visits, noted);
        }
    }
}

impl<T: Scalar> Sweep<'_, T> {
    /// A lower bound from a row to the points of a leaf.
    #[inline(always)]
    fn bound<S: Isa>(
        &self,
        isa: S,
        place: usize,
        leaf: &Extent,
        earlier: Option<GroupColumn>,
    ) -> f32 {
        let own = self.projected[place].extent();
        let by_box = self.search.partition.projection.bound(isa, &own, leaf);
        earlier.map_or(by_box, |earlier| earlier.raise(place, by_box))
    }

    /// Whether one product serves two leaves. It is the same from either side, throughout a phase.
    #[inline(always)]
    fn is_mutual<S: Isa>(&self, isa: S, a: &Block, b: &Block) -> bool {
        let mut shares = [a, b].map(|block| block.queries as f32 / block.places.len() as f32);
        if shares[0] + shares[1] <= 1.0 {
            return false;
        }
        for (share, (from, to)) in shares.iter_mut().zip([(a, b), (b, a)]) {
            let (mut wanting, earlier) = (0, self.earlier.map(|all| all.to(to.leaf)));
            for &(place, threshold) in &from.polled {
                wanting += usize::from(self.bound(isa, place, &to.extent, earlier) <= threshold);
            }
            *share *= wanting as f32 / from.polled.len() as f32;
        }
        shares[0] + shares[1] > 1.0
    }
}
