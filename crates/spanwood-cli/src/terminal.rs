//! Messages and progress on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use spanwood::Progress;

/// Prints a line. Unlike `eprintln!`, it does not panic if standard error is closed.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints each warning on a line of its own.
pub fn warn(warnings: &[impl Display]) {
    for warning in warnings {
        say(format_args!("warning: {warning}"));
    }
}

/// A progress bar that shows only on a terminal, and leaves no trace.
pub struct Bar(ProgressBar);

impl Bar {
    const STEPS: u64 = 1000;

    /// Does `work` under a bar.
    pub fn during<T>(stage: &str, work: impl FnOnce(&Self) -> T) -> T {
        let style = ProgressStyle::with_template("{spinner} {msg:24} {bar:30} {elapsed}")
            .expect("the template is well formed");
        let bar = ProgressBar::new(Self::STEPS)
            .with_style(style)
            .with_message(stage.to_string())
            .with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        work(&Self(bar))
    }

    /// A job's progress callback.
    pub fn observer(&self) -> impl Fn(Progress) -> ControlFlow<()> + Sync {
        |progress| {
            self.show(progress.stage, progress.fraction);
            ControlFlow::Continue(())
        }
    }

    pub fn show(&self, stage: impl Display, fraction: f32) {
        self.0.set_message(stage.to_string());
        self.0.set_position((fraction * Self::STEPS as f32) as u64);
    }
}
