//! The threads that jobs run on.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};
use spanwood_core::{Error, Result};

/// Pools by process and size. They are kept so that a small fit starts no thread, and the process
/// is part of the key because a forked child inherits the pools without their threads.
static POOLS: Mutex<BTreeMap<(u32, usize), Arc<ThreadPool>>> = Mutex::new(BTreeMap::new());

/// Runs `job` on that many threads, or on one for each core.
pub(crate) fn run<R: Send>(
    threads: Option<usize>,
    job: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    // To rayon, zero threads means one for each core. The cap stops a typing slip from
    // exhausting the system's threads.
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = threads.map_or(0, |threads| threads.min(16 * cores()));
    let key = (std::process::id(), threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let pool = match pools.get(&key) {
        Some(pool) => Arc::clone(pool),
        None => {
            let pool = ThreadPoolBuilder::new()
                .num_threads(threads)
                .thread_name(|thread| format!("spanwood-{thread}"))
                .build()
                .map_err(|error| Error::unavailable("cpu", error))?;
            Arc::clone(pools.entry(key).or_insert(Arc::new(pool)))
        }
    };
    drop(pools);
    pool.install(job)
}
