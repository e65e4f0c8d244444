//! The check of the points that a caller gives back to a result.

use spanwood_core::{Error, Metric, Points, Result};

/// Refuses points that cannot be the `rows` that were fitted. Precomputed distances need none.
pub(crate) fn check_fitted(points: Option<Points>, rows: usize, metric: Metric) -> Result<()> {
    match points.map(|points| points.rows()) {
        Some(given) if given != rows => {
            Err(Error::shape(format!("the points have {given} rows, but {rows} were fitted")))
        }
        None if metric != Metric::Precomputed => {
            Err(Error::shape("the fitted points are missing".to_owned()))
        }
        _ => Ok(()),
    }
}
