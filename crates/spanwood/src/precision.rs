//! The precision that a job computes distances in.

use spanwood_core::{Backend, Coordinate, Distances, Error, Real, Result};
use spanwood_cpu::{Cpu, SparseBackend};

use crate::Warning;

/// `f32` or `f64`, each of which has its half of a backend.
pub(crate) trait Precision: Real + Coordinate {
    const IS_SINGLE: bool = size_of::<Self>() == size_of::<f32>();

    fn distances_on(backend: &dyn Backend) -> &dyn Distances<Self>;

    fn sparse_on(cpu: &Cpu) -> &dyn SparseBackend<Self>;
}

impl Precision for f32 {
    fn sparse_on(cpu: &Cpu) -> &dyn SparseBackend<Self> {
        cpu
    }

    fn distances_on(backend: &dyn Backend) -> &dyn Distances<Self> {
        backend
    }
}

impl Precision for f64 {
    fn sparse_on(cpu: &Cpu) -> &dyn SparseBackend<Self> {
        cpu
    }

    fn distances_on(backend: &dyn Backend) -> &dyn Distances<Self> {
        backend
    }
}

/// `in_precision!(single, T => job)` runs the job with `T` as f32 if `single`, and otherwise as f64.
///
/// It also runs it again in f64 if f32 cannot square both the largest difference and the smallest,
/// as when a placeholder like 3e38 sits among ordinary values. The job says so by
/// [`Error::HugeValue`].
macro_rules! in_precision {
    ($single:expr, $real:ident => $job:expr) => {
        $crate::precision::single_or_double(
            $single,
            || {
                type $real = f32;
                $job
            },
            || {
                type $real = f64;
                $job
            },
        )
    };
}
pub(crate) use in_precision;

pub(crate) fn single_or_double<R>(
    single: bool,
    in_f32: impl FnOnce() -> Result<R>,
    in_f64: impl FnOnce() -> Result<R>,
) -> Result<R> {
    match single.then(in_f32) {
        None | Some(Err(Error::HugeValue { .. })) => in_f64(),
        Some(result) => result,
    }
}

/// What comes of a distance between distinct points that is too small to square: in f32 the error
/// that has the job run again, and in f64 a warning.
pub(crate) fn underflow<T: Precision>(largest_row: usize) -> Result<Warning> {
    if T::IS_SINGLE { Err(Error::huge_value(largest_row)) } else { Ok(Warning::Underflow) }
}
