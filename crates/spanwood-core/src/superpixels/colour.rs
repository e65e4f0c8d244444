//! From an image's values to 16-bit colours, by tables and integers that any device can repeat.

use crate::Lazy;

/// Spreads an image's values over the levels from 0 to 4,080, so that their units do not matter.
#[derive(Debug, Clone, Copy)]
pub struct Stretch {
    /// Half the least value. Halves cannot overflow when they are subtracted.
    pub low: f32,
    /// Half the range, or 1 if there is none.
    pub span: f32,
}

impl Stretch {
    /// The highest level. It is a multiple of 255, so that 8-bit values fall on levels.
    pub const TOP: u16 = 255 * 16;
    /// What a level is multiplied by to make a channel that is not converted to CIELAB.
    pub const PLAIN: u16 = 16;
    /// A hundredth of such a channel's range, which counts as one unit of lightness does.
    pub(super) const UNIT: f64 = (Self::TOP * Self::PLAIN) as f64 / 100.0;

    /// The stretch for values between these two.
    pub fn new(least: f32, greatest: f32) -> Self {
        let span = 0.5 * greatest - 0.5 * least;
        Self { low: 0.5 * least, span: if span > 0.0 { span } else { 1.0 } }
    }

    /// A value's level. One beyond the range has the level of its nearer end.
    #[inline(always)]
    pub fn level(self, value: f32) -> u16 {
        let share = value.mul_add(0.5, -self.low) / self.span;
        (share.mul_add(Self::TOP.into(), 0.5) as u16).min(Self::TOP)
    }
}

/// The tables that take sRGB to CIELAB under D65.
pub struct Lab {
    /// Each level's linear light, out of 65,535.
    pub linear: [u16; Stretch::TOP as usize + 1],
    /// CIELAB's cube root of each amount of light, out of 65,535.
    pub root: Box<[u16; 1 << 16]>,
}

impl Lab {
    /// The steps in a unit of lightness.
    pub(super) const UNIT: i32 = 64;
    /// How many times as much a* and b* count as lightness, which shading and texture also move.
    const CHROMA: i32 = 3;
    /// X, Y and Z as shares of white's, out of 2¹⁵. Each row sums to that, so grey has no chroma.
    pub const XYZ: [[u32; 3]; 3] = [[14220, 12328, 6220], [6969, 23434, 2365], [582, 3587, 28599]];
    /// What the cube roots' differences are multiplied by, out of 2¹², for L*, a* and b*.
    pub const GAINS: [i32; 3] = [
        116 * Self::UNIT / 16,
        500 * Self::CHROMA * Self::UNIT / 16,
        200 * Self::CHROMA * Self::UNIT / 16,
    ];

    /// The tables, which are made once.
    pub fn tables() -> &'static Self {
        static TABLES: Lazy<Lab> = Lazy::new();
        TABLES.get_or_init(|| {
            let word = |share: f64| (share * 65_535.0).round() as u16;
            let linear =
                std::array::from_fn(|level| match level as f64 / f64::from(Stretch::TOP) {
                    value @ ..=0.04045 => word(value / 12.92),
                    value => word(libm::pow((value + 0.055) / 1.055, 2.4)),
                });
            let root = (0..=u16::MAX).map(|light| match f64::from(light) / 65_535.0 {
                light if light > 216.0 / 24_389.0 => word(libm::cbrt(light)),
                light => word(light * 841.0 / 108.0 + 4.0 / 29.0),
            });
            Lab { linear, root: root.collect::<Vec<_>>().try_into().expect("one for each word") }
        })
    }

    /// The colour of three levels: L* + 16, and a* and b* about the middle of the range.
    /// A grey image has the first alone.
    #[inline(always)]
    pub fn colour(&self, levels: [u16; 3]) -> [u16; 3] {
        let light = |channel: usize| u32::from(self.linear[usize::from(levels[channel])]);
        let (red, green, blue) = (light(0), light(1), light(2));
        let root = |[r, g, b]: [u32; 3]| {
            let light = (r * red + g * green + b * blue + (1 << 14)) >> 15;
            i32::from(self.root[usize::from(light as u16)])
        };
        let (x, y, z) = (root(Self::XYZ[0]), root(Self::XYZ[1]), root(Self::XYZ[2]));
        let [l, a, b] = Self::GAINS;
        let about_the_middle = |product: i32| ((product + (1 << 27)) >> 12) as u16;
        [((l * y) >> 12) as u16, about_the_middle(a * (x - y)), about_the_middle(b * (y - z))]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_are_those_of_cielab() {
        for (rgb, expected) in [
            ([0, 0, 0], [0.0, 0.0, 0.0]),
            ([255, 255, 255], [100.0, 0.0, 0.0]),
            ([119, 119, 119], [50.03, 0.0, 0.0]),
            ([255, 0, 0], [53.24, 80.09, 67.20]),
            ([0, 255, 0], [87.73, -86.18, 83.18]),
            ([0, 0, 255], [32.30, 79.19, -107.86]),
            ([255, 0, 255], [60.32, 98.23, -60.82]),
        ] {
            let [l, a, b] = Lab::tables().colour(rgb.map(|value| 16 * value)).map(f64::from);
            let found = [l / 64.0 - 16.0, (a - 32_768.0) / 192.0, (b - 32_768.0) / 192.0];
            assert!((0..3).all(|at| (found[at] - expected[at]).abs() < 0.05), "{found:?}");
        }
    }
}
