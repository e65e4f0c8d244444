//! Superpixels: the loop that merges an image's regions, and the cuts of what it records.
//!
//! Every step of a round is data-parallel and has one result, and the host needs one count from it.
//!
//! | Step | Method | Why every backend has one result |
//! |---|---|---|
//! | colour | values are stretched over 4,081 levels, which become 16-bit CIELAB; smoothing has integer weights | one f32 division, then tables and integers |
//! | tally | a region's size, and its sums of columns, rows and colours | integers add in any order, also as two 32-bit words |
//! | cost | Ward's: `mass × colour² + compactness² × distance²` between the two means, where mass is `ab / (a + b)` for sizes a and b; the other linkages divide it by the mass | f32, with fused multiply-adds in one order |
//! | pick | the least cost, and then the least `a ^ b` of the regions' numbers | no two of a region's neighbours tie |
//! | keep | all picks in two rounds, then the cheapest third, by a histogram of the costs' leading 11 bits | counts add in any order |
//! | last merges | from 2,048 regions, the host merges the cheapest pair, one at a time | ties go to the lowest numbers |
//!
//! Merging every pick in every round would force small, distinct regions to join their surroundings
//! as early as dull ones do. Keeping the cheapest third comes close to merging one pair at a time,
//! and still removes at least a sixth of the regions. The two full rounds cost almost no accuracy,
//! and leave about a tenth of the pixels; they are skipped from 16,384 regions down. The other
//! linkages ignore size, and cheapest-first would grow one giant region. So they keep every pick,
//! and nothing is left to the host.
//!
//! On a flat image every cost ties. Picking by the lowest number would chain all the pixels into one
//! part, whereas `a ^ b` pairs them off evenly. Both terms of the cost grow as an area, so one
//! compactness suits every scale. No cost depends on the length of a border, which would give rounder
//! regions but no better accuracy. So a backend may list a pair of regions any number of times.
//!
//! A cut labels the graph of the first so many merges, with those of the last round taken by cost.
//! So counts are exact, regions are connected, and cuts nest. The first round reads the grid
//! itself, which keeps lists for every pixel out of memory.

mod colour;
mod cost;
mod range;
mod scene;
mod tail;

use std::any::Any;
use std::ops::{Range, RangeInclusive};

pub use self::colour::{Lab, Stretch};
pub use self::cost::{COLOURS, Cost, HEAD, Linkage, SIZE, X, Y, mean};
pub use self::scene::{MAX_PIXELS, Scene, Settings};
use crate::{Error, Observer, Result, Span, Stage};

/// The most regions that the host merges one pair at a time.
pub const TAIL: usize = 2048;

/// Two regions becoming one. Each is named by its head, which is one of its pixels.
///
/// The region `from` gives up its head, so no pixel is `from` twice, and any merges are a graph in
/// which every pixel points at one pixel.
#[derive(Debug, Clone, Copy, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Merge {
    /// The region that picked.
    pub from: u32,
    /// The region that it picked.
    pub to: u32,
    /// What that cost.
    pub cost: f32,
}

/// Which of a round's picks are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// None, so that the pixels only become regions.
    None,
    /// Those of the lowest grades that together hold a third of the picks.
    Cheapest,
    /// Every one.
    All,
}

impl Keep {
    /// The number of grades.
    pub const GRADES: usize = 1 << 11;

    /// A cost's grade: its exponent, and three bits more.
    #[inline(always)]
    pub fn grade(cost_bits: u32) -> usize {
        cost_bits as usize >> 20
    }

    /// The lowest grade that is not kept, given a way to count the picks of each grade.
    pub fn bound(self, histogram: impl FnOnce() -> Vec<u32>) -> usize {
        match self {
            Self::None => 0,
            Self::All => Self::GRADES,
            Self::Cheapest => {
                let counts = histogram();
                let mut wanted = counts.iter().sum::<u32>().div_ceil(3);
                let short = counts.iter().take_while(|&&count| {
                    wanted = wanted.saturating_sub(count);
                    wanted > 0
                });
                short.count() + 1
            }
        }
    }
}

/// The merges of some rounds, a round after another. Within a round they are in any order.
pub trait Merges {
    /// An `i32` for each pixel, on the host.
    type Labels;

    /// Some of them, on the host.
    fn read(&self, merges: Range<usize>) -> Result<Vec<Merge>>;

    /// Each pixel's region after the first `count` merges and `more`. Regions are numbered from 0
    /// in the order of their first pixels, and a pixel outside the mask has -1.
    fn label(&self, count: usize, more: &[Merge]) -> Result<Self::Labels>;
}

