//! Sums over all the pairs of some points, which no index can shorten.

use crate::Norm;

/// For each point `i`, `Σ weights[j] × term(i, j)` over every point `j`.
///
/// A sum takes its terms in the order of `j`, each by one fused multiply-add. So it has the same
/// bits at every thread count, and on the CPU and CUDA.
#[derive(Clone, Copy)]
pub struct PairSums<'a> {
    /// One row of `stride` values for each point.
    pub coordinates: &'a [f64],
    /// The length of a row.
    pub stride: usize,
    /// The norm of the one distance.
    pub norm: Norm,
    /// One for each point.
    pub weights: &'a [f64],
    /// What is made of a pair's squared distance.
    pub length: Length,
    /// What is made of that.
    pub term: Term<'a>,
    /// Only this many of the first points get a sum, and at least one does.
    pub wanted: usize,
}

/// A rising function of a squared distance `s`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Length {
    /// `s`.
    Squared,
    /// `√s`.
    Root,
    /// `asin(factor × √s)`, which is half an arc. Only the CPU has it.
    Arc(f64),
}

/// A function of the length `x` of a pair `(i, j)`.
#[derive(Debug, Clone, Copy)]
pub enum Term<'a> {
    /// `x`.
    Length,
    /// `max(scales[i] × (1 / x), least_base) ^ exponent`, where `1 / x` is 0 unless `x` is normal.
    /// A point's scale is its least normal length, so that no power overflows.
    InversePower {
        /// One for each point.
        scales: &'a [f64],
        /// Only the CPU takes one that is not [whole](Exponent::whole).
        exponent: Exponent,
    },
}

/// An exponent above 0.
#[derive(Debug, Clone, Copy)]
pub struct Exponent(pub f64);

impl Length {
    /// Its value at a squared distance.
    #[inline]
    pub fn of(self, squared: f64) -> f64 {
        match self {
            Self::Squared => squared,
            Self::Root => squared.sqrt(),
            Self::Arc(factor) => libm::asin((factor * squared.sqrt()).min(1.0)),
        }
    }
}

impl Exponent {
    /// The exponent, if powers are taken by squaring and multiplying from its highest bit down.
    pub fn whole(self) -> Option<u32> {
        (self.0.fract() == 0.0 && self.0 < 1e6).then_some(self.0 as u32)
    }

    /// A base whose power changes no sum, and is not subnormal, which some processors are slow at.
    pub fn least_base(self) -> f64 {
        (-900.0 / self.0).exp2()
    }
}
