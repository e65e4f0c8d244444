//! A value that is computed when it is first needed.

use once_cell::race::OnceBox;

/// As [`std::sync::OnceLock`], for a value that outlives a job.
///
/// No thread waits for another: each computes the value, and the first to finish sets it. A lock
/// would hang a child that was forked while another thread held it.
#[derive(Debug)]
pub struct Lazy<T>(OnceBox<T>);

impl<T> Lazy<T> {
    /// One that has no value yet.
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// The value, if it has one yet.
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    /// The value, which `compute` gives if there is none.
    pub fn get_or_init(&self, compute: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Box::new(compute()))
    }

    /// As [`Self::get_or_init`]. After an error there is still no value.
    pub fn get_or_try_init<E>(&self, compute: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        self.0.get_or_try_init(|| compute().map(Box::new))
    }
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self::new()
    }
}
