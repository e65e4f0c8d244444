//! The two precisions that distances are computed in.

use std::fmt::Debug;
use std::ops::{Add, Div, Mul, Sub};

mod sealed {
    pub trait Sealed {}
}

/// `f32` or `f64`. It is sealed, since unsafe code relies on there being no other.
pub trait Real:
    sealed::Sealed
    + bytemuck::Pod
    + Debug
    + PartialOrd
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// Zero.
    const ZERO: Self;
    /// Beyond every squared distance. It is finite because some shader languages have no infinity.
    const FAR: Self;
    /// The least value that has full precision.
    const TINY: Self;
    /// One more than the largest binary exponent.
    const MAX_EXP: i32;

    /// The nearest value.
    fn from_f64(value: f64) -> Self;
    /// The same value.
    fn to_f64(self) -> f64;
    /// The least greater value.
    fn next_up(self) -> Self;
    /// The squared distance between two rows, for choosing among them. It has the same bits on every
    /// processor, but it is not the one distance.
    fn rough_distance(a: &[Self], b: &[Self]) -> f64;

    /// The larger of two values, neither of them NaN.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    /// The smaller of two values, neither of them NaN.
    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if self < other { self } else { other }
    }
}

macro_rules! real {
    ($type:ty) => {
        impl sealed::Sealed for $type {}

        impl Real for $type {
            const ZERO: Self = 0.0;
            const FAR: Self = <$type>::MAX;
            const TINY: Self = <$type>::MIN_POSITIVE;
            const MAX_EXP: i32 = <$type>::MAX_EXP;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            fn next_up(self) -> Self {
                <$type>::next_up(self)
            }

            #[inline(never)]
            fn rough_distance(a: &[Self], b: &[Self]) -> f64 {
                rough_distance(a, b)
            }
        }
    };
}
real!(f32);
real!(f64);

/// The exponent `e` with `2^e <= value < 2^(e + 1)`, for a positive value.
pub(crate) fn exponent(value: f64) -> i32 {
    if value < f64::MIN_POSITIVE {
        return exponent(value * power_of_two(64)) - 64;
    }
    (value.to_bits() >> 52) as i32 - 1023
}

/// `2^exponent`, for an exponent in the normal range.
pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// Two factors of `2^exponent`, which may itself be out of range.
#[inline]
pub(crate) fn factors(exponent: i32) -> [f64; 2] {
    [power_of_two(exponent / 2), power_of_two(exponent - exponent / 2)]
}

/// `value * 2^exponent`.
#[inline]
pub(crate) fn shifted(value: f64, exponent: i32) -> f64 {
    let [first, second] = factors(exponent);
    value * first * second
}

/// The largest magnitude among the values: infinite or NaN if any of them is, and NaN first.
#[inline]
pub fn magnitude(values: &[f64]) -> f64 {
    // Without their signs, floats order as their bits do, and NaN comes after infinity.
    f64::from_bits(vectorised(
        values.len(),
        #[inline(always)]
        || values.iter().fold(0, |m, v| m.max(v.abs().to_bits())),
    ))
}

/// The dot product, summed in eight lanes so that it vectorises.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    lanes.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// Summed in four sets of sixteen lanes, so that it vectorises and the additions overlap.
fn rough_distance<T: Real>(a: &[T], b: &[T]) -> f64 {
    vectorised(
        a.len(),
        #[inline(always)]
        || {
            let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<64>(), b.as_chunks::<64>());
            let (mut sums, square) = ([T::ZERO; 64], |a: T, b: T| (a - b) * (a - b));
            for (a, b) in a.iter().zip(b) {
                (0..64).for_each(|lane| sums[lane] = sums[lane] + square(a[lane], b[lane]));
            }
            for (sum, (&a, &b)) in sums.iter_mut().zip(a_rest.iter().zip(b_rest)) {
                *sum = *sum + square(a, b);
            }
            for half in [32, 16, 8, 4, 2, 1] {
                (0..half).for_each(|lane| sums[lane] = sums[lane] + sums[lane + half]);
            }
            sums[0].to_f64()
        },
    )
}

/// Runs loops over that many values with the processor's widest vectors, if they are worth asking
/// for. `work` must be inlined. Rust fuses and reorders no arithmetic, so the bits are the same.
#[inline(always)]
pub fn vectorised<R>(values: usize, work: impl FnOnce() -> R) -> R {
    if values < 32 { work() } else { pulp::Arch::new().dispatch(work) }
}
