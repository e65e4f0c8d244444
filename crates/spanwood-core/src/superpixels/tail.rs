//! The last merges, one at a time: always the cheapest pair of regions that touch.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Cost, HEAD, Merge};

/// Makes up to `most` merges. A merged region gets the next unused number, and of pairs that cost
/// the same the one with the lowest numbers goes first, which keeps a flat image's regions alike.
pub fn merge(cost: Cost, tallies: Vec<u64>, pairs: &[[u32; 2]], most: usize) -> Vec<Merge> {
    let mut graph = Graph::new(cost, tallies, pairs);
    // Each region has one entry: its best pair when it last looked. A pair's newer region has seen
    // it, so an entry at the top whose ends both live is the best pair of all.
    let mut queue: BinaryHeap<_> =
        (0..graph.merged.len() as u32).filter_map(|region| graph.best(region)).collect();
    let mut merges = Vec::with_capacity(most);
    while merges.len() < most
        && let Some(Reverse((bits, pair, owner))) = queue.pop()
    {
        let [to, from] = pair;
        if !graph.merged[to as usize] && !graph.merged[from as usize] {
            let (from, to) = (graph.head(from), graph.head(to));
            merges.push(Merge { from, to, cost: f32::from_bits(bits) });
            let joined = graph.join(pair);
            queue.extend(graph.best(joined));
        } else {
            queue.extend(graph.best(owner));
        }
    }
    merges
}

struct Graph {
    cost: Cost,
    tallies: Vec<u64>,
    profiles: Vec<f32>,
    /// Each region's neighbours, once each. A region that has merged has none.
    neighbours: Vec<Vec<u32>>,
    merged: Vec<bool>,
}

impl Graph {
    fn new(cost: Cost, tallies: Vec<u64>, pairs: &[[u32; 2]]) -> Self {
        let (words, count) = (cost.words(), tallies.len() / cost.words());
        let mut profiles = vec![0.0; tallies.len()];
        for (tally, profile) in tallies.chunks(words).zip(profiles.chunks_mut(words)) {
            cost.profile(tally, profile);
        }
        let mut neighbours: Vec<_> = (0..count).map(|_| Vec::with_capacity(12)).collect();
        for &[a, b] in pairs {
            if !neighbours[a as usize].contains(&b) {
                neighbours[a as usize].push(b);
                neighbours[b as usize].push(a);
            }
        }
        Self { cost, tallies, profiles, neighbours, merged: vec![false; count] }
    }

    fn head(&self, region: u32) -> u32 {
        self.tallies[region as usize * self.cost.words() + HEAD] as u32
    }

    /// The cost's bits and the ends of a region's best pair, and then the region.
    fn best(&self, region: u32) -> Option<Reverse<(u32, [u32; 2], u32)>> {
        let profile = |region: u32| &self.profiles[region as usize * self.cost.words()..];
        let keys = self.neighbours[region as usize].iter().map(|&other| {
            let cost = self.cost.of_regions(profile(region), profile(other), 0.0);
            u64::from(cost.to_bits()) << 32 | u64::from(other)
        });
        let (bits, other) = keys.min().map(|key| ((key >> 32) as u32, key as u32))?;
        Some(Reverse((bits, [region.min(other), region.max(other)], region)))
    }

    /// Makes a new region of two, with the first one's head.
    fn join(&mut self, pair: [u32; 2]) -> u32 {
        let (words, joined) = (self.cost.words(), self.merged.len());
        let [a, b] = pair.map(|region| region as usize);
        self.tallies.extend_from_within(a * words..(a + 1) * words);
        let (older, tally) = self.tallies.split_at_mut(joined * words);
        self.cost.add(tally, &older[b * words..]);
        self.profiles.resize((joined + 1) * words, 0.0);
        self.cost.profile(tally, &mut self.profiles[joined * words..]);

        let mut around = std::mem::take(&mut self.neighbours[a]);
        around.extend(std::mem::take(&mut self.neighbours[b]));
        around.retain(|&other| {
            let theirs = &mut self.neighbours[other as usize];
            let is_new = !pair.contains(&other) && theirs.last() != Some(&(joined as u32));
            if is_new {
                theirs.retain(|region| !pair.contains(region));
                theirs.push(joined as u32);
            }
            is_new
        });
        self.neighbours.push(around);
        (self.merged[a], self.merged[b]) = (true, true);
        self.merged.push(false);
        joined as u32
    }
}
