//! How a wave of sites learns its nearest distances, from one block after another.

use spanwood_core::{Nearest, Result, keep_nearest};

use super::block::{Held, search};
use super::bounds::{Gauge, corners};
use super::cover::{Balls, Cover};
use crate::blocks::Work;
use crate::blocks::context::{Precision, SILENT};
use crate::blocks::parcel::{Parcel, Reading, pack};

/// The nearest distances of some sites, each after its place in the wave.
pub struct Lists<T>(Vec<(u32, Nearest<T>)>);

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Precision> Lists<T> {
    pub fn pack(self) -> Parcel {
        let lists = || self.0.iter().filter(|(_, list)| !list.is_empty());
        let heads: Vec<_> = lists().map(|(place, list)| [*place, list.len() as u32]).collect();
        let (distances, weights): (Vec<T>, Vec<u32>) =
            lists().flat_map(|(_, list)| list).copied().unzip();
        pack![heads, distances, weights]
    }

    /// Adds a parcel's distances to those of the wave.
    fn add(parcel: &mut Reading, wave: &mut [Nearest<T>]) {
        let heads: &[[u32; 2]] = parcel.list();
        let mut found = parcel.list().iter().copied().zip(parcel.list().iter().copied());
        for &[place, count] in heads {
            wave[place as usize].extend(found.by_ref().take(count as usize));
        }
    }
}

/// Takes the latest answers into a block's state, and gives that and a question for each of some
/// blocks. If there are none, the wave is over and its limits are its core distances.
pub fn ask<T: Precision>(mut work: Work) -> Result<Vec<Parcel>> {
    let ([start, end], others): ([usize; 2], &[usize]) = (work.order.value(), work.order.list());
    let (block, boxes) = (Held::<T>::unpack(&mut work.inputs[0]), work.inputs[1].list::<T>());
    let (mut limits, doubtful) =
        (work.inputs[2].list::<T>().to_vec(), work.inputs[2].list::<u32>());
    let wave = || doubtful[start..end].iter().map(|&site| site as usize);

    let (mut lists, needed) = (vec![Vec::new(); end - start], work.context.min_samples);
    work.inputs[2..].iter_mut().for_each(|parcel| Lists::<T>::add(parcel, &mut lists));
    for (site, list) in wave().zip(&mut lists) {
        // Every distance is at most the limit. While they are too few, sites at the limit fill in.
        if list.iter().map(|&(_, weight)| weight as usize).sum::<usize>() >= needed {
            limits[site] = keep_nearest(list, needed);
        }
    }

    let gauge = Gauge::new::<T>(&work.context);
    let question = |&other: &usize| {
        let bounds = corners(&boxes[2 * block.stride * other..][..2 * block.stride]);
        let asks = |&(_, site): &(u32, usize)| {
            gauge.gap(block.point(site), bounds) < limits[site].to_f64()
        };
        let (places, sites): (Vec<u32>, Vec<usize>) = (0..).zip(wave()).filter(asks).unzip();
        let own_limits: Vec<T> = sites.iter().map(|&site| limits[site]).collect();
        let positions: Vec<u32> = sites.iter().map(|&site| site as u32).collect();
        pack![places, block.take(sites).coordinates, own_limits, positions]
    };
    let kept = if others.is_empty() { Lists::default() } else { Lists((0..).zip(lists).collect()) };
    let state = [pack![limits, doubtful], kept.pack()].concat();
    Ok([state].into_iter().chain(others.iter().map(question)).collect())
}

/// Gives the distances from a question's sites to those of a block that are within their limits.
pub fn answer<T: Precision>(mut work: Work) -> Result<Vec<Parcel>> {
    let (block, mut question) = (Held::<T>::unpack(&mut work.inputs[0]), work.inputs[1]);
    let (places, queries, limits): (&[u32], &[T], &[T]) =
        (question.list(), question.list(), question.list());
    let radii: Vec<f64> = limits.iter().map(|limit| limit.to_f64()).collect();
    let balls = Balls { coordinates: queries, stride: block.stride, radii: &radii };
    let cover = Cover::new(Gauge::new::<T>(&work.context), balls, question.list());
    // A spare site costs the search less than a closer look at it would.
    let near = block.take(cover.meeting(block.balls(&[]), 0));
    if near.is_empty() {
        return Ok(vec![Lists::<T>::default().pack()]);
    }
    let (context, sites) = (&work.context, (&near.coordinates[..], &near.weights[..]));
    let (lists, _) = search(context, sites, places.len(), |backend, sites| {
        backend.block_nearest(sites, (queries, limits), context.min_samples, SILENT)
    })?;
    Ok(vec![Lists(places.iter().copied().zip(lists).collect()).pack()])
}
