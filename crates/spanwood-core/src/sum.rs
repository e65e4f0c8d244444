//! Exact sums, which therefore do not depend on the order of their terms.

use crate::Kind;
use crate::kind::SIGN;
use crate::points::real::shifted;

/// The places of a [`Sum`]: enough for every exponent and for carries, and the last for infinity.
pub const PLACES: usize = 2048 / 16 + 8;

/// A sum of weights.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Total {
    /// Of integers: exact.
    Integer(i128),
    /// Of floats: the exact sum, rounded once.
    Real(f64),
}

impl Total {
    /// The nearest `f64`.
    pub fn real(self) -> f64 {
        match self {
            Self::Integer(sum) => sum as f64,
            Self::Real(sum) => sum,
        }
    }
}

/// A sum in fixed point, in base 2¹⁶ with carries put off.
///
/// A term is a 64-bit significand, shifted up by its exponent field if it is a float.
pub struct Sum {
    kind: Kind,
    /// The positive terms, then the negative.
    pub places: [[u128; PLACES]; 2],
}

impl Sum {
    /// Zero, ready for terms of this kind.
    pub fn new(kind: Kind) -> Self {
        Self { kind, places: [[0; PLACES]; 2] }
    }

    /// Adds the value that has this [`Kind::key`]. It must not be NaN.
    #[inline]
    pub fn add(&mut self, key: u64) {
        let (negative, mut significand) = self.kind.parts(key);
        let (width, mut shift) = (self.kind.exponent_bits(), 0);
        if width > 0 {
            let field = (significand >> (63 - width)) as usize;
            significand = significand << width & !SIGN | u64::from(field > 0) << 63;
            shift = if field + 1 == 1 << width { 16 * (PLACES - 1) } else { field.max(1) };
        }
        self.places[usize::from(negative)][shift / 16] += u128::from(significand) << (shift % 16);
    }

    /// The sum of two sums.
    pub fn plus(mut self, other: Self) -> Self {
        let pairs = self.places.as_flattened_mut().iter_mut().zip(other.places.as_flattened());
        pairs.for_each(|(place, other)| *place += other);
        self
    }

    /// The value.
    pub fn total(&self) -> Total {
        let [up, down] = &self.places;
        let width = self.kind.exponent_bits();
        if width == 0 {
            let terms = (0..7).map(|at| (up[at] as i128 - down[at] as i128) << (16 * at));
            return Total::Integer(terms.sum::<i128>() >> self.kind.spare_bits());
        }
        let infinity = |places: &[u128]| if places[PLACES - 1] > 0 { f64::INFINITY } else { 0.0 };
        if infinity(up) + infinity(down) > 0.0 {
            return Total::Real(infinity(up) - infinity(down));
        }
        let unit = 1 - (1 << (width - 1)) - 63;
        let positive = rounded(up, down, unit);
        Total::Real(positive.or_else(|| rounded(down, up, unit).map(|v| -v)).unwrap_or(0.0))
    }
}

/// `(up - down) * 2^unit` to the nearest `f64`, or `None` if that is negative.
fn rounded(up: &[u128], down: &[u128], unit: i32) -> Option<f64> {
    let (mut digits, mut carry) = ([0; PLACES], 0);
    for (digit, (&up, &down)) in digits.iter_mut().zip(up.iter().zip(down)) {
        carry += up as i128 - down as i128;
        (*digit, carry) = (carry as u16, carry >> 16);
    }
    let first = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).saturating_sub(5);
    let (low, high) = digits[..first + 6].split_at(first);
    // The last bit is far below the rounding, and stands for all that is dropped.
    let kept = high.iter().rev().fold(0, |kept, &digit| kept << 16 | u128::from(digit));
    let kept = kept | u128::from(low.iter().any(|&digit| digit != 0));
    (carry == 0).then(|| shifted(kept as f64, 16 * first as i32 + unit))
}
