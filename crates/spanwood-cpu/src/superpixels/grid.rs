//! Walking the grid of pixels in runs, whose loops have no branches.

use std::ops::Range;

use spanwood_core::superpixels::{Cost, Scene};

/// The steps to a pixel's later neighbours, as columns and rows. The first two cross its sides.
const LATER: [[isize; 2]; 4] = [[1, 0], [0, 1], [-1, 1], [1, 1]];

/// Consecutive pixels, and as many that are one step from them.
#[derive(Clone, Copy)]
pub struct Run {
    pub own: usize,
    pub other: usize,
    pub length: usize,
    pub diagonal: bool,
}

/// Lists the runs that pair these pixels with their later neighbours, and with `both` the earlier
/// ones too. Only pixels that take part are paired.
pub fn runs(scene: &Scene, pixels: Range<usize>, both: bool) -> Vec<Run> {
    let [width, height] = scene.image.size();
    let later = &LATER[..if scene.diagonals { 4 } else { 2 }];
    let earlier = later.iter().filter(|_| both).map(|step| step.map(|step| -step));
    let mut runs = Vec::new();
    for [right, down] in later.iter().copied().chain(earlier) {
        let rows = pixels.start / width..pixels.end.div_ceil(width);
        for row in rows.filter(|row| row.wrapping_add_signed(down) < height) {
            let mut own = pixels.start.max(row * width + usize::from(right < 0));
            let end = pixels.end.min((row + 1) * width - usize::from(right > 0));
            let other = |own: usize| own.wrapping_add_signed(down * width as isize + right);
            while own < end {
                let gap = |mask: &[bool]| (own..end).find(|&at| !(mask[at] & mask[other(at)]));
                let length = scene.mask.and_then(gap).unwrap_or(end) - own;
                if length > 0 {
                    runs.push(Run { own, other: other(own), length, diagonal: right * down != 0 });
                }
                own += length + 1;
            }
        }
    }
    runs
}

impl Run {
    /// The contrast of each pair.
    #[inline(always)]
    pub fn contrasts(self, cost: Cost, colours: &[u16], contrasts: &mut [f32]) {
        let from = |pixel: usize| colours[pixel * cost.channels..].chunks_exact(cost.channels);
        let pairs = from(self.own).zip(from(self.other));
        for (contrast, (own, other)) in contrasts[..self.length].iter_mut().zip(pairs) {
            *contrast = cost.contrast(own, other);
        }
    }
}