/// The steps of merging an image, on buffers that the backend owns. At first each pixel within the
/// mask is a region, and its own head.
pub trait Regions: Merges {
    /// Has each region pick a neighbour, records the kept picks as merges, and makes each part of
    /// their graph one region. Returns the number of regions.
    ///
    /// Region `a` picks the `b` with the least cost, and then the least `a ^ b`. Both ends see the
    /// same key and no two of a region's neighbours tie, so the only cycles are pairs that pick
    /// each other. Of such a pair, the lower one's pick is counted among the grades and dropped.
    ///
    /// In the first round a region's number is its pixel's place in the whole image. Afterwards
    /// regions are numbered from 0 in the order of their first pixels.
    fn round(&mut self, scene: &Scene, keep: Keep) -> Result<usize>;

    /// After a round under Ward's linkage: each region's [tally](Cost::words), and the pairs of
    /// regions that touch, in any order and with any repeats.
    fn remains(&self) -> Result<(Vec<u64>, Vec<[u32; 2]>)>;
}

/// Whatever a backend keeps from one image for the next.
pub type Spare = Option<Box<dyn Any + Send + Sync>>;

/// What a backend makes of an image: one cut, or all that any cut needs.
pub struct Merged<L = Vec<i32>> {
    /// The order of the merges.
    pub hierarchy: Hierarchy,
    /// The cut's labels, if one was asked for.
    pub labels: Option<L>,
    /// Otherwise, the merges of the rounds.
    pub merges: Vec<Merge>,
}

impl<L> Merged<L> {
    /// Merges down to a `cut` of that many regions, or else as far as the image allows.
    pub fn new(
        regions: &mut impl Regions<Labels = L>,
        scene: &Scene,
        cut: Option<usize>,
        observer: Observer,
    ) -> Result<Self> {
        let span = Span::begin(observer, Stage::Hierarchy)?;
        let hierarchy = Hierarchy::grow(regions, scene, cut.unwrap_or(1), span)?;
        Span::begin(observer, Stage::Labelling)?;
        let (labels, merges) = match cut {
            Some(count) => (Some(hierarchy.cut(regions, count)?), Vec::new()),
            None => (None, regions.read(0..hierarchy.recorded())?),
        };
        Ok(Self { hierarchy, labels, merges })
    }
}

/// The order of an image's merges.
#[derive(Debug, Clone)]
pub struct Hierarchy {
    pixels: usize,
    /// The merges before each round, and then all of the rounds' merges.
    starts: Vec<usize>,
    /// The merges after the rounds, in order.
    tail: Vec<Merge>,
}

impl Hierarchy {
    /// Merges until there are at most `fewest` regions, or no two touch.
    fn grow(regions: &mut impl Regions, scene: &Scene, fewest: usize, span: Span) -> Result<Self> {
        let ward = scene.cost.linkage == Linkage::Ward;
        let (pixels, mut starts, mut tail) = (scene.pixels, vec![0], Vec::new());
        let mut count = pixels;
        while count > fewest {
            span.report(1.0 - count as f32 / pixels as f32)?;
            let rounds = starts.len() - 1;
            if ward && count <= TAIL {
                if rounds == 0 {
                    regions.round(scene, Keep::None)?;
                }
                let (tallies, pairs) = regions.remains()?;
                tail = tail::merge(scene.cost, tallies, &pairs, count - fewest);
                break;
            }
            // The other linkages ignore size, so only merging every region keeps sizes alike.
            let all = !ward || rounds < 2 && count > 8 * TAIL;
            let left = regions.round(scene, if all { Keep::All } else { Keep::Cheapest })?;
            if left == count {
                break;
            }
            count = left;
            starts.push(pixels - count);
        }
        Ok(Self { pixels, starts, tail })
    }

    /// The number of merges that the backend holds.
    fn recorded(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// The numbers of regions that a cut can have.
    pub fn counts(&self) -> RangeInclusive<usize> {
        self.pixels - self.recorded() - self.tail.len()..=self.pixels
    }

    /// Each pixel's label when there are `count` regions, or one for each part of the mask if that
    /// is more. Within a round, merges are taken in the order of their costs and then of `from`.
    pub fn cut<M: Merges>(&self, merges: &M, count: usize) -> Result<M::Labels> {
        check_segments(count, self.pixels)?;
        let wanted = self.pixels - count.max(*self.counts().start());
        let round = self.starts.partition_point(|&start| start <= wanted) - 1;
        let (start, more) = (self.starts[round], wanted - self.starts[round]);
        let Some(&end) = self.starts.get(round + 1) else {
            return merges.label(start, &self.tail[..more]);
        };
        let mut last = merges.read(start..end)?;
        last.select_nth_unstable_by_key(more, |merge| (merge.cost.to_bits(), merge.from));
        merges.label(start, &last[..more])
    }
}

/// Refuses a number of regions that so many pixels cannot form.
pub fn check_segments(count: usize, pixels: usize) -> Result<()> {
    if (1..=pixels).contains(&count) {
        return Ok(());
    }
    Err(Error::parameter("n_segments", count, format!("from 1 to {pixels}, the number of pixels")))
}
