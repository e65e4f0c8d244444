//! Sorting edges by key, by the leading bits in which their reachabilities differ.

use spanwood_core::parallel::*;
use spanwood_core::{Edge, Key, Real, stop};

use crate::counting_sort::counting_sort;

/// Edges in a bucket, on average, as long as there are no more than [`MOST_BINS`] buckets.
const BUCKET_EDGES: usize = 4096;
/// The most places that one pass writes to in turn, so that they all stay in the cache.
const MOST_BINS: usize = 2048;
/// So few edges are sorted by comparing them.
const FEW: usize = 20;

/// That many edges, which `edge` gives by number, ascending by key.
pub(crate) fn sorted(count: usize, edge: impl Fn(usize) -> Edge<f64> + Sync) -> Vec<Edge<f64>> {
    // The zeros of repeated rows are far below all else, and would crowd it into a few buckets.
    let sample = (0..count).step_by(1 + count / 1024).map(|at| bits(&edge(at)).0);
    let bins = Bins::over(sample.filter(|&reach| reach > 0), count / BUCKET_EDGES);
    let blank = Edge { ends: [0; 2], key: Key { reach: 0.0, distance: 0.0 } };
    let entry = |at: usize| (edge(at), bins.of(&edge(at)), None);
    let mut buckets = counting_sort(count, bins.count, blank, entry);
    let is_small = |bucket: &[Edge<f64>]| bucket.len() <= 16 * BUCKET_EDGES.max(count / MOST_BINS);
    let each = buckets.each().into_par_iter().inspect(|_| stop::check());
    each.for_each_init(Vec::new, |spare, bucket| match is_small(bucket) {
        true => sort(bucket, spare),
        false => sort_edges(bucket),
    });
    buckets.items
}

/// Sorts by key in place, which is slower than [`sorted`] but takes no memory.
pub(crate) fn sort_edges<T: Real>(edges: &mut [Edge<T>]) {
    edges.par_sort_unstable_by_key(bits);
}

/// Floats that are not negative order as their bits do.
#[inline(always)]
fn bits<T: Real>(edge: &Edge<T>) -> (u64, u64) {
    (edge.key.reach.to_f64().to_bits(), edge.key.distance.to_f64().to_bits())
}

/// Each level narrows the range of reachabilities, so the depth is bounded by their bits.
fn sort(edges: &mut [Edge<f64>], spare: &mut Vec<Edge<f64>>) {
    let bins = Bins::over(edges.iter().map(|edge| bits(edge).0), 2 * edges.len());
    if edges.len() <= FEW || bins.count == 1 {
        return edges.sort_unstable_by_key(bits);
    }
    let mut ends = vec![0_u32; bins.count];
    edges.iter().for_each(|edge| ends[bins.of(edge)] += 1);
    ends.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
    spare.clear();
    spare.extend_from_slice(edges);
    for edge in spare.iter() {
        let end = &mut ends[bins.of(edge)];
        edges[*end as usize] = *edge;
        *end += 1;
    }
    let mut start = 0;
    for end in ends.into_iter().map(|end| end as usize) {
        if end - start > FEW {
            sort(&mut edges[start..end], spare);
        }
        start = end;
    }
    // No edge is more than a few places from its own now.
    for mut at in 1..edges.len() {
        let edge = edges[at];
        while at > 0 && edge.key < edges[at - 1].key {
            edges[at] = edges[at - 1];
            at -= 1;
        }
        edges[at] = edge;
    }
}

/// Equal stretches of the bits of reachability. The first and the last take all beyond them.
struct Bins {
    least: u64,
    shift: u32,
    count: usize,
}

impl Bins {
    /// About as many as are `wanted`, from the least of these values to the greatest.
    fn over(values: impl Iterator<Item = u64>, wanted: usize) -> Self {
        let (least, most) = values.fold((u64::MAX, 0), |(a, b), v| (a.min(v), b.max(v)));
        let range = most.saturating_sub(least);
        let digits = u64::BITS - range.leading_zeros();
        let shift = digits.saturating_sub(wanted.clamp(1, MOST_BINS).ilog2());
        Self { least, shift, count: (range >> shift) as usize + 1 }
    }

    #[inline(always)]
    fn of(&self, edge: &Edge<f64>) -> usize {
        let bin = bits(edge).0.saturating_sub(self.least) >> self.shift;
        bin.min(self.count as u64 - 1) as usize
    }
}
