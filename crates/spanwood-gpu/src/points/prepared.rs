//! Points that the device has prepared, put in the order that the host would give them.

use cubecl::prelude::*;
use spanwood_core::parallel::*;
use spanwood_core::{
    CellSearch, MstIndex, Prepared, PreparedPoints, Result, Search, Source, Span, Stage, stride,
    table,
};

use super::UniquePoints;
use crate::Scalar;
use crate::device::{CUBE, Device, check_loops, spread};
use crate::neighbours::cells::GpuCells;
use crate::neighbours::index::GpuIndex;
use crate::neighbours::search::reserve;

struct OnGpu<R: Runtime, F> {
    device: Device<R>,
    points: UniquePoints<F>,
    rows: Vec<u32>,
}

/// [`Distances::prepare`](spanwood_core::Distances::prepare). It sorts on the caller's threads.
pub fn prepare<R: Runtime, F: Scalar>(device: &Device<R>, source: &Source) -> Result<Prepared<F>> {
    let (points, row_map, hashes) = device.run(|| {
        reserve::<R, F>(device, source.reader.points.rows(), stride(source.reader.width()))?;
        let (points, row_map, hashes) = UniquePoints::with_hashes(device, source)?;
        let hashes = device.read(&device.gather(&hashes, &points.rows, 1)?)?;
        Ok((points, row_map, hashes))
    })?;
    let mut prepared = OnGpu { device: device.clone(), points, rows: Vec::new() };
    let order = prepared.host_order(&hashes)?;
    (prepared.points, prepared.rows) = device.run(|| {
        let points = prepared.points.reordered(device, &device.upload(&order)?)?;
        device.read(&points.rows).map(|rows| (points, rows))
    })?;
    Ok((Box::new(prepared), row_map))
}

impl<R: Runtime, F: Scalar> OnGpu<R, F> {
    /// The points by their hashes, and then by the bits of their coordinates.
    fn host_order(&self, hashes: &[u32]) -> Result<Vec<u32>> {
        let mut words = table(hashes.len(), |point| u64::from(hashes[point]) << 32 | point as u64);
        words.par_sort_unstable();
        let runs = words.chunk_by_mut(|a, b| a >> 32 == b >> 32);
        let runs = Vec::from_iter(runs.filter(|run| run.len() > 1));
        let mut tied =
            Vec::from_iter(runs.iter().flat_map(|run| run.iter()).map(|&word| word as u32));
        if !tied.is_empty() {
            tied.sort_unstable();
            let taken = self.take(&tied)?;
            let bits = |&word: &u64| {
                let values = taken.point(tied.partition_point(|&point| point < word as u32));
                Vec::from_iter(
                    values.iter().map(|&value| spanwood_core::Real::to_f64(value).to_bits()),
                )
            };
            runs.into_iter().for_each(|run| run.sort_by_cached_key(bits));
        }
        Ok(table(words.len(), |at| words[at] as u32))
    }
}

impl<R: Runtime, F: Scalar> PreparedPoints<F> for OnGpu<R, F> {
    fn rows(&self) -> &[u32] {
        &self.rows
    }

    fn take(&self, points: &[u32]) -> Result<spanwood_core::UniquePoints<F>> {
        let (device, UniquePoints { coordinates, stride, .. }) = (&self.device, &self.points);
        let taken = device.run(|| {
            device.read(&device.gather(coordinates, &device.upload(points)?, *stride)?)
        })?;
        Ok(spanwood_core::UniquePoints::numbered(taken, *stride, vec![1; points.len()]))
    }

    fn project(&self, directions: &[Vec<f64>; 2]) -> Result<Vec<[f64; 3]>> {
        let (device, count) = (&self.device, self.points.len());
        device.run(|| {
            let (directions, found) =
                (device.upload(&directions.concat())?, device.empty::<[f64; 3]>(count)?);
            project::launch::<F, R>(
                &device.client,
                spread(count),
                CUBE,
                self.points.coordinates.arg(),
                directions.arg(),
                found.clone().cast::<f64>(3 * count).arg(),
                device.alarm.arg(),
            );
            device.read(&found)
        })
    }

    fn select(&mut self, points: &[u32]) -> Result<()> {
        let (device, count) = (&self.device, points.len());
        self.points = device.run(|| {
            let mut kept = self.points.clone();
            if count < kept.len() {
                kept = kept.reordered(device, &device.upload(points)?)?;
            }
            Ok(UniquePoints {
                weights: device.filled(count, 1)?,
                rows: device.ascending(count)?,
                ..kept
            })
        })?;
        self.rows = table(count, |number| number as u32);
        Ok(())
    }

    fn index(&self) -> Result<Box<dyn MstIndex<F>>> {
        let (device, points) = (&self.device, self.points.clone());
        let span = Span::silent(Stage::Indexing);
        Ok(Box::new(device.run(|| GpuIndex::new(device, points, Search::Auto, true, span))?))
    }

    fn cell_search(&self) -> Result<Box<dyn CellSearch<F>>> {
        Ok(Box::new(self.device.run(|| GpuCells::new(&self.device, self.points.clone()))?))
    }
}

/// [`PreparedPoints::project`]. One direction follows the other.
#[cube(launch)]
fn project<F: Float>(
    coordinates: &Array<F>,
    directions: &Array<f64>,
    found: &mut Array<f64>,
    alarm: &mut Array<u32>,
) {
    let (point, stride) = (ABSOLUTE_POS, directions.len() / 2);
    if 3 * point >= found.len() {
        terminate!();
    }
    let mut sums = Array::<f64>::new(8usize);
    #[unroll]
    for at in 0..8usize {
        sums[at] = 0.0;
    }
    let mut largest = 0.0f64.runtime();
    for quad in 0..stride / 4 {
        #[unroll]
        for lane in 0..4usize {
            let column = 4 * quad + lane;
            let value = f64::cast_from(coordinates[point * stride + column]);
            // The host rounds a product before it adds it, and a plain one would be fused.
            sums[lane] += fma(value, directions[column], 0.0);
            sums[4 + lane] += fma(value, directions[stride + column], 0.0);
            largest = max(largest, f64::abs(value));
        }
    }
    found[3 * point] = sums[0] + sums[1] + sums[2] + sums[3];
    found[3 * point + 1] = sums[4] + sums[5] + sums[6] + sums[7];
    found[3 * point + 2] = largest;
    check_loops(alarm);
}
