//! What it costs to merge two regions. Every step is one correctly rounded operation in f32.

use crate::named;

/// How the colours of two regions are compared.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Linkage {
    /// By how much merging them would raise the squared error about the regions' mean colours.
    #[default]
    Ward,
    /// By the distance between their mean colours.
    Centroid,
    /// By the least distance between two pixels that touch across their border.
    Minimum,
    /// By each channel's greatest difference between any pixel of one and any of the other.
    Maximum,
}

named!(
    Linkage,
    "linkage",
    Ward = "ward",
    Centroid = "centroid",
    Minimum = "minimum",
    Maximum = "maximum"
);

/// The place of a region's number of pixels, in its tally and in its profile.
pub const SIZE: usize = 0;
/// The place of its columns' sum, or their mean.
pub const X: usize = 1;
/// The place of its rows' sum, or their mean.
pub const Y: usize = 2;
/// The place of its head in its tally. In its profile this place is unused.
pub const HEAD: usize = 3;
/// The place of its first channel.
pub const COLOURS: usize = 4;

/// A sum's mean. The sum is converted as two words, which is how a GPU holds it.
#[inline(always)]
pub fn mean(sum: u64, size: f32) -> f32 {
    ((sum >> 32) as u32 as f32).mul_add(4_294_967_296.0, sum as u32 as f32) / size
}

/// The cost of merging, and the layout of what it is computed from.
///
/// A region's *tally* is integers, which add in any order. Its *profile* is their means, in f32.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    /// How colours are compared.
    pub linkage: Linkage,
    /// The number of values in a colour.
    pub channels: usize,
    /// What the squared distance between two regions' centres is multiplied by.
    pub pull: f32,
}

impl Cost {
    /// The length of a tally or a profile. Each channel has its sum, or under the maximum linkage
    /// two maxima: of its values, and of what they lack of 65,535.
    #[inline(always)]
    pub fn words(self) -> usize {
        COLOURS + self.channels * if self.linkage == Linkage::Maximum { 2 } else { 1 }
    }

    /// Adds one tally to another, apart from the head.
    #[inline(always)]
    pub fn add(self, tally: &mut [u64], other: &[u64]) {
        let maxima = self.linkage == Linkage::Maximum;
        (0..HEAD).for_each(|at| tally[at] += other[at]);
        for at in COLOURS..self.words() {
            tally[at] = if maxima { tally[at].max(other[at]) } else { tally[at] + other[at] };
        }
    }

    /// Adds a pixel to a tally.
    #[inline(always)]
    pub fn add_pixel(self, tally: &mut [u64], [x, y]: [u32; 2], colour: &[u16]) {
        tally[SIZE] += 1;
        tally[X] += u64::from(x);
        tally[Y] += u64::from(y);
        for (channel, &value) in colour[..self.channels].iter().enumerate() {
            if self.linkage == Linkage::Maximum {
                let at = COLOURS + 2 * channel;
                tally[at] = tally[at].max(value.into());
                tally[at + 1] = tally[at + 1].max((!value).into());
            } else {
                tally[COLOURS + channel] += u64::from(value);
            }
        }
    }

    /// Makes a tally's profile.
    #[inline(always)]
    pub fn profile(self, tally: &[u64], profile: &mut [f32]) {
        let size = tally[SIZE] as u32 as f32;
        let divisor = if self.linkage == Linkage::Maximum { 1.0 } else { size };
        profile[..HEAD].copy_from_slice(&[size, mean(tally[X], size), mean(tally[Y], size)]);
        for at in COLOURS..self.words() {
            profile[at] = mean(tally[at], divisor);
        }
    }

    /// The squared distance between two pixels' colours.
    #[inline(always)]
    pub fn contrast(self, a: &[u16], b: &[u16]) -> f32 {
        self.squared(|channel| (i32::from(a[channel]) - i32::from(b[channel])) as f32)
    }

    /// The cost for two pixels, given their contrast and whether they touch only at a corner.
    #[inline(always)]
    pub fn of_pixels(self, contrast: f32, diagonal: bool) -> f32 {
        self.weigh(contrast, 0.5, if diagonal { 2.0 } else { 1.0 })
    }

    /// The cost for two profiles. The minimum linkage uses `contrast`, that of two pixels which
    /// touch across the border: the least contrast gives the least cost.
    #[inline(always)]
    pub fn of_regions(self, a: &[f32], b: &[f32], contrast: f32) -> f32 {
        let colour = match self.linkage {
            Linkage::Minimum => contrast,
            Linkage::Maximum => self.squared(|channel| {
                let at = COLOURS + 2 * channel;
                (a[at] + b[at + 1]).max(b[at] + a[at + 1]) - 65_535.0
            }),
            _ => self.squared(|channel| a[COLOURS + channel] - b[COLOURS + channel]),
        };
        let (across, down) = (a[X] - b[X], a[Y] - b[Y]);
        let mass = a[SIZE] * b[SIZE] / (a[SIZE] + b[SIZE]);
        self.weigh(colour, mass, down.mul_add(down, across * across))
    }

    #[inline(always)]
    fn squared(self, difference: impl Fn(usize) -> f32) -> f32 {
        let mut sum = 0.0;
        for channel in 0..self.channels {
            let difference = difference(channel);
            sum = difference.mul_add(difference, sum);
        }
        sum
    }

    /// Both `mass` and `apart` grow as an area, so the balance is the same at every scale.
    #[inline(always)]
    fn weigh(self, colour: f32, mass: f32, apart: f32) -> f32 {
        match self.linkage {
            Linkage::Ward => mass.mul_add(colour, self.pull * apart),
            _ => self.pull.mul_add(apart / mass, colour),
        }
    }
}
