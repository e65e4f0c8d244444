//! Seeded inputs, and a plain distance.

use spanwood_core::{CHAIN, Real};

/// A number from 0 to 1 that looks random.
pub fn noise(row: usize, column: usize) -> f64 {
    let mix = |z: u64| (z ^ z >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mix(mix(mix((row * 1009 + column + 1) as u64))) >> 11) as f64 / (1u64 << 53) as f64
}

/// Overlapping clusters, fewer than there are centres.
pub fn blobs(row: usize, column: usize) -> f64 {
    4.0 * noise(row % 11, column + 500) + noise(row, column)
}

/// The one distance, as [`CHAIN`] describes it.
pub fn distance<T: Real>(a: &[T], b: &[T]) -> T {
    let (mut sums, chains) = ([T::ZERO; CHAIN], if a.len() > CHAIN { CHAIN } else { 1 });
    for (column, (&a, &b)) in a.iter().zip(b).enumerate() {
        let (step, sum) = ((a - b).to_f64(), sums[column % chains].to_f64());
        sums[column % chains] = T::from_f64(match size_of::<T>() {
            4 => (step as f32).mul_add(step as f32, sum as f32).into(),
            _ => step.mul_add(step, sum),
        });
    }
    for half in [8, 4, 2, 1] {
        (0..half).for_each(|chain| sums[chain] = sums[chain] + sums[chain + half]);
    }
    sums[0]
}

pub fn table<T: Real>([rows, columns]: [usize; 2], value: impl Fn(usize, usize) -> f64) -> Vec<T> {
    (0..rows * columns).map(|at| T::from_f64(value(at / columns, at % columns))).collect()
}
