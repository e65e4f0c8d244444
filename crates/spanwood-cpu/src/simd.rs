//! Vectors of either precision, on an instruction set chosen at run time.
//!
//! Code that touches a [`Vector`] must be inlined into [`Kernel::run`], or it is compiled without
//! the instruction set and every operation becomes a call. Hence the `#[inline(always)]`.

use std::ops::{Add, Mul, Sub};

use pulp::Simd;
use spanwood_core::Real;

/// The most lanes that a vector has.
pub const MAX_LANES: usize = 16;

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy)]
pub struct InstructionSet(pulp::Arch);

/// Work that is compiled once for each instruction set.
pub trait Kernel {
    type Output;
    fn run<S: Isa>(self, isa: S) -> Self::Output;
}

impl InstructionSet {
    /// The one with the widest vectors.
    pub fn widest() -> Self {
        Self(pulp::Arch::new())
    }

    /// Every one, so that tests can cover them.
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self(pulp::Arch::Scalar), Self::widest()];
        #[cfg(target_arch = "x86_64")]
        if pulp::x86::V4::is_available() {
            all.extend(pulp::x86::V3::try_new().map(|isa| Self(pulp::Arch::V3(isa))));
        }
        all
    }

    /// Its usual name.
    pub fn name(self) -> &'static str {
        struct Name;
        impl Kernel for Name {
            type Output = &'static str;
            fn run<S: Isa>(self, _: S) -> &'static str {
                S::NAME
            }
        }
        self.run(Name)
    }

    /// Runs plain code with this set's instructions, fused multiply-adds among them. It must be
    /// inlined.
    pub(crate) fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        struct Plain<F>(F);
        impl<R, F: FnOnce() -> R> Kernel for Plain<F> {
            type Output = R;
            #[inline(always)]
            fn run<S: Isa>(self, _: S) -> R {
                self.0()
            }
        }
        self.run(Plain(work))
    }

    pub(crate) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        fn enter<S: Isa, K: Kernel>(isa: S, kernel: K) -> K::Output {
            within(
                isa,
                #[inline(always)]
                || kernel.run(isa),
            )
        }
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(isa) => enter(isa, kernel),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(isa) => enter(isa, kernel),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon(isa) => enter(isa, kernel),
            _ => enter(pulp::Scalar, kernel),
        }
    }
}

/// Runs a closure with the instruction set, as another thread must for a kernel. It must be inlined,
/// and is taken as `FnOnce` because one that could be called again is reached through a shim.
pub fn within<S: Isa, R>(isa: S, work: impl FnOnce() -> R) -> R {
    isa.vectorize(work)
}

/// Proof of an instruction set, with the operations that pulp leaves out.
pub trait Isa: Simd {
    const NAME: &'static str;

    #[inline(always)]
    fn bits_32(self, mask: Self::m32s) -> u32 {
        lane_bits(bytemuck::bytes_of(&mask), Self::F32_LANES)
    }

    #[inline(always)]
    fn bits_64(self, mask: Self::m64s) -> u32 {
        lane_bits(bytemuck::bytes_of(&mask), Self::F64_LANES)
    }

    /// Takes two vectors as blocks of `width` lanes, and swaps the first's odd blocks with the
    /// second's even ones.
    #[inline(always)]
    fn exchange(self, mut pair: [Self::u32s; 2], width: usize) -> [Self::u32s; 2] {
        let (a, b) = bytemuck::cast_slice_mut::<_, u32>(&mut pair).split_at_mut(Self::U32_LANES);
        for pair in 0..Self::U32_LANES / 2 {
            let even = pair + pair / width * width;
            std::mem::swap(&mut a[even + width], &mut b[even]);
        }
        pair
    }
}

#[inline(always)]
fn lane_bits(mask: &[u8], lanes: usize) -> u32 {
    (0..lanes).fold(0, |bits, lane| bits | u32::from(mask[lane * (mask.len() / lanes)] & 1) << lane)
}

impl Isa for pulp::Scalar {
    const NAME: &'static str = "no SIMD";
}

#[cfg(target_arch = "aarch64")]
impl Isa for pulp::aarch64::Neon {
    const NAME: &'static str = "NEON";
}

