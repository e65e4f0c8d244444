//! The threads that jobs run on.

use std::sync::{Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};
use spanwood_core::{Error, Result};

/// Pools that no job is using, by process and size. They are kept so that a small fit starts no
/// thread, and lent whole so that it does not wait behind a large one. The process is part of the
/// key because a forked child inherits the pools without their threads.
static IDLE: Mutex<Vec<((u32, usize), ThreadPool)>> = Mutex::new(Vec::new());

/// The cores that this process may use.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Runs `job` on that many threads, or on one for each core.
pub(crate) fn run<R: Send>(
    threads: Option<usize>,
    job: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    if threads == Some(0) {
        return Err(Error::parameter("threads", 0, "at least 1"));
    }
    // To rayon, zero threads means one for each core. The cap stops a typing slip from
    // exhausting the system's threads.
    let threads = threads.map_or(0, |threads| threads.min(16 * cores()));
    let key = (std::process::id(), threads);
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = idle().extract_if(.., |(other, _)| *other == key).next();
    let pool = match kept {
        Some((_, pool)) => pool,
        None => ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|thread| format!("spanwood-{thread}"))
            .build()
            .map_err(|error| Error::unavailable("cpu", error))?,
    };
    let result = pool.install(job);
    idle().push((key, pool));
    result
}
