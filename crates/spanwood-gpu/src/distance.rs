//! The one distance, between two rows.

use cubecl::prelude::*;
use spanwood_core::CHAIN;

/// The width of the vectors in which [`distance`] must be given rows of this length.
pub fn vector_size(stride: usize) -> usize {
    if stride > CHAIN { 4 } else { 1 }
}

/// The squared distance between two sites, summed in the order that [`CHAIN`] describes.
#[cube]
pub fn distance<F: Float, N: Size>(
    coordinates: &Array<Vector<F, N>>,
    stride: usize,
    a: usize,
    b: usize,
) -> F {
    let width = coordinates.vector_size();
    let vectors = comptime!(if width == 1 { 1usize } else { CHAIN / width });
    let length = stride / width;
    let mut sums = Array::<Vector<F, N>>::new(vectors);
    #[unroll]
    for vector in 0..vectors {
        sums[vector] = Vector::new(F::new(0.0));
    }
    for chain in 0..length / vectors {
        #[unroll]
        for vector in 0..vectors {
            let at = chain * vectors + vector;
            let step = coordinates[a * length + at] - coordinates[b * length + at];
            sums[vector] = fma(step, step, sums[vector]);
        }
    }
    if comptime!(width == 1) {
        let sum = sums[0];
        sum[0]
    } else {
        let sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
        (sum[0] + sum[2]) + (sum[1] + sum[3])
    }
}
