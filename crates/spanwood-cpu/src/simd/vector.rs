//! Vectors of either precision.

use std::ops::{Add, Div, Mul, Sub};

use spanwood_core::Real;

use super::{Isa, MAX_LANES};

/// A precision that has vectors.
pub trait Scalar: Real {
    type Vector<S: Isa>: Vector<Self, S>;

    /// `self * factor + addend`, rounded once.
    fn fused(self, factor: Self, addend: Self) -> Self;
    /// A value whose bits are `id`, so that ids can ride in lanes beside distances.
    fn from_id(id: u32) -> Self;
    /// The inverse of [`Self::from_id`].
    fn to_id(self) -> u32;
}

/// The vector of `T` on the instruction set `S`.
pub type Lanes<T, S> = <T as Scalar>::Vector<S>;

/// Lane-wise arithmetic. A comparison gives one bit for each lane.
pub trait Vector<T, S>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const LANES: usize;

    fn splat(isa: S, value: T) -> Self;
    /// The first [`Self::LANES`] values.
    fn load(isa: S, values: &[T]) -> Self;
    /// At most that many values, and zeros after them.
    fn load_few(isa: S, values: &[T]) -> Self;
    fn lanes(&self) -> &[T];
    fn lanes_mut(&mut self) -> &mut [T];
    fn fused(self, factor: Self, addend: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn below(self, other: Self) -> u32;
    fn at_most(self, other: Self) -> u32;
    /// Compares bits, as ids need.
    fn same(self, other: Self) -> u32;
    fn if_below(self, other: Self, then: Self, otherwise: Self) -> Self;
    fn if_same(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// See [`Isa::exchange`].
    fn exchange(self, other: Self, width: usize) -> [Self; 2];
    /// The sum of the lanes, in any order.
    fn sum(self) -> T;
    fn least(self) -> T;
    fn largest(self) -> T;
}

macro_rules! vector {
    (
        $name:ident, $type:ident, $word:ident, $raw:ident, $lanes:ident, $bits:ident, $splat:ident,
        $add:ident, $sub:ident, $mul:ident, $div:ident, $fused:ident, $min:ident, $max:ident,
        $below:ident, $at_most:ident, $same:ident, $select:ident, $few:ident, $abs:ident,
        $sum:ident, $least:ident, $largest:ident
    ) => {
        #[derive(Clone, Copy)]
        pub struct $name<S: Isa>(S, S::$raw);

        vector!(@operator $name, Add, add, $add);
        vector!(@operator $name, Sub, sub, $sub);
        vector!(@operator $name, Mul, mul, $mul);
        vector!(@operator $name, Div, div, $div);

        impl Scalar for $type {
            type Vector<S: Isa> = $name<S>;

            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
            #[inline(always)]
            fn from_id(id: u32) -> Self {
                Self::from_bits($word::from(id))
            }
            #[inline(always)]
            fn to_id(self) -> u32 {
                u64::from(self.to_bits()) as u32
            }
        }

        impl<S: Isa> Vector<$type, S> for $name<S> {
            const LANES: usize = S::$lanes;

            #[inline(always)]
            fn splat(isa: S, value: $type) -> Self {
                Self(isa, isa.$splat(value))
            }
            #[inline(always)]
            fn load(isa: S, values: &[$type]) -> Self {
                let bytes = bytemuck::cast_slice(&values[..S::$lanes]);
                Self(isa, bytemuck::pod_read_unaligned(bytes))
            }
            #[inline(always)]
            fn load_few(isa: S, values: &[$type]) -> Self {
                Self(isa, isa.$few(values))
            }
            #[inline(always)]
            fn lanes(&self) -> &[$type] {
                bytemuck::cast_slice(std::slice::from_ref(&self.1))
            }
            #[inline(always)]
            fn lanes_mut(&mut self) -> &mut [$type] {
                bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.1))
            }
            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                Self(self.0, self.0.$fused(self.1, factor.1, addend.1))
            }
            #[inline(always)]
            fn abs(self) -> Self {
                Self(self.0, self.0.$abs(self.1))
            }
            #[inline(always)]
            fn sqrt(mut self) -> Self {
                for value in self.lanes_mut() {
                    *value = value.sqrt();
                }
                self
            }
            #[inline(always)]
            fn min(self, other: Self) -> Self {
                Self(self.0, self.0.$min(self.1, other.1))
            }
            #[inline(always)]
            fn max(self, other: Self) -> Self {
                Self(self.0, self.0.$max(self.1, other.1))
            }
            #[inline(always)]
            fn below(self, other: Self) -> u32 {
                self.0.$bits(self.0.$below(self.1, other.1))
            }
            #[inline(always)]
            fn at_most(self, other: Self) -> u32 {
                self.0.$bits(self.0.$at_most(self.1, other.1))
            }
            #[inline(always)]
            fn same(self, other: Self) -> u32 {
                self.0.$bits(self.0.$same(bytemuck::cast(self.1), bytemuck::cast(other.1)))
            }
            #[inline(always)]
            fn if_below(self, other: Self, then: Self, otherwise: Self) -> Self {
                let mask = self.0.$below(self.1, other.1);
                Self(self.0, self.0.$select(mask, then.1, otherwise.1))
            }
            #[inline(always)]
            fn if_same(self, other: Self, then: Self, otherwise: Self) -> Self {
                let mask = self.0.$same(bytemuck::cast(self.1), bytemuck::cast(other.1));
                Self(self.0, self.0.$select(mask, then.1, otherwise.1))
            }
            #[inline(always)]
            fn exchange(self, other: Self, width: usize) -> [Self; 2] {
                let pair = [bytemuck::cast(self.1), bytemuck::cast(other.1)];
                let [a, b] = self.0.exchange(pair, width * size_of::<$type>() / 4);
                [Self(self.0, bytemuck::cast(a)), Self(self.0, bytemuck::cast(b))]
            }
            #[inline(always)]
            fn sum(self) -> $type {
                self.0.$sum(self.1)
            }
            #[inline(always)]
            fn least(self) -> $type {
                self.0.$least(self.1)
            }
            #[inline(always)]
            fn largest(self) -> $type {
                self.0.$largest(self.1)
            }
        }
    };
    (@operator $name:ident, $trait:ident, $method:ident, $pulp:ident) => {
        impl<S: Isa> $trait for $name<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$pulp(self.1, other.1))
            }
        }
    };
}

