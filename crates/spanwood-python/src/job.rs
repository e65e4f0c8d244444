//! Running a job without the GIL, so that Ctrl-C stops it, its stages are timed, and a progress bar
//! can follow it.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use spanwood::{Error, Progress, Stage, cancel_when};

use crate::error::exception;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs work that reports no progress.
pub fn detached<T: Send>(
    py: Python,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    Job::default().run(py, work)
}

/// What a running job shares with its caller.
#[derive(Default)]
pub struct Job {
    /// The last that was reported.
    progress: Arc<Mutex<Option<Progress>>>,
    /// What a signal's handler or the progress bar raised.
    raised: Arc<OnceLock<PyErr>>,
    stage_starts: Mutex<Vec<(Stage, Instant)>>,
}

impl Job {
    /// Runs `work`, which passes its progress to [`Self::report`].
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let bar = new_bar(py)?;
        let shown = bar.as_ref().map(|bar| bar.clone_ref(py));
        let result = py.detach(|| cancel_when(self.is_interrupted(shown), work));
        if let Some(bar) = bar {
            bar.call_method0(py, "close")?;
        }
        self.raised.get().map_or_else(|| result.map_err(exception), |e| Err(e.clone_ref(py)))
    }

    /// Runs the handlers of any signals now and then, which only the calling thread can do, and
    /// updates the bar.
    fn is_interrupted(&self, bar: Option<Py<PyAny>>) -> impl Fn() -> bool + use<> {
        let progress = Arc::clone(&self.progress);
        let attend = move |py: Python| {
            let progress = *progress.lock().expect("never poisoned");
            if let Some((bar, Progress { stage, fraction, .. })) = bar.as_ref().zip(progress) {
                bar.call_method1(py, "update", (stage.to_string(), fraction))?;
            }
            py.check_signals()
        };
        let (raised, last) = (Arc::clone(&self.raised), Cell::new(Instant::now()));
        move || {
            if raised.get().is_none() && last.get().elapsed() >= SIGNAL_INTERVAL {
                if let Some(Err(error)) = Python::try_attach(&attend) {
                    raised.get_or_init(|| error);
                }
                last.set(Instant::now());
            }
            raised.get().is_some()
        }
    }

    /// The progress callback, which times the stages.
    pub fn report(&self, progress: Progress) -> ControlFlow<()> {
        // Another thread's report is as good as this one.
        if let Ok(mut last) = self.progress.try_lock() {
            *last = Some(progress);
        }
        if progress.fraction == 0.0 {
            let mut starts = self.stage_starts.lock().expect("never poisoned");
            starts.push((progress.stage, Instant::now()));
        }
        ControlFlow::Continue(())
    }

    /// The seconds spent in each stage up to now, summed over the times that it began.
    pub fn stage_seconds(&self) -> Vec<(String, f64)> {
        let starts = self.stage_starts.lock().expect("never poisoned");
        let ends = starts.iter().skip(1).map(|&(_, start)| start);
        let mut totals: Vec<(String, f64)> = Vec::new();
        for (&(stage, start), end) in starts.iter().zip(ends.chain([Instant::now()])) {
            let (name, seconds) = (stage.to_string(), (end - start).as_secs_f64());
            match totals.iter_mut().find(|(earlier, _)| *earlier == name) {
                Some((_, total)) => *total += seconds,
                None => totals.push((name, seconds)),
            }
        }
        totals
    }
}

/// A `spanwood._progress.Bar`, if the caller has turned those on.
fn new_bar(py: Python) -> PyResult<Option<Py<PyAny>>> {
    static NEW_BAR: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    Ok(NEW_BAR.import(py, "spanwood._progress", "new_bar")?.call0()?.extract()?)
}

/// Warnings, or the like, as Python is given them.
pub fn texts(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

/// Issues warnings, as from the user's own line.
pub fn warn(py: Python, warnings: Vec<String>) -> PyResult<()> {
    py.import("spanwood._warnings")?.call_method1("warn", (warnings,)).map(drop)
}
