//! HDBSCAN's spanning tree, from blocks of sites that are near each other.
//!
//! Each block finds its own tree, by the core distances of the whole table. An edge between two
//! blocks can only be in the spanning tree if its ends have no cheaper path, which [`trees`] and
//! [`bridges`] bound. So each pair of blocks need join only its sites within those bounds, and the
//! lightest forest of all these trees is the spanning tree.

mod block;
mod bounds;
pub(super) mod bridges;
pub(super) mod cores;
mod cover;
pub(super) mod forest;
pub(super) mod input;
pub(super) mod neighbours;
pub(super) mod pairs;
pub(super) mod partition;
pub(super) mod trees;

use spanwood_core::{Error, Metric, Result, Unit};

use super::context::{Context, Precision, SILENT};
use super::scheduler::{Chunks, Graph, Scheduler, shaped};
use crate::device::Ran;
use crate::hdbscan::{Found, SpanningTree, finish, single_if_enough};
use crate::{Clustering, Hdbscan, threads};

/// What [`Hdbscan::fit`] gives for the chunks end to end, found in about that many blocks.
pub fn fit(
    settings: &Hdbscan,
    scheduler: &dyn Scheduler,
    chunks: &Chunks,
    blocks: usize,
) -> Result<Clustering> {
    settings.validate()?;
    shaped(chunks.rows(), chunks.columns)?;
    let (tree, threads) = (settings.tree_settings(), settings.thread_count());
    if tree.metric == Metric::Precomputed {
        return Err(Error::parameter("metric", tree.metric, "one between points"));
    }
    SpanningTree::reserve(chunks.rows())?;
    let found = single_if_enough(chunks.single && tree.metric != Metric::Haversine, |single| {
        let context = Context {
            single,
            width: tree.metric.width(chunks.columns),
            unit: Unit::new(tree.metric, 0),
            device: tree.device,
            threads,
            min_samples: tree.min_samples,
            gain: tree.metric.gain(tree.alpha),
            search: tree.search,
        };
        let graph = Graph { scheduler, context };
        match single {
            true => spanning_tree::<f32>(graph, chunks, blocks),
            false => spanning_tree::<f64>(graph, chunks, blocks),
        }
    })?;
    settings.run(SILENT, |_| Ok(found))
}

fn spanning_tree<T: Precision>(mut graph: Graph, chunks: &Chunks, blocks: usize) -> Result<Found> {
    let input::Input { pieces, sample, mut roster, mut warnings } =
        input::plan::<T>(graph, chunks, blocks)?;
    graph.context.unit = roster.unit;
    let blocks = partition::plan(graph, pieces, &sample, blocks, &mut roster.repeats)?;
    let cores = cores::plan(graph, &blocks)?;
    let trees = trees::plan(graph, &blocks, cores)?;
    let floors = bridges::plan(graph, &blocks, &trees)?;
    let crossing = pairs::plan(graph, &blocks, &trees, &floors)?;

    let (parts, trace) = (trees.edges, trees.trace);
    drop((blocks, trees.levels));
    let (parts, Context { threads, gain, .. }) = (graph.scheduler.fetch(&parts)?, graph.context);
    threads::run(threads, || {
        let tree = forest::whole::<T>(parts, &crossing, chunks.rows());
        warnings.extend(trace.warnings());
        let ran = Ran { result: (tree, roster), device: trace.device, warnings };
        Ok(finish(ran, chunks.rows(), None, gain))
    })
}
