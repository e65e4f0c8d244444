//! What a plan asks of whatever runs its steps.

use std::any::Any;
use std::rc::Rc;

use spanwood_core::{Points, Result};

use super::message::Message;
use super::{Context, Step};

/// A result that may not have been computed yet. It is forgotten once nothing refers to it.
pub type Handle = Rc<dyn Any>;

/// The most results that one step combines, or that the rows of one are split among.
pub(super) const FAN: usize = 8;

/// Builds a graph of tasks, and runs it when asked for results.
pub trait Scheduler {
    /// A call of [`run`](super::run) on the results of others, and on a chunk of the table if one
    /// is named.
    fn task(&self, name: &str, args: Message, inputs: &[&Handle], chunk: Option<usize>) -> Handle;

    /// One of the messages of a task that gives several.
    fn part(&self, task: &Handle, part: usize) -> Handle;

    /// A message that several tasks will take.
    fn constant(&self, message: Message) -> Handle;

    /// Starts to compute these results, and keeps them where they are for later tasks.
    fn keep(&self, results: &[Handle]) -> Result<()>;

    /// Brings results to the client. If some failed, the error is that of the first.
    fn fetch(&self, results: &[Handle]) -> Result<Vec<Message>>;
}

/// The shape of the caller's table.
pub struct Chunks {
    /// The rows of each chunk. None is empty.
    pub lengths: Vec<usize>,
    /// The columns of all of them.
    pub columns: usize,
    /// Whether they hold f32.
    pub single: bool,
}

impl Chunks {
    pub(super) fn rows(&self) -> usize {
        self.lengths.iter().sum()
    }

    /// Each chunk's first row.
    pub(super) fn firsts(&self) -> impl Iterator<Item = usize> {
        self.lengths.iter().scan(0, |next, length| Some(std::mem::replace(next, *next + length)))
    }
}

/// Points of some shape that hold nothing, for the code that reads only their shape.
pub(super) fn shape_only(rows: usize, columns: usize) -> Result<Points<'static>> {
    Points::strided(&[0.0], [rows, columns], [0, 0])
}

/// A scheduler, and what all the steps of one job are told.
#[derive(Clone, Copy)]
pub(super) struct Graph<'a> {
    pub scheduler: &'a dyn Scheduler,
    pub context: Context,
}

impl Graph<'_> {
    pub fn task(&self, step: Step, args: Message, inputs: &[&Handle]) -> Handle {
        self.scheduler.task(step.name(), [self.context.pack(), args].concat(), inputs, None)
    }

    pub fn read(&self, step: Step, args: Message, chunk: usize) -> Handle {
        self.scheduler.task(step.name(), [self.context.pack(), args].concat(), &[], Some(chunk))
    }

    /// One of the parts of each task.
    pub fn parts(&self, tasks: &[Handle], part: usize) -> Vec<Handle> {
        tasks.iter().map(|task| self.scheduler.part(task, part)).collect()
    }

    /// Computes tasks that give `N` parts to keep on the workers, and then one for the client.
    pub fn compute<const N: usize>(
        &self,
        tasks: impl IntoIterator<Item = Handle>,
    ) -> Result<([Vec<Handle>; N], Vec<Message>)> {
        let tasks = Vec::from_iter(tasks);
        let kept: [_; N] = std::array::from_fn(|part| self.parts(&tasks, part));
        let reports = self.parts(&tasks, N);
        // The tasks' inputs can then go as soon as they have been used.
        drop(tasks);
        self.scheduler.keep(&[kept.concat(), reports.clone()].concat())?;
        Ok((kept, self.scheduler.fetch(&reports)?))
    }

    /// Combines some results, a few at a time, until one is left if there was any.
    pub fn fold(&self, step: Step, mut results: Vec<Handle>) -> Vec<Handle> {
        while results.len() > 1 {
            let combine = |few: &[Handle]| self.task(step, Vec::new(), &Vec::from_iter(few));
            results = results.chunks(FAN).map(combine).collect();
        }
        results
    }
}
