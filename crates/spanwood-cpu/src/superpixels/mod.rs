//! The rounds over an image's regions.
//!
//! The first round reads the grid of pixels. Lists of regions and links exist only after it, when
//! they are a third as long.

mod colours;
mod grid;
mod links;
mod picks;
mod record;
mod tallies;

use std::ops::Range;

use spanwood_core::parallel::*;
use spanwood_core::superpixels::{HEAD, Keep, Merge, Merged, Merges, Regions, Scene, Spare};
use spanwood_core::{Observer, Result, reserve, stop};

use self::links::Links;
use self::picks::Picks;
pub use self::record::Record;
use self::tallies::Tallies;
use crate::mst::label::label;
use crate::{GRAIN, InstructionSet};
use spanwood_core::table;

/// Evaluates `$body` with fused multiply-adds at hand, and `$cost` bound to the scene's cost. The
/// usual cost is spelled out, so that its loops unroll and its choices are made once.
macro_rules! specialised {
    ($instructions:expr, $scene:expr, $cost:ident => $body:expr) => {
        $instructions.enter(
            #[inline(always)]
            || {
                use spanwood_core::superpixels::{Cost, Linkage};
                match $scene.cost {
                    Cost { linkage: Linkage::Ward, channels: 3, pull } => {
                        let $cost = Cost { linkage: Linkage::Ward, channels: 3, pull };
                        $body
                    }
                    $cost => $body,
                }
            },
        )
    };
}
use specialised;

pub fn solve(
    instructions: InstructionSet,
    scene: &Scene,
    cut: Option<usize>,
    spare: &mut Spare,
    observer: Observer,
) -> Result<Merged> {
    let kept = spare.take().and_then(|spare| spare.downcast().ok());
    let mut rounds = kept.unwrap_or_else(|| Box::new(ImageRounds::new(instructions)));
    rounds.start(scene)?;
    let merged = Merged::new(&mut *rounds, scene, cut, observer);
    *spare = Some(rounds);
    merged
}

/// An image's regions. The buffers are kept from one image to the next.
struct ImageRounds {
    instructions: InstructionSet,
    /// Each pixel's colour.
    colours: Vec<u16>,
    /// Whether the regions are still the pixels, and have neither tallies nor links.
    on_grid: bool,
    picks: Picks,
    tallies: Tallies,
    links: Links,
    record: Record,
}

impl ImageRounds {
    fn new(instructions: InstructionSet) -> Self {
        let (colours, picks, tallies, links, record) = Default::default();
        Self { instructions, colours, on_grid: true, picks, tallies, links, record }
    }

    fn start(&mut self, scene: &Scene) -> Result<()> {
        let [width, height] = scene.image.size();
        let bytes = width * height * (60 + 8 * scene.cost.words());
        reserve(bytes, format_args!("{}", scene.image.format()))?;
        self.on_grid = true;
        self.record.start(scene);
        colours::find(self.instructions, scene, &mut self.colours)
    }
}

impl Regions for ImageRounds {
    fn round(&mut self, scene: &Scene, keep: Keep) -> Result<usize> {
        let Self { instructions, on_grid, .. } = *self;
        let Self { colours, picks, tallies, links, record, .. } = self;
        let words = scene.cost.words();
        if on_grid {
            picks.among_pixels(instructions, scene, colours);
        } else {
            picks.among_regions(instructions, scene, &tallies.profiles, links);
        }
        let bound = keep.bound(|| picks.histogram());
        stop::check();
        let mut successor = table(picks.len(), |region| picks.successor(region, bound));

        let merge = |from: u32, to: u32| Merge { from, to, cost: picks.cost(from as usize) };
        if on_grid {
            record.add(&successor, merge);
            record.hide_outside(&mut successor);
        } else {
            let head = |region: u32| tallies.sums[region as usize * words + HEAD] as u32;
            record.add(&successor, |a, b| Merge { from: head(a), to: head(b), ..merge(a, b) });
        }

        let parts = label(&successor);
        stop::check();
        if on_grid {
            tallies.of_pixels(instructions, scene, colours, &parts);
            links.of_pixels(instructions, scene, colours, &parts.labels);
        } else {
            tallies.contract(instructions, scene, &parts);
            links.contract(&parts.labels);
        }
        self.on_grid = false;
        Ok(parts.count)
    }

    fn remains(&self) -> Result<(Vec<u64>, Vec<[u32; 2]>)> {
        let pairs = self.links.pieces.iter().flatten().map(|link| link.ends);
        Ok((self.tallies.sums.clone(), pairs.collect()))
    }
}

impl Merges for ImageRounds {
    type Labels = Vec<i32>;

    fn read(&self, merges: Range<usize>) -> Result<Vec<Merge>> {
        self.record.read(merges)
    }

    fn label(&self, count: usize, more: &[Merge]) -> Result<Vec<i32>> {
        self.record.label(count, more)
    }
}

/// Gives a buffer that many values, whose old ones are of no use.
fn refill<T: Send>(buffer: &mut Vec<T>, count: usize, value: impl Fn() -> T + Send + Sync) {
    if buffer.capacity() < count {
        *buffer = Vec::new();
        *buffer = table(count, |_| value());
    } else {
        (0..count)
            .into_par_iter()
            .with_min_len(4 * GRAIN)
            .map(|_| value())
            .collect_into_vec(buffer);
    }
}
