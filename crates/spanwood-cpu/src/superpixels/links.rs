//! The pairs of regions that touch.

use spanwood_core::parallel::*;
use spanwood_core::superpixels::{Linkage, Scene};

use super::grid::runs;
use crate::mst::contract::retain_branchless;
use crate::{GRAIN, InstructionSet};

/// The pixels whose links make one piece.
const PIECE: usize = 4 * GRAIN;

#[derive(Clone, Copy, Default)]
pub struct Link {
    pub ends: [u32; 2],
    /// Under the minimum linkage, the contrast of two pixels that touch across the border.
    pub contrast: f32,
}

impl Link {
    #[inline(always)]
    fn new([a, b]: [u32; 2], contrast: f32) -> Self {
        Self { ends: [a.min(b), a.max(b)], contrast }
    }
}

/// Every such pair, some more than once. Each piece shrinks in place.
#[derive(Default)]
pub struct Links {
    pub pieces: Vec<Vec<Link>>,
}

impl Links {
    /// The links between the regions that the pixels have been given.
    pub fn of_pixels(
        &mut self,
        instructions: InstructionSet,
        scene: &Scene,
        colours: &[u16],
        regions: &[u32],
    ) {
        self.pieces.resize_with(regions.len().div_ceil(PIECE), Vec::new);
        let scratch = || (Seen::new(), vec![0.0; GRAIN], Vec::new());
        self.pieces.par_iter_mut().enumerate().for_each_init(scratch, |scratch, (piece, kept)| {
            let (seen, contrasts, links) = scratch;
            kept.clear();
            for first in (piece * PIECE..regions.len().min((piece + 1) * PIECE)).step_by(GRAIN) {
                let runs = runs(scene, first..regions.len().min(first + GRAIN), false);
                links.resize(runs.iter().map(|run| run.length).sum(), Link::default());
                let mut count = 0;
                for run in runs {
                    if scene.cost.linkage == Linkage::Minimum {
                        instructions.enter(
                            #[inline(always)]
                            || run.contrasts(scene.cost, colours, contrasts),
                        );
                    }
                    let pairs = regions[run.own..][..run.length].iter().zip(&regions[run.other..]);
                    let links = &mut links[..];
                    for ((&a, &b), &contrast) in pairs.zip(&*contrasts) {
                        links[count] = Link::new([a, b], contrast);
                        count += usize::from(a != b);
                    }
                }
                links.truncate(count);
                retain_branchless(links, |link| seen.is_new(*link));
                kept.reserve_exact(links.len());
                kept.extend_from_slice(links);
            }
        });
    }

    /// Renames the ends, and drops the links within one region.
    pub fn contract(&mut self, names: &[u32]) {
        self.pieces.par_iter_mut().for_each_init(Seen::new, |seen, links| {
            retain_branchless(links, |link| {
                *link = Link::new(link.ends.map(|end| names[end as usize]), link.contrast);
                (link.ends[0] != link.ends[1]) & seen.is_new(*link)
            });
        });
    }
}

/// The last link with each hash. A border's links lie close together in the list, so this finds
/// most repeats, and those that it misses cost only time.
struct Seen(Box<[Link; Self::SLOTS]>);

impl Seen {
    const SLOTS: usize = 1 << 11;

    fn new() -> Self {
        Self(Box::new([Link::default(); Self::SLOTS]))
    }

    /// Whether a link may differ from every earlier one.
    #[inline(always)]
    fn is_new(&mut self, link: Link) -> bool {
        let word = |link: Link| bytemuck::cast::<_, u64>(link.ends);
        let hash = word(link).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - Self::SLOTS.ilog2());
        let last = std::mem::replace(&mut self.0[hash as usize], link);
        (word(last) != word(link)) | (link.contrast < last.contrast)
    }
}
