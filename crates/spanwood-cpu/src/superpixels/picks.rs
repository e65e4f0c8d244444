//! Each region's cheapest neighbour.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use spanwood_core::superpixels::{Cost, Keep, Scene};

use super::links::Links;
use super::{places, refill, specialised};
use crate::{GRAIN, InstructionSet};

/// The key of a region with no neighbour.
const ALONE: u64 = u64::MAX;

/// For each region, its pick's key: the cost's bits, above the exclusive or of the two ends.
#[derive(Default)]
pub struct Picks(Vec<AtomicU64>);

#[inline(always)]
fn key(cost: f32, a: usize, b: usize) -> u64 {
    u64::from(cost.to_bits()) << 32 | (a ^ b) as u64
}

impl Picks {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn among_pixels(&mut self, instructions: InstructionSet, scene: &Scene, colours: &[u16]) {
        let [width, height] = scene.image.size();
        refill(&mut self.0, width * height, || ALONE.into());
        self.0.par_chunks_mut(GRAIN).enumerate().for_each(|(piece, picks)| {
            specialised!(instructions, scene, cost => {
                let pixels = (piece * GRAIN..).zip(places(piece * GRAIN, width));
                for (pick, (pixel, place)) in picks.iter_mut().zip(pixels) {
                    if scene.holds(pixel) {
                        *pick.get_mut() = best_around(scene, cost, colours, pixel, place);
                    }
                }
            });
        });
    }

    pub fn among_regions(
        &mut self,
        instructions: InstructionSet,
        scene: &Scene,
        profiles: &[f32],
        links: &Links,
    ) {
        refill(&mut self.0, profiles.len() / scene.cost.words(), || ALONE.into());
        let picks = &self.0[..];
        links.pieces.par_iter().for_each(|links| {
            specialised!(instructions, scene, cost => {
                let words = cost.words();
                for link in links {
                    let (a, b) = (link.ends[0] as usize, link.ends[1] as usize);
                    let ends = (&profiles[a * words..][..words], &profiles[b * words..][..words]);
                    let key = key(cost.of_regions(ends.0, ends.1, link.contrast), a, b);
                    for pick in [&picks[a], &picks[b]] {
                        if key < pick.load(Relaxed) {
                            pick.fetch_min(key, Relaxed);
                        }
                    }
                }
            });
        });
    }

    /// The number of picks of each grade.
    pub fn histogram(&self) -> Vec<u32> {
        let pieces = self.0.par_chunks(4 * GRAIN).map(|picks| {
            let mut counts = vec![0; Keep::GRADES];
            let keys = picks.iter().map(|pick| pick.load(Relaxed)).filter(|&key| key != ALONE);
            keys.for_each(|key| counts[Keep::grade((key >> 32) as u32)] += 1);
            counts
        });
        let sum = |a: Vec<u32>, b: Vec<u32>| a.into_iter().zip(b).map(|(a, b)| a + b).collect();
        pieces.reduce_with(sum).unwrap_or_default()
    }

    /// The region that this one joins, or itself. `bound` is the lowest grade that is not kept.
    #[inline]
    pub fn successor(&self, region: usize, bound: usize) -> u32 {
        let key = self.0[region].load(Relaxed);
        let kept = Keep::grade((key >> 32) as u32) < bound;
        let other = region ^ (key as u32 * u32::from(kept)) as usize;
        let stays = (self.0[other].load(Relaxed) == key) & (region < other);
        std::hint::select_unpredictable(stays, region, other) as u32
    }

    #[inline]
    pub fn cost(&self, region: usize) -> f32 {
        f32::from_bits((self.0[region].load(Relaxed) >> 32) as u32)
    }
}

/// The least key among a pixel's neighbours.
#[inline(always)]
fn best_around(scene: &Scene, cost: Cost, colours: &[u16], pixel: usize, place: [usize; 2]) -> u64 {
    let ([width, height], channels) = (scene.image.size(), cost.channels);
    let own = &colours[pixel * channels..][..channels];
    let towards = {
        #[inline(always)]
        |right: isize, down: isize| {
            let (x, y) = (place[0].wrapping_add_signed(right), place[1].wrapping_add_signed(down));
            let other = pixel.wrapping_add_signed(down * width as isize + right);
            if x >= width || y >= height || !scene.holds(other) {
                return ALONE;
            }
            let contrast = cost.contrast(own, &colours[other * channels..][..channels]);
            key(cost.of_pixels(contrast, right != 0 && down != 0), pixel, other)
        }
    };
    let best = towards(0, -1).min(towards(-1, 0)).min(towards(1, 0)).min(towards(0, 1));
    if !scene.diagonals {
        return best;
    }
    best.min(towards(-1, -1)).min(towards(1, -1)).min(towards(-1, 1)).min(towards(1, 1))
}
