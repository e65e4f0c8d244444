//! Stopping a job from outside, also in the passes that report no progress.
//!
//! It unwinds, so that a pass can be made to stop by one line, whatever it returns. No panic hook
//! runs, and what the job shares with later ones is only ever set whole.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use crate::{Error, Result};

type Question = Rc<dyn Fn() -> bool>;

thread_local!(static QUESTION: RefCell<Option<Question>> = const { RefCell::new(None) });

struct Stopped;

/// Runs `work`, and ends it with [`Error::Cancelled`] soon after `wanted` says so.
///
/// That is asked often, and only on this thread: at a [`check`], and while the thread waits for a
/// [pool](super::threads::run). Once it is true it must stay so.
pub fn when<R>(wanted: impl Fn() -> bool + 'static, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let outer = QUESTION.replace(Some(Rc::new(wanted)));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    QUESTION.set(outer);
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
    // The answer may run a signal's handler, and that another job, so nothing stays borrowed.
    QUESTION.with_borrow(Clone::clone).is_some_and(|wanted| wanted())
}

/// Gives a pool's thread the question that it asks for the rest of its life.
pub(crate) fn follow(wanted: impl Fn() -> bool + 'static) {
    QUESTION.set(Some(Rc::new(wanted)));
}
