//! The points that a caller gives to a result: the fitted ones again, or new ones.

use rayon::prelude::*;
use spanwood_core::{ArrayAccess, Error, Metric, Points, Result, magnitude};

use crate::topics::take;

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

/// Each row's largest size, which is not finite unless the row is. They are on the host.
pub(crate) fn magnitudes(points: Points) -> Vec<f64> {
    let of_row = |values: &mut Vec<f64>, row| {
        points.array().read_row(row, values);
        magnitude(values)
    };
    (0..points.rows()).into_par_iter().map_init(|| vec![0.0; points.columns()], of_row).collect()
}

/// Runs a job on a copy of some rows on the host, in f32 if `single`.
pub(crate) fn with_rows<R>(
    points: Points,
    rows: &[usize],
    single: bool,
    job: impl FnOnce(Points) -> Result<R>,
) -> Result<R> {
    let result = match single {
        true => job(Points::new(&take::<f32>(points, rows)?, points.columns())?),
        false => job(Points::new(&take::<f64>(points, rows)?, points.columns())?),
    };
    result.map_err(|error| match error {
        Error::ZeroVector { row, .. } => Error::zero_vector(rows[row]),
        other => other,
    })
}
