//! A bound on the dearest edge that a path between two blocks' giant components needs.
//!
//! Any edge between two blocks gives one. The better they are, the fewer points each pair must join;
//! the tree is the same.

use spanwood_core::{Real, Result};

use super::block::{BlockPoints, Placed};
use super::bounds::DistanceBounds;
use super::trees::Trees;
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::scheduler::Graph;
use crate::distributed::{Step, Work};
use crate::precision::Precision;

/// The bound for each two blocks.
pub fn plan<T: Precision>(
    graph: Graph,
    blocks: &[Placed<T>],
    Trees { levels, outlines, .. }: &Trees<T>,
) -> Result<Vec<Vec<f64>>> {
    let mut arriving = vec![(Vec::new(), Vec::<T>::new(), Vec::new()); blocks.len()];
    for (from, outline) in outlines.iter().enumerate() {
        let ports = outline.ports.chunks(graph.context.stride()).zip(&outline.port_levels);
        for (&to, (port, &level)) in outline.faced.iter().zip(ports) {
            arriving[to].0.push(from);
            arriving[to].1.extend(port);
            arriving[to].2.push(level);
        }
    }
    let tasks = (0..blocks.len()).map(|to| {
        let (_, ports, port_levels) = &arriving[to];
        graph.task(Step::Bridge, pack![ports, port_levels], &[&blocks[to].points, &levels[to]])
    });
    let found = graph.scheduler.fetch(&Vec::from_iter(tasks))?;

    // The edges between hubs join blocks that no bridge does.
    let measure = DistanceBounds::new::<T>(&graph.context);
    let mut direct = vec![Vec::new(); blocks.len()];
    for (a, direct) in outlines.iter().zip(&mut direct) {
        let hubs =
            outlines.iter().map(|b| measure.reach(&a.hub, &b.hub).max(a.lowest).max(b.lowest));
        direct.extend(hubs);
    }
    for (to, ((sources, ..), found)) in arriving.iter().zip(&found).enumerate() {
        for (&from, &reach) in sources.iter().zip(MessageReader::new(found).list::<f64>()) {
            direct[from][to] = direct[from][to].min(reach);
            direct[to][from] = direct[from][to];
        }
    }
    Ok(bottlenecks(&direct))
}

/// For each two nodes, the dearest edge on their path in a minimum spanning tree, by Prim's method.
fn bottlenecks(direct: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let mut dearest = vec![vec![0.0f64; direct.len()]; direct.len()];
    let mut joined = vec![0];
    let mut waiting: Vec<_> = (1..direct.len()).map(|node| (direct[0][node], 0, node)).collect();
    while let Some(at) = (0..waiting.len()).min_by(|&a, &b| waiting[a].0.total_cmp(&waiting[b].0)) {
        let (reach, parent, node) = waiting.swap_remove(at);
        for &other in &joined {
            dearest[node][other] = dearest[parent][other].max(reach);
            dearest[other][node] = dearest[node][other];
        }
        joined.push(node);
        for entry in waiting.iter_mut().filter(|entry| direct[node][entry.2] < entry.0) {
            *entry = (direct[node][entry.2], node, entry.2);
        }
    }
    dearest
}

/// Gives, for each port of another block, the bound of the best path through it to this giant
/// component.
pub fn bridge<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let (ports, port_levels): (&[T], &[f64]) = (work.order.list(), work.order.list());
    let block = BlockPoints::<T>::unpack(&mut work.inputs[0]);
    let (_cores, levels) = (work.inputs[1].list::<T>(), work.inputs[1].list::<T>());
    let measure = DistanceBounds::new::<T>(&work.context);
    let best = |(port, &least): (&[T], &f64)| {
        levels.iter().enumerate().fold(f64::INFINITY, |best, (point, level)| {
            match level.to_f64().larger(least) {
                level if level < best => {
                    level.larger(measure.reach(port, block.point(point))).min(best)
                }
                _ => best,
            }
        })
    };
    let bounds: Vec<f64> = ports.chunks(block.stride).zip(port_levels).map(best).collect();
    Ok(vec![pack![bounds]])
}
