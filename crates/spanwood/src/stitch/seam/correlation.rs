//! Normalised cross-correlation of two bands, which judges and refines a shift.

use std::collections::HashMap;

use super::Shift;
use super::band::Band;
use crate::stitch::statistics::participation;

/// Sums run in this many lanes, in a fixed order, so that every instruction set gets the same bits.
const LANES: usize = 16;
/// The least overlap that is compared at all.
const LEAST: [usize; 2] = [2, 8];
/// The stretches into which a seam is cut to see how much of it bears the match out.
const STRETCHES: usize = 32;

/// Two bands, with the correlations that have been computed for them.
pub struct Comparison<'a> {
    a: &'a Band,
    b: &'a Band,
    by_difference: bool,
    known: HashMap<Shift, f64>,
}

/// The pixels that two bands share at some shift.
#[derive(Clone, Copy)]
struct Overlap {
    in_a: [isize; 2],
    in_b: [isize; 2],
    size: [usize; 2],
}

impl<'a> Comparison<'a> {
    pub fn new(a: &'a Band, b: &'a Band) -> Self {
        Self { a, b, by_difference: false, known: HashMap::new() }
    }

    /// In place of the correlation it has 1 - var(a - b) / (var a + var b), in the tiles' own
    /// units. The divisor is that of the whole bands, so it is the same at every shift.
    pub fn by_difference(a: &'a Band, b: &'a Band) -> Self {
        Self { by_difference: true, ..Self::new(a, b) }
    }

    /// The lines of the overlap and their length, or zeros if it is too small to judge.
    pub fn size(&self, shift: Shift) -> [usize; 2] {
        self.overlap(shift).map_or([0; 2], |overlap| overlap.size)
    }

    /// The correlation over the overlap, or -1 if that is too small to judge.
    pub fn at(&mut self, shift: Shift) -> f64 {
        if let Some(&known) = self.known.get(&shift) {
            return known;
        }
        let value = self.overlap(shift).map_or(-1.0, |overlap| self.correlation(overlap));
        self.known.insert(shift, value);
        value
    }

    /// Moves to the best of the eight neighbouring shifts until none is better, at most `steps`
    /// times. Returns `None` if the top is further than that.
    pub fn climb(&mut self, mut shift: Shift, steps: usize) -> Option<Shift> {
        for _ in 0..=steps {
            let mut best = (self.at(shift), shift);
            for step in 0..9 {
                let next = [shift[0] + step / 3 - 1, shift[1] + step % 3 - 1];
                if self.at(next) > best.0 {
                    best = (self.at(next), next);
                }
            }
            if best.1 == shift {
                return Some(shift);
            }
            shift = best.1;
        }
        None
    }

    /// The top of a Gaussian through the correlations around a peak, as a fraction of a pixel.
    pub fn fraction(&mut self, peak: Shift) -> [f64; 2] {
        let Some(whole) = self.overlap(peak) else { return [0.0; 2] };
        // Only the peak's own overlap is shifted against itself. Then opposite steps see the same
        // pixels, and tiles that agree exactly come out exact.
        let mut heights = [-1, 0, 1].map(|across: isize| {
            [-1, 0, 1].map(|along: isize| match [across, along] {
                [0, 0] => self.at(peak),
                step => self.correlation(Overlap {
                    in_a: [0, 1].map(|k| whole.in_a[k] + step[k].max(0)),
                    in_b: [0, 1].map(|k| whole.in_b[k] - step[k].min(0)),
                    size: [0, 1].map(|k| whole.size[k] - step[k].unsigned_abs()),
                }),
            })
        });
        if heights.as_flattened().iter().all(|&height| height > 0.0) {
            heights = heights.map(|line| line.map(libm::log));
        }
        let [[nw, north, ne], [west, centre, east], [sw, south, se]] = heights;
        let slope = [(south - north) / 2.0, (east - west) / 2.0];
        let bend = [2.0 * centre - north - south, 2.0 * centre - west - east];
        let twist = (ne + sw - nw - se) / 4.0;
        let determinant = bend[0] * bend[1] - twist * twist;
        let joint = [0, 1].map(|k| (bend[1 - k] * slope[k] - twist * slope[1 - k]) / determinant);
        if bend[0] > 0.0 && determinant > 0.0 && joint.iter().all(|step| step.abs() <= 1.0) {
            return joint;
        }
        [0, 1].map(|k| if bend[k] > 0.0 { (slope[k] / bend[k]).clamp(-0.5, 0.5) } else { 0.0 })
    }