vector! {
    Singles, f32, u32, f32s, F32_LANES, bits_32, splat_f32s,
    add_f32s, sub_f32s, mul_f32s, div_f32s, mul_add_f32s, min_f32s, max_f32s,
    less_than_f32s, less_than_or_equal_f32s, equal_u32s, select_f32s, partial_load_f32s, abs_f32s,
    reduce_sum_f32s, reduce_min_f32s, reduce_max_f32s
}
vector! {
    Doubles, f64, u64, f64s, F64_LANES, bits_64, splat_f64s,
    add_f64s, sub_f64s, mul_f64s, div_f64s, mul_add_f64s, min_f64s, max_f64s,
    less_than_f64s, less_than_or_equal_f64s, equal_u64s, select_f64s, partial_load_f64s, abs_f64s,
    reduce_sum_f64s, reduce_min_f64s, reduce_max_f64s
}

/// A vector with `value(point)` for each point, and the last point's in the lanes left over.
#[inline(always)]
pub fn gather<T: Scalar, S: Isa>(
    isa: S,
    points: &[u32],
    value: impl Fn(usize) -> T,
) -> Lanes<T, S> {
    let mut vector = Lanes::<T, S>::splat(isa, T::ZERO);
    for (lane, out) in vector.lanes_mut().iter_mut().enumerate() {
        *out = value(points[lane.min(points.len() - 1)] as usize);
    }
    vector
}

/// Transposes the square of the first [`Vector::LANES`] vectors.
#[inline(always)]
pub fn transpose<T: Scalar, S: Isa>(vectors: &mut [Lanes<T, S>; MAX_LANES]) {
    #[inline(always)]
    fn step<T: Scalar, S: Isa>(vectors: &mut [Lanes<T, S>; MAX_LANES], width: usize) {
        for pair in 0..if width < Lanes::<T, S>::LANES { Lanes::<T, S>::LANES / 2 } else { 0 } {
            let at = pair + pair / width * width;
            [vectors[at], vectors[at + width]] = vectors[at].exchange(vectors[at + width], width);
        }
    }
    // A loop here is not unrolled, and then the vectors leave their registers.
    step::<T, S>(vectors, 8);
    step::<T, S>(vectors, 4);
    step::<T, S>(vectors, 2);
    step::<T, S>(vectors, 1);
}
