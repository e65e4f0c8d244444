//! A copy of some points, in the precision that they are measured in.

use std::ops::Range;

use spanwood_core::{Points, Result};

/// Rows, one after another.
#[derive(Debug, Clone)]
pub enum Floats {
    /// From f32.
    Single(Vec<f32>),
    /// From anything else.
    Double(Vec<f64>),
}

impl Floats {
    /// Some rows of points on the host, each after a `change`.
    pub fn of(points: Points, rows: Range<usize>, change: &dyn Fn(&mut [f64])) -> Self {
        let (mut row, count) = (vec![0.0; points.columns()], rows.len() * points.columns());
        let mut copy = match points.is_single_precision() {
            true => Self::Single(Vec::with_capacity(count)),
            false => Self::Double(Vec::with_capacity(count)),
        };
        for at in rows {
            points.read(at, &mut row);
            change(&mut row);
            match &mut copy {
                Self::Single(values) => values.extend(row.iter().map(|&value| value as f32)),
                Self::Double(values) => values.extend(&row),
            }
        }
        copy
    }

    pub(crate) fn points(&self, columns: usize) -> Result<Points<'_>> {
        match self {
            Self::Single(values) => Points::new(values, columns),
            Self::Double(values) => Points::new(values, columns),
        }
    }

    /// The values as f64.
    pub fn widened(&self) -> Vec<f64> {
        match self {
            Self::Single(values) => values.iter().map(|&value| value.into()).collect(),
            Self::Double(values) => values.clone(),
        }
    }
}
