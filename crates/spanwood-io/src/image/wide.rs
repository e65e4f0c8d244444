//! Values that f32 cannot hold, fitted into it for a job that ignores their units.

use spanwood_core::Image;

/// A 64-bit number.
pub trait Word: bytemuck::Pod + PartialOrd {
    const KIND: Kind;
    /// The nearest f64.
    fn real(self) -> f64;
    /// The difference from another, rounded once.
    fn minus(self, other: Self) -> f64;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Signed,
    Unsigned,
    Real,
}

macro_rules! word {
    ($type:ty, $kind:ident, $exact:ty) => {
        impl Word for $type {
            const KIND: Kind = Kind::$kind;

            fn real(self) -> f64 {
                self as f64
            }

            fn minus(self, other: Self) -> f64 {
                (self as $exact - other as $exact) as f64
            }
        }
    };
}

word!(i64, Signed, i128);
word!(u64, Unsigned, i128);
word!(f64, Real, f64);

/// About how many values the median is taken from.
const MEDIAN_SAMPLE: usize = 1024;
/// About the size of the greatest result. It is large so that, beside an extreme pixel, the
/// ordinary ones do not round to zero.
const RESULT_SCALE: f64 = (1u128 << 100) as f64;

/// Each value's difference from a median of those in the mask, times a power of two. So whole
/// numbers within 2²⁴ of each other lose nothing, even beside a hot or dead pixel. NaN and infinity
/// stay what they are.
pub fn narrowed<T: Word>(values: &[T], channels: usize, mask: Option<&[bool]>) -> Vec<f32> {
    let is_held = |pixel: usize| mask.is_none_or(|mask| mask.get(pixel) == Some(&true));
    let held = values.chunks(channels.max(1)).enumerate().filter(|&(pixel, _)| is_held(pixel));
    let finite = held.flat_map(|(_, pixel)| pixel).filter(|value| value.real().is_finite());
    let range = finite.clone().map(|&value| [value; 2]).reduce(|[least, greatest], [value, _]| {
        [if value < least { value } else { least }, if value > greatest { value } else { greatest }]
    });
    let [least, greatest] = range.unwrap_or([T::zeroed(); 2]);
    let step = finite.clone().count() / MEDIAN_SAMPLE + 1;
    let mut sample: Vec<T> = finite.step_by(step).copied().collect();
    sample.sort_by(|a, b| a.partial_cmp(b).expect("the values are finite"));
    let median = sample.get(sample.len() / 2).copied().unwrap_or(least);

    let difference = |value: T, other: T| match greatest.minus(least).is_finite() {
        true => value.minus(other),
        false => 0.5 * value.real() - 0.5 * other.real(),
    };
    let unit = f64::from_bits(difference(greatest, least).to_bits() & f64::INFINITY.to_bits());
    let unit = unit.max(f64::MIN_POSITIVE);
    values.iter().map(|&value| (difference(value, median) / unit * RESULT_SCALE) as f32).collect()
}

/// The values of an image whose type is wider than f32, with no rounding.
pub struct Wide {
    pub(super) kind: Kind,
    pub(super) words: Vec<u64>,
}

impl Wide {
    pub(super) fn new<T: Word>(values: Vec<T>) -> Self {
        Self { kind: T::KIND, words: bytemuck::cast_vec(values) }
    }

    pub(super) fn is_zero(&self, word: u64) -> bool {
        word == 0 || self.kind == Kind::Real && f64::from_bits(word) == 0.0
    }

    /// The [`narrowed`] values, in the shape of the image that holds them rounded.
    pub fn narrowed(self, rounded: Image, mask: Option<&[bool]>) -> Image<'static> {
        let (words, [width, height], channels) = (&self.words, rounded.size(), rounded.channels());
        let values = match self.kind {
            Kind::Signed => narrowed::<i64>(bytemuck::cast_slice(words), channels, mask),
            Kind::Unsigned => narrowed(words, channels, mask),
            Kind::Real => narrowed::<f64>(bytemuck::cast_slice(words), channels, mask),
        };
        Image::new(values, width, height).expect("there are as many values as before")
    }
}
