//! From offsets between tiles to their positions.

mod least_squares;
mod loops;
mod tree;

use serde::{Deserialize, Serialize};
use spanwood_core::names::float;
use spanwood_core::{DisjointSets, Error, Result, named, reserve};
use tree::Tree;

use super::layout::{corner, difference, length};
use crate::{Device, SpanningForest, Warning};

pub(super) use least_squares::refine;

/// Each recount gains votes, so they end by themselves unless a seam at the very tolerance wavers.
const MOST_RECOUNTS: usize = 200;

/// How positions are made of the seams.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Solve {
    /// Drop the seams that the loops contradict, and fit the rest by weighted least squares.
    #[default]
    LeastSquares,
    /// Sum the offsets along the maximum spanning forest, and no more.
    Tree,
}

named!(Solve, "solve", LeastSquares = "least-squares", Tree = "tree");

/// What became of a seam.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SeamStatus {
    /// It is in the maximum spanning forest.
    Tree,
    /// It closes a loop, and agrees with it.
    Loop,
    /// The other seams contradict it, so it was left out.
    Dropped,
    /// Nothing matched, so its offset is the stage model's.
    Unmeasured,
}

named!(
    SeamStatus,
    "status",
    Tree = "tree",
    Loop = "loop",
    Dropped = "dropped",
    Unmeasured = "unmeasured"
);

/// The offset between two tiles.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Seam {
    /// The first tile.
    pub source: usize,
    /// The second tile.
    pub target: usize,
    /// The target's (x, y) less the source's.
    pub offset: [f64; 2],
    /// How far it can be trusted: for measured tiles, their correlation. At 0 or less it is unused.
    pub quality: f64,
    /// How far, in pixels, the offset is from that of the final positions.
    pub residual: f64,
    /// What became of it.
    pub status: SeamStatus,
}

impl Seam {
    /// A seam that is yet to be placed.
    pub fn new(source: usize, target: usize, offset: [f64; 2], quality: f64) -> Self {
        Self { source, target, offset, quality, residual: f64::NAN, status: SeamStatus::Unmeasured }
    }

    /// The offset less that between the positions.
    pub(super) fn error(&self, positions: &[[f64; 2]]) -> [f64; 2] {
        difference(self.offset, difference(positions[self.target], positions[self.source]))
    }

    pub(super) fn is_kept(&self) -> bool {
        matches!(self.status, SeamStatus::Tree | SeamStatus::Loop)
    }
}

/// The settings for placing tiles by offsets that were measured elsewhere.
///
/// ```
/// use spanwood::stitch::{Placer, Seam};
///
/// let seams = [Seam::new(0, 1, [90.0, 1.0], 0.9), Seam::new(1, 2, [-2.0, 80.0], 0.8)];
/// let placement = Placer::new().place(3, &seams)?;
/// assert_eq!(placement.positions, [[0.0, 0.0], [90.0, 1.0], [88.0, 81.0]]);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Placer {
    solve: Solve,
    #[serde(with = "float")]
    tolerance: f64,
    device: Device,
    pub(super) threads: Option<usize>,
}

/// Where tiles lie.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Placement {
    /// Each tile's (x, y). The least x and the least y of each group are 0.
    pub positions: Vec<[f64; 2]>,
    /// Each tile's group, numbered from 0. No seam tells where one group lies against another.
    pub groups: Vec<u32>,
    /// The seams, in the order given, with their residuals and what became of them.
    pub seams: Vec<Seam>,
    /// The device that found the forest.
    pub device: Device,
    /// What to tell the user.
    pub warnings: Vec<Warning>,
}

impl Default for Placer {
    fn default() -> Self {
        Self { solve: Solve::default(), tolerance: 3.0, device: Device::Auto, threads: None }
    }
}

impl Placer {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// How positions are made of the seams. By least squares by default.
    pub fn solve(mut self, solve: Solve) -> Self {
        self.solve = solve;
        self
    }

    /// The pixels by which a loop of four seams may fail to close. 3 by default.
    pub fn tolerance(mut self, pixels: f64) -> Self {
        self.tolerance = pixels;
        self
    }

    /// Where the spanning forest is found. [`Device::Auto`] by default.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// The number of CPU threads. One for each core by default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Places that many tiles.
    ///
    /// # Errors
    /// If a seam names no tile or is not finite, or the device cannot do the job.
    pub fn place(&self, tiles: usize, seams: &[Seam]) -> Result<Placement> {
        self.validate()?;
        check(tiles, seams)?;
        let count = seams.len();
        reserve(160 * tiles + 400 * count, format_args!("{tiles} tiles and {count} seams"))?;
        let mut seams = seams.to_vec();
        let usable: Vec<bool> = seams.iter().map(|seam| seam.quality > 0.0).collect();
        let mut tree = Tree::grow(&self.forest(), tiles, &seams, &usable)?;
        let mut kept = tree.agreeing(&seams, self.tolerance);
        let mut positions = tree.positions.clone();
        if self.solve == Solve::LeastSquares {
            if kept != usable {
                let elected = self.elect(tiles, &seams, &usable)?;
                (kept, positions) = (elected.agreeing(&seams, self.tolerance), elected.positions);
            }
            self.fit(&seams, &mut kept, &mut positions);
            if tree.seams().any(|seam| !kept[seam]) {
                tree = Tree::grow(&self.forest(), tiles, &seams, &kept)?;
            }
        }

        for (seam, kept) in seams.iter_mut().zip(kept) {
            seam.status = match kept {
                true => SeamStatus::Loop,
                false if seam.quality > 0.0 => SeamStatus::Dropped,
                false => SeamStatus::Unmeasured,
            };
        }
        tree.seams().for_each(|seam| seams[seam].status = SeamStatus::Tree);
        let Tree { groups, device, warnings, .. } = tree;
        let mut corners = vec![[f64::INFINITY; 2]; tiles];
        for (&group, &at) in groups.iter().zip(&positions) {
            corners[group as usize] = corner([corners[group as usize], at].into_iter());
        }
        for (&group, at) in groups.iter().zip(&mut positions) {
            *at = difference(*at, corners[group as usize]);
        }
        for seam in seams.iter_mut().filter(|seam| groups[seam.source] == groups[seam.target]) {
            seam.residual = length(seam.error(&positions));
        }
        Ok(Placement { positions, groups, seams, device, warnings })
    }

