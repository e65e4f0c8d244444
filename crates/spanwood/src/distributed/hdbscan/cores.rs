//! The core distances of the whole table.
//!
//! A point's core distance within its block is an upper limit on the true one, and equals it unless
//! another block lies within it. Such *boundary points* ask each of those blocks for its
//! [`neighbours`](super::neighbours), in batches that keep their lists linear in the block's size.

use spanwood_core::{LISTED, Queries, Result, Span, Stage};

use super::block::{Block, BlockPoints, search};
use super::bounds::{DistanceBounds, corners};
use super::neighbours::Lists;
use crate::distributed::context::Context;
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::scheduler::{Graph, Handle};
use crate::distributed::{Step, Work};
use crate::precision::Precision;

/// The distances that a batch may list, however small its block.
const LEAST_BATCH: usize = 1 << 20;

/// The most lists that a block of that many points has at a time, or has asked for.
fn capacity(context: &Context, points: usize) -> usize {
    ((LISTED * points).max(LEAST_BATCH) / context.min_samples).max(1)
}

/// Every block's box, one after another.
fn all_bounds<T: Precision>(graph: Graph, blocks: &[Block<T>]) -> Handle {
    let bounds: Vec<T> = blocks.iter().flat_map(|block| &block.bounds).copied().collect();
    graph.scheduler.constant(pack![bounds])
}

/// For each block, a message that starts with its points' squared core distances.
pub fn plan<T: Precision>(graph: Graph, blocks: &[Block<T>]) -> Result<Vec<Handle>> {
    let bounds = all_bounds(graph, blocks);
    let own = |(at, block): (usize, &Block<T>)| {
        graph.task(Step::Cores, pack![[at]], &[&block.points, &bounds])
    };
    let ([mut states], reports) = graph.compute(blocks.iter().enumerate().map(own))?;

    for ((block, state), report) in blocks.iter().zip(&mut states).zip(&reports) {
        let (mut report, most) =
            (MessageReader::new(report), capacity(&graph.context, block.count));
        let boundary: usize = report.value();
        for start in (0..boundary).step_by(most) {
            let batch = [start, boundary.min(start + most)];
            let mut answers: Vec<Handle> = Vec::new();
            // The last call asks no one, and only takes in the answers.
            for group in grouped(report.list(), most).into_iter().chain([Vec::new()]) {
                let inputs = [&block.points, &bounds, &*state].into_iter().chain(&answers);
                let asked = graph.task(Step::Ask, pack![batch, group], &Vec::from_iter(inputs));
                let part = |part: usize| graph.scheduler.part(&asked, part);
                let answer = |(&other, at): (&usize, usize)| {
                    graph.task(Step::Answer, Vec::new(), &[&blocks[other].points, &part(at)])
                };
                answers = group.iter().zip(1..).map(answer).collect();
                *state = if group.is_empty() { asked } else { part(0) };
            }
        }
    }
    Ok(states)
}

/// The blocks to visit, in groups that are asked for no more than that many lists.
fn grouped(visits: &[[usize; 2]], most: usize) -> Vec<Vec<usize>> {
    let (mut groups, mut room) = (Vec::new(), 0);
    for &[block, asking] in visits {
        if asking > room {
            groups.push(Vec::new());
            room = most;
        }
        room -= asking;
        groups.last_mut().into_iter().for_each(|group| group.push(block));
    }
    groups
}

/// Gives a block's first state: the limits, the boundary points, and no lists. For each batch, its
/// report has the blocks to visit and how many points will ask each, with the nearest first.
pub fn own_cores<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let (own, context): (usize, _) = (work.args.value(), &work.context);
    let block = BlockPoints::<T>::unpack(&mut work.inputs[0]);
    let boxes: Vec<_> = work.inputs[1].list::<T>().chunks(2 * block.stride).map(corners).collect();
    let weight: usize = block.weights.iter().map(|&weight| weight as usize).sum();
    let limits = if weight < context.min_samples {
        vec![T::FAR; block.len()]
    } else {
        let points = (block.coordinates, block.weights);
        search(context, points, block.len(), |index| {
            let span = Span::silent(Stage::CoreDistances);
            index.core_distances(Queries::Own, context.min_samples, span)
        })?
        .0
    };

    let measure = DistanceBounds::new::<T>(context);
    let gap = |other: usize| measure.gap(boxes[own], boxes[other]);
    let mut near: Vec<_> = (0..boxes.len()).map(|other| (gap(other), other)).collect();
    near.swap_remove(own);
    near.sort_by(|a, b| a.0.total_cmp(&b.0));
    let asked = |point: u32| {
        let (corners, limit) = (block.corners(point as usize), limits[point as usize].to_f64());
        let (boxes, near) = (&boxes, near.iter().take_while(move |&&(gap, _)| gap < limit));
        let within = near.map(move |&(_, other)| measure.gap(corners, boxes[other]) < limit);
        within.enumerate().filter_map(|(at, within)| within.then_some(at))
    };
    let boundary: Vec<u32> =
        (0..block.len() as u32).filter(|&point| asked(point).next().is_some()).collect();
    let mut report = pack![[boundary.len()]];
    for batch in boundary.chunks(capacity(context, block.len())) {
        let mut visits: Vec<_> = near.iter().map(|&(_, other)| [other, 0]).collect();
        batch.iter().flat_map(|&point| asked(point)).for_each(|at| visits[at][1] += 1);
        visits.retain(|&[_, asking]| asking > 0);
        visits.insert(0, [own, batch.len()]);
        report.extend(pack![visits]);
    }
    Ok(vec![[pack![limits, boundary], Lists::<T>::default().pack()].concat(), report])
}
