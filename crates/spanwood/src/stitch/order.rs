//! Finding the order of a grid, or the direction of a stage's axes, that the seams bear out.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use spanwood_core::{Result, Span};

use super::cache::{Cache, Source};
use super::layout::{Pair, Plan};
use super::measure::Well;
use super::model::everywhere;
use super::seam::{Evidence, FixedPattern, Matcher, Window, only_touch};
use super::statistics::scattered;
use super::{Grid, StageAxes};

/// The tiles whose neighbours are looked for.
const ANCHORS: usize = 4;
/// How many tiles have been looked at after each round of the search for a stage's axes.
const ROUNDS: [usize; 3] = [2, 8, 24];
/// A rival must beat what was stated by this share of its score, and by more than one poor seam.
const MARGIN: f64 = 0.1;
const POOR_SEAM: f64 = 0.3;
/// The search for axes ends once the seams of each direction score this much.
const SETTLED: f64 = 1.5;

/// A grid under which a few tiles match clearly more of their neighbours than under `stated`.
pub fn better_grid(
    stated: Grid,
    well: &Well,
    pattern: Option<&FixedPattern>,
    span: Span,
) -> Result<Option<Grid>> {
    let Well { source, plan, matches } = well;
    // A tile that matched anything is known not to be blank.
    let strong = plan
        .pairs
        .iter()
        .zip(matches)
        .filter(|(_, found)| found.is_some_and(|found| found.is_strong()));
    let textured: BTreeSet<usize> = strong.flat_map(|(pair, _)| pair.tiles).collect();
    let mut anchors = scattered(source.present().collect());
    // The first is a corner, which is the likeliest tile to be blank.
    anchors.rotate_left(1);
    anchors.sort_by_key(|tile| !textured.contains(tile));
    anchors.truncate(ANCHORS);

    let seams_of = |grid: &Grid| {
        let pair = |(tiles, axis)| Pair { tiles, axis, nominal: [0.0; 2] };
        around(&anchors, source, grid.neighbours().into_iter().map(pair))
    };
    let grids = stated.alternatives();
    let seams: Vec<_> = grids.iter().map(seams_of).collect();
    let fits = fits(source, pattern, &seams, span, |matcher, pair| {
        let found =
            matcher.check_edges(matcher.measure(&everywhere(pair, plan.size)), pair.nominal);
        found.filter(|found| found.evidence != Evidence::Weak).map_or(0.0, |found| found.quality)
    })?;
    let scores: Vec<f64> = fits.iter().map(|fits| fits.iter().sum()).collect();
    Ok(Some(winner(&scores)).filter(|&best| best > 0).map(|best| grids[best]))
}

/// The axes under which tiles from all over a plate match most of their neighbours.
pub fn stage_axes(
    wells: &[(Source, &[[f64; 2]])],
    pattern: Option<&FixedPattern>,
    span: Span,
) -> Result<StageAxes> {
    let tiles = wells
        .iter()
        .enumerate()
        .flat_map(|(well, (source, _))| source.present().map(move |tile| (well, tile)));
    let mut anchors = scattered(tiles.collect());
    anchors.rotate_left(1);
    let all = StageAxes::all();
    // For each choice of axes and each direction: the seams that were tried, and their fits.
    let mut tried = all.map(|_| [Vec::new(), Vec::new()]);
    let (mut best, mut done) = (0, 0);
    for end in ROUNDS {
        let mut by_well: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for &(well, tile) in anchors.iter().take(end).skip(done) {
            by_well.entry(well).or_default().push(tile);
        }
        for (well, anchors) in by_well {
            let (source, positions) = &wells[well];
            let size = source.format.size;
            let seams = all.map(|axes| {
                let plan = Plan::at(positions.iter().map(|&at| axes.apply(at)).collect(), size);
                around(&anchors, source, plan.pairs.into_iter())
            });
            let size = size.map(|side| side as f64);
            let fit = |matcher: &Matcher, pair: &Pair| fit_near(matcher, pair, size);
            let fits = fits(source, pattern, &seams, span.part(0.0, 0.0), fit)?;
            for ((tried, seams), fits) in tried.iter_mut().zip(&seams).zip(fits) {
                seams.iter().zip(fits).for_each(|(pair, fit)| tried[pair.axis].push(fit));
            }
        }
        best = winner(&tried.each_ref().map(|fits| fits.iter().flatten().sum()));
        let is_settled = |fits: &Vec<f64>| fits.iter().sum::<f64>() >= SETTLED;
        if tried[best].iter().any(is_settled)
            && tried[best].iter().all(|fits| fits.is_empty() || is_settled(fits))
        {
            break;
        }
        done = end;
    }
    Ok(all[best])
}

