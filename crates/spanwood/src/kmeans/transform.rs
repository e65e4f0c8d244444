//! The distance from every row to every centre.

use spanwood_core::parallel::*;
use spanwood_core::{
    Embedding, Groups, Observer, PIECE, Reader, Result, ScaledRows, Span, Stage, Task, reserve,
};
use spanwood_cpu::Cpu;

use crate::device::Ran;
use crate::precision::Precision;
use crate::{Device, Warning};

/// Every row's distance to each given centre, which an index takes as a group of one point.
pub fn distances_to_centres<T: Precision>(
    task: &Task,
    device: Device,
    observer: Observer,
) -> Result<Ran<Vec<f64>>> {
    /// About the most distances that are found at a time.
    const BATCH: usize = 1 << 22;
    let (span, clusters) = (Span::begin(observer, Stage::Iterating)?, task.plan.clusters);
    let pairs = task.points.rows().saturating_mul(clusters);
    let make_room =
        || reserve(pairs.saturating_mul(size_of::<f64>()), format_args!("{pairs} distances"));
    if (Reader { points: task.points, metric: task.metric }).stays_sparse() {
        make_room()?;
        return device.run_on_points(&[task.points], 0.0, |_, _, _| {
            T::sparse_on(&Cpu::default()).distances_to_centres(task, span)
        });
    }
    let ScaledRows { coordinates, stride, layout, .. } = ScaledRows::<T>::new(task)?;
    make_room()?;
    device.run(&[], pairs as f64 * stride as f64 * 1e-10, |backend, _| {
        let (ends, norm) = ((1..=clusters as u32).collect(), task.metric.norm());
        let groups = Groups { coordinates: layout.adopt(task.plan.given()), stride, ends, norm };
        let (centres, mut all) =
            (T::distances_on(backend).index_groups(groups)?, Vec::with_capacity(pairs));
        for rows in coordinates.chunks(stride * (BATCH / clusters.max(stride)).max(64)) {
            let squares = centres.distances(rows)?.into_par_iter().with_min_len(PIECE);
            all.par_extend(squares.map(|squared| layout.unit.distance(squared.to_f64())));
            span.report(all.len() as f32 / pairs as f32)?;
        }
        Ok(all)
    })
}

/// What [`KMeans::transform`](super::KMeans::transform) found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CentreDistances {
    /// Each row's distance to each centre, a row after another.
    pub distances: Vec<f64>,
    /// The device that ran.
    pub device: Device,
    /// What the user should be told about this result.
    pub warnings: Vec<Warning>,
}
