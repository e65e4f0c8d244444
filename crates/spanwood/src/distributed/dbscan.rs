//! DBSCAN, from the blocks and the spanning tree of [HDBSCAN](super::hdbscan).
//!
//! A core point is one whose core distance is within the radius, and the tree's edges within the
//! radius join the core points' components. Then each block meets the blocks near it in turn, and
//! keeps the nearest core point so far for each of its other points.

use spanwood_core::{
    CoreDistances, DbscanLabels, DisjointSets, Embedding, Error, Metric, NONE, Result, Span, Stage,
    Unit, reserve,
};

use super::context::Context;
use super::hdbscan::block::{Block, BlockPoints, search};
use super::hdbscan::bounds::{DistanceBounds, corners};
use super::hdbscan::{cores, input, partition, tree_of_blocks};
use super::message::{Message, MessageReader, pack};
use super::scheduler::{Chunks, Graph, Handle, Scheduler, shape_only};
use super::{Step, Work};
use crate::dbscan::points::{blank_labels, squared_radius};
use crate::precision::{Precision, in_precision};
use crate::{Dbscan, DbscanClustering, Device, NOISE};

/// What [`Dbscan::fit`] gives for the chunks end to end, found in about that many blocks.
pub fn fit(
    settings: &Dbscan,
    scheduler: &dyn Scheduler,
    chunks: &Chunks,
    blocks: usize,
) -> Result<DbscanClustering> {
    settings.validate()?;
    shape_only(chunks.rows(), chunks.columns)?;
    let Dbscan { metric, min_samples, search, device, threads, .. } = *settings;
    if metric == Metric::Precomputed || !settings.boxsize.is_empty() {
        return Err(Error::parameter("metric", metric, "one between points, with no boxsize"));
    }
    reserve(96 * chunks.rows(), format_args!("the labels of {} rows", chunks.rows()))?;
    in_precision!(chunks.single && metric != Metric::Haversine, T => {
        let (width, unit) = (metric.width(chunks.columns), Unit::new(metric, 0));
        let single = T::IS_SINGLE;
        let context = Context { single, width, unit, device, threads, min_samples, gain: 1.0, search };
        cluster::<T>(settings, Graph { scheduler, context }, chunks, blocks)
    })
}

fn cluster<T: Precision>(
    settings: &Dbscan,
    mut graph: Graph,
    chunks: &Chunks,
    blocks: usize,
) -> Result<DbscanClustering> {
    // Too few rows for a core point are no error, but noise.
    let lenient = Graph { context: Context { min_samples: 0, ..graph.context }, ..graph };
    let input::Input { pieces, sample, mut row_map, mut warnings } =
        input::plan::<T>(lenient, chunks, blocks)?;
    let (rows, mut labels) = (chunks.rows(), blank_labels(chunks.rows(), &row_map));
    let mut are_core = vec![false; rows];
    if labels.iter().filter(|&&label| label == NOISE).count() < settings.min_samples {
        let noise = DbscanLabels::numbered(labels, &are_core);
        return Ok(DbscanClustering::new(settings.clone(), noise, Device::Cpu, warnings));
    }
    let (radius, underflow) = squared_radius::<T>(settings.eps, &row_map)?;
    graph.context.unit = row_map.unit;
    let blocks = partition::plan(graph, pieces, &sample, blocks, &mut row_map.repeats)?;
    let cores = cores::plan(graph, &blocks)?;
    graph.scheduler.keep(&cores)?;
    let borders = graph.scheduler.fetch(&plan_borders(graph, &blocks, &cores, radius))?;
    let (tree, used) = tree_of_blocks(graph, blocks, cores, rows)?;

    let mut sets = DisjointSets::new(tree.rows.len());
    for edge in tree.edges.iter().filter(|edge| edge.key.reach <= radius) {
        sets.unite(edge.ends[0], edge.ends[1]);
    }
    for (point, (&row, _)) in
        (0..).zip(tree.rows.iter().zip(&tree.cores)).filter(|(_, (_, core))| **core <= radius)
    {
        (labels[row as usize], are_core[row as usize]) = (sets.find(point) as i32, true);
    }
    let borders = borders.iter().flat_map(|block| MessageReader::new(block).list::<[u32; 2]>());
    for &[core, row] in borders {
        labels[row as usize] = labels[core as usize];
    }
    for [first, row] in row_map.repeats.iter().map(|pair| pair.map(|row| row as usize)) {
        (labels[row], are_core[row]) = (labels[first], are_core[first]);
    }
    warnings.extend(underflow.into_iter().chain(used.warnings()));
    let found = DbscanLabels::numbered(labels, &are_core);
    Ok(DbscanClustering::new(settings.clone(), found, used.device, warnings))
}

