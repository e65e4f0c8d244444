//! The edges that may still be picked. Each cube keeps a segment of them, and shrinks it in place.

use cubecl::prelude::*;

use crate::device::UNITS;

/// The edges of the list that one segment stands for.
pub const SEGMENT: usize = 4096;

/// The caller's list.
#[derive(CubeType, CubeLaunch)]
pub struct Edges {
    pub sources: Array<u32>,
    pub targets: Array<u32>,
    /// For each edge, `words` words with the high one first: none, one or two.
    pub keys: Array<u32>,
    pub words: usize,
}

/// Edges between components, each with its position in the list.
#[derive(CubeType, CubeLaunch)]
pub struct Working {
    sources: Array<u32>,
    targets: Array<u32>,
    positions: Array<u32>,
    /// How many each segment holds.
    lengths: Array<u32>,
}

/// One word of an edge's key, or 0 past its end.
#[cube]
fn key_word(edges: &Edges, edge: usize, word: usize) -> u32 {
    let mut value = 0u32.runtime();
    if word < edges.words {
        value = edges.keys[edge * edges.words + word];
    }
    value
}

/// A cube's count of the edges that it has kept.
#[derive(CubeType)]
struct Kept {
    count: SharedMemory<Atomic<u32>>,
}

#[cube]
impl Kept {
    fn new() -> Kept {
        let count = SharedMemory::<Atomic<u32>>::new(1usize);
        if UNIT_POS == 0 {
            count[0].store(0);
        }
        sync_cube();
        Kept { count }
    }

    /// Keeps an edge, unless it is within one component.
    fn push(&self, working: &mut Working, source: u32, target: u32, position: u32) {
        if source != target {
            let at = CUBE_POS * SEGMENT + self.count[0].fetch_add(1) as usize;
            working.sources[at] = source;
            working.targets[at] = target;
            working.positions[at] = position;
        }
    }

    fn finish(&self, working: &mut Working) {
        sync_cube();
        if UNIT_POS == 0 && CUBE_POS < working.lengths.len() {
            working.lengths[CUBE_POS] = self.count[0].load();
        }
    }
}

/// The end of this cube's segment. A launch may have a few cubes too many, with none.
#[cube]
fn segment_end(working: &Working) -> usize {
    let mut end = CUBE_POS * SEGMENT;
    if CUBE_POS < working.lengths.len() {
        end += working.lengths[CUBE_POS] as usize;
    }
    end
}

/// Fills the segments with the edges that join two components and rank no later than the last.
#[cube(launch)]
pub fn admit(
    edges: &Edges,
    high: u32,
    low: u32,
    last: u32,
    of: &Array<u32>,
    working: &mut Working,
) {
    let kept = Kept::new();
    for turn in 0..SEGMENT / UNITS {
        let edge = CUBE_POS * SEGMENT + turn * UNITS + UNIT_POS as usize;
        if edge < edges.sources.len() {
            let (first, second) = (key_word(edges, edge, 0usize), key_word(edges, edge, 1usize));
            if first < high
                || first == high && (second < low || second == low && edge as u32 <= last)
            {
                let (source, target) = (edges.sources[edge], edges.targets[edge]);
                kept.push(working, of[source as usize], of[target as usize], edge as u32);
            }
        }
    }
    kept.finish(working);
}

/// Renames the edges' ends, and drops those within one component.
#[cube(launch)]
pub fn rename(labels: &Array<u32>, working: &mut Working) {
    let (start, end) = (CUBE_POS * SEGMENT, segment_end(working));
    let kept = Kept::new();
    for turn in 0..(end - start + UNITS - 1) / UNITS {
        let at = start + turn * UNITS + UNIT_POS as usize;
        let mut source = 0u32.runtime();
        let mut target = 0u32.runtime();
        let mut position = 0u32.runtime();
        if at < end {
            source = labels[working.sources[at] as usize];
            target = labels[working.targets[at] as usize];
            position = working.positions[at];
        }
        // A turn writes only to places that it or an earlier one has read.
        sync_cube();
        kept.push(working, source, target, position);
    }
    kept.finish(working);
}

/// Finds one word of the rank of each component's best edge, given the words before it.
///
/// A word at a time needs only 32-bit atomics, whatever the weights. `seen` and `winners` are one
/// buffer: most offers lose, and a plain read, however stale, shows that for far less.
#[cube(launch)]
pub fn offer(
    edges: &Edges,
    working: &Working,
    word: usize,
    seen: &mut Array<u32>,
    winners: &mut Array<Atomic<u32>>,
) {
    for at in range_stepped(CUBE_POS * SEGMENT + UNIT_POS as usize, segment_end(working), UNITS) {
        let (source, target) = (working.sources[at], working.targets[at]);
        let position = working.positions[at];
        let first = key_word(edges, position as usize, 0usize);
        let second = key_word(edges, position as usize, 1usize);
        let value = select(word == edges.words, position, select(word == 0, first, second));
        #[unroll]
        for end in 0..2u32 {
            let best = select(end == 0, source, target) as usize * (edges.words + 1);
            let mut level = true.runtime();
            if word > 0 {
                level = seen[best] == first;
            }
            if level && word > 1 {
                level = seen[best + 1] == second;
            }
            if level {
                if value < seen[best + word] {
                    winners[best + word].fetch_min(value);
                }
            }
        }
    }
}
