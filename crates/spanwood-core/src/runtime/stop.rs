//! Cancelling a job.
//!
//! All the threads of a job share one flag. The caller's condition sets it, and so does a progress
//! callback that breaks. A pass looks at it when it reports progress, or by [`check`].
//!
//! That unwinds, so that a pass can be made to stop by one line, whatever it returns. No panic hook
//! runs, and what the job shares with later ones is only ever set whole.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Error, Result};

/// Whether a job is to stop.
pub type Flag = Arc<AtomicBool>;

/// How a thread learns that its job is to stop.
#[derive(Clone)]
enum Signal {
    /// The caller's condition, on the caller's thread.
    Condition(Rc<dyn Fn() -> bool>),
    Flag(Flag),
}

thread_local!(static SIGNAL: RefCell<Option<Signal>> = const { RefCell::new(None) });

struct Stopped;

/// Runs `work`, and ends it with [`Error::Cancelled`] soon after `wanted` says so.
///
/// That is asked often, and only on this thread: at a [`check`], and while the thread waits for a
/// [pool](super::threads::run). Once it is true it must stay so.
pub fn when<R>(wanted: impl Fn() -> bool + 'static, work: impl FnOnce() -> Result<R>) -> Result<R> {
    under(Some(Signal::Condition(Rc::new(wanted))), work)
}

/// The flag of the job that this thread of a pool works for.
pub fn flag() -> Option<Flag> {
    SIGNAL.with_borrow(|signal| match signal {
        Some(Signal::Flag(flag)) => Some(Arc::clone(flag)),
        _ => None,
    })
}

/// Runs `work` as part of the job that has this [`flag`].
pub fn following<R>(flag: Option<Flag>, work: impl FnOnce() -> Result<R>) -> Result<R> {
    under(flag.map(Signal::Flag), work)
}

fn under<R>(signal: Option<Signal>, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let outer = SIGNAL.replace(signal);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    SIGNAL.set(outer);
    outcome.unwrap_or_else(|cause| match cause.is::<Stopped>() {
        true => Err(Error::Cancelled),
        false => resume_unwind(cause),
    })
}

/// Leaves the job if it is to stop. A pass whose time grows with the input calls this for each piece.
///
/// Rayon still visits every other piece of a pass that unwinds, split as finely as it may be. So this
/// comes before a piece's work, and a pass of costly or countless pieces reports through a
/// [`Span`](crate::Span), whose error does end it.
pub fn check() {
    if is_wanted() {
        resume_unwind(Box::new(Stopped));
    }
}

/// [`check`], for a loop that does little with each item.
#[inline]
pub fn check_at(item: usize) {
    if item.is_multiple_of(1 << 12) {
        check();
    }
}

pub(crate) fn is_wanted() -> bool {
    // The condition may run a signal's handler, and that another job, so nothing stays borrowed.
    let condition = SIGNAL.with_borrow(|signal| match signal {
        Some(Signal::Condition(wanted)) => Ok(Rc::clone(wanted)),
        Some(Signal::Flag(flag)) => Err(flag.load(Relaxed)),
        None => Err(false),
    });
    condition.map_or_else(|is_set| is_set, |wanted| wanted())
}

/// Tells the other threads of this thread's job to stop.
pub(crate) fn request() {
    flag().inspect(|flag| flag.store(true, Relaxed));
}

/// Gives a pool's thread the flag that it follows for the rest of its life.
pub(crate) fn follow(flag: Flag) {
    SIGNAL.set(Some(Signal::Flag(flag)));
}
