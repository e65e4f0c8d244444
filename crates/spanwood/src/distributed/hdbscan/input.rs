//! From the caller's chunks to their distinct rows, and the one scale of them all.

use spanwood_core::{Metric, Reader, Result, RowMap, SAMPLE, UniquePoints, check_spread};

use super::block::pack_points;
use crate::Warning;
use crate::device::OnHost;
use crate::distributed::context::{pack_survey, unpack_survey};
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::scheduler::{Chunks, Graph, Handle};
use crate::distributed::{Step, Work};
use crate::mst::points::check_enough;
use crate::neighbours::sphere;
use crate::precision::Precision;
use crate::threads;

/// The sampled points for each block. Their sizes then vary by about a sixteenth.
const SAMPLED: usize = 256;

pub struct Input<T> {
    /// Each chunk's points, embedded but not yet scaled.
    pub pieces: Vec<Handle>,
    /// The coordinates of a fair sample of them.
    pub sample: Vec<T>,
    /// Its repeats are those within a chunk.
    pub row_map: RowMap,
    pub warnings: Vec<Warning>,
}

/// Reads the chunks, and fails where a fit of the whole table would.
pub fn plan<T: Precision>(graph: Graph, chunks: &Chunks, blocks: usize) -> Result<Input<T>> {
    let (context, rows) = (graph.context, chunks.rows());
    let wanted = blocks.saturating_mul(SAMPLED).min(rows);
    let read = |(chunk, (first, &length)): (usize, (usize, &usize))| {
        let share = (wanted * length).div_ceil(rows);
        graph.read(Step::ReadPoints, pack![[first, share.max(SAMPLE)]], chunk)
    };
    let tasks = chunks.firsts().zip(&chunks.lengths).enumerate().map(read);
    let ([pieces], reports) = graph.compute(tasks)?;

    let mut reports: Vec<_> = reports.iter().map(|report| MessageReader::new(report)).collect();
    let (metric, gain) = (context.unit.metric(), context.gain);
    let mut row_map = unpack_survey(&mut reports).row_map::<T>(context.width, metric, gain)?;
    let (mut firsts, mut beyond_pole) = (Vec::<T>::new(), None);
    for mut report in reports {
        row_map.repeats.extend(report.list::<[u32; 2]>());
        firsts.extend(report.list::<T>());
        beyond_pole = beyond_pole.or(report.list().first().copied());
    }

    // Points ascend by hash, so the table's first ones are among the first ones of its chunks.
    let (sample, scaled) = threads::run(context.threads, || {
        if firsts.is_empty() {
            return Ok((Vec::<T>::new(), Vec::<T>::new()));
        }
        let reader = context.reader(&firsts)?;
        let order = UniquePoints::<T>::distinct(reader, None).0.rows;
        let first = |count: usize, unit| reader.coordinates(&order[..count.min(order.len())], unit);
        Ok((first(wanted, context.unit), first(SAMPLE, row_map.unit)))
    })?;
    check_enough(context.min_samples, rows, None, &row_map)?;
    check_spread(&scaled, context.stride(), &row_map)?;
    let warnings = Vec::from_iter(beyond_pole.map(|row| Warning::Latitude { row }));
    Ok(Input { pieces, sample, row_map, warnings })
}

/// Gives a chunk's points, and a report.
pub fn read<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let ([first, sampled], unit) = (work.args.value::<[usize; 2]>(), work.context.unit);
    let host = OnHost::new(work.chunk.expect("this step is given a chunk"))?;
    let reader = Reader { points: host.points()?, metric: unit.metric() };
    let mut beyond_pole = Vec::new();
    if reader.metric == Metric::Haversine
        && let Some(Warning::Latitude { row }) = sphere::check_from(reader.points, first)?
    {
        beyond_pole.push(row);
    }

    let (mut points, mut repeats, survey) = UniquePoints::<T>::distinct(reader, None);
    points.coordinates = reader.coordinates(&points.rows, unit);
    points.rows.iter_mut().chain(repeats.as_flattened_mut()).for_each(|row| *row += first as u32);
    let sample = &points.coordinates[..sampled.min(points.len()) * points.stride];
    let report = [pack_survey(&survey, first), pack![repeats, sample, beyond_pole]].concat();
    Ok(vec![pack_points(&points), report])
}
