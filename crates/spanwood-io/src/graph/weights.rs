//! Reading weights into the one type that holds them all exactly.

use crate::error::{Place, Remark, Result, quoted};
use crate::table::column::Column;
use crate::table::npy::EXACT;
use crate::table::text::cell::{self, digits};
use crate::table::text::notation::{Notation, Witness};
use crate::table::text::record::Record;

/// A finite weight for each edge.
#[derive(Debug, PartialEq)]
pub enum Weights {
    /// All are written as whole numbers.
    Signed(Vec<i64>),
    /// Likewise, but one is 2⁶³ or more.
    Unsigned(Vec<u64>),
    /// Some have a fraction or an exponent.
    Real(Vec<f64>),
}

impl Weights {
    /// The same weights in a type that also holds `whole`, or else as floats.
    fn widened(self, whole: Option<i128>) -> Self {
        match self {
            Self::Signed(all) if whole.is_some_and(|w| w > 0) && all.iter().all(|&w| w >= 0) => {
                Self::Unsigned(all.into_iter().map(|weight| weight as u64).collect())
            }
            Self::Signed(all) => Self::Real(all.into_iter().map(|weight| weight as f64).collect()),
            Self::Unsigned(all) => {
                Self::Real(all.into_iter().map(|weight| weight as f64).collect())
            }
            real => real,
        }
    }

    /// Adds a weight if the type is one for it. `whole` is its exact value, if it is written so.
    #[inline]
    fn try_push(&mut self, whole: Option<i128>, real: f64) -> Option<()> {
        match self {
            Self::Signed(all) => all.push(whole?.try_into().ok()?),
            Self::Unsigned(all) => all.push(whole?.try_into().ok()?),
            Self::Real(all) => all.push(real),
        }
        Some(())
    }
}

/// The weights so far.
pub struct Scale {
    weights: Weights,
    column: Column,
    notation: Notation,
    /// The first weight that a float would round, though it is written in full.
    too_long: Option<Witness>,
    /// The weight that made floats of them all.
    first_real: Option<Witness>,
}

impl Scale {
    pub fn new(column: Column, notation: Notation) -> Self {
        let weights = Weights::Signed(Vec::new());
        Self { weights, column, notation, too_long: None, first_real: None }
    }

    #[inline]
    pub fn push(&mut self, record: Record, line: u64, file: &Place) -> Result<()> {
        let at = self.column.index;
        let bytes = &record[at];
        let witness = || Witness::new(line, &self.column, bytes);
        let cell = record.cell(at);
        let read = match self.notation.routine(cell, || bytes) {
            Some(real) => Some((real, bytes.into())),
            None => self.notation.read(cell, bytes, witness, file)?,
        };
        let (real, plain) = match read {
            Some((real, plain)) if real.is_finite() => (real, plain),
            Some((real, _)) if real.is_nan() => {
                let complaint = "is a missing weight; give the edge one, or remove it";
                return Err(witness().error(file, complaint));
            }
            Some(_) => return Err(witness().error(file, "is not a finite weight")),
            None => return Err(witness().error(file, "is not a number")),
        };
        let whole = match self.weights {
            Weights::Real(_) => None,
            _ => record.digits(at).map(i128::from).or_else(|| signed(&plain)),
        };
        if real.abs() >= EXACT && self.too_long.is_none() && is_rounded(&cell::text(&plain), real) {
            self.too_long = Some(witness());
        }
        while self.weights.try_push(whole, real).is_none() {
            let narrow = std::mem::replace(&mut self.weights, Weights::Real(Vec::new()));
            self.weights = narrow.widened(whole);
            self.first_real = matches!(self.weights, Weights::Real(_)).then(witness);
        }
        Ok(())
    }

    pub fn finish(self, warnings: &mut Vec<Remark>, file: &Place) -> Result<Weights> {
        warnings.extend(self.notation.doubts(file)?);
        let (Some(long), Some(real)) = (self.too_long, self.first_real) else {
            return Ok(self.weights);
        };
        let beside = if long.line == real.line {
            String::new()
        } else {
            format!(" beside {} on line {}", quoted(&real.text), real.line)
        };
        let complaint = format!(
            "has too many digits to be compared exactly{beside}; make every weight a whole number \
             of 64 bits, or write this one with an exponent to have it rounded"
        );
        Err(long.error(file, &complaint))
    }
}

/// The value of a cell that holds digits, after any sign.
fn signed(bytes: &[u8]) -> Option<i128> {
    match bytes {
        [b'+', rest @ ..] => digits(rest).map(i128::from),
        // The longer one is the typographic minus.
        [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => {
            digits(rest).map(|size| -i128::from(size))
        }
        _ => digits(bytes).map(i128::from),
    }
}

/// Whether a number with no exponent differs before its point from both ways to print `real`.
fn is_rounded(text: &str, real: f64) -> bool {
    let whole = text
        .trim_start_matches(['+', '-', '\u{2212}', '0'])
        .split(['.', ','])
        .next()
        .unwrap_or(text);
    let size = real.abs();
    !text.contains(['e', 'E']) && whole != format!("{size:.0}") && whole != size.to_string()
}
