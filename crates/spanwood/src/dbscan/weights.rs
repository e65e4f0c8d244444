//! The rows' weights, whose sums must not depend on their order.

use spanwood_core::{Error, MAX_ITEMS, Result};

/// Weights in fixed point. Any 2³¹ of them sum without overflow.
pub struct Weights<'a> {
    values: Option<&'a [f64]>,
    /// A power of two, which takes the largest to about 2⁹⁴.
    scale: f64,
}

impl<'a> Weights<'a> {
    pub fn new(values: Option<&'a [f64]>, rows: usize) -> Result<Self> {
        let given = values.unwrap_or_default();
        if values.is_some() && given.len() != rows {
            return Err(Error::shape(format!("there are {} weights for {rows} rows", given.len())));
        }
        if let Some(row) = given.iter().position(|weight| !weight.is_finite()) {
            return Err(Error::shape(format!(
                "the weight of row {row} (counting from 0) is not finite"
            )));
        }
        let largest = given.iter().fold(1.0, |largest: f64, weight| largest.max(weight.abs()));
        let exponent = (largest.to_bits() >> 52) as i32 - 1023;
        Ok(Self { values, scale: 2f64.powi(94 - exponent) })
    }

    pub fn of(&self, row: usize) -> i128 {
        (self.values.map_or(1.0, |values| values[row]) * self.scale) as i128
    }

    /// Whether a sum is enough, once it is rounded: so 0.7, 0.2 and 0.1 make 1.
    pub fn reach(&self, sum: i128, min_samples: usize) -> bool {
        sum as f64 / self.scale >= min_samples as f64
    }

    pub fn are_given(&self) -> bool {
        self.values.is_some()
    }

    /// The weights of these rows, if they are given and an index can take them as counts.
    pub fn counts(&self, rows: impl Iterator<Item = usize>) -> Option<Vec<u32>> {
        let (values, mut total) = (self.values?, 0.0);
        let count = |row: usize| {
            total += values[row];
            let is_count = values[row] >= 1.0 && values[row].fract() == 0.0;
            (is_count && total <= MAX_ITEMS as f64).then_some(values[row] as u32)
        };
        rows.map(count).collect()
    }
}