#[cfg(target_arch = "x86_64")]
impl Isa for pulp::x86::V3 {
    const NAME: &'static str = "AVX2";

    #[inline(always)]
    fn bits_32(self, mask: Self::m32s) -> u32 {
        self.avx._mm256_movemask_ps(bytemuck::cast(mask)) as u32
    }

    #[inline(always)]
    fn bits_64(self, mask: Self::m64s) -> u32 {
        self.avx._mm256_movemask_pd(bytemuck::cast(mask)) as u32
    }

    #[inline(always)]
    fn exchange(self, pair: [Self::u32s; 2], width: usize) -> [Self::u32s; 2] {
        let ([a, b], avx) = (bytemuck::cast(pair), self.avx);
        bytemuck::cast(match width {
            1 => [
                avx._mm256_blend_ps::<0xaa>(a, avx._mm256_moveldup_ps(b)),
                avx._mm256_blend_ps::<0xaa>(avx._mm256_movehdup_ps(a), b),
            ],
            2 => [avx._mm256_shuffle_ps::<0x44>(a, b), avx._mm256_shuffle_ps::<0xee>(a, b)],
            _ => {
                [avx._mm256_permute2f128_ps::<0x20>(a, b), avx._mm256_permute2f128_ps::<0x31>(a, b)]
            }
        })
    }
}

#[cfg(target_arch = "x86_64")]
impl Isa for pulp::x86::V4 {
    const NAME: &'static str = "AVX-512";

    #[inline(always)]
    fn bits_32(self, mask: Self::m32s) -> u32 {
        mask.0.into()
    }

    #[inline(always)]
    fn bits_64(self, mask: Self::m64s) -> u32 {
        mask.0.into()
    }

    #[inline(always)]
    fn exchange(self, pair: [Self::u32s; 2], width: usize) -> [Self::u32s; 2] {
        // Where each lane comes from, counting on from the first vector into the second.
        let (mut first, mut second) = ([0u32; 16], [0u32; 16]);
        for lane in 0..16 {
            let even = (lane & !width) + if lane & width == 0 { 0 } else { 16 };
            (first[lane], second[lane]) = (even as u32, (even + width) as u32);
        }
        let ([a, b], [first, second]) = (bytemuck::cast(pair), bytemuck::cast([first, second]));
        bytemuck::cast([
            self.avx512f._mm512_permutex2var_ps(a, first, b),
            self.avx512f._mm512_permutex2var_ps(a, second, b),
        ])
    }
}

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
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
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
}

macro_rules! vector {
    (
        $name:ident, $type:ident, $word:ident, $raw:ident, $lanes:ident, $bits:ident, $splat:ident,
        $add:ident, $sub:ident, $mul:ident, $fused:ident, $min:ident, $max:ident,
        $below:ident, $at_most:ident, $same:ident, $select:ident, $few:ident, $abs:ident
    ) => {
        #[derive(Clone, Copy)]
        pub struct $name<S: Isa>(S, S::$raw);

        vector!(@operator $name, Add, add, $add);
        vector!(@operator $name, Sub, sub, $sub);
        vector!(@operator $name, Mul, mul, $mul);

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
    add_f32s, sub_f32s, mul_f32s, mul_add_f32s, min_f32s, max_f32s,
    less_than_f32s, less_than_or_equal_f32s, equal_u32s, select_f32s, partial_load_f32s, abs_f32s
}
vector! {
    Doubles, f64, u64, f64s, F64_LANES, bits_64, splat_f64s,
    add_f64s, sub_f64s, mul_f64s, mul_add_f64s, min_f64s, max_f64s,
    less_than_f64s, less_than_or_equal_f64s, equal_u64s, select_f64s, partial_load_f64s, abs_f64s
}

/// A vector with `value(site)` for each site, and the last site's in the lanes left over.
#[inline(always)]
pub fn gather<T: Scalar, S: Isa>(isa: S, sites: &[u32], value: impl Fn(usize) -> T) -> Lanes<T, S> {
    let mut vector = Lanes::<T, S>::splat(isa, T::ZERO);
    for (lane, out) in vector.lanes_mut().iter_mut().enumerate() {
        *out = value(sites[lane.min(sites.len() - 1)] as usize);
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

/// The positions of a mask's set bits.
#[inline(always)]
pub fn set_bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}
