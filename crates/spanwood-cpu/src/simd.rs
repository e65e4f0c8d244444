//! Running vector code on an instruction set chosen at run time.
//!
//! Code that touches a [`Vector`] must be inlined into [`Kernel::run`], or it is compiled without
//! the instruction set and every operation becomes a call. Hence the `#[inline(always)]`.

mod products;
mod vector;

use pulp::Simd;
use spanwood_core::CHAIN;

pub use self::products::*;
pub use self::vector::*;

/// The most lanes that a vector has.
pub const MAX_LANES: usize = 16;

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy)]
pub struct InstructionSet(pulp::Arch, pub(crate) ByteProducts);

/// Work that is compiled once for each instruction set.
pub trait Kernel {
    type Output;
    fn run<S: Isa>(self, isa: S) -> Self::Output;
}

impl InstructionSet {
    /// The one with the widest vectors.
    pub fn widest() -> Self {
        let arch = pulp::Arch::new();
        Self(arch, ByteProducts::of(arch)[0])
    }

    /// Every one, with each of its ways to multiply bytes, so that tests can cover them.
    pub fn all() -> Vec<Self> {
        #[cfg_attr(not(target_arch = "x86_64"), allow(unused_mut))]
        let mut all = vec![pulp::Arch::Scalar, pulp::Arch::new()];
        #[cfg(target_arch = "x86_64")]
        if pulp::x86::V4::is_available() {
            all.extend(pulp::x86::V3::try_new().map(pulp::Arch::V3));
        }
        let with = |arch| ByteProducts::of(arch).into_iter().map(move |bytes| Self(arch, bytes));
        all.into_iter().flat_map(with).collect()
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

    /// The lowest byte of each word.
    #[inline(always)]
    fn low_bytes(self, words: [u32; CHAIN]) -> [u8; CHAIN] {
        let mut bytes = [0; CHAIN];
        bytes.iter_mut().zip(words).for_each(|(byte, word)| *byte = word as u8);
        bytes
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
    fn low_bytes(self, words: [u32; CHAIN]) -> [u8; CHAIN] {
        let ([low, high], avx2) = (bytemuck::cast(words.map(|word| word & 0xff)), self.avx2);
        let halves = avx2._mm256_permute4x64_epi64::<0xd8>(avx2._mm256_packus_epi32(low, high));
        let [low, high] = bytemuck::cast(halves);
        bytemuck::cast(self.sse2._mm_packus_epi16(low, high))
    }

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
    fn low_bytes(self, words: [u32; CHAIN]) -> [u8; CHAIN] {
        bytemuck::cast(self.avx512f._mm512_cvtepi32_epi8(bytemuck::cast(words)))
    }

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

/// The positions of a mask's set bits.
#[inline(always)]
pub fn set_bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}

/// Asks for some values to be brought into the cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for value in values.iter().step_by(64 / size_of::<T>()).chain(values.last()) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(value).cast()) };
    }
}
