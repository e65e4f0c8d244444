//! The backend on CubeCL: CUDA, and Vulkan or Metal through wgpu.
//!
//! This crate is internal and changes without notice: use [`spanwood`](https://docs.rs/spanwood).

// Kernels are written in the subset of Rust that CubeCL translates. Its `&&` evaluates both sides,
// so a guard needs an `if` of its own, and it has neither `div_ceil` nor iterators.
#![allow(clippy::collapsible_if, clippy::manual_div_ceil, clippy::needless_range_loop)]
// A kernel takes each of its buffers as an argument.
#![allow(clippy::too_many_arguments)]

mod dbscan;
mod device;
mod disjoint_sets;
mod flags;
mod hash;
mod hierarchy;
mod kmeans;
mod map;
mod mst;
mod mst_index;
mod neighbours;
mod pair_sums;
mod pipe;
mod plane;
mod points;
mod raw;
mod scan;
mod sort;
mod sum;
mod superpixels;

use std::sync::Arc;

use cubecl::prelude::*;
pub use device::{Api, GpuInfo, download, duplicate, place};
use device::{Client, Device};
use mst::{cycles, forest};
use neighbours::cells::GpuCells;
use neighbours::groups::GpuGroups;
use neighbours::index::GpuIndex;
use neighbours::search::reserve;
use points::UniquePoints;
use points::embed::{EmbeddedRows, can_embed};
use spanwood_core::map::ForceLayout;
use spanwood_core::superpixels::{Merged, Scene, Spare};
use spanwood_core::{
    Backend, CellSearch, Cycles, Distances, EdgeList, Embedding, Fit, Forest, GroupIndex, Groups,
    MstIndex, Norm, Observer, PairSums, Prepared, Reader, Real, Result, RowMap, Search, Source,
    Span, Stage, Survey, Task, prepare_on_host, stride,
};

/// A precision that kernels can use.
trait Scalar: Real + spanwood_core::Element + spanwood_core::Seed + Float + CubeElement {}
impl Scalar for f32 {}
impl Scalar for f64 {}

/// An open GPU.
#[derive(Clone)]
pub struct Gpu {
    client: Client,
    /// Whether the device prepares the rows, and takes the means of k-means. That needs f64 that
    /// rounds as the host's does, which only CUDA promises.
    pub trusts_f64: bool,
    /// The most bytes of rows in a piece of k-means, and the most pieces that stay on the device.
    /// Its memory may allow fewer.
    pub pieces: [usize; 2],
}

/// Runs the same code on whichever runtime a GPU uses.
macro_rules! on_device {
    ($gpu:expr, $device:ident => $job:expr) => {
        match &$gpu.client {
            Client::Cuda($device) => $device.run(|| $job),
            Client::Wgpu($device) => $device.run(|| $job),
        }
    };
}

impl Gpu {
    /// Opens the GPU with this number among [`Api::gpus`].
    pub fn open(api: Api, number: usize) -> Result<Self> {
        let client = Client::open(api, number)?;
        Ok(Self { client, trusts_f64: api == Api::Cuda, pieces: [u32::MAX as usize, usize::MAX] })
    }

    /// Whether the device, and not the host, turns these rows into coordinates.
    fn prepares(&self, rows: Reader) -> bool {
        self.trusts_f64 && can_embed(rows.metric)
    }

    fn index_of<R: Runtime, F: Scalar>(
        &self,
        device: &Device<R>,
        points: UniquePoints<F>,
        search: Search,
        span: Span,
    ) -> Result<Box<dyn MstIndex<F>>> {
        Ok(Box::new(GpuIndex::new(device, points, search, self.trusts_f64, span)?))
    }

    fn index_host_points<F: Scalar>(
        &self,
        points: &spanwood_core::UniquePoints<F>,
        norm: Norm,
        search: Search,
        span: Span,
    ) -> Result<Box<dyn MstIndex<F>>> {
        on_device!(self, device => {
            reserve::<_, F>(device, points.len(), points.stride)?;
            self.index_of(device, UniquePoints::upload(device, points, norm)?, search, span)
        })
    }
}

