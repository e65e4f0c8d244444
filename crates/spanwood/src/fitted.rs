//! The points that a caller gives to a result: the fitted ones again, or new ones.

use spanwood_core::parallel::*;
use spanwood_core::{ArrayAccess, Error, Metric, Points, Real, Result, reserve, stop};

use crate::PointsBuf;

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

/// Runs a job on a copy of some rows on the host, in f32 if `single`.
pub(crate) fn with_rows<R>(
    points: Points,
    rows: &[usize],
    single: bool,
    job: impl FnOnce(Points) -> Result<R>,
) -> Result<R> {
    let result = match single {
        _ if points.is_sparse() => {
            let rows = Vec::from_iter(rows.iter().map(|&row| row as u32));
            job(PointsBuf::sparse_as(points, &rows, single)?.points())
        }
        true => job(Points::new(&take::<f32>(points, rows)?, points.columns())?),
        false => job(Points::new(&take::<f64>(points, rows)?, points.columns())?),
    };
    result.map_err(|error| match error {
        Error::ZeroVector { row, .. } => Error::zero_vector(rows[row]),
        other => other,
    })
}

/// A copy of some finite rows on the host. A value beyond the type's range becomes its limit.
fn take<T: Real>(points: Points, rows: &[usize]) -> Result<Vec<T>> {
    let (columns, far) = (points.columns(), T::FAR.to_f64());
    reserve(
        2 * rows.len() * columns * size_of::<T>(),
        format_args!("a copy of {} rows", rows.len()),
    )?;
    let mut copy = bytemuck::zeroed_vec(rows.len() * columns);
    copy.par_chunks_mut(columns).zip(rows).for_each_init(
        || vec![0.0; columns],
        |values, (out, &row)| {
            stop::check_at(row);
            points.array().read_row(row, values);
            out.iter_mut()
                .zip(&*values)
                .for_each(|(out, value)| *out = T::from_f64(value.clamp(-far, far)));
        },
    );
    Ok(copy)
}