    fn forest(&self) -> SpanningForest {
        let forest = SpanningForest::new().maximum(true).device(self.device);
        self.threads.into_iter().fold(forest, SpanningForest::threads)
    }

    fn validate(&self) -> Result<()> {
        if self.tolerance > 0.0 {
            return Ok(());
        }
        Err(Error::parameter("tolerance", self.tolerance, "more than 0"))
    }

    /// The tree that most seams agree with, when some contradict the best one. It starts from the
    /// seams that short loops confirm, and then gives up each link that is outvoted.
    fn elect(&self, tiles: usize, seams: &[Seam], usable: &[bool]) -> Result<Tree> {
        let best = seams.iter().map(|seam| seam.quality).fold(0.0, f64::max);
        let ranked = seams.iter().zip(loops::confirmed(tiles, seams, self.tolerance));
        let ranked = ranked
            .map(|(seam, sure)| Seam { quality: seam.quality / best + f64::from(sure), ..*seam });
        let mut tree = Tree::grow(&self.forest(), tiles, &ranked.collect::<Vec<_>>(), usable)?;
        for _ in 0..MOST_RECOUNTS {
            let Some(chosen) = tree.recount(seams, self.tolerance) else { break };
            tree = Tree::grow(&self.forest(), tiles, seams, &chosen)?;
        }
        Ok(tree)
    }

    /// Fits the positions to the kept seams, and settles which those are.
    fn fit(&self, seams: &[Seam], kept: &mut [bool], positions: &mut [[f64; 2]]) {
        let solve = |kept: &[bool], positions: &mut [[f64; 2]]| {
            let fitted = seams.iter().zip(kept).filter(|(_, kept)| **kept);
            refine(positions, &fitted.map(|(seam, _)| *seam).collect::<Vec<_>>());
        };
        solve(kept, positions);
        while self.drop_worst(seams, kept, positions) {
            solve(kept, positions);
        }
        // A sound seam may have been dropped for the fault of its neighbour.
        for (seam, kept) in seams.iter().zip(&mut *kept) {
            *kept |= seam.quality > 0.0 && length(seam.error(positions)) <= self.tolerance / 2.0;
        }
        solve(kept, positions);
    }

    /// Drops the seams that the fit leaves furthest out, since a small error can hide in a long
    /// loop of the tree. The fit spreads about half of an error to the neighbours.
    fn drop_worst(&self, seams: &[Seam], kept: &mut [bool], positions: &[[f64; 2]]) -> bool {
        let residuals: Vec<f64> = seams.iter().map(|seam| length(seam.error(positions))).collect();
        let mut order: Vec<usize> = (0..seams.len()).filter(|&seam| kept[seam]).collect();
        order.sort_by(|&a, &b| residuals[a].total_cmp(&residuals[b]));
        let limit =
            order.last().map_or(0.0, |&worst| 0.8 * residuals[worst]).max(self.tolerance / 2.0);
        let (mut joined, mut dropped) = (DisjointSets::new(positions.len()), false);
        for seam in order {
            let [a, b] =
                [seams[seam].source, seams[seam].target].map(|tile| joined.find(tile as u32));
            if a == b && residuals[seam] > limit {
                (kept[seam], dropped) = (false, true);
            }
            joined.unite(a, b);
        }
        dropped
    }
}

fn check(tiles: usize, seams: &[Seam]) -> Result<()> {
    /// Far beyond any stage, and small enough that a slip in a tile's number exhausts no memory.
    const MOST_TILES: usize = 1 << 26;
    if tiles > MOST_TILES {
        return Err(Error::parameter(
            "the number of tiles",
            tiles,
            format!("at most {MOST_TILES}"),
        ));
    }
    for (index, seam) in seams.iter().enumerate() {
        let (last, [x, y]) = (seam.source.max(seam.target), seam.offset);
        let fault = if last >= tiles {
            format!("names tile {last}, but there are only {tiles} tiles")
        } else if !(x.abs() <= 1e12 && y.abs() <= 1e12) {
            format!("has the offset ({x:?}, {y:?}), which must be finite and within 1e12")
        } else if !seam.quality.is_finite() {
            format!("has the quality {}; to leave a seam out, give it 0", seam.quality)
        } else {
            continue;
        };
        return Err(Error::shape(format!("seam {index} (counting from 0) {fault}")));
    }
    Ok(())
}
