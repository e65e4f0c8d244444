//! Each block's own tree, and what it says of the paths between the block's points.
//!
//! A block's *giant component* is the part that first holds most of its points in Kruskal's order.
//! A point's *level* is the reachability at which it joins that, so bottleneck(p, q) ≤
//! max(level(p), level(q)). Neither depends on which of several tying edges the tree holds.

use spanwood_core::{CoreDistances, DisjointSets, Edge, Real, Result};

use super::block::{Block, BlockPoints, search};
use super::bounds::{DistanceBounds, corners};
use super::forest::pack_edges;
use crate::distributed::context::{DeviceUse, SILENT};
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::scheduler::{Graph, Handle};
use crate::distributed::{Step, Work};
use crate::mst::sort::sort_edges;
use crate::precision::Precision;

/// The nearest blocks, for each of which a block picks a facing point.
const NEARBY: usize = 12;

pub struct Trees<T> {
    /// For each block, its points' squared core distances, and their levels.
    pub levels: Vec<Handle>,
    /// For each block, the rows and the core distances of its tree's nodes, and the edges.
    pub edges: Vec<Handle>,
    pub summaries: Vec<Summary<T>>,
    pub used: DeviceUse,
}

/// What the client knows of a block's tree.
pub struct Summary<T> {
    /// The level of the giant component, and the highest.
    pub lowest: f64,
    pub highest: f64,
    /// A point of the lowest level, which represents the giant component.
    pub root: Vec<T>,
    /// Some other blocks, and for each the coordinates and the level of a point that faces it.
    pub nearby: Vec<usize>,
    pub facing: Vec<T>,
    pub facing_levels: Vec<f64>,
}

pub fn plan<T: Precision>(
    graph: Graph,
    blocks: &[Block<T>],
    cores: Vec<Handle>,
) -> Result<Trees<T>> {
    let measure = DistanceBounds::new::<T>(&graph.context);
    let tasks = blocks.iter().zip(cores).enumerate().map(|(own, (block, cores))| {
        let gap =
            |other: usize| measure.gap(corners(&block.bounds), corners(&blocks[other].bounds));
        let mut nearby: Vec<usize> = (0..blocks.len()).filter(|&other| other != own).collect();
        nearby.sort_by_cached_key(|&other| (gap(other).to_bits(), other.abs_diff(own)));
        nearby.truncate(NEARBY);
        let boxes: Vec<T> = nearby.iter().flat_map(|&at| &blocks[at].bounds).copied().collect();
        graph.task(Step::Tree, pack![nearby, boxes], &[&block.points, &cores])
    });
    let ([levels, edges], reports) = graph.compute(tasks)?;

    let mut trees = Trees { levels, edges, summaries: Vec::new(), used: DeviceUse::CPU };
    for mut report in reports.iter().map(|report| MessageReader::new(report)) {
        trees.summaries.push(Summary {
            lowest: report.value(),
            highest: report.value(),
            root: report.list().to_vec(),
            nearby: report.list().to_vec(),
            facing: report.list().to_vec(),
            facing_levels: report.list().to_vec(),
        });
        trees.used = trees.used.and(DeviceUse::unpack(&mut report)?);
    }
    Ok(trees)
}

/// Gives a block's levels, its edges and its summary.
pub fn own_tree<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let (nearby, boxes): (&[usize], &[T]) = (work.args.list(), work.args.list());
    let (block, cores) =
        (BlockPoints::<T>::unpack(&mut work.inputs[0]), work.inputs[1].list::<T>());
    let (context, points) = (&work.context, (block.coordinates, block.weights));
    let (mut tree, used) = search(context, points, block.len(), |index| {
        index.spanning_tree(CoreDistances::Given(cores), T::from_f64(context.gain), SILENT)
    })?;
    sort_edges(&mut tree.edges);
    let mut levels = cores.to_vec();
    for (&point, level) in tree.rows.iter().zip(levels_of(&tree.edges, tree.cores[0])) {
        levels[point as usize] = level;
    }

    let (measure, level) =
        (DistanceBounds::new::<T>(context), |point: usize| levels[point].to_f64());
    let by_level = |a: &usize, b: &usize| level(*a).total_cmp(&level(*b));
    let root = (0..block.len()).min_by(by_level).unwrap_or(0);
    let highest = (0..block.len()).map(level).fold(0.0, f64::max);
    let point_facing = |bounds: &[T]| {
        let rank = |point: usize| {
            let gap = measure.gap(block.corners(point), corners(bounds));
            [level(point).larger(gap * measure.gain), gap].map(f64::to_bits)
        };
        (0..block.len()).min_by_key(|&point| rank(point)).unwrap_or(0)
    };
    let facing: Vec<usize> = boxes.chunks(2 * block.stride).map(point_facing).collect();
    let facing_levels: Vec<f64> = facing.iter().map(|&point| level(point)).collect();
    let facing = block.take(facing).coordinates;
    let summary = pack![[level(root)], [highest], block.point(root), nearby, facing, facing_levels];

    let rows: Vec<u32> = tree.rows.iter().map(|&point| block.rows[point as usize]).collect();
    let edges = [pack![rows, tree.cores], pack_edges(&tree.edges)].concat();
    Ok(vec![pack![cores, levels], edges, [summary, used.pack()].concat()])
}

/// The level of each node of a sorted tree. That of a lone node is its core distance.
fn levels_of<T: Real>(edges: &[Edge<T>], lone_core: T) -> Vec<T> {
    let count = edges.len() + 1;
    let mut parts = DisjointSets::new(count);
    // Each part has a size and a leader. Of two that merge, the larger keeps its leader.
    let mut led: Vec<(u32, u32)> = (0..count as u32).map(|node| (1, node)).collect();
    let (mut merges, mut giant) = (Vec::with_capacity(edges.len()), None);
    for edge in edges {
        let [a, b] = edge.ends.map(|node| parts.find(node) as usize);
        let (smaller, larger) = (led[a].min(led[b]), led[a].max(led[b]));
        parts.unite(a as u32, b as u32);
        led[a.max(b)] = (smaller.0 + larger.0, larger.1);
        merges.push([smaller.1, larger.1]);
        if 2 * (smaller.0 + larger.0) as usize > count {
            giant.get_or_insert(edge.key.reach);
        }
    }
    let mut levels = vec![giant.unwrap_or(lone_core); count];
    for (&[follower, leader], edge) in merges.iter().zip(edges).rev() {
        levels[follower as usize] = levels[leader as usize].larger(edge.key.reach);
    }
    levels
}
