//! The weights of the rows of k-means.

use crate::points::real::{exponent, magnitude, shifted};
use crate::{Error, Result};

/// The rows' weights, scaled by a power of two so that the largest is from 1 to 2.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    given: Option<&'a [f64]>,
    pub(super) exponent: i32,
}

impl<'a> Weights<'a> {
    /// Checks the weights of that many rows. Without any, all are 1.
    pub fn new(given: Option<&'a [f64]>, rows: usize) -> Result<Self> {
        let Some(weights) = given else { return Ok(Self { given, exponent: 0 }) };
        let refusal = |problem: String| Err(Error::shape(format!("sample_weight{problem}")));
        if weights.len() != rows {
            return refusal(format!(" has {} values, but there are {rows} rows", weights.len()));
        }
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight))
        {
            return refusal(format!(
                "[{row}] is {}, but it must be finite and not negative",
                weights[row]
            ));
        }
        match magnitude(weights) {
            0.0 => refusal(" is all zero, but some row must have weight".to_owned()),
            largest => Ok(Self { given, exponent: -exponent(largest) }),
        }
    }

    /// Every row's scaled weight, or a single one if they were not given.
    pub fn scaled(self) -> impl Iterator<Item = f64> {
        (0..self.given.map_or(1, <[f64]>::len)).map(move |row| self.of(row))
    }

    /// The least scaled weight that is not zero, and the greatest.
    pub fn range(self) -> [f64; 2] {
        let positive = self.scaled().filter(|&weight| weight > 0.0);
        positive
            .fold([f64::MAX, 0.0], |[least, most], weight| [least.min(weight), most.max(weight)])
    }

    /// A row's scaled weight.
    #[inline]
    pub fn of(&self, row: usize) -> f64 {
        self.given.map_or(1.0, |weights| shifted(weights[row].abs(), self.exponent))
    }
}
