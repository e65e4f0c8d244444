//! The result for one mosaic: measured seams placed, and the stage model in the gaps.

use std::collections::{BTreeMap, BTreeSet};

use spanwood_core::{DisjointSets, Result, named};

use super::lattice::Lattice;
use super::layout::{Plan, corner, difference, length, sum};
use super::measure::Well;
use super::model::Model;
use super::place::refine;
use super::seam::{Evidence, only_touch};
use super::statistics::median;
use super::{Doubt, Placement, Placer, Seam, SeamStatus, StageAxes, Warning};
use crate::Device;

/// What a tile's position rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TileStatus {
    /// It matches a neighbour.
    Measured,
    /// It matches none, and lies where the stage model puts it.
    Modelled,
    /// It is a hole. Its position is where it would have been.
    Missing,
}

named!(TileStatus, "status", Measured = "measured", Modelled = "modelled", Missing = "missing");

/// Where the tiles of a mosaic lie, and how that is known.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Stitching {
    /// The (x, y) of each tile's upper left corner, in pixels. The least x and the least y are 0.
    pub positions: Vec<[f64; 2]>,
    /// What each position rests on.
    pub status: Vec<TileStatus>,
    /// The seams between neighbouring tiles. The target is to the right of the source, or below it.
    pub seams: Vec<Seam>,
    /// The width and height of a tile.
    pub tile_size: [usize; 2],
    /// The usual overlap in x and in y, in percent. It is NaN where no tiles lie that way.
    pub overlap: [f64; 2],
    /// How far, in pixels, a sound seam strays at most from the stage's usual step.
    pub repeatability: f64,
    /// Which way the axes of the positions that were given run in the images.
    pub axes: StageAxes,
    /// The device that found the spanning forest.
    pub device: Device,
    /// What to tell the user.
    pub warnings: Vec<Warning>,
}

impl Stitching {
    pub(super) fn new(
        well: &Well,
        placement: Placement,
        model: &Model,
        lattice: Option<&Lattice>,
        axes: StageAxes,
    ) -> Self {
        let (tiles, plan) = (well.source.tiles, &well.plan);
        let mut positions = join_groups(&placement, plan, model, lattice);
        let Placement { groups, mut seams, device, warnings, .. } = placement;

        let origin = corner(positions.iter().copied());
        positions.iter_mut().for_each(|at| *at = difference(*at, origin));
        for (seam, found) in seams.iter_mut().zip(&well.matches) {
            seam.quality = found.map_or(0.0, |found| found.quality);
            if found.is_some() && seam.status == SeamStatus::Unmeasured {
                seam.status = SeamStatus::Dropped;
            }
            seam.residual = length(seam.error(&positions));
        }
        seams.retain(|seam| well.source.has_both([seam.source, seam.target]));

        let unmeasured =
            |tile| if tiles.is_hole(tile) { TileStatus::Missing } else { TileStatus::Modelled };
        let mut status: Vec<_> = (0..tiles.count()).map(unmeasured).collect();
        for seam in seams.iter().filter(|seam| seam.is_kept()) {
            (status[seam.source], status[seam.target]) =
                (TileStatus::Measured, TileStatus::Measured);
        }
        let doubts = doubts(well, model, &status, &seams, &groups).into_iter().map(Warning::Doubt);
        let warnings = warnings.into_iter().map(Warning::Placement).chain(doubts).collect();

        let overlap = [0, 1].map(|axis| {
            let pairs = plan.pairs.iter().filter(|pair| pair.axis == axis);
            100.0 * (1.0 - median(pairs.map(|pair| model.expected(pair)[axis])) / plan.size[axis])
        });
        let repeatability = model.steps[0].repeatability.max(model.steps[1].repeatability);
        let tile_size = well.source.format.size;
        Self { positions, status, seams, tile_size, overlap, repeatability, axes, device, warnings }
    }

    /// Whether the order of the tiles is worth doubting. Seams of a wrong order close no loop, even
    /// if they all match, as a scale bar in every tile can make them.
    pub(super) fn looks_disordered(&self) -> bool {
        self.seams.iter().all(|seam| seam.status != SeamStatus::Loop)
    }

    /// Whether the tiles lie more nearly on top of each other than any stage is set to put them.
    pub(super) fn overlaps_deeply(&self) -> bool {
        self.overlap.iter().any(|&percent| percent > 80.0)
            && self.status.contains(&TileStatus::Measured)
    }
}