// One implementation for each precision, so that the kernels are compiled in this crate alone.
macro_rules! distances {
    ($($real:ty),*) => {$(
        impl Distances<$real> for Gpu {
            fn index_rows(
                &self,
                source: &Source,
                search: Search,
                observer: Observer,
            ) -> Result<(Box<dyn MstIndex<$real>>, RowMap)> {
                Span::begin(observer, Stage::Preparing)?;
                let (rows, indexing) = (source.reader, || Span::begin(observer, Stage::Indexing));
                if source.weights.is_some() || !self.prepares(rows) {
                    // The device's thread belongs to no pool, so the host's part is done before it.
                    let (points, row_map) = spanwood_core::UniquePoints::searchable(source)?;
                    let index = self.index_host_points(&points, rows.metric.norm(), search, indexing()?);
                    return Ok((index?, row_map));
                }
                on_device!(self, device => {
                    reserve::<_, $real>(device, rows.points.rows(), stride(rows.width()))?;
                    let (points, row_map) = UniquePoints::new(device, source)?;
                    Ok((self.index_of(device, points, search, indexing()?)?, row_map))
                })
            }

            fn index(
                &self,
                points: Arc<spanwood_core::UniquePoints<$real>>,
                norm: Norm,
                search: Search,
            ) -> Result<Box<dyn MstIndex<$real>>> {
                self.index_host_points(&points, norm, search, Span::silent(Stage::Indexing))
            }

            fn prepare(&self, source: &Source) -> Result<Prepared<$real>> {
                if source.weights.is_some() || !self.prepares(source.reader) {
                    return prepare_on_host(self.clone(), source);
                }
                match &self.client {
                    Client::Cuda(device) => points::prepared::prepare(device, source),
                    Client::Wgpu(device) => points::prepared::prepare(device, source),
                }
            }

            fn cell_search(
                &self,
                points: Arc<spanwood_core::UniquePoints<$real>>,
                norm: Norm,
            ) -> Result<Box<dyn CellSearch<$real>>> {
                on_device!(self, device => {
                    reserve::<_, $real>(device, points.len(), points.stride)?;
                    let points = UniquePoints::upload(device, &points, norm)?;
                    Ok(Box::new(GpuCells::new(device, points)?) as _)
                })
            }

            fn index_groups(&self, groups: Groups<$real>) -> Result<Box<dyn GroupIndex<$real>>> {
                on_device!(self, device => Ok(Box::new(GpuGroups::new(device, &groups)?) as _))
            }

            fn survey(&self, rows: Reader) -> Result<Survey> {
                if rows.points.array().gpu().is_none() {
                    return Ok(rows.survey::<$real>());
                }
                on_device!(self, device => {
                    reserve::<_, $real>(device, rows.points.rows(), stride(rows.width()))?;
                    EmbeddedRows::<$real>::new(device, rows)?.survey(device)
                })
            }

            fn kmeans(&self, task: &Task, observer: Observer) -> Result<Fit<$real>> {
                let (source, pieces) = (kmeans::Source::new(task, self.trusts_f64)?, self.pieces);
                on_device!(self, device => kmeans::solve(device, task, &source, pieces, observer))
            }
        }
    )*};
}
distances!(f32, f64);

impl Backend for Gpu {
    fn spanning_forest(&self, graph: &EdgeList, observer: Observer) -> Result<Forest> {
        on_device!(self, device => forest::solve(device, graph, observer))
    }

    fn cycles(&self, successor: &spanwood_core::Array, observer: Observer) -> Result<Cycles> {
        on_device!(self, device => cycles::solve(device, successor, observer))
    }

    fn pair_sums(&self, task: &PairSums, span: Span) -> Result<Vec<f64>> {
        on_device!(self, device => pair_sums::pair_sums(device, task, span))
    }

    fn lay_out(&self, layout: &ForceLayout, span: Span) -> Result<Vec<f32>> {
        on_device!(self, device => map::lay_out(device, layout, span))
    }

    fn superpixels(
        &self,
        scene: &Scene,
        cut: Option<usize>,
        _: &mut Spare,
        observer: Observer,
    ) -> Result<Merged> {
        // The device's pool of memory is what is kept.
        match &self.client {
            Client::Cuda(device) => superpixels::solve(device, scene, cut, observer),
            Client::Wgpu(device) => superpixels::solve(device, scene, cut, observer),
        }
    }
}
