//! Reporting how far a job has come, and hearing whether to stop.

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::stop;
use crate::{Error, Result};

/// A step of a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// Checking the input, and collapsing identical rows.
    Preparing,
    /// Arranging the points for search, and moving them to the device.
    Indexing,
    /// Finding each point's core distance.
    CoreDistances,
    /// Finding the neighbours that were asked for.
    Searching,
    /// Joining the points or nodes into a spanning tree or forest.
    SpanningTree,
    /// Condensing the tree and selecting clusters.
    Hierarchy,
    /// Placing points in a fitted hierarchy.
    Predicting,
    /// Finding a graph's components and cycles.
    Labelling,
    /// Searching a sample of the seams widely, to learn how far tiles overlap.
    Survey,
    /// Measuring the offset between each two neighbouring tiles.
    Seams,
    /// Searching again, within the stage model's bounds, where a seam is in doubt.
    DoubtfulSeams,
    /// Blending tiles into one image.
    Mosaic,
    /// Choosing the first centres.
    Seeding,
    /// Assigning rows to centres, and moving the centres.
    Iterating,
    /// Moving the points of a map into place.
    Layout,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Preparing => "preparing",
            Self::Indexing => "indexing",
            Self::CoreDistances => "core distances",
            Self::Searching => "searching",
            Self::SpanningTree => "spanning tree",
            Self::Hierarchy => "hierarchy",
            Self::Predicting => "predicting",
            Self::Labelling => "labelling",
            Self::Survey => "survey",
            Self::Seams => "seams",
            Self::DoubtfulSeams => "doubtful seams",
            Self::Mosaic => "mosaic",
            Self::Seeding => "seeding",
            Self::Iterating => "iterating",
            Self::Layout => "layout",
        })
    }
}

/// How far a job has come.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The step under way.
    pub stage: Stage,
    /// The share of that step that is done, from 0 to 1.
    pub fraction: f32,
}

/// The caller's progress callback.
pub type Observer<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);

/// A stretch of one stage, for the code that does it to report on.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    observer: Observer<'a>,
    stage: Stage,
    from: f32,
    to: f32,
}

impl<'a> Span<'a> {
    /// Announces a stage and returns the whole of it.
    pub fn begin(observer: Observer<'a>, stage: Stage) -> Result<Self> {
        let span = Self::whole(observer, stage);
        span.report(0.0).map(|()| span)
    }

    /// The whole of a stage that has been announced.
    pub fn whole(observer: Observer<'a>, stage: Stage) -> Self {
        Self { observer, stage, from: 0.0, to: 1.0 }
    }

    /// A stage that nobody hears of. The job can still be cancelled.
    pub fn silent(stage: Stage) -> Self {
        Self::whole(&|_| ControlFlow::Continue(()), stage)
    }

    /// The stretch between two fractions of this one.
    pub fn part(self, from: f32, to: f32) -> Self {
        Self { from: self.at(from), to: self.at(to), ..self }
    }

    /// The stretch for some of `total` items.
    pub fn share(self, items: Range<usize>, total: usize) -> Self {
        self.part(items.start as f32 / total as f32, items.end as f32 / total as f32)
    }

    /// Reports the fraction done. Fails with [`Error::Cancelled`] if the caller wants to stop.
    pub fn report(self, fraction: f32) -> Result<()> {
        let progress = Progress { stage: self.stage, fraction: self.at(fraction) };
        if stop::is_wanted() || (self.observer)(progress).is_break() {
            stop::request();
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    /// A way for several threads to report on `total` units of work.
    pub fn counter(self, total: usize) -> Counter<'a> {
        Counter { span: self, done: AtomicUsize::new(0), total }
    }

    fn at(self, fraction: f32) -> f32 {
        self.from + (self.to - self.from) * fraction.min(1.0)
    }
}

/// Counts finished work across threads.
pub struct Counter<'a> {
    span: Span<'a>,
    done: AtomicUsize,
    total: usize,
}

impl Counter<'_> {
    /// Reports `units` more as done.
    pub fn advance(&self, units: usize) -> Result<()> {
        let done = self.done.fetch_add(units, Relaxed) + units;
        self.span.report(done as f32 / self.total.max(1) as f32)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use crate::parallel::*;

    use super::*;
    use crate::runtime::threads;

    #[test]
    fn a_stopped_pass_leaves_the_rest_of_its_pieces_undone() {
        static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
        let endless = || {
            let span = Span::begin(&|_| ControlFlow::Continue(()), Stage::Indexing)?;
            (0..usize::MAX).into_par_iter().try_for_each(|_| {
                HAS_BEGUN.store(true, Relaxed);
                span.report(0.5)
            })
        };
        let stopped = stop::when(|| HAS_BEGUN.load(Relaxed), || threads::run(Some(2), endless));
        assert_eq!(stopped, Err(Error::Cancelled));
    }
}
