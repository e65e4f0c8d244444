//! Running a job without the GIL, so that Ctrl-C stops it and its stages are timed.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use spanwood::{Error, Points, Progress, Stage};

use crate::error::exception;

/// Up to this many steps, a job ends too soon for Ctrl-C to be worth starting a thread.
const BRIEF_STEPS: f64 = 1e9;
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The steps of comparing every point with every other.
pub fn all_pairs(points: Points) -> f64 {
    (points.rows() as f64).powi(2) * points.columns() as f64
}

/// What a running job shares with its caller.
#[derive(Default)]
pub struct Job {
    interrupted: AtomicBool,
    stage_starts: Mutex<Vec<(Stage, Instant)>>,
}

impl Job {
    /// Runs `work`, which takes at worst about `steps` and passes its progress to [`Self::report`].
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        steps: f64,
        work: impl FnOnce() -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let result = if steps <= BRIEF_STEPS {
            py.detach(work)
        } else {
            py.detach(|| self.run_beside_signals(work))?
        };
        result.map_err(exception)
    }

    // Python runs signal handlers only on its main thread, and progress is reported from
    // workers: so the work moves to another thread, and this one stays to run the handlers.
    fn run_beside_signals<T: Send>(&self, work: impl FnOnce() -> T + Send) -> PyResult<T> {
        thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let worker = thread::Builder::new().spawn_scoped(scope, move || {
                let _hang_up_at_the_end = running;
                work()
            })?;
            while ended.recv_timeout(SIGNAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
                    self.interrupted.store(true, Ordering::Relaxed);
                    return Err(raised);
                }
            }
            Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// The progress callback.
    pub fn report(&self, progress: Progress) -> ControlFlow<()> {
        if progress.fraction == 0.0 {
            let mut starts = self.stage_starts.lock().expect("never poisoned");
            starts.push((progress.stage, Instant::now()));
        }
        if self.interrupted.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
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
