//! The last merges, one at a time: always the cheapest pair of regions that touch.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use super::{Cost, HEAD, Linkage, Merge, TAIL};

// Merges at most double the regions, so two numbers fit a word.
const _: () = assert!(2 * TAIL <= 1 << 16);

/// Makes up to `most` of Ward's merges. A merged region gets the next unused number, and of pairs that cost
/// the same the one with the lowest numbers goes first, which keeps a flat image's regions alike.
pub fn merge(cost: Cost, tallies: Vec<u64>, pairs: &[[u32; 2]], most: usize) -> Vec<Merge> {
    // Outside this, and whatever is not inlined into it, each fused multiply-add is a call.
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || match (Cost { linkage: Linkage::Ward, ..cost }) {
            // The usual count is spelled out, so that its loops unroll.
            cost @ Cost { channels: 3, .. } => {
                Graph::new(Cost { channels: 3, ..cost }, tallies, pairs).merge(most)
            }
            cost => Graph::new(cost, tallies, pairs).merge(most),
        },
    )
}

/// A pair's key: the cost's bits, the older region, and the newer.
type Pair = u64;

fn ends(pair: Pair) -> [usize; 2] {
    [usize::from((pair >> 16) as u16), usize::from(pair as u16)]
}

/// Each region lists the neighbours that it had when it was made, and no list changes. So any two
/// regions that touch are found in the list of the newer.
struct Graph {
    cost: Cost,
    tallies: Vec<u64>,
    profiles: Vec<f32>,
    /// The lists, as keys in which the owner stands for the newer region. Only those of older
    /// neighbours have their costs.
    pairs: Vec<Pair>,
    /// Where each list starts, and the last ends.
    starts: Vec<usize>,
    /// A region that each one has become part of, or itself.
    into: Vec<usize>,
    /// The last region to list each one.
    listed: Vec<usize>,
}

impl Graph {
    #[inline(always)]
    fn new(cost: Cost, tallies: Vec<u64>, touching: &[[u32; 2]]) -> Self {
        let (words, count) = (cost.words(), tallies.len() / cost.words());
        let mut profiles = vec![0.0; tallies.len()];
        for (tally, profile) in tallies.chunks(words).zip(profiles.chunks_mut(words)) {
            cost.profile(tally, profile);
        }
        let mut starts = vec![0; count + 1];
        touching.as_flattened().iter().for_each(|&end| starts[end as usize] += 1);
        (0..count).for_each(|region| starts[region + 1] += starts[region]);
        let (pairs, into) = (vec![0; starts[count]], (0..2 * count).collect());
        let listed = vec![0; 2 * count];
        let mut graph = Self { cost, tallies, profiles, pairs, starts, into, listed };
        for &[a, b] in touching {
            let (older, newer) = (a.min(b) as usize, a.max(b) as usize);
            let unpriced = !Pair::from(u32::MAX) | (newer << 16 | older) as Pair;
            for (owner, pair) in [(newer, graph.pair(older, newer)), (older, unpriced)] {
                graph.starts[owner] -= 1;
                graph.pairs[graph.starts[owner]] = pair;
            }
        }
        graph
    }

    #[inline(always)]
    fn merge(mut self, most: usize) -> Vec<Merge> {
        // Each region has one entry: its best pair when it last looked. Its pairs only dwindle, so
        // an entry at the top whose ends both live is the best pair of all.
        let regions = 0..self.starts.len() - 1;
        let mut queue: BinaryHeap<_> = regions.filter_map(|region| self.best(region)).collect();
        let mut merges = Vec::with_capacity(most);
        while merges.len() < most
            && let Some(mut top) = queue.peek_mut()
        {
            let [older, mut region] = ends(top.0);
            if self.lives(older) && self.lives(region) {
                let cost = f32::from_bits((top.0 >> 32) as u32);
                merges.push(Merge { from: self.head(region), to: self.head(older), cost });
                region = self.join(older, region);
            }
            match self.best(region) {
                Some(entry) => *top = entry,
                None => _ = PeekMut::pop(top),
            }
        }
        merges
    }

    #[inline(always)]
    fn lives(&self, region: usize) -> bool {
        self.into[region] == region
    }

    fn head(&self, region: usize) -> u32 {
        self.tallies[region * self.cost.words() + HEAD] as u32
    }

    #[inline(always)]
    fn pair(&self, older: usize, newer: usize) -> Pair {
        let words = self.cost.words();
        let profile = |region: usize| &self.profiles[region * words..][..words];
        let cost = self.cost.of_regions(profile(older), profile(newer), 0.0);
        Pair::from(cost.to_bits()) << 32 | (older << 16 | newer) as Pair
    }

    /// A live region's best pair with an older one.
    #[inline(always)]
    fn best(&self, region: usize) -> Option<Reverse<Pair>> {
        if !self.lives(region) {
            return None;
        }
        let pairs = self.pairs[self.starts[region]..self.starts[region + 1]].iter();
        let gone = |pair: Pair| Pair::from(!self.lives(ends(pair)[0])).wrapping_neg();
        let least = pairs.fold(Pair::MAX, |least, &pair| least.min(pair | gone(pair)));
        ((least >> 32) as u32 != u32::MAX).then_some(Reverse(least))
    }

    /// Makes a new region of two, with the first one's head.
    #[inline(always)]
    fn join(&mut self, a: usize, b: usize) -> usize {
        let (words, joined) = (self.cost.words(), self.starts.len() - 1);
        self.tallies.extend_from_within(a * words..(a + 1) * words);
        let (older, tally) = self.tallies.split_at_mut(joined * words);
        self.cost.add(tally, &older[b * words..]);
        self.profiles.resize((joined + 1) * words, 0.0);
        self.cost.profile(tally, &mut self.profiles[joined * words..]);

        (self.into[a], self.into[b], self.listed[joined]) = (joined, joined, joined);
        for part in [a, b] {
            for at in self.starts[part]..self.starts[part + 1] {
                let [mut other, _] = ends(self.pairs[at]);
                while !self.lives(other) {
                    self.into[other] = self.into[self.into[other]];
                    other = self.into[other];
                }
                if std::mem::replace(&mut self.listed[other], joined) != joined {
                    self.pairs.push(self.pair(other, joined));
                }
            }
        }
        self.starts.push(self.pairs.len());
        joined
    }
}
