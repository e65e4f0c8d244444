//! The distance from each query to the nearest point of each group.

use cubecl::prelude::*;
use spanwood_core::{GroupIndex, Groups, Norm, Result};

use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::points::distance::between_by;

/// Groups on a device, with their points padded to whole vectors of four.
pub struct GpuGroups<R: Runtime, F> {
    device: Device<R>,
    points: Buffer<F>,
    /// Where each group starts, and the last ends.
    starts: Buffer<u32>,
    stride: usize,
    norm: Norm,
}

impl<R: Runtime, F: Scalar> GpuGroups<R, F> {
    pub fn new(device: &Device<R>, groups: &Groups<F>) -> Result<Self> {
        let Groups { ref coordinates, stride, ref ends, norm } = *groups;
        device.require::<F>()?;
        device.reserve(2 * size_of_val(&coordinates[..]) as u64)?;
        let points = padded(device, coordinates, stride, false)?;
        let starts = device.upload(&[&[0], &ends[..]].concat())?;
        Ok(Self { device: device.clone(), points, starts, stride, norm })
    }
}

impl<R: Runtime, F: Scalar> GroupIndex<F> for GpuGroups<R, F> {
    fn distances(&self, queries: &[F]) -> Result<Vec<F>> {
        let (device, count) = (&self.device, queries.len() / self.stride);
        let pairs = count * (self.starts.len() - 1);
        device.run(|| {
            let (queries, least) =
                (padded(device, queries, self.stride, true)?, device.empty::<F>(pairs)?);
            measure::launch::<F, R>(
                &device.client,
                spread(pairs),
                CUBE,
                queries.arg(),
                self.points.arg(),
                self.starts.arg(),
                self.stride.div_ceil(4),
                least.arg(),
                device.alarm.arg(),
                self.norm,
            );
            device.read(&least)
        })
    }
}

/// Rows as vectors of four. If `transposed`, the first vector of every row comes first.
fn padded<R: Runtime, F: Scalar>(
    device: &Device<R>,
    rows: &[F],
    stride: usize,
    transposed: bool,
) -> Result<Buffer<F>> {
    let (count, quads) = (rows.len() / stride, stride.div_ceil(4));
    let (rows, padded) = (device.upload(rows)?, device.empty(4 * count * quads)?);
    let [row_step, quad_step] = if transposed { [1, count] } else { [quads, 1] };
    pad::launch::<F, R>(
        &device.client,
        spread(padded.len()),
        CUBE,
        rows.arg(),
        stride,
        row_step,
        quad_step,
        padded.arg(),
    );
    Ok(padded)
}

#[cube(launch)]
fn pad<F: Float>(
    rows: &Array<F>,
    stride: usize,
    row_step: usize,
    quad_step: usize,
    padded: &mut Array<F>,
) {
    let pitch = (stride + 3) / 4 * 4;
    let (row, column) = (ABSOLUTE_POS / pitch, ABSOLUTE_POS % pitch);
    if ABSOLUTE_POS < padded.len() {
        let value = rows[row * stride + min(column, stride - 1)];
        let at = 4 * (row * row_step + column / 4 * quad_step) + column % 4;
        padded[at] = select(column < stride, value, F::new(0.0));
    }
}

/// Neighbouring units have one group and neighbouring queries, so each point is read once for all.
#[cube(launch)]
fn measure<F: Float>(
    queries: &Array<Vector<F, Const<4>>>,
    points: &Array<Vector<F, Const<4>>>,
    starts: &Array<u32>,
    quads: usize,
    least: &mut Array<F>,
    alarm: &mut Array<u32>,
    #[comptime] norm: Norm,
) {
    if ABSOLUTE_POS < least.len() {
        let groups = starts.len() - 1;
        let count = least.len() / groups;
        let (group, query) = (ABSOLUTE_POS / count, ABSOLUTE_POS % count);
        let mut nearest = F::max_value();
        for point in starts[group] as usize..starts[group + 1] as usize {
            nearest =
                min(nearest, between_by::<F>(queries, query, count, points, point, quads, norm));
        }
        least[query * groups + group] = nearest;
        check_loops(alarm);
    }
}