/// Places the tiles by the matches. One that the stage model rules out stays only if it is certain,
/// or if another seam bears it out: a stage that slips moves all the seams of a tile alike.
/// In a line of tiles no other seam could, so there a strong match is enough.
pub fn place(well: &Well, model: &Model, is_a_line: bool, placer: &Placer) -> Result<Placement> {
    let plan = &well.plan;
    let enough = if is_a_line { Evidence::Strong } else { Evidence::Certain };
    let count = plan.positions.len();
    let (mut seams, mut is_suspect) = (Vec::new(), Vec::new());
    for (pair, found) in plan.pairs.iter().zip(&well.matches) {
        let [source, target] = pair.tiles;
        let Some(found) = found else {
            seams.push(Seam::new(source, target, model.expected(pair), 0.0));
            is_suspect.push(false);
            continue;
        };
        // Where the loops cannot decide, the seam that the stage model expects should win.
        let is_sound = model.bounds(pair).contains(found.offset);
        let trust = if is_sound { 1.0 } else { 0.25 } * if found.is_strong() { 1.0 } else { 0.5 };
        seams.push(Seam::new(source, target, found.offset, trust * found.quality));
        is_suspect.push(!is_sound && found.evidence < enough);
    }
    let placement = placer.place(count, &seams)?;

    let kept = (0..seams.len()).filter(|&seam| placement.seams[seam].is_kept());
    let (suspects, sound): (Vec<_>, Vec<_>) = kept.partition(|&seam| is_suspect[seam]);
    let mut parts = DisjointSets::new(count);
    sound
        .iter()
        .for_each(|&seam| parts.unite(seams[seam].source as u32, seams[seam].target as u32));
    let mut between: BTreeMap<[u32; 2], Vec<usize>> = BTreeMap::new();
    for seam in suspects {
        let [a, b] = [seams[seam].source, seams[seam].target].map(|tile| parts.find(tile as u32));
        between.entry([a.min(b), a.max(b)]).or_default().push(seam);
    }
    between.retain(|[a, b], suspects| a != b && suspects.len() == 1);
    if between.is_empty() {
        return Ok(placement);
    }
    // A suspect that was outvoted must not take the place of one that is withdrawn.
    let outvoted =
        (0..seams.len()).filter(|&seam| is_suspect[seam] && !placement.seams[seam].is_kept());
    for seam in between.into_values().flatten().chain(outvoted.collect::<Vec<_>>()) {
        seams[seam].quality = 0.0;
    }
    placer.place(count, &seams)
}

/// Moves each group of measured tiles, as one piece, to where the stage model puts it among its
/// neighbours, or onto the lattice if there is one. What has no neighbours stays where the layout
/// has it.
fn join_groups(
    placement: &Placement,
    plan: &Plan,
    model: &Model,
    lattice: Option<&Lattice>,
) -> Vec<[f64; 2]> {
    let Placement { positions, groups, .. } = placement;
    let group = |tile: usize| groups[tile] as usize;
    let mut shifts = vec![[0.0; 2]; positions.len()];
    for (tile, &at) in positions.iter().enumerate() {
        shifts[group(tile)] = difference(plan.positions[tile], at);
    }
    let onto = lattice.map(|lattice| lattice.shifts(plan, placement));
    let between = plan.pairs.iter().filter(|pair| group(pair.tiles[0]) != group(pair.tiles[1]));
    let links = between.map(|pair| {
        let [a, b] = pair.tiles;
        let offset = match &onto {
            Some(shifts) => difference(shifts[b], shifts[a]),
            None => difference(model.expected(pair), difference(positions[b], positions[a])),
        };
        Seam::new(group(a), group(b), offset, 1.0)
    });
    refine(&mut shifts, &links.collect::<Vec<_>>());
    positions.iter().enumerate().map(|(tile, &at)| sum(at, shifts[group(tile)])).collect()
}

fn doubts(
    well: &Well,
    model: &Model,
    status: &[TileStatus],
    seams: &[Seam],
    groups: &[u32],
) -> Vec<Doubt> {
    let (tiles, Plan { pairs, size, .. }) = (well.source.tiles, &well.plan);
    let having = |wanted: TileStatus| (0..status.len()).filter(move |&tile| status[tile] == wanted);
    let census =
        |wanted| having(wanted).next().map(|first| (having(wanted).count(), tiles.name(first)));
    let mut doubts = Vec::new();
    doubts.extend(census(TileStatus::Missing).map(|(tiles, first)| Doubt::Holes { tiles, first }));
    let islands =
        having(TileStatus::Measured).map(|tile| groups[tile]).collect::<BTreeSet<_>>().len();
    let guess = pairs.first().filter(|_| model.is_guessed).map(|pair| {
        let share = 1.0 - model.expected(pair)[pair.axis] / size[pair.axis];
        Doubt::Overlap { assumed: (100.0 * share).max(0.0) }
    });
    match census(TileStatus::Modelled) {
        Some(_) if islands == 0 && guess.is_some() => {}
        Some((2.., _)) if pairs.is_empty() => doubts.push(Doubt::Apart),
        // Tiles that are known only to touch have nothing to match.
        Some(_) if islands == 0 && pairs.iter().all(|pair| model.only_touch(pair)) => {
            let is_stated =
                pairs.iter().all(|pair| only_touch(pair.nominal[pair.axis], *size, pair.axis));
            doubts.extend((!is_stated).then_some(Doubt::Touching));
        }
        Some((2.., _)) if islands == 0 => doubts.push(Doubt::NothingMatched),
        Some((tiles, first)) if islands > 0 => doubts.push(Doubt::Modelled { tiles, first }),
        _ => {}
    }
    doubts.extend(guess);
    doubts.extend((islands > 1).then_some(Doubt::Islands { groups: islands }));
    let dropped = || seams.iter().filter(|seam| seam.status == SeamStatus::Dropped);
    doubts.extend(dropped().next().map(|first| Doubt::Contradicted {
        seams: dropped().count(),
        first: [first.source, first.target].map(|tile| tiles.name(tile)),
    }));
    doubts
}
