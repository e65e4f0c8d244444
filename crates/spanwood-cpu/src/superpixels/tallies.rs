//! Each region's sums over its pixels.

use std::ops::Range;

use spanwood_core::parallel::*;
use spanwood_core::superpixels::{Cost, HEAD, Scene};

use super::{refill, specialised};
use crate::mst::label::Labelling;
use crate::{GRAIN, InstructionSet};

#[derive(Default)]
pub struct Tallies {
    /// Each region's tally.
    pub sums: Vec<u64>,
    /// Each region's profile.
    pub profiles: Vec<f32>,
    /// The last round's tallies, whose memory the next round's will take.
    spare: Vec<u64>,
}

impl Tallies {
    pub fn of_pixels(
        &mut self,
        instructions: InstructionSet,
        scene: &Scene,
        colours: &[u16],
        parts: &Labelling,
    ) {
        let width = scene.image.size()[0] as u32;
        // The larger buffer is the one that the last image's first round filled.
        if self.spare.capacity() > self.sums.capacity() {
            std::mem::swap(&mut self.sums, &mut self.spare);
        }
        self.gather(
            instructions,
            scene,
            parts,
            #[inline(always)]
            |cost, tally, pixel| {
                if scene.holds(pixel) {
                    let place = [pixel as u32 % width, pixel as u32 / width];
                    cost.add_pixel(tally, place, &colours[pixel * cost.channels..]);
                    tally[HEAD] += pixel as u64 * u64::from(parts.closes[pixel]);
                }
            },
        );
    }

    pub fn contract(&mut self, instructions: InstructionSet, scene: &Scene, parts: &Labelling) {
        let old = std::mem::replace(&mut self.sums, std::mem::take(&mut self.spare));
        self.gather(
            instructions,
            scene,
            parts,
            #[inline(always)]
            |cost, tally, region| {
                let own = &old[region * cost.words()..][..cost.words()];
                cost.add(tally, own);
                tally[HEAD] += own[HEAD] * u64::from(parts.closes[region]);
            },
        );
        self.spare = old;
    }

    /// Has `add` put each node in its part's tally. The one node of a part that points at itself
    /// closes it, and gives it its head.
    ///
    /// Parts are numbered by their first nodes, so those that begin in a band of nodes are a range,
    /// which one thread can own. The few nodes whose parts began earlier are added afterwards.
    fn gather(
        &mut self,
        instructions: InstructionSet,
        scene: &Scene,
        parts: &Labelling,
        add: impl Fn(Cost, &mut [u64], usize) + Sync,
    ) {
        let (words, labels) = (scene.cost.words(), &parts.labels[..]);
        refill(&mut self.sums, parts.count * words, || 0);
        let band = labels.len().div_ceil(4 * rayon::current_num_threads()).max(GRAIN);
        let ends =
            labels.par_chunks(band).map(|labels| labels.iter().fold(0, |a, &b| a.max(b + 1)));
        let (mut rest, mut first) = (&mut self.sums[..], 0);
        let mut bands: Vec<(Range<usize>, usize, &mut [u64])> = Vec::new();
        for (start, end) in (0..).step_by(band).zip(ends.collect::<Vec<_>>()) {
            let count = (end as usize).saturating_sub(first);
            let own = rest.split_off_mut(..count * words).expect("every part has a tally");
            bands.push((start..labels.len().min(start + band), first, own));
            first += count;
        }
        let strays = bands.into_par_iter().map(|(nodes, first, own)| {
            let mut strays = Vec::new();
            specialised!(instructions, scene, cost => for node in nodes {
                match (labels[node] as usize).checked_sub(first) {
                    Some(at) => add(cost, &mut own[at * cost.words()..][..cost.words()], node),
                    None => strays.push(node as u32),
                }
            });
            strays
        });
        for node in strays.collect::<Vec<_>>().into_iter().flatten() {
            let node = node as usize;
            add(scene.cost, &mut self.sums[labels[node] as usize * words..], node);
        }

        refill(&mut self.profiles, self.sums.len(), || 0.0);
        let profiles = self.profiles.par_chunks_mut(GRAIN * words);
        profiles.zip(self.sums.par_chunks(GRAIN * words)).for_each(|(profiles, tallies)| {
            specialised!(instructions, scene, cost => {
                let profiles = profiles.chunks_exact_mut(cost.words());
                for (profile, tally) in profiles.zip(tallies.chunks_exact(cost.words())) {
                    cost.profile(tally, profile);
                }
            });
        });
    }
}
