//! How a batch of points learns its nearest distances, from one block after another.

use spanwood_core::{Neighbour, Queries, Radius, Result, Span, Stage, keep_nearest};

use super::block::{BlockPoints, search};
use super::bounds::{DistanceBounds, corners};
use super::bvh::{Balls, Bvh};
use crate::distributed::Work;
use crate::distributed::message::{Message, MessageReader, pack};
use crate::precision::Precision;

/// Squared distances, in no order, each with the weight that lies at it.
type Nearest<T> = Vec<(T, u32)>;

/// The nearest distances of some points, each after its place in the batch.
pub struct Lists<T>(Vec<(u32, Nearest<T>)>);

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Precision> Lists<T> {
    pub fn pack(self) -> Message {
        let lists = || self.0.iter().filter(|(_, list)| !list.is_empty());
        let heads: Vec<_> = lists().map(|(place, list)| [*place, list.len() as u32]).collect();
        let (distances, weights): (Vec<T>, Vec<u32>) =
            lists().flat_map(|(_, list)| list).copied().unzip();
        pack![heads, distances, weights]
    }

    /// Adds a message's distances to those of the batch.
    fn add(message: &mut MessageReader, batch: &mut [Nearest<T>]) {
        let heads: &[[u32; 2]] = message.list();
        let mut found = message.list().iter().copied().zip(message.list().iter().copied());
        for &[place, count] in heads {
            batch[place as usize].extend(found.by_ref().take(count as usize));
        }
    }
}

/// Takes the latest answers into a block's state, and gives that and a question for each of some
/// blocks. If there are none, the batch is over and its limits are its core distances.
pub fn ask<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let ([start, end], others): ([usize; 2], &[usize]) = (work.args.value(), work.args.list());
    let (block, boxes) =
        (BlockPoints::<T>::unpack(&mut work.inputs[0]), work.inputs[1].list::<T>());
    let (mut limits, boundary) =
        (work.inputs[2].list::<T>().to_vec(), work.inputs[2].list::<u32>());
    let batch = || boundary[start..end].iter().map(|&point| point as usize);

    let (mut lists, needed) = (vec![Vec::new(); end - start], work.context.min_samples);
    work.inputs[2..].iter_mut().for_each(|message| Lists::<T>::add(message, &mut lists));
    for (point, list) in batch().zip(&mut lists) {
        // Every distance is at most the limit. While they are too few, points at the limit fill in.
        if list.iter().map(|&(_, weight)| weight as usize).sum::<usize>() >= needed {
            limits[point] = keep_nearest(list, needed);
        }
    }

    let measure = DistanceBounds::new::<T>(&work.context);
    let question = |&other: &usize| {
        let bounds = corners(&boxes[2 * block.stride * other..][..2 * block.stride]);
        let asks = |&(_, point): &(u32, usize)| {
            measure.gap(block.corners(point), bounds) < limits[point].to_f64()
        };
        let (places, points): (Vec<u32>, Vec<usize>) = (0..).zip(batch()).filter(asks).unzip();
        let own_limits: Vec<T> = points.iter().map(|&point| limits[point]).collect();
        let positions: Vec<u32> = points.iter().map(|&point| point as u32).collect();
        pack![places, block.take(points).coordinates, own_limits, positions]
    };
    let kept = if others.is_empty() { Lists::default() } else { Lists((0..).zip(lists).collect()) };
    let state = [pack![limits, boundary], kept.pack()].concat();
    Ok([state].into_iter().chain(others.iter().map(question)).collect())
}

/// Gives the distances from a question's points to those of a block that are within their limits.
pub fn answer<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let (block, mut question) = (BlockPoints::<T>::unpack(&mut work.inputs[0]), work.inputs[1]);
    let (places, queries, limits): (&[u32], &[T], &[T]) =
        (question.list(), question.list(), question.list());
    let radii: Vec<f64> = limits.iter().map(|limit| limit.to_f64()).collect();
    let balls = Balls { coordinates: queries, stride: block.stride, radii: &radii };
    let bvh = Bvh::new(DistanceBounds::new::<T>(&work.context), balls, question.list());
    // A spare point costs the search less than a closer look at it would.
    let near = block.take(bvh.overlapping(block.balls(&[]), 0));
    if near.is_empty() {
        return Ok(vec![Lists::<T>::default().pack()]);
    }
    let (context, points) = (&work.context, (&near.coordinates[..], &near.weights[..]));
    let (lists, _) = search(context, points, places.len(), |index| {
        let (queries, span) = (Queries::Points(queries), Span::silent(Stage::CoreDistances));
        index.nearest(queries, context.min_samples, Radius::Each(limits), span)
    })?;
    let below = |(query, &limit): (u32, &T)| {
        let weighed = |found: &Neighbour<T>| (found.distance, near.weights[found.row as usize]);
        lists.of(query).iter().take_while(|found| found.distance < limit).map(weighed).collect()
    };
    Ok(vec![Lists(places.iter().copied().zip((0..).zip(limits).map(below)).collect()).pack()])
}
