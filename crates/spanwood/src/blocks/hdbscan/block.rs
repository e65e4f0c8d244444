//! The blocks, as a plan and as a step see them.

use spanwood_core::{Result, Sites, Trees};

use super::bounds::Corners;
use super::cover::Balls;
use crate::blocks::context::{Context, Precision, Trace};
use crate::blocks::parcel::{Parcel, Reading, pack};
use crate::blocks::scheduler::Handle;
use crate::hdbscan::seconds;

/// What the client knows of a block.
pub struct Placed<T> {
    pub sites: Handle,
    pub count: usize,
    /// The least coordinates of its sites, and then the greatest.
    pub bounds: Vec<T>,
}

/// Some sites in a parcel, with the numbers of their rows in the whole table.
#[derive(Clone, Copy)]
pub struct Held<'a, T> {
    pub coordinates: &'a [T],
    pub stride: usize,
    pub weights: &'a [u32],
    pub rows: &'a [u32],
}

pub fn pack_sites<T: Precision>(sites: &Sites<T>) -> Parcel {
    pack![sites.coordinates, [sites.stride], sites.weights, sites.rows]
}

impl<'a, T: Precision> Held<'a, T> {
    pub fn unpack(parcel: &mut Reading<'a>) -> Self {
        let (coordinates, stride) = (parcel.list(), parcel.value());
        Self { coordinates, stride, weights: parcel.list(), rows: parcel.list() }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn site(&self, site: usize) -> &'a [T] {
        &self.coordinates[site * self.stride..][..self.stride]
    }

    /// A site as a box.
    pub fn point(&self, site: usize) -> Corners<'a, T> {
        [self.site(site); 2]
    }

    pub fn balls(&self, radii: &'a [f64]) -> Balls<'a, T> {
        Balls { coordinates: self.coordinates, stride: self.stride, radii }
    }

    /// Adds a copy of a site to others.
    pub fn copy(&self, site: usize, to: &mut Sites<T>) {
        to.coordinates.extend_from_slice(self.site(site));
        to.weights.push(self.weights[site]);
        to.rows.push(self.rows[site]);
    }

    pub fn take(&self, sites: impl IntoIterator<Item = usize>) -> Sites<T> {
        let mut taken = Sites::numbered(Vec::new(), self.stride, Vec::new());
        sites.into_iter().for_each(|site| self.copy(site, &mut taken));
        taken
    }
}

/// Some sites, numbered from 0, in an order whose every stretch is a fair sample.
fn shuffled<T: Precision>(coordinates: &[T], stride: usize, weights: &[u32]) -> Sites<T> {
    // An odd step visits every number below a power of two, and this one is near its golden section.
    let size = weights.len().next_power_of_two();
    let step = (size as f64 * 0.618_033_988_75) as usize | 1;
    let order = (0..size).map(|at| (at * step) & (size - 1)).filter(|&at| at < weights.len());
    let rows = Vec::from_iter(0..weights.len() as u32);
    Held { coordinates, stride, weights, rows: &rows }.take(order)
}

/// Runs a search of some sites, which it numbers from 0, from that many queries.
pub fn search<T: Precision, R>(
    context: &Context,
    (coordinates, weights): (&[T], &[u32]),
    queries: usize,
    job: impl Fn(&dyn Trees<T>, spanwood_core::Block<T>) -> Result<R>,
) -> Result<(R, Trace)> {
    let share = queries as f64 / weights.len() as f64;
    let seconds = share * seconds(weights.len(), context.width);
    let ran = context.device.run(&[], seconds, |backend, _| {
        let sites = shuffled(coordinates, context.stride(), weights);
        let (norm, search) = (context.unit.metric().norm(), context.search);
        job(T::trees(backend), spanwood_core::Block { sites, norm, search })
    });
    ran.map(Trace::of)
}
