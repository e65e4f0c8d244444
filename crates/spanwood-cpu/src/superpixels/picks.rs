//! Each region's cheapest neighbour.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::superpixels::{Keep, Scene};

use super::grid::runs;
use super::links::Links;
use super::{refill, specialised};
use crate::{GRAIN, InstructionSet};

/// The key of a region with no neighbour.
const NO_PICK: u64 = u64::MAX;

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
        refill(&mut self.0, width * height, || NO_PICK.into());
        self.0.par_chunks_mut(GRAIN).enumerate().for_each(|(piece, picks)| {
            let (first, mut contrasts) = (piece * GRAIN, [0.0; GRAIN]);
            let runs = runs(scene, first..first + picks.len(), true);
            specialised!(instructions, scene, cost => for run in runs {
                run.contrasts(cost, colours, &mut contrasts);
                let picks = picks[run.own - first..][..run.length].iter_mut().map(AtomicU64::get_mut);
                for (at, (pick, &contrast)) in picks.zip(&contrasts).enumerate() {
                    let key = key(cost.of_pixels(contrast, run.diagonal), run.own + at, run.other + at);
                    *pick = key.min(*pick);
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
        refill(&mut self.0, profiles.len() / scene.cost.words(), || NO_PICK.into());
        let picks = &self.0[..];
        // Plain stores are far faster than exchanges, but one thread's may undo another's. Each
        // leaves some link's key, so a second pass mends the few picks that are not the least.
        let costs = links.pieces.par_iter().map(|links| {
            let mut costs = vec![0.0; links.len()];
            specialised!(instructions, scene, cost => for (link, own) in links.iter().zip(&mut costs) {
                let (a, b, words) = (link.ends[0] as usize, link.ends[1] as usize, cost.words());
                let ends = (&profiles[a * words..][..words], &profiles[b * words..][..words]);
                *own = cost.of_regions(ends.0, ends.1, link.contrast);
                for pick in [&picks[a], &picks[b]] {
                    pick.store(key(*own, a, b).min(pick.load(Relaxed)), Relaxed);
                }
            });
            costs
        });
        links.pieces.par_iter().zip(costs.collect::<Vec<_>>()).for_each(|(links, costs)| {
            for (link, cost) in links.iter().zip(costs) {
                let [a, b] = link.ends.map(|end| end as usize);
                for pick in [&picks[a], &picks[b]] {
                    if key(cost, a, b) < pick.load(Relaxed) {
                        pick.fetch_min(key(cost, a, b), Relaxed);
                    }
                }
            }
        });
    }

    /// The number of picks of each grade.
    pub fn histogram(&self) -> Vec<u32> {
        let pieces = self.0.par_chunks(4 * GRAIN).map(|picks| {
            let mut counts = vec![0; Keep::GRADES];
            let keys = picks.iter().map(|pick| pick.load(Relaxed)).filter(|&key| key != NO_PICK);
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
