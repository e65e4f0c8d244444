//! What every job runs within: errors, progress, cancellation, memory and threads.

pub mod error;
pub mod lazy;
pub mod memory;
pub mod pages;
pub mod progress;
pub mod stop;
pub mod threads;
