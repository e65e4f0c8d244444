//! HDBSCAN's spanning tree, from blocks of points that are near each other.
//!
//! Each block finds its own tree, by the core distances of the whole table. An edge between two
//! blocks can only be in the spanning tree if its ends have no cheaper path, which [`trees`] and
//! [`bottlenecks`] bound. So each pair of blocks need join only its points within those bounds, and
//! the minimum spanning forest of all these trees is the spanning tree.
//!
//! | Stage | Method |
//! |---|---|
//! | points | Each chunk collapses its rows. The client joins their surveys, for the one scale and the errors of a whole fit. |
//! | blocks | A k-d tree of a sample partitions the points, eight ways at a time. Ties at a cut go by hash, so identical rows meet. |
//! | core distances | A block's own are upper limits. Boundary points, which have another block inside their limit, ask it for its nearest distances, in batches of 16 distances for each point of the block. |
//! | own trees | Each block is joined by those core distances. Its *giant component* is the first to hold most of its points, and a point's *level* is the reachability at which it joins that. |
//! | bottlenecks | Edges between facing points, and Prim's algorithm over the blocks, bound the heaviest edge on the minimax path between any two giant components. |
//! | pairs | An edge between two blocks that is heavier than both its ends' levels and their bottleneck is in no minimum spanning tree, by the cycle property. So a pair joins only its points within those bounds of each other. |
//! | the tree | Kruskal's algorithm merges the pairs' edges on the workers, and then the blocks' trees on the client. |
//!
//! The bounds make one pass over the pairs enough, where each of Borůvka's rounds would need one.
//! Giant components and levels do not depend on which tying edges a tree holds, so a step that is
//! run again agrees with what the client has already learnt.

pub(super) mod block;
pub(super) mod bottlenecks;
pub(super) mod bounds;
mod bvh;
pub(super) mod cores;
pub(super) mod forest;
pub(super) mod input;
pub(super) mod neighbours;
pub(super) mod pairs;
pub(super) mod partition;
pub(super) mod trees;

use spanwood_core::{Embedding, Error, Metric, ReachabilityTree, Result, Unit};

use self::block::Block;
use super::context::{Context, DeviceUse, SILENT};
use super::scheduler::{Chunks, Graph, Handle, Scheduler, shape_only};
use crate::device::Ran;
use crate::mst::points::{Found, tree_of_rows};
use crate::mst::spanning_tree::SpanningTree;
use crate::precision::{Precision, in_precision};
use crate::{Clustering, Hdbscan, threads};

/// What [`Hdbscan::fit`] gives for the chunks end to end, found in about that many blocks.
pub fn fit(
    settings: &Hdbscan,
    scheduler: &dyn Scheduler,
    chunks: &Chunks,
    blocks: usize,
) -> Result<Clustering> {
    settings.validate()?;
    shape_only(chunks.rows(), chunks.columns)?;
    let (tree, threads) = (settings.tree_settings(), settings.thread_count());
    if tree.metric == Metric::Precomputed {
        return Err(Error::parameter("metric", tree.metric, "one between points"));
    }
    SpanningTree::reserve(chunks.rows())?;
    let found = in_precision!(chunks.single && tree.metric != Metric::Haversine, T => {
        let context = Context {
            single: T::IS_SINGLE,
            width: tree.metric.width(chunks.columns),
            unit: Unit::new(tree.metric, 0),
            device: tree.device,
            threads,
            min_samples: tree.min_samples,
            gain: tree.metric.gain(tree.alpha),
            search: tree.search,
        };
        spanning_tree::<T>(Graph { scheduler, context }, chunks, blocks)
    })?;
    settings.run(SILENT, |_| Ok(found))
}

fn spanning_tree<T: Precision>(mut graph: Graph, chunks: &Chunks, blocks: usize) -> Result<Found> {
    let input::Input { pieces, sample, mut row_map, mut warnings } =
        input::plan::<T>(graph, chunks, blocks)?;
    graph.context.unit = row_map.unit;
    let blocks = partition::plan(graph, pieces, &sample, blocks, &mut row_map.repeats)?;
    let cores = cores::plan(graph, &blocks)?;
    let (tree, used) = tree_of_blocks(graph, blocks, cores, chunks.rows())?;
    warnings.extend(used.warnings());
    let (ran, gain) =
        (Ran { result: (tree, row_map), device: used.device, warnings }, graph.context.gain);
    threads::run(graph.context.threads, || tree_of_rows(ran, chunks.rows(), None, gain))
}

/// The spanning tree of the points of a table of that many rows, given their core distances.
pub(super) fn tree_of_blocks<T: Precision>(
    graph: Graph,
    blocks: Vec<Block<T>>,
    cores: Vec<Handle>,
    rows: usize,
) -> Result<(ReachabilityTree<T>, DeviceUse)> {
    let trees = trees::plan(graph, &blocks, cores)?;
    let bottlenecks = bottlenecks::plan(graph, &blocks, &trees)?;
    let crossing = pairs::plan(graph, &blocks, &trees, &bottlenecks)?;

    let (parts, used) = (trees.edges, trees.used);
    drop((blocks, trees.levels));
    let parts = graph.scheduler.fetch(&parts)?;
    threads::run(graph.context.threads, || Ok((forest::whole(parts, &crossing, rows), used)))
}
