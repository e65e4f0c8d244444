//! The blocks, as a plan and as a step see them.

use std::sync::Arc;

use spanwood_core::{Embedding, MstIndex, Result, UniquePoints};

use super::bounds::Corners;
use super::bvh::Balls;
use crate::distributed::context::{Context, DeviceUse};
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::scheduler::Handle;
use crate::neighbours::seconds;
use crate::precision::Precision;

/// What the client knows of a block.
pub struct Block<T> {
    pub points: Handle,
    pub count: usize,
    /// The least coordinates of its points, and then the greatest.
    pub bounds: Vec<T>,
}

/// Some points in a message, with the numbers of their rows in the whole table.
#[derive(Clone, Copy)]
pub struct BlockPoints<'a, T> {
    pub coordinates: &'a [T],
    pub stride: usize,
    pub weights: &'a [u32],
    pub rows: &'a [u32],
}

pub fn pack_points<T: Precision>(points: &UniquePoints<T>) -> Message {
    pack![points.coordinates, [points.stride], points.weights, points.rows]
}

impl<'a, T: Precision> BlockPoints<'a, T> {
    pub fn unpack(message: &mut MessageReader<'a>) -> Self {
        let (coordinates, stride) = (message.list(), message.value());
        Self { coordinates, stride, weights: message.list(), rows: message.list() }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn point(&self, point: usize) -> &'a [T] {
        &self.coordinates[point * self.stride..][..self.stride]
    }

    /// A point as a box.
    pub fn corners(&self, point: usize) -> Corners<'a, T> {
        [self.point(point); 2]
    }

    pub fn balls(&self, radii: &'a [f64]) -> Balls<'a, T> {
        Balls { coordinates: self.coordinates, stride: self.stride, radii }
    }

    /// Adds a copy of a point to others.
    pub fn copy(&self, point: usize, to: &mut UniquePoints<T>) {
        to.coordinates.extend_from_slice(self.point(point));
        to.weights.push(self.weights[point]);
        to.rows.push(self.rows[point]);
    }

    pub fn take(&self, points: impl IntoIterator<Item = usize>) -> UniquePoints<T> {
        let mut taken = UniquePoints::numbered(Vec::new(), self.stride, Vec::new());
        points.into_iter().for_each(|point| self.copy(point, &mut taken));
        taken
    }
}

/// Some points, numbered from 0, in an order whose every stretch is a fair sample.
fn shuffled<T: Precision>(coordinates: &[T], stride: usize, weights: &[u32]) -> UniquePoints<T> {
    // An odd step visits every number below a power of two, and this one is near its golden section.
    let size = weights.len().next_power_of_two();
    let step = (size as f64 * 0.618_033_988_75) as usize | 1;
    let order = (0..size).map(|at| (at * step) & (size - 1)).filter(|&at| at < weights.len());
    let rows = Vec::from_iter(0..weights.len() as u32);
    BlockPoints { coordinates, stride, weights, rows: &rows }.take(order)
}

/// Indexes some points, which it numbers from 0, for a job that has that many queries.
pub fn search<T: Precision, R>(
    context: &Context,
    (coordinates, weights): (&[T], &[u32]),
    queries: usize,
    job: impl Fn(&dyn MstIndex<T>) -> Result<R>,
) -> Result<(R, DeviceUse)> {
    let share = queries as f64 / weights.len() as f64;
    let seconds = share * seconds(weights.len(), context.width);
    let ran = context.device.run(&[], seconds, |backend, _| {
        let points = shuffled(coordinates, context.stride(), weights);
        let (norm, search) = (context.unit.metric().norm(), context.search);
        job(&*T::distances_on(backend).index(Arc::new(points), norm, search)?)
    });
    ran.map(DeviceUse::of)
}
