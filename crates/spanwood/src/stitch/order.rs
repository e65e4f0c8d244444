//! Finding the order of a grid, or the direction of a stage's axes, that the seams bear out.

use std::collections::{BTreeMap, BTreeSet};

use spanwood_core::parallel::*;
use spanwood_core::{Result, Span};

use super::cache::{Cache, Source};
use super::layout::{Pair, Plan, difference, length};
use super::measure::Well;
use super::model::everywhere;
use super::seam::{DECISIVE, Evidence, FixedPattern, Match, Matcher, Window, only_touch};
use super::statistics::scattered;
use super::{Grid, StageAxes};

/// The tiles whose neighbours are looked for.
const ANCHORS: usize = 4;
/// How many tiles have been looked at after each round of the search for a stage's axes.
const ROUNDS: [usize; 4] = [2, 8, 24, 96];
/// A rival must beat what was stated by this share of its score, and by more than one poor seam.
const MARGIN: f64 = 0.1;
const POOR_SEAM: f64 = 0.3;
/// The search for axes ends once the seams of each direction score this much.
const SETTLED: f64 = 1.5;

/// A grid under which a few tiles match clearly more of their neighbours than under `stated`.
pub fn better_grid(
    stated: Grid,
    well: &Well,
    is_touching: bool,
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
        match found {
            Some(found) if found.is_strong() => found.quality,
            _ if is_touching => fit_of_join(matcher, pair, found),
            Some(found) if found.evidence == Evidence::Touching => found.quality,
            _ => 0.0,
        }
    })?;
    let scores: Vec<f64> = fits.iter().map(|fits| fits.iter().sum()).collect();
    let best = highest(0..scores.len(), |at| scores[at]).unwrap_or(0);
    Ok(beats(&[scores[best]], &[scores[0].max(0.0)]).then_some(grids[best]))
}

/// The axes under which tiles from all over a plate match most of their neighbours, and others
/// that would give another mosaic if the seams do not rule them out.
pub fn stage_axes(
    wells: &[(Source, &[[f64; 2]])],
    pattern: Option<&FixedPattern>,
    span: Span,
) -> Result<(StageAxes, Option<StageAxes>)> {
    let tiles = wells
        .iter()
        .enumerate()
        .flat_map(|(well, (source, _))| source.present().map(move |tile| (well, tile)));
    let mut anchors = scattered(tiles.collect());
    anchors.rotate_left(1);
    let all = StageAxes::all();
    let mut tallies = [Tally::default(); 8];
    let is_distinct = |a: usize, b: usize| {
        wells.iter().any(|(source, positions)| {
            let reach = source.format.size[0].min(source.format.size[1]) as f64 / 4.0;
            let mut offsets = positions.iter().map(|&at| difference(at, positions[0]));
            offsets.any(|by| length(difference(all[a].apply(by), all[b].apply(by))) > reach)
        })
    };
    let (mut best, mut rival, mut done) = (0, None, 0);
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
            for ((tally, seams), fits) in tallies.iter_mut().zip(&seams).zip(fits) {
                for (&Pair { axis, nominal, .. }, fit) in seams.iter().zip(fits) {
                    tally.scores[axis] += fit;
                    tally.seams[axis] += 1;
                    tally.overlaps |= !only_touch(nominal[axis], size, axis);
                }
            }
        }
        (best, rival) = choose(&tallies, is_distinct);
        let Tally { scores, seams, .. } = tallies[best];
        if rival.is_none()
            && seams != [0; 2]
            && (0..2).all(|k| seams[k] == 0 || scores[k] >= SETTLED)
        {
            break;
        }
        done = end;
    }
    Ok((all[best], rival.map(|rival| all[rival])))
}

/// The seams of each direction that were tried under one choice of axes.
#[derive(Clone, Copy, Default)]
struct Tally {
    seams: [usize; 2],
    /// The sums of their fits.
    scores: [f64; 2],
    /// Whether any of them is more than a join of touching tiles.
    overlaps: bool,
}

/// The likeliest choice that none beats, and the best distinct one that it does not beat.
fn choose(
    tallies: &[Tally; 8],
    is_distinct: impl Fn(usize, usize) -> bool,
) -> (usize, Option<usize>) {
    let total = |at: usize| tallies[at].scores.iter().sum::<f64>();
    let touches = |at: usize| !tallies[at].overlaps && tallies[at].seams != [0; 2];
    // Only joins can score below 0, so a choice wins over one of the other kind only on its merits.
    let wins = |a: usize, b: usize| {
        beats(&tallies[a].scores, &tallies[b].scores)
            && (touches(a) == touches(b) || total(a) > POOR_SEAM)
    };
    // Steps of just a tile's width and height are seldom chance, and nor are tiles that meet at all.
    let unbeaten = (0..8).filter(|&b| !(0..8).any(|a| wins(a, b)));
    let rank = |at: usize| (!touches(at), tallies[at].seams == [0; 2], at > 0, -total(at));
    let best =
        unbeaten.reduce(|best, at| if rank(at) < rank(best) { at } else { best }).unwrap_or(0);
    // A gap between the tiles breaks the true joins too, so something must speak for the winner.
    let is_open = |&other: &usize| total(best) <= 0.0 || !wins(best, other);
    (best, highest((0..8).filter(is_open).filter(|&other| is_distinct(best, other)), total))
}

/// How far a seam bears out that its tiles lie about as the layout has them, from -1 to 1.
fn fit_near(matcher: &Matcher, pair: &Pair, size: [f64; 2]) -> f64 {
    let window = Window::around(pair.nominal, size.map(|side| side / 10.0));
    let found = matcher.check_edges(matcher.measure(&[window]), pair.nominal);
    let closeness = match found.map(|found| (found.evidence, found.quality)) {
        Some((Evidence::Certain, quality)) => return quality,
        _ if only_touch(pair.nominal[pair.axis], size, pair.axis) => {
            return fit_of_join(matcher, pair, found);
        }
        // A few specks match other specks fairly well, but only their own almost perfectly.
        Some((Evidence::Strong, quality)) => quality.powi(8).max(POOR_SEAM / 2.0),
        Some((Evidence::Weak, quality)) => POOR_SEAM * quality.powi(8),
        _ => 0.0,
    };
    let offset = found.filter(|_| closeness > 0.0).map_or(pair.nominal, |found| found.offset);
    (matcher.odds_of_overlap(offset) / DECISIVE).clamp(closeness, 1.0)
}

/// How far the edges bear out that two tiles touch, from -1 to 1.
fn fit_of_join(matcher: &Matcher, pair: &Pair, found: Option<Match>) -> f64 {
    let fit = (matcher.odds_of_touching(pair.nominal) / DECISIVE).clamp(-1.0, 1.0);
    found
        .filter(|found| found.evidence == Evidence::Touching)
        .map_or(fit, |found| found.quality.max(fit))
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
    let fits = Vec::from_iter(distinct).into_par_iter().map(|(key, pair)| {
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

/// Whether the first scores are clearly the better. One that both have is of the same seams.
fn beats(scores: &[f64], others: &[f64]) -> bool {
    let differing = scores.iter().zip(others).filter(|(a, b)| (*a - *b).abs() > 1e-9);
    differing.map(|(a, b)| a - b - MARGIN * b.abs()).sum::<f64>() > POOR_SEAM
}

/// The one with the best score. The earlier wins a tie.
fn highest(among: impl Iterator<Item = usize>, score: impl Fn(usize) -> f64) -> Option<usize> {
    among.reduce(|best, at| if score(at) > score(best) + 1e-9 { at } else { best })
}
