//! Exact dot products of 8-bit integers: a tile of rows with a panel of points.
//!
//! Every instruction multiplies four bytes of a row, which is broadcast, with four bytes of a point
//! in each lane, and adds the products to 32 bits.

use bytemuck::{Pod, Zeroable, cast, cast_slice};

/// The rows in a tile.
pub const TILE: usize = 12;
/// The points in a panel.
pub const PANEL: usize = 32;
/// This many times a row's byte, which is at most 255, fits in 16 bits.
pub const HALF_SUM: u8 = 128;

/// A value for each point of a panel. No vector of them spans two lines of the cache.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct PanelValues<T>(pub [T; PANEL]);

pub type PanelWords = PanelValues<u32>;

// SAFETY: it is an array of integers.
unsafe impl Zeroable for PanelWords {}
// SAFETY: likewise, and its size is a multiple of its alignment, so it has no padding.
unsafe impl Pod for PanelWords {}

/// Sixteen columns of each row of a tile, four to a word.
pub type TileWords = [[u32; 4]; TILE];

/// A way to multiply bytes that this processor has.
#[derive(Debug, Clone, Copy)]
pub struct ByteProducts {
    /// It needs the features that were detected when it was chosen.
    multiply: unsafe fn(&[TileWords], &[PanelWords], &mut [PanelWords; TILE]),
    /// Whether the products of sixteen columns are summed in two halves of 16 bits: columns 0 and 1
    /// of each word, and columns 2 and 3. In each half a point's positive bytes must then sum to at
    /// most [`HALF_SUM`], and so must its negative ones. Any byte's magnitude is at most 127.
    pub has_short_sums: bool,
    /// What must be added to a row's bytes, for an instruction that takes them as unsigned.
    pub row_offset: u8,
}

impl ByteProducts {
    pub(super) const PORTABLE: Self =
        Self { multiply: portable, has_short_sums: false, row_offset: 0 };

    /// Those that go with an instruction set, the fastest first.
    pub(super) fn of(arch: pulp::Arch) -> Vec<Self> {
        match arch {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(_) => x86::choices(
                is_x86_feature_detected!("avx512vnni").then_some(x86::avx512_vnni),
                x86::avx512,
            ),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(_) => x86::choices(
                is_x86_feature_detected!("avxvnni").then_some(x86::avx_vnni),
                x86::avx2,
            ),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon(_) => {
                let dot = Self { multiply: arm::dot_product, ..Self::PORTABLE };
                let dot = std::arch::is_aarch64_feature_detected!("dotprod").then_some(dot);
                dot.into_iter().chain([Self { multiply: arm::neon, ..Self::PORTABLE }]).collect()
            }
            _ => vec![Self::PORTABLE],
        }
    }

    /// Gives each row its product with each point, as the bits of an f32.
    ///
    /// The panel starts with the integer that each point's sums start from. Then it has four words
    /// for each of the tile's groups of sixteen columns.
    #[inline(always)]
    pub fn multiply(self, tile: &[TileWords], panel: &[PanelWords], out: &mut [PanelWords; TILE]) {
        // SAFETY: `of` gives out only functions whose features the processor has.
        unsafe { (self.multiply)(tile, panel, out) }
    }
}

/// [`ByteProducts::multiply`], for `ROWS` rows and two vectors at a time, whose sums stay in
/// registers. `step` takes sums, a row's word in every lane, and the points' words.
#[inline(always)]
fn multiply<V: Pod, const LANES: usize, const ROWS: usize>(
    tile: &[TileWords],
    panel: &[PanelWords],
    out: &mut [PanelWords; TILE],
    step: impl Fn(V, V, V) -> V,
) {
    multiply_groups::<V, LANES, ROWS, 2>(
        tile,
        panel,
        out,
        #[inline(always)]
        |sums, rows, points| {
            for word in 0..4 {
                for row in 0..ROWS {
                    let bytes = cast([rows[row][word]; LANES]);
                    sums[row][0] = step(sums[row][0], bytes, points[word][0]);
                    sums[row][1] = step(sums[row][1], bytes, points[word][1]);
                }
            }
        },
    );
}

/// [`multiply`], for one vector at a time, with a `step` that takes the four words of a group at once.
#[inline(always)]
#[cfg(target_arch = "x86_64")]
fn multiply_by_fours<V: Pod, const LANES: usize, const ROWS: usize>(
    tile: &[TileWords],
    panel: &[PanelWords],
    out: &mut [PanelWords; TILE],
    step: impl Fn(V, [V; 4], [V; 4]) -> V,
) {
    multiply_groups::<V, LANES, ROWS, 1>(
        tile,
        panel,
        out,
        #[inline(always)]
        |sums, rows, [&[a], &[b], &[c], &[d]]| {
            for row in 0..ROWS {
                let word = |word: usize| cast([rows[row][word]; LANES]);
                sums[row][0] =
                    step(sums[row][0], [word(0), word(1), word(2), word(3)], [a, b, c, d]);
            }
        },
    );
}

