//! Putting off Ctrl-C until an unfinished OME-Zarr is deleted.
//!
//! The system deletes a file that has no name, however the process ends. A folder must have one.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use spanwood_plate::Result;

/// The signal that was caught, or 0.
static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// Whether the process is about to end by a signal.
pub fn is_pending() -> bool {
    CAUGHT.load(Relaxed) != 0
}

/// Runs `work`. Ctrl-C, a hang-up or a request to terminate cancels it, and ends the process once
/// what it owns is dropped. The same signal again ends the process at once.
#[cfg(unix)]
pub fn deferred(work: impl FnOnce() -> Result<()>) -> Result<()> {
    use libc::{SIG_DFL, SIG_IGN, SIGHUP, SIGINT, SIGTERM, c_int, sighandler_t};

    extern "C" fn note(signal: c_int) {
        CAUGHT.store(signal, Relaxed);
        // SAFETY: `signal` may be called in a handler.
        unsafe { libc::signal(signal, SIG_DFL) };
    }
    // SAFETY: each action is `note`, which is safe at any moment, or one that was in force before.
    let set = |signal: c_int, action: sighandler_t| unsafe { libc::signal(signal, action) };
    let before = [SIGINT, SIGTERM, SIGHUP].map(|signal| {
        // A signal that the caller had ignored stays so.
        let old = set(signal, SIG_IGN);
        set(signal, if old == SIG_DFL { note as *const () as sighandler_t } else { old });
        (signal, old)
    });
    let outcome = spanwood::cancel_when(is_pending, || Ok(work()));
    for (signal, old) in before {
        set(signal, old);
    }
    if is_pending() {
        // SAFETY: it takes no pointer.
        unsafe { libc::raise(CAUGHT.load(Relaxed)) };
    }
    outcome?
}

#[cfg(not(unix))]
pub fn deferred(work: impl FnOnce() -> Result<()>) -> Result<()> {
    work()
}
