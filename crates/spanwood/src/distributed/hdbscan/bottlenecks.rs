//! Upper bounds on the bottleneck (minimax) reachability between two blocks' giant components.
//!
//! Any edge between two blocks gives one. The better they are, the fewer points each pair must join;
//! the tree is the same.

use spanwood_core::{Real, Result};

use super::block::{Block, BlockPoints};
use super::bounds::DistanceBounds;
use super::trees::Trees;
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::scheduler::Graph;
use crate::distributed::{Step, Work};
use crate::precision::Precision;

/// The bound for each two blocks.
pub fn plan<T: Precision>(
    graph: Graph,
    blocks: &[Block<T>],
    Trees { levels, summaries, .. }: &Trees<T>,
) -> Result<Vec<Vec<f64>>> {
    let mut arriving = vec![(Vec::new(), Vec::<T>::new(), Vec::new()); blocks.len()];
    for (from, summary) in summaries.iter().enumerate() {
        let facing = summary.facing.chunks(graph.context.stride()).zip(&summary.facing_levels);
        for (&to, (point_facing, &level)) in summary.nearby.iter().zip(facing) {
            arriving[to].0.push(from);
            arriving[to].1.extend(point_facing);
            arriving[to].2.push(level);
        }
    }
    let tasks = (0..blocks.len()).map(|to| {
        let (_, facing, facing_levels) = &arriving[to];
        let args = pack![facing, facing_levels];
        graph.task(Step::Bottleneck, args, &[&blocks[to].points, &levels[to]])
    });
    let found = graph.scheduler.fetch(&Vec::from_iter(tasks))?;

    // The edges between roots join blocks that no facing point does.
    let measure = DistanceBounds::new::<T>(&graph.context);
    let mut direct = vec![Vec::new(); blocks.len()];
    for (a, direct) in summaries.iter().zip(&mut direct) {
        let reaches =
            summaries.iter().map(|b| measure.reach(&a.root, &b.root).max(a.lowest).max(b.lowest));
        direct.extend(reaches);
    }
    for (to, ((sources, ..), found)) in arriving.iter().zip(&found).enumerate() {
        for (&from, &reach) in sources.iter().zip(MessageReader::new(found).list::<f64>()) {
            direct[from][to] = direct[from][to].min(reach);
            direct[to][from] = direct[from][to];
        }
    }
    Ok(minimax_paths(&direct))
}

/// For each two nodes, the heaviest edge on their path in Prim's minimum spanning tree.
fn minimax_paths(direct: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let mut heaviest = vec![vec![0.0f64; direct.len()]; direct.len()];
    let mut joined = vec![0];
    let mut waiting: Vec<_> = (1..direct.len()).map(|node| (direct[0][node], 0, node)).collect();
    while let Some(at) = (0..waiting.len()).min_by(|&a, &b| waiting[a].0.total_cmp(&waiting[b].0)) {
        let (reach, parent, node) = waiting.swap_remove(at);
        for &other in &joined {
            heaviest[node][other] = heaviest[parent][other].max(reach);
            heaviest[other][node] = heaviest[node][other];
        }
        joined.push(node);
        for entry in waiting.iter_mut().filter(|entry| direct[node][entry.2] < entry.0) {
            *entry = (direct[node][entry.2], node, entry.2);
        }
    }
    heaviest
}

/// Gives, for each facing point of another block, a bound on the bottleneck of a path through it.
pub fn bottleneck<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let (facing, facing_levels): (&[T], &[f64]) = (work.args.list(), work.args.list());
    let block = BlockPoints::<T>::unpack(&mut work.inputs[0]);
    let (_cores, levels) = (work.inputs[1].list::<T>(), work.inputs[1].list::<T>());
    let measure = DistanceBounds::new::<T>(&work.context);
    let best = |(point_facing, &least): (&[T], &f64)| {
        levels.iter().enumerate().fold(f64::INFINITY, |best, (point, level)| {
            match level.to_f64().larger(least) {
                level if level < best => {
                    level.larger(measure.reach(point_facing, block.point(point))).min(best)
                }
                _ => best,
            }
        })
    };
    let bounds: Vec<f64> = facing.chunks(block.stride).zip(facing_levels).map(best).collect();
    Ok(vec![pack![bounds]])
}
