//! The backend on CubeCL: CUDA, and Vulkan or Metal through wgpu.
//!
//! This crate is internal and changes without notice: use [`spanwood`](https://docs.rs/spanwood).

// Kernels are written in the subset of Rust that CubeCL translates. Its `&&` evaluates both sides,
// so a guard needs an `if` of its own, and it has neither `div_ceil` nor iterators.
#![allow(clippy::collapsible_if, clippy::manual_div_ceil, clippy::needless_range_loop)]
// A kernel takes each of its buffers as an argument.
#![allow(clippy::too_many_arguments)]

mod device;
mod flags;
mod kmeans;
mod mst;
mod neighbours;
mod points;
mod raw;
mod sum;
mod superpixels;

use cubecl::prelude::*;
pub use device::{Api, GpuInfo, download, duplicate, place};
use device::{Client, Device};
use mst::rounds::PointRounds;
use mst::{cycles, forest};
use neighbours::{block, groups, index};
use points::UniquePoints;
use spanwood_core::superpixels::{Merged, Scene, Spare};
use spanwood_core::{
    Backend, Block, CheapestEdge, Cores, Cycles, EdgeList, Fit, Forest, GroupIndex, Groups, Index,
    Layout, Nearest, Observer, Partitions, ReachabilityTree, Real, References, Request, Result,
    RowMap, Searches, Span, Stage, Task, Trees, stride,
};

/// A precision that kernels can use.
trait Scalar: Real + spanwood_core::Element + Float + CubeElement {}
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
        Ok(Self { client, trusts_f64: api == Api::Cuda, pieces: [1 << 30, usize::MAX] })
    }

    fn tree<F: Scalar>(
        &self,
        request: &Request,
        observer: Observer,
    ) -> Result<(ReachabilityTree<F>, RowMap)> {
        Span::begin(observer, Stage::Preparing)?;
        // The device's thread belongs to no pool, so the host's part is done before it.
        let prepared = (!self.trusts_f64).then(|| request.unique_points()).transpose()?;
        on_device!(self, device => solve(device, request, prepared, observer))
    }
}

// One implementation for each precision, so that the kernels are compiled in this crate alone.
macro_rules! precisions {
    ($($real:ty),*) => {$(
        impl Trees<$real> for Gpu {
            fn reachability_tree(
                &self,
                request: &Request,
                observer: Observer,
            ) -> Result<(ReachabilityTree<$real>, RowMap)> {
                self.tree(request, observer)
            }

            fn block_cores(
                &self,
                block: Block<$real>,
                min_samples: usize,
                observer: Observer,
            ) -> Result<Vec<$real>> {
                on_device!(self, device => block::cores(device, &block, min_samples, observer))
            }

            fn block_nearest(
                &self,
                block: Block<$real>,
                queries: (&[$real], &[$real]),
                weight: usize,
                observer: Observer,
            ) -> Result<Vec<Nearest<$real>>> {
                let span = Span::begin(observer, Stage::CoreDistances)?;
                on_device!(self, device => index::nearest(device, &block, queries, weight, span))
            }

            fn block_tree(
                &self,
                block: Block<$real>,
                cores: &[$real],
                gain: $real,
                observer: Observer,
            ) -> Result<ReachabilityTree<$real>> {
                on_device!(self, device => block::tree(device, &block, cores, gain, observer))
            }
        }

        impl Searches<$real> for Gpu {
            fn index(&self, references: References<$real>) -> Result<Box<dyn Index<$real>>> {
                Ok(Box::new(Indexed(self.clone(), references)))
            }

            fn groups(&self, groups: Groups<$real>) -> Result<Box<dyn GroupIndex<$real>>> {
                on_device!(self, device => Ok(Box::new(groups::GpuGroups::new(device, &groups)?) as _))
            }
        }

        impl Partitions<$real> for Gpu {
            fn kmeans(&self, task: &Task, observer: Observer) -> Result<Fit<$real>> {
                let (source, pieces) = (kmeans::Source::new(task, self.trusts_f64)?, self.pieces);
                on_device!(self, device => kmeans::solve(device, task, &source, pieces, observer))
            }

            fn all_distances(
                &self,
                task: &Task,
                observer: Observer,
            ) -> Result<(Vec<$real>, Layout)> {
                let (source, pieces) = (kmeans::Source::new(task, self.trusts_f64)?, self.pieces);
                on_device!(self, device => {
                    kmeans::all_distances(device, task, &source, pieces, observer)
                })
            }
        }
    )*};
}
precisions!(f32, f64);

/// References, and the GPU that will search among them.
struct Indexed<F>(Gpu, References<F>);

impl<F: Scalar> Index<F> for Indexed<F> {
    fn cheapest_edges(
        &self,
        queries: Vec<F>,
        cores: Cores<F>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<F>>> {
        on_device!(self.0, device => index::cheapest_edges(device, &self.1, &queries, cores, span))
    }
}

impl Backend for Gpu {
    fn spanning_forest(&self, graph: &EdgeList, observer: Observer) -> Result<Forest> {
        on_device!(self, device => forest::solve(device, graph, observer))
    }

    fn cycles(&self, successor: &spanwood_core::Array, observer: Observer) -> Result<Cycles> {
        on_device!(self, device => cycles::solve(device, successor, observer))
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

fn solve<R: Runtime, F: Scalar>(
    device: &Device<R>,
    request: &Request,
    prepared: Option<(spanwood_core::UniquePoints<F>, RowMap)>,
    observer: Observer,
) -> Result<(ReachabilityTree<F>, RowMap)> {
    neighbours::reserve::<R, F>(device, request.points.rows(), stride(request.points.columns()))?;
    let (points, row_map) = match prepared {
        Some((points, row_map)) => {
            (UniquePoints::upload(device, &points, request.metric.norm())?, row_map)
        }
        None => UniquePoints::new(device, request)?,
    };
    let mut rounds =
        PointRounds::new(device, points, request.search, F::from_f64(request.gain), observer)?;
    rounds.find_cores(request.min_samples, observer)?;
    Ok((rounds.tree(observer)?, row_map))
}
