//! Splitting the points into blocks, by a k-d tree of a sample.
//!
//! Identical rows go the same way at every cut, so they meet in one block. The pieces stay in the
//! order of their chunks, so the first of them there is the first in the table.

use std::collections::HashMap;
use std::ops::Range;

use spanwood_core::{Reader, Real, Result, UniquePoints};

use super::block::{Block, BlockPoints, pack_points};
use super::bounds::{enclose, widest};
use super::bvh::arrange;
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::scheduler::{FAN, Graph, Handle};
use crate::distributed::{Step, Work};
use crate::precision::Precision;

/// Where a range of blocks is halved. It is stored at the first block of the upper half.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Cut {
    value: f64,
    column: u32,
    /// Parts the points that have that very value, which may be most of them.
    hash: u32,
}

fn hash<T: Real>(point: &[T]) -> u32 {
    Reader::hash(&point.iter().map(|value| value.to_f64()).collect::<Vec<_>>())
}

impl Cut {
    fn is_above<T: Real>(&self, point: &[T]) -> bool {
        let value = point[self.column as usize].to_f64();
        value < self.value || value == self.value && hash(point) < self.hash
    }
}

/// Fills in the cuts between some blocks, which are no more than the sampled points and their hashes.
fn choose<T: Real>(cuts: &mut [Cut], sample: &mut [(&[T], u32)]) {
    if cuts.len() < 2 {
        return;
    }
    let (column, half) = (widest(sample.iter().map(|&(point, _)| point)), cuts.len() / 2);
    let rank = sample.len() * half / cuts.len();
    sample.select_nth_unstable_by(rank, |a, b| {
        a.0[column].to_f64().total_cmp(&b.0[column].to_f64()).then(a.1.cmp(&b.1))
    });
    let (point, hash) = sample[rank];
    cuts[half] = Cut { value: point[column].to_f64(), column: column as u32, hash };
    choose(&mut cuts[..half], &mut sample[..rank]);
    choose(&mut cuts[half..], &mut sample[rank..]);
}

/// The ranges that some blocks fall into when they are halved into that many, or fewer.
fn halved(blocks: Range<usize>, most: usize) -> Vec<Range<usize>> {
    if most == 1 || blocks.len() == 1 {
        return vec![blocks];
    }
    let middle = blocks.start + blocks.len() / 2;
    [halved(blocks.start..middle, most / 2), halved(middle..blocks.end, most / 2)].concat()
}

/// Makes up to that many blocks, none empty, and adds the repeats across chunks to those within.
pub fn plan<T: Precision>(
    graph: Graph,
    pieces: Vec<Handle>,
    sample: &[T],
    blocks: usize,
    repeats: &mut Vec<[u32; 2]>,
) -> Result<Vec<Block<T>>> {
    let points = sample.chunks(graph.context.stride());
    let mut sample: Vec<_> = points.map(|point| (point, hash(point))).collect();
    let mut cuts = vec![Cut::default(); blocks.clamp(1, sample.len())];
    choose(&mut cuts, &mut sample);
    let ([points], reports) = graph.compute(shuffle(graph, pieces, 1, &cuts))?;

    let (mut filled, mut across) = (Vec::new(), Vec::<[u32; 2]>::new());
    for (points, report) in points.into_iter().zip(&reports) {
        let mut report = MessageReader::new(report);
        let (count, bounds) = (report.value(), report.list().to_vec());
        filled.extend((count > 0).then_some(Block { points, count, bounds }));
        across.extend(report.list::<[u32; 2]>());
    }
    let earlier: HashMap<u32, u32> = across.iter().map(|&[first, row]| (row, first)).collect();
    repeats.iter_mut().for_each(|[first, _]| *first = *earlier.get(first).unwrap_or(first));
    repeats.append(&mut across);
    Ok(filled)
}

/// The tasks that gather the blocks between these cuts. Splitting `together` pieces at a time, in
/// stages, takes far fewer tasks than one for every chunk and block would.
fn shuffle(graph: Graph, pieces: Vec<Handle>, together: usize, cuts: &[Cut]) -> Vec<Handle> {
    if cuts.len() == 1 {
        return vec![graph.task(Step::Gather, Vec::new(), &Vec::from_iter(&pieces))];
    }
    let split = |few: &[Handle]| graph.task(Step::Split, pack![cuts], &Vec::from_iter(few));
    let splits: Vec<Handle> = pieces.chunks(together).map(split).collect();
    let ranges = halved(0..cuts.len(), FAN).into_iter().enumerate();
    ranges
        .flat_map(|(at, range)| shuffle(graph, graph.parts(&splits, at), FAN, &cuts[range]))
        .collect()
}

/// Gives the points of some pieces that belong to each of the [`halved`] ranges of blocks.
pub fn split<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let cuts: &[Cut] = work.args.list();
    let ranges = halved(0..cuts.len(), FAN);
    let none = UniquePoints::numbered(Vec::new(), work.context.stride(), Vec::new());
    let mut parts = vec![none; ranges.len()];
    for piece in work.inputs.iter_mut().map(BlockPoints::<T>::unpack) {
        for point in 0..piece.len() {
            let (mut start, mut end) = (0, cuts.len());
            for _ in 0..FAN.ilog2() {
                let middle = start + (end - start) / 2;
                match middle > start && cuts[middle].is_above(piece.point(point)) {
                    true => end = middle,
                    false => start = middle,
                }
            }
            piece.copy(point, &mut parts[ranges.partition_point(|range| range.end <= start)]);
        }
    }
    Ok(parts.into_iter().map(|points| pack_points(&points)).collect())
}

/// Gives the distinct points of some pieces, scaled and arranged, and a report.
pub fn gather<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let mut points = UniquePoints::numbered(Vec::new(), work.context.stride(), Vec::new());
    for piece in work.inputs.iter_mut().map(BlockPoints::<T>::unpack) {
        (0..piece.len()).for_each(|point| piece.copy(point, &mut points));
    }
    let mut repeats = Vec::new();
    if !points.is_empty() {
        let reader = work.context.reader(&points.coordinates)?;
        let mut distinct;
        (distinct, repeats, _) = UniquePoints::distinct(reader, Some(&points.weights));
        distinct.coordinates = reader.coordinates(&distinct.rows, work.context.unit);
        let numbers = distinct.rows.iter_mut().chain(repeats.as_flattened_mut());
        numbers.for_each(|row| *row = points.rows[*row as usize]);
        points = distinct.take(&arrange(&distinct.coordinates, distinct.stride));
    }
    let mut bounds = Vec::new();
    enclose(points.coordinates.chunks(points.stride), &mut bounds);
    Ok(vec![pack_points(&points), pack![[points.len()], bounds, repeats]])
}
