//! The random choices of k-means.

use std::collections::BinaryHeap;

/// A counter-based generator: a number depends only on the path of branches that leads to it.
#[derive(Clone, Copy)]
pub struct Random(pub u64);

impl Random {
    /// SplitMix64's output at this position.
    pub fn branch(self, number: usize) -> Self {
        let z = self.0.wrapping_add((number as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(z ^ z >> 31)
    }

    /// This number as one between 0 and 1, and neither.
    pub fn uniform(self) -> f64 {
        ((self.0 >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }
}

/// Up to `count` rows that arrive first, if each waits an exponential time at the rate of its weight.
pub fn random_rows(
    weighted: impl Iterator<Item = (usize, f64)>,
    count: usize,
    random: Random,
) -> Vec<u32> {
    let (mut first, mut last) = (BinaryHeap::new(), f64::INFINITY);
    for (row, weight) in weighted {
        let uniform = random.branch(row).uniform();
        // The logarithm is at least this large, so it is seldom needed.
        if 1.0 - uniform > 2.0 * last * weight {
            continue;
        }
        first.push(((-libm::log(uniform) / weight).to_bits(), row as u32));
        if first.len() > count {
            last = first.pop().map_or(last, |(arrival, _)| f64::from_bits(arrival));
        }
    }
    first.into_sorted_vec().into_iter().map(|(_, row)| row).collect()
}
