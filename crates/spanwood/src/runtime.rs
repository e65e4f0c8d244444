//! What every job runs within, for a caller's own work to share: cancellation, threads and memory.

use std::fmt::Display;

use spanwood_core::{Result, reserve, stop, threads};

/// Runs `work`, and ends any call to this library within it soon after `wanted` returns true.
///
/// `wanted` is asked often, and only on this thread. Once it is true it must stay so. A call that
/// returns no `Result` is left by unwinding, with no panic hook run, so `work` may not go on after
/// it, and the program must not be built with `panic = "abort"`.
///
/// ```
/// use std::time::{Duration, Instant};
/// use spanwood::{Error, Hdbscan, Points, cancel_when};
///
/// let points = Points::new(&[0.0, 1.0, 2.0, 10.0, 11.0, 12.0], 1)?;
/// let fit_within = |limit: Duration| {
///     let start = Instant::now();
///     cancel_when(move || start.elapsed() >= limit, || Hdbscan::new().fit(points))
/// };
/// assert!(fit_within(Duration::from_secs(3600)).is_ok());
/// assert_eq!(fit_within(Duration::ZERO).unwrap_err(), Error::Cancelled);
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// Those of `work`, and [`Cancelled`](crate::Error::Cancelled).
pub fn cancel_when<R>(
    wanted: impl Fn() -> bool + 'static,
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    stop::when(wanted, work)
}

/// Runs `work` in a rayon pool of that many threads, or of [`default_threads`].
///
/// The pools are those that jobs use. Unlike rayon's global one, they are safe after a `fork`.
/// A job that `work` starts has the threads of its own settings.
///
/// # Errors
/// Those of `work`, and if `count` is 0 or the threads cannot start.
pub fn with_threads<R: Send>(
    count: Option<usize>,
    work: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    threads::run(count, work)
}

/// The threads of a job that is not given a number: `RAYON_NUM_THREADS`, or else the cores that
/// this process may use, within `OMP_NUM_THREADS`.
pub fn default_threads() -> usize {
    threads::default_count()
}

/// Checks that the host can give that many more bytes now, within the limits of a container or a
/// batch scheduler. It holds none of them.
///
/// # Errors
/// [`OutOfMemory`](crate::Error::OutOfMemory), which says that they were for `purpose`.
pub fn check_memory(bytes: usize, purpose: impl Display) -> Result<()> {
    reserve(bytes, format_args!("{purpose}"))
}