/// The loops of [`multiply`]. `add` takes the sums, and one group's words of the rows and the points.
#[inline(always)]
fn multiply_groups<V: Pod, const LANES: usize, const ROWS: usize, const VECTORS: usize>(
    tile: &[TileWords],
    panel: &[PanelWords],
    out: &mut [PanelWords; TILE],
    add: impl Fn(&mut [[V; VECTORS]; ROWS], &[[u32; 4]], [&[V; VECTORS]; 4]),
) {
    let (starts, columns) = (&panel[..1], panel[1..].as_chunks::<4>().0);
    for first in (0..TILE / ROWS).map(|part| part * ROWS) {
        for part in 0..PANEL / LANES / VECTORS {
            let mut sums = [cast_slice::<_, [V; VECTORS]>(starts)[part]; ROWS];
            for (rows, columns) in tile.iter().zip(columns) {
                let points =
                    |word: usize| &cast_slice::<_, [V; VECTORS]>(&columns[word..=word])[part];
                add(
                    &mut sums,
                    &rows[first..first + ROWS],
                    [points(0), points(1), points(2), points(3)],
                );
            }
            for (sums, out) in sums.into_iter().zip(&mut out[first..]) {
                let out = &mut out.0[part * VECTORS * LANES..][..VECTORS * LANES];
                for (out, &sum) in out.iter_mut().zip(cast_slice::<V, i32>(&sums)) {
                    *out = (sum as f32).to_bits();
                }
            }
        }
    }
}

fn portable(tile: &[TileWords], panel: &[PanelWords], out: &mut [PanelWords; TILE]) {
    multiply::<[i32; 4], 4, 4>(tile, panel, out, |sums, row, points| {
        // The even bytes and then the odd ones, as 16-bit lanes, in which their products fit.
        let [row, points] = [row, points].map(cast::<_, [i16; 8]>);
        let even: [i16; 8] = std::array::from_fn(|at| (row[at] << 8 >> 8) * (points[at] << 8 >> 8));
        let both: [i16; 8] =
            std::array::from_fn(|at| even[at] + (row[at] >> 8) * (points[at] >> 8));
        let both: [i32; 4] = cast(both);
        std::array::from_fn(|at| sums[at] + (both[at] << 16 >> 16) + (both[at] >> 16))
    });
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{ByteProducts, PanelWords, TILE, TileWords, multiply, multiply_by_fours};

    type Multiply = unsafe fn(&[TileWords], &[PanelWords], &mut [PanelWords; TILE]);

    /// Without VNNI, widening a sum takes a multiplication too, so it is done once for four words.
    pub fn choices(vnni: Option<Multiply>, plain: Multiply) -> Vec<ByteProducts> {
        let with =
            |multiply, has_short_sums| ByteProducts { multiply, has_short_sums, row_offset: 128 };
        vnni.map(|vnni| with(vnni, false)).into_iter().chain([with(plain, true)]).collect()
    }

    #[target_feature(enable = "avx512f,avx512vnni")]
    pub fn avx512_vnni(tile: &[TileWords], panel: &[PanelWords], out: &mut [PanelWords; TILE]) {
        multiply::<_, 16, 12>(tile, panel, out, |sums, row, points| {
            _mm512_dpbusd_epi32(sums, row, points)
        });
    }

    #[target_feature(enable = "avx512f,avx512bw")]
    pub fn avx512(tile: &[TileWords], panel: &[PanelWords], out: &mut [PanelWords; TILE]) {
        multiply_by_fours::<_, 16, 4>(tile, panel, out, |sums, row, points| {
            let word = |word: usize| _mm512_maddubs_epi16(row[word], points[word]);
            let (low, high) =
                (_mm512_add_epi16(word(0), word(1)), _mm512_add_epi16(word(2), word(3)));
            let halves = _mm512_add_epi16(low, high);
            _mm512_add_epi32(sums, _mm512_madd_epi16(halves, _mm512_set1_epi16(1)))
        });
    }

    #[target_feature(enable = "avx2,avxvnni")]
    pub fn avx_vnni(tile: &[TileWords], panel: &[PanelWords], out: &mut [PanelWords; TILE]) {
        multiply::<_, 8, 6>(tile, panel, out, |sums, row, points| {
            _mm256_dpbusd_avx_epi32(sums, row, points)
        });
    }

    #[target_feature(enable = "avx2")]
    pub fn avx2(tile: &[TileWords], panel: &[PanelWords], out: &mut [PanelWords; TILE]) {
        multiply_by_fours::<_, 8, 4>(tile, panel, out, |sums, row, points| {
            let word = |word: usize| _mm256_maddubs_epi16(row[word], points[word]);
            let (low, high) =
                (_mm256_add_epi16(word(0), word(1)), _mm256_add_epi16(word(2), word(3)));
            let halves = _mm256_add_epi16(low, high);
            _mm256_add_epi32(sums, _mm256_madd_epi16(halves, _mm256_set1_epi16(1)))
        });
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;

    use super::{PanelWords, TILE, TileWords, multiply};

    #[target_feature(enable = "neon,dotprod")]
    pub fn dot_product(tile: &[TileWords], panel: &[PanelWords], out: &mut [PanelWords; TILE]) {
        multiply::<int32x4_t, 4, 6>(tile, panel, out, |mut sums, row, points| {
            // SAFETY: the instruction touches only these registers. Its intrinsic is not stable.
            unsafe {
                std::arch::asm!(
                    "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                    inout(vreg) sums, in(vreg) row, in(vreg) points,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sums
        });
    }

    #[target_feature(enable = "neon")]
    pub fn neon(tile: &[TileWords], panel: &[PanelWords], out: &mut [PanelWords; TILE]) {
        multiply::<int32x4_t, 4, 6>(tile, panel, out, |sums, row, points| {
            let (row, points) = (vreinterpretq_s8_s32(row), vreinterpretq_s8_s32(points));
            let low = vmull_s8(vget_low_s8(row), vget_low_s8(points));
            vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(row, points)))
        });
    }
}
