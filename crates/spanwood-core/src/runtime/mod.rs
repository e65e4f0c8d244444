//! What every job runs within: errors, progress, cancellation, memory and threads.

pub mod error;
pub mod lazy;
pub mod memory;
#[cfg(all(windows, target_env = "gnu"))]
mod mingw;
pub mod pages;
pub mod parallel;
pub mod progress;
pub mod stop;
pub mod threads;
