//! The threads that jobs run on. Rayon's global pool would not survive a fork, so no job uses it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::stop;
use crate::{Error, Result};

/// Pools that no job is using, the latest last. They are kept so that a small fit starts no thread,
/// and lent whole so that it does not wait behind a large one.
///
/// Nothing waits for this lock, since a forked child may have inherited it locked.
static IDLE: Mutex<Vec<Pool>> = Mutex::new(Vec::new());
const MOST_IDLE: usize = 8;

/// How often a job's caller looks whether to stop it.
const INTERVAL: Duration = Duration::from_millis(20);

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The threads of a job that is not given a number.
pub fn default_count() -> usize {
    count_from_environment().unwrap_or_else(cores)
}

/// `RAYON_NUM_THREADS`, or else the cores within `OMP_NUM_THREADS`, by which joblib, Dask and batch
/// schedulers give each of their processes a share of the machine.
fn count_from_environment() -> Option<usize> {
    // OpenMP takes a list, with a count for each level of nesting.
    let count = |name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok();
    let positive = |name| count(name).filter(|&count: &usize| count > 0);
    positive("RAYON_NUM_THREADS").or_else(|| Some(positive("OMP_NUM_THREADS")?.min(cores())))
}

/// Refuses a number of threads that cannot run a job.
pub fn check(threads: Option<usize>) -> Result<()> {
    Error::unless_at_least("threads", threads.unwrap_or(1), 1)
}

/// Runs `job` on that many threads, or on the [`default_count`].
pub fn run<R: Send>(threads: Option<usize>, job: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    let (pool, mut result) = (Pool::take(threads)?, Err(Error::Cancelled));
    pool.run(Box::new(|| result = stop::following(stop::flag(), job)));
    result
}

/// Runs a parallel part of a job on this thread's pool. A GPU's thread has none, and borrows that many.
pub fn in_pool<R: Send>(threads: usize, part: impl FnOnce() -> R + Send) -> Result<R> {
    match rayon::current_thread_index() {
        Some(_) => Ok(part()),
        None => run(Some(threads), || Ok(part())),
    }
}

/// Locks a value, even if a stopped job unwound while it held the lock.
#[inline]
pub fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Pool {
    threads: ThreadPool,
    /// To rayon, zero means one for each core.
    size: usize,
    process: u32,
    is_stopping: stop::Flag,
}

impl Pool {
    fn take(threads: Option<usize>) -> Result<Self> {
        check(threads)?;
        stop::check();
        // The cap stops a typing slip from exhausting the system's threads.
        let size =
            threads.or_else(count_from_environment).map_or(0, |threads| threads.min(16 * cores()));
        let process = std::process::id();
        if let Ok(mut idle) = IDLE.try_lock() {
            // A child inherits pools without their threads, which it could not even end.
            idle.extract_if(.., |pool| pool.process != process).for_each(std::mem::forget);
            if let Some(at) = idle.iter().rposition(|pool| pool.size == size) {
                return Ok(idle.remove(at));
            }
        }
        let is_stopping = Arc::new(AtomicBool::new(false));
        let shared = Arc::clone(&is_stopping);
        let threads = ThreadPoolBuilder::new()
            .num_threads(size)
            .thread_name(|thread| format!("spanwood-{thread}"))
            .start_handler(move |_| stop::follow(Arc::clone(&shared)))
            .build()
            .map_err(|error| {
                Error::unavailable(
                    "cpu",
                    format!("its threads cannot start: {error}; ask for fewer"),
                )
            })?;
        Ok(Self { threads, size, process, is_stopping })
    }

    fn run(self, job: Box<dyn FnOnce() + Send + '_>) {
        let (running, ended) = mpsc::channel::<()>();
        self.threads.in_place_scope(|scope| {
            scope.spawn(move |_| {
                let _hang_up_at_the_end = running;
                job();
            });
            while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                self.is_stopping.fetch_or(stop::is_wanted(), Relaxed);
            }
        });
        self.is_stopping.store(false, Relaxed);
        if let Ok(mut idle) = IDLE.try_lock() {
            if idle.len() == MOST_IDLE {
                idle.remove(0);
            }
            idle.push(self);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::parallel::*;

    use super::*;

    #[test]
    fn a_job_stops_on_every_thread_even_within_another_and_the_next_one_runs() {
        static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
        let endless = || {
            (0..64).into_par_iter().for_each(|_| {
                HAS_BEGUN.store(true, Relaxed);
                (0..usize::MAX).for_each(stop::check_at);
            });
            Ok(())
        };
        let nested = || run(Some(2), || run(Some(3), endless));
        assert_eq!(stop::when(|| HAS_BEGUN.load(Relaxed), nested), Err(Error::Cancelled));
        let threads = || {
            stop::check();
            Ok(rayon::current_num_threads())
        };
        assert_eq!([2, 3].map(|count| run(Some(count), threads)), [Ok(2), Ok(3)]);
    }
}
