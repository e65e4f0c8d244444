//! Neighbour search on a GPU, by a k-d tree or by brute force.
//!
//! [`index`] chooses the method and answers the questions. Both methods fill [`heaps`].

pub mod brute;
pub mod cells;
pub mod groups;
pub mod heaps;
pub mod index;
pub mod kdtree;
pub mod key;
mod lists;
pub mod outgoing;
mod rows;
pub mod search;

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{Result, Span};

use crate::device::{Buffer, Device};

/// The points at some positions of a buffer.
#[derive(Clone)]
pub struct Queries<'a> {
    pub points: &'a Buffer<u32>,
    pub range: Range<usize>,
}

/// [`Queries`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct Batch {
    pub points: Array<u32>,
    pub first: usize,
    pub count: usize,
}

impl Queries<'_> {
    pub fn arg<R: Runtime>(&self) -> BatchLaunch<R> {
        BatchLaunch::new(self.points.arg(), self.range.start, self.range.len())
    }

    /// Has `launch` start on at most `size` queries at a time, and waits for each batch, so that the
    /// caller hears of progress. It can cancel during a batch too, whose time grows with the points.
    pub fn in_batches<R: Runtime>(
        &self,
        device: &Device<R>,
        size: usize,
        span: Span,
        mut launch: impl FnMut(Queries) -> Result<()>,
    ) -> Result<()> {
        let counter = span.counter(self.range.len());
        for start in self.range.clone().step_by(size) {
            let range = start..self.range.end.min(start + size);
            let count = range.len();
            launch(Queries { range, ..*self })?;
            device.finish_while(|| counter.advance(0))?;
            counter.advance(count)?;
        }
        Ok(())
    }
}