    /// About how many of the seam's stretches agree, when none is shorter than `least`. One speck
    /// matches any other speck well, but only in one stretch.
    pub fn support(&self, shift: Shift, least: usize) -> f64 {
        let Some(overlap) = self.overlap(shift) else { return 0.0 };
        let mut products = vec![0.0; overlap.size[1]];
        for (a, b) in self.lines(overlap) {
            products.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += a * b);
        }
        let stretches = products.chunks(overlap.size[1].div_ceil(STRETCHES).max(least));
        participation(stretches.map(|stretch| f64::from(stretch.iter().sum::<f32>())))
    }

    fn overlap(&self, shift: Shift) -> Option<Overlap> {
        let Self { a, b, .. } = self;
        let in_a = [0, 1].map(|k| a.origin[k].max(b.origin[k] + shift[k]));
        let end = |band: &Band, k: usize| band.origin[k] + band.size[k] as isize;
        let size = [0, 1].map(|k| (end(a, k).min(end(b, k) + shift[k]) - in_a[k]).max(0) as usize);
        let in_b = [0, 1].map(|k| in_a[k] - shift[k]);
        (size[0] >= LEAST[0] && size[1] >= LEAST[1]).then_some(Overlap { in_a, in_b, size })
    }

    fn lines(&self, overlap: Overlap) -> impl Iterator<Item = (&[f32], &[f32])> {
        let Overlap { in_a, in_b, size: [lines, length] } = overlap;
        (0..lines as isize).map(move |line| {
            let a = self.a.run([in_a[0] + line, in_a[1]], length);
            (a, self.b.run([in_b[0] + line, in_b[1]], length))
        })
    }

    fn correlation(&self, overlap: Overlap) -> f64 {
        let [a, b, aa, bb, ab] = pulp::Arch::new().dispatch(Moments(self.lines(overlap)));
        let count = (overlap.size[0] * overlap.size[1]) as f64;
        let (spread_a, spread_b) = (aa - a * a / count, bb - b * b / count);
        // A band's mean square is 1, so this is a flat part of it.
        if spread_a.min(spread_b) <= 1e-6 * count {
            return 0.0;
        }
        let shared = ab - a * b / count;
        if self.by_difference {
            let gain = self.a.contrast / self.b.contrast;
            let difference = spread_a * gain + spread_b / gain - 2.0 * shared;
            return 1.0 - difference / (count * (gain + gain.recip()));
        }
        (shared / (spread_a * spread_b).sqrt()).clamp(-1.0, 1.0)
    }
}

/// The sums of a, b, a², b² and ab over pairs of lines, on the widest vectors that there are.
struct Moments<I>(I);

impl<'a, I: Iterator<Item = (&'a [f32], &'a [f32])>> pulp::WithSimd for Moments<I> {
    type Output = [f64; 5];

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> [f64; 5] {
        let mut totals = [[0.0; LANES]; 5];
        for (a, b) in self.0 {
            let mut sums = [[0.0; LANES]; 5];
            let ((a, rest_a), (b, rest_b)) = (a.as_chunks(), b.as_chunks());
            for (a, b) in a.iter().zip(b) {
                add_block(&mut sums, a, b);
            }
            let mut last = [[0.0; LANES]; 2];
            last[0][..rest_a.len()].copy_from_slice(rest_a);
            last[1][..rest_b.len()].copy_from_slice(rest_b);
            add_block(&mut sums, &last[0], &last[1]);
            for (total, &sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                *total += f64::from(sum);
            }
        }
        totals.map(|lanes| lanes.iter().sum())
    }
}

#[inline(always)]
fn add_block(sums: &mut [[f32; LANES]; 5], a: &[f32; LANES], b: &[f32; LANES]) {
    for lane in 0..LANES {
        let (a, b) = (a[lane], b[lane]);
        sums[0][lane] += a;
        sums[1][lane] += b;
        sums[2][lane] += a * a;
        sums[3][lane] += b * b;
        sums[4][lane] += a * b;
    }
}
