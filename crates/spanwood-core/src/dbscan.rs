//! What DBSCAN asks of an index that can take all its steps, and the answer.

use crate::NONE;

/// What makes a core point.
#[derive(Clone, Copy)]
pub struct Density<T> {
    /// Squared, and below half of `FAR`.
    pub radius: T,
    /// The weight within that radius, its own included. The points weigh at least that much.
    pub min_samples: usize,
}

/// Each row's label, and whether it is a core row.
#[derive(Debug, Clone)]
pub struct DbscanLabels {
    /// Clusters are numbered from 0 in the order of their first core rows. Other labels are negative.
    pub labels: Vec<i32>,
    /// Bit `row % 32` of word `row / 32` is set for a core row.
    pub core_bits: Vec<u32>,
    /// The number of clusters.
    pub clusters: usize,
}

impl DbscanLabels {
    /// Numbers the clusters, which `labels` may give any numbers. Each has a core row.
    pub fn numbered(mut labels: Vec<i32>, are_core: &[bool]) -> Self {
        let bound = labels.iter().fold(0, |bound, &label| bound.max(label + 1));
        let (mut numbers, mut clusters) = (vec![NONE; bound as usize], 0);
        let mut core_bits = vec![0; labels.len().div_ceil(32)];
        for row in (0..labels.len()).filter(|&row| are_core[row]) {
            core_bits[row / 32] |= 1 << (row % 32);
            let number = &mut numbers[labels[row] as usize];
            if *number == NONE {
                (*number, clusters) = (clusters as u32, clusters + 1);
            }
        }
        let members = labels.iter_mut().filter(|label| **label >= 0);
        members.for_each(|label| *label = numbers[*label as usize] as i32);
        Self { labels, core_bits, clusters }
    }

    /// Whether a row is a core row.
    #[inline]
    pub fn is_core(&self, row: usize) -> bool {
        self.core_bits[row / 32] >> (row % 32) & 1 == 1
    }

    /// Makes each of the [repeats](crate::RowMap::repeats), as yet noise, what its first row is.
    pub fn repeat(&mut self, repeats: &[[u32; 2]]) {
        for [first, row] in repeats.iter().map(|pair| pair.map(|row| row as usize)) {
            self.labels[row] = self.labels[first];
            self.core_bits[row / 32] |= u32::from(self.is_core(first)) << (row % 32);
        }
    }
}
