//! Seeded inputs.

use spanwood::{Coordinate, Points};

pub struct Random(pub u64);

impl Random {
    /// SplitMix64.
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn unit(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn bell(&mut self) -> f64 {
        self.unit() + self.unit() + self.unit() - 1.5
    }

    pub fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        (1..count).for_each(|at| order.swap(at, self.below(at + 1)));
        order
    }
}

#[derive(Debug, Clone)]
pub struct Table<T = f64> {
    pub values: Vec<T>,
    pub columns: usize,
}

impl<T: Coordinate + Copy> Table<T> {
    pub fn points(&self) -> Points<'_> {
        Points::new(&self.values, self.columns).unwrap()
    }

    pub fn rows(&self) -> std::slice::Chunks<'_, T> {
        self.values.chunks(self.columns)
    }

    pub fn map<U>(&self, change: impl FnMut(T) -> U) -> Table<U> {
        Table { values: self.values.iter().copied().map(change).collect(), columns: self.columns }
    }

    /// The rows with these numbers.
    pub fn take(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let row = |row: usize| &self.values[row * self.columns..][..self.columns];
        Self { values: rows.into_iter().flat_map(row).copied().collect(), columns: self.columns }
    }
}

impl Table {
    pub fn single(&self) -> Table<f32> {
        self.map(|value| value as f32)
    }

    /// Rounded to a grid of `steps` to the unit. If that is small, every driver's sums are exact.
    pub fn on_grid(&self, steps: f64) -> Self {
        self.map(|value| (value * steps).round())
    }
}

/// Clumps of unlike widths in the unit cube, and a tenth of strays.
pub fn clumps(seed: u64, rows: usize, columns: usize, clumps: usize) -> Table {
    let mut random = Random(seed);
    let centres: Vec<f64> = (0..clumps * columns).map(|_| random.unit()).collect();
    let widths: Vec<f64> = (0..clumps).map(|_| 0.01 + 0.08 * random.unit()).collect();
    let mut values = Vec::new();
    for _ in 0..rows {
        let (clump, stray) = (random.below(clumps), random.below(10) == 0);
        for centre in &centres[clump * columns..][..columns] {
            values.push(if stray { random.unit() } else { centre + widths[clump] * random.bell() });
        }
    }
    Table { values, columns }
}

/// Clusters numbered in the order of their first rows.
pub fn renumbered(labels: impl IntoIterator<Item = i32>) -> Vec<i32> {
    let mut seen = std::collections::HashMap::new();
    let number = |label: i32| {
        let next = seen.len() as i32;
        if label < 0 { label } else { *seen.entry(label).or_insert(next) }
    };
    labels.into_iter().map(number).collect()
}
