//! The pairs of regions that touch.

use rayon::prelude::*;
use spanwood_core::superpixels::{Linkage, Scene};

use super::places;
use crate::contract::sift;
use crate::{GRAIN, InstructionSet};

/// The pixels whose links make one piece.
const PIECE: usize = 4 * GRAIN;

#[derive(Clone, Copy, Default)]
pub struct Link {
    pub ends: [u32; 2],
    /// Under the minimum linkage, the contrast of two pixels that touch across the border.
    pub contrast: f32,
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
        let scratch = || (Seen::new(), Vec::new());
        self.pieces.par_iter_mut().enumerate().for_each_init(scratch, |scratch, (piece, kept)| {
            let (seen, links) = scratch;
            kept.clear();
            for first in (piece * PIECE..regions.len().min((piece + 1) * PIECE)).step_by(GRAIN) {
                between_pixels(scene, first, regions.len().min(first + GRAIN), links);
                if scene.cost.linkage == Linkage::Minimum {
                    let colour = |pixel: u32| &colours[pixel as usize * scene.cost.channels..];
                    instructions.enter(
                        #[inline(always)]
                        || {
                            for Link { ends: [a, b], contrast } in links.iter_mut() {
                                *contrast = scene.cost.contrast(colour(*a), colour(*b));
                            }
                        },
                    );
                }
                seen.rename(links, regions);
                kept.reserve_exact(links.len());
                kept.extend_from_slice(links);
            }
        });
    }

    /// Gives each end its new name.
    pub fn contract(&mut self, names: &[u32]) {
        self.pieces
            .par_iter_mut()
            .for_each_init(Seen::new, |seen, links| seen.rename(links, names));
    }
}

/// Lists the links from some pixels to their later neighbours.
fn between_pixels(scene: &Scene, first: usize, end: usize, links: &mut Vec<Link>) {
    let [width, height] = scene.image.size();
    links.clear();
    for (pixel, [x, y]) in (first..end).zip(places(first, width)) {
        let mut link = |exists: bool, other: usize| {
            if exists && scene.holds(pixel) && scene.holds(other) {
                links.push(Link { ends: [pixel as u32, other as u32], contrast: 0.0 });
            }
        };
        link(x + 1 < width, pixel + 1);
        link(y + 1 < height, pixel + width);
        if scene.diagonals && y + 1 < height {
            link(x > 0, pixel + width - 1);
            link(x + 1 < width, pixel + width + 1);
        }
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

    /// Renames the ends, and drops the links within one region and those that add nothing.
    fn rename(&mut self, links: &mut Vec<Link>, names: &[u32]) {
        sift(links, |link| {
            let [a, b] = link.ends.map(|end| names[end as usize]);
            link.ends = [a.min(b), a.max(b)];
            let word = |link: &Link| bytemuck::cast::<_, u64>(link.ends);
            let hash = word(link).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - Self::SLOTS.ilog2());
            let last = std::mem::replace(&mut self.0[hash as usize], *link);
            (a != b) & ((word(&last) != word(link)) | (link.contrast < last.contrast))
        });
    }
}
