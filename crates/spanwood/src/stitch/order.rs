//! Finding the order that fits, when the stated one does not.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use spanwood_core::{Result, Span};

use super::Grid;
use super::cache::Cache;
use super::layout::{Pair, Plan};
use super::measure::{Well, scattered};
use super::model::everywhere;
use super::seam;

/// The tiles whose neighbours are looked for.
const ANCHORS: usize = 4;

/// A grid under which a few tiles match clearly more of their neighbours than under `stated`.
pub fn better_grid(stated: Grid, well: &Well, plan: &Plan, span: Span) -> Result<Option<Grid>> {
    let Well { source, matches } = well;
    // A tile that matched anything is known not to be blank.
    let strong = plan
        .pairs
        .iter()
        .zip(matches)
        .filter(|(_, found)| found.is_some_and(|found| found.is_strong()));
    let textured: BTreeSet<usize> = strong.flat_map(|(pair, _)| pair.tiles).collect();
    let mut anchors =
        scattered((0..stated.count()).filter(|&tile| !source.tiles.is_hole(tile)).collect());
    // The first is a corner, which is the likeliest tile to be blank.
    anchors.rotate_left(1);
    anchors.sort_by_key(|tile| !textured.contains(tile));
    anchors.truncate(ANCHORS);

    let seams_of = |grid: &Grid| {
        let mut seams = grid.neighbours();
        seams.retain(|(tiles, _)| {
            tiles.iter().any(|tile| anchors.contains(tile))
                && !tiles.iter().any(|&tile| source.tiles.is_hole(tile))
        });
        seams
    };
    let grids = stated.alternatives();
    let seams: Vec<_> = grids.iter().map(seams_of).collect();
    let distinct: BTreeSet<_> = seams.iter().flatten().copied().collect();
    let (cache, counter) = (Cache::new(source.format, 16 * ANCHORS), span.counter(distinct.len()));
    let fits = distinct.into_par_iter().map(|(tiles, axis)| {
        let [a, b] = tiles.map(|tile| cache.get(0, source, tile));
        let windows = everywhere(&Pair { tiles, axis, nominal: [0.0; 2] }, plan.size);
        let found = seam::measure(&*a?, &*b?, axis, &windows).filter(|found| found.is_strong());
        counter.advance(1)?;
        Ok(((tiles, axis), found.map_or(0.0, |found| found.quality)))
    });
    let fits: BTreeMap<_, f64> = fits.collect::<Result<_>>()?;

    let scores: Vec<f64> =
        seams.iter().map(|seams| seams.iter().map(|seam| fits[seam]).sum()).collect();
    // The stated grid comes first, and wins its ties as the more alike always does.
    let best = (0..grids.len())
        .fold(0, |best, at| if scores[at] > scores[best] + 1e-9 { at } else { best });
    Ok((scores[best] > 1.2 * scores[0]).then_some(grids[best]))
}
