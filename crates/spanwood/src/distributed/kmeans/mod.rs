//! k-means on chunks that stay where they are.
//!
//! Lloyd's loop is the one that the backends use, over steps that each make a pass of the chunks.
//! All that a pass adds up is an integer, so the chunks' sizes change nothing.
//!
//! A backend labels each chunk, at the scale of the whole table, and the changes to the fixed-point
//! sums are added in a tree. No bounds are kept between passes. Seeding is k-means‖.

pub(super) mod input;
pub(super) mod lloyd;
pub(super) mod pass;
pub(super) mod seeding;

use spanwood_core::{Result, Search, Task, Unit, Weights};

use super::context::{Context, SILENT};
use super::message::MessageReader;
use super::scheduler::{Chunks, Graph, Handle, Scheduler, shape_only};
use crate::precision::{Precision, in_precision};
use crate::{Device, KMeans, Warning};

/// What [`Partition`](crate::Partition) would hold, with the labels left on the workers.
#[allow(missing_docs)]
pub struct Centres {
    pub centres: Vec<f64>,
    /// For each chunk, a message that [`labels`] reads.
    pub labels: Vec<Handle>,
    pub inertia: f64,
    pub iterations: usize,
    pub device: Device,
    pub warnings: Vec<Warning>,
}

/// The labels of one chunk.
pub fn labels(message: &[u64]) -> &[i32] {
    MessageReader::new(message).list()
}

/// What [`KMeans::fit`] gives for the chunks end to end, except that k-means‖ replaces k-means++.
pub fn fit(settings: &KMeans, scheduler: &dyn Scheduler, chunks: &Chunks) -> Result<Centres> {
    let points = shape_only(chunks.rows(), chunks.columns)?;
    settings.validate(points)?;
    let KMeans { ref plan, metric, device, threads } = *settings;
    let task = &Task { points, weights: Weights::new(None, points.rows())?, metric, plan };
    let graph = |single| {
        let (width, unit) = (chunks.columns, Unit::new(metric, 0));
        let (min_samples, gain, search) = (1, 1.0, Search::Auto);
        let context = Context { single, width, unit, device, threads, min_samples, gain, search };
        Graph { scheduler, context }
    };
    in_precision!(chunks.single && settings.centres_suit_single(), T => {
        run_lloyd::<T>(graph(T::IS_SINGLE), chunks, task)
    })
}

fn run_lloyd<T: Precision>(graph: Graph, chunks: &Chunks, task: &Task) -> Result<Centres> {
    let table = input::DistributedRows::new::<T>(graph, chunks, task)?;
    let mut steps = lloyd::Steps::<T>::new(&table);
    let fit = spanwood_core::kmeans(&mut steps, table.layout, task, SILENT)?;
    let (last, empty) = steps.end_at(&fit.outcome.centres)?;
    let (asked, mut warnings) = (task.plan.clusters, last.tally.used.warnings());
    warnings.extend((empty > 0).then_some(Warning::FewerClusters { found: asked - empty, asked }));
    Ok(Centres {
        centres: table.layout.restore(&fit.outcome.centres),
        labels: last.states,
        inertia: table.layout.inertia(fit.outcome.inertia, task.weights),
        iterations: fit.iterations,
        device: last.tally.used.device,
        warnings,
    })
}