/// For each block, its border points' rows, each after that of its nearest core point.
fn plan_borders<T: Precision>(
    graph: Graph,
    blocks: &[Block<T>],
    cores: &[Handle],
    radius: T,
) -> Vec<Handle> {
    let measure = DistanceBounds::new::<T>(&graph.context);
    let of_block = |(own, own_cores): (&Block<T>, &Handle)| {
        let is_near = |(other, _): &(&Block<T>, _)| {
            measure.gap(corners(&own.bounds), corners(&other.bounds)) <= radius.to_f64()
        };
        let mut last: Option<Handle> = None;
        for (other, other_cores) in blocks.iter().zip(cores).filter(is_near) {
            let so_far = last.map(|task| graph.scheduler.part(&task, 0));
            let inputs =
                [&own.points, own_cores, &other.points, other_cores].into_iter().chain(&so_far);
            let args = pack![[radius], own.bounds, other.bounds];
            last = Some(graph.task(Step::Borders, args, &Vec::from_iter(inputs)));
        }
        graph.scheduler.part(&last.expect("a block is near itself"), 1)
    };
    blocks.iter().zip(cores).map(of_block).collect()
}

/// Takes two blocks with their core distances, and any earlier state. Gives the new state, in which
/// each point of the first that is not core has the row, the distance and the coordinates of its
/// nearest core point; and then the pairs of [`plan_borders`] so far.
pub fn borders<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let radius: T = work.args.value();
    let [own_box, other_box] = [(); 2].map(|()| corners(work.args.list::<T>()));
    let [(own, own_cores), (other, other_cores)] = [0, 2].map(|at| {
        (BlockPoints::<T>::unpack(&mut work.inputs[at]), work.inputs[at + 1].list::<T>())
    });
    let (stride, outer) =
        (own.stride, Vec::from_iter((0..own.len()).filter(|&point| own_cores[point] > radius)));
    let (mut rows, mut distances, mut coordinates) = match work.inputs.get_mut(4) {
        Some(state) => (state.list().to_vec(), state.list().to_vec(), state.list().to_vec()),
        None => (
            vec![NONE; outer.len()],
            vec![radius; outer.len()],
            vec![T::ZERO; outer.len() * stride],
        ),
    };

    let measure = DistanceBounds::new::<T>(&work.context);
    let may_improve =
        |&at: &usize| measure.gap(own.corners(outer[at]), other_box) <= distances[at].to_f64();
    let asking = Vec::from_iter((0..outer.len()).filter(may_improve));
    let near = other.take((0..other.len()).filter(|&point| {
        other_cores[point] <= radius
            && measure.gap(other.corners(point), own_box) <= radius.to_f64()
    }));
    if !asking.is_empty() && !near.is_empty() {
        let (queries, zeros) =
            (own.take(asking.iter().map(|&at| outer[at])), vec![T::ZERO; asking.len()]);
        let (edges, _) =
            search(&work.context, (&near.coordinates, &near.weights), asking.len(), |index| {
                let (cores, span) = (CoreDistances::Given(&zeros), Span::silent(Stage::Labelling));
                index.cheapest_edges(queries.coordinates.clone(), cores, span)
            })?;
        for (at, edge) in asking.into_iter().zip(edges) {
            let (distance, core) = (edge.key.distance, near.point(edge.row as usize));
            let best = &mut coordinates[at * stride..][..stride];
            let wins_tie = rows[at] == NONE || *core < *best;
            if distance < distances[at] || distance == distances[at] && wins_tie {
                (rows[at], distances[at]) = (near.rows[edge.row as usize], distance);
                best.copy_from_slice(core);
            }
        }
    }
    let pairs = rows.iter().zip(outer).map(|(&core, point)| [core, own.rows[point]]);
    let pairs = Vec::from_iter(pairs.filter(|&[core, _]| core != NONE));
    Ok(vec![pack![rows, distances, coordinates], pack![pairs]])
}
