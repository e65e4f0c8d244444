//! The one distance, between two rows.

use spanwood_core::CHAIN;

use crate::simd::{Isa, Lanes, Scalar, Vector};

/// The squared distance, summed in the order that [`CHAIN`] describes.
#[inline(always)]
pub fn distance<T: Scalar, S: Isa>(isa: S, a: &[T], b: &[T]) -> T {
    if a.len() <= CHAIN {
        let mut sum = T::ZERO;
        for (&a, &b) in a.iter().zip(b) {
            sum = (a - b).fused(a - b, sum);
        }
        return sum;
    }
    let lanes = Lanes::<T, S>::LANES;
    let mut vectors = [Lanes::<T, S>::splat(isa, T::ZERO); CHAIN];
    let vectors = &mut vectors[..CHAIN / lanes];
    for (a, b) in (a.as_chunks::<CHAIN>().0.iter()).zip(b.as_chunks::<CHAIN>().0) {
        for (at, sum) in vectors.iter_mut().enumerate() {
            let from = at * lanes;
            let step = Lanes::<T, S>::load(isa, &a[from..]) - Lanes::<T, S>::load(isa, &b[from..]);
            *sum = step.fused(step, *sum);
        }
    }
    let whole = a.len() / CHAIN * CHAIN;
    for (sum, (a, b)) in
        vectors.iter_mut().zip(a[whole..].chunks(lanes).zip(b[whole..].chunks(lanes)))
    {
        let step = Lanes::<T, S>::load_few(isa, a) - Lanes::<T, S>::load_few(isa, b);
        *sum = step.fused(step, *sum);
    }
    fold::<T, S>(vectors, 8);
    fold::<T, S>(vectors, 4);
    fold::<T, S>(vectors, 2);
    fold::<T, S>(vectors, 1);
    vectors[0].lanes()[0]
}

/// Adds the upper half of the chains that are left to the lower half.
#[inline(always)]
fn fold<T: Scalar, S: Isa>(vectors: &mut [Lanes<T, S>], half: usize) {
    let apart = half / Lanes::<T, S>::LANES;
    for at in 0..apart {
        vectors[at] = vectors[at] + vectors[at + apart];
    }
    if apart == 0 {
        vectors[0] = vectors[0] + vectors[0].exchange(vectors[0], half)[1];
    }
}