/// How far a seam bears out that its tiles lie about as the layout has them, from 0 to 1.
fn fit_near(matcher: &Matcher, pair: &Pair, size: [f64; 2]) -> f64 {
    let window = Window::around(pair.nominal, size.map(|side| side / 10.0));
    let Some(found) = matcher.check_edges(matcher.measure(&[window]), pair.nominal) else {
        return 0.0;
    };
    // A few specks match other specks fairly well, but only their own almost perfectly.
    let closeness = found.quality.powi(8);
    let is_touching = only_touch(pair.nominal[pair.axis], size, pair.axis);
    match (found.evidence, is_touching) {
        (Evidence::Certain, _) | (Evidence::Touching, true) => found.quality,
        (Evidence::Strong, false) => closeness.max(POOR_SEAM / 2.0),
        (Evidence::Weak, false) => POOR_SEAM * closeness,
        _ => 0.0,
    }
}

/// The pairs that have both their tiles, one of which is an anchor.
fn around(anchors: &[usize], source: &Source, pairs: impl Iterator<Item = Pair>) -> Vec<Pair> {
    let has_anchor = |pair: &Pair| pair.tiles.iter().any(|tile| anchors.contains(tile));
    pairs.filter(|pair| has_anchor(pair) && source.has_both(pair.tiles)).collect()
}

/// For each list of pairs, the `fit` of each pair. One that several lists have at about the same
/// offset is searched once.
fn fits(
    source: &Source,
    pattern: Option<&FixedPattern>,
    lists: &[Vec<Pair>],
    span: Span,
    fit: impl Fn(&Matcher, &Pair) -> f64 + Sync,
) -> Result<Vec<Vec<f64>>> {
    let key = |pair: &Pair| {
        let twentieths = |k: usize| (20.0 * pair.nominal[k] / source.format.size[k] as f64).round();
        (pair.tiles, pair.axis, [0, 1].map(|k| twentieths(k) as i64))
    };
    let distinct: BTreeMap<_, _> = lists.iter().flatten().rev().map(|p| (key(p), p)).collect();
    let (cache, counter) = (Cache::new(source.format, 16 * ANCHORS), span.counter(distinct.len()));
    let fits = distinct.into_par_iter().map(|(key, pair)| {
        // A tile that cannot be read fails its well when the seams are measured.
        let [Ok(a), Ok(b)] = pair.tiles.map(|tile| cache.get(0, source, tile)) else {
            return Ok((key, 0.0));
        };
        let fit = fit(&Matcher::new(&a, &b, pair.axis, pattern), pair);
        counter.advance(1).map(|()| (key, fit))
    });
    let fits: BTreeMap<_, f64> = fits.collect::<Result<_>>()?;
    Ok(lists.iter().map(|pairs| pairs.iter().map(|pair| fits[&key(pair)]).collect()).collect())
}

/// The best score, unless it is hardly better than the first. The earlier wins a tie.
fn winner(scores: &[f64]) -> usize {
    let best = (0..scores.len())
        .fold(0, |best, at| if scores[at] > scores[best] + 1e-9 { at } else { best });
    if scores[best] > (1.0 + MARGIN) * scores[0] + POOR_SEAM { best } else { 0 }
}
