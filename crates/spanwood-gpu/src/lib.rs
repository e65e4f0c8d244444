//! The backend on CubeCL: CUDA, and Vulkan or Metal through wgpu.
//!
//! This crate is internal and changes without notice: use [`spanwood`](https://docs.rs/spanwood).

// Kernels are written in the subset of Rust that CubeCL translates. Its `&&` evaluates both sides,
// so a guard needs an `if` of its own, and it has neither `div_ceil` nor iterators.
#![allow(clippy::collapsible_if, clippy::manual_div_ceil, clippy::needless_range_loop)]

mod contract;
mod device;
mod distance;
mod key;
mod label;
mod neighbours;
mod picks;
mod rounds;
mod tiles;
mod tree;

use cubecl::prelude::*;
pub use device::{Api, Card};
use device::{Client, Device};
use spanwood_core::{Backend, Error, Index, Observer, Problem, ReachabilityTree, Real, Result};

/// A precision that kernels can use.
trait Scalar: Real + Float + CubeElement {}
impl Scalar for f32 {}
impl Scalar for f64 {}

/// An open GPU.
pub struct Gpu(Client);

/// Runs the same code on whichever runtime a GPU uses.
macro_rules! on_device {
    ($gpu:expr, $device:ident => $job:expr) => {
        match &$gpu.0 {
            Client::Cuda($device) => $device.run(|| $job),
            Client::Wgpu($device) => $device.run(|| $job),
        }
    };
}

impl Gpu {
    /// Opens the card with this number among [`Api::cards`].
    pub fn open(api: Api, number: usize) -> Result<Self> {
        Client::open(api, number).map(Self)
    }

    /// Labels a directed 1-out graph. Returns the least node of each node's part, and a flag
    /// that is set for exactly one node of each cycle.
    pub fn label(&self, successor: &[u32]) -> Result<(Vec<u32>, Vec<bool>)> {
        if let Some(node) = successor.iter().position(|&next| next as usize >= successor.len()) {
            return Err(Error::shape(format!("node {node} points at a node that does not exist")));
        }
        on_device!(self, device => {
            let parts = label::label(device, &device.upload(successor)?, successor.len())?;
            let closes = device.read(&parts.closes)?.iter().map(|&flag| flag != 0).collect();
            Ok((device.read(&parts.roots)?, closes))
        })
    }
}

// One implementation for each precision, so that the kernels are compiled in this crate alone.
impl Backend<f32> for Gpu {
    fn reachability_tree(
        &self,
        problem: &Problem<f32>,
        observer: Observer,
    ) -> Result<ReachabilityTree<f32>> {
        on_device!(self, device => solve(device, problem, observer))
    }
}

impl Backend<f64> for Gpu {
    fn reachability_tree(
        &self,
        problem: &Problem<f64>,
        observer: Observer,
    ) -> Result<ReachabilityTree<f64>> {
        on_device!(self, device => solve(device, problem, observer))
    }
}

fn solve<R: Runtime, F: Scalar>(
    device: &Device<R>,
    problem: &Problem<F>,
    observer: Observer,
) -> Result<ReachabilityTree<F>> {
    device.require::<F>()?;
    // The coordinates and a copy for the filter, the lists, and what each site and round keeps.
    let per_site = (2 * problem.sites.stride + 64) * size_of::<F>() + 256;
    device.reserve(per_site as u64 * problem.sites.len() as u64)?;
    match &problem.index {
        Index::Tree(tree) => {
            rounds::solve(device, problem, tree::Tree::new(device, problem, tree)?, observer)
        }
        Index::Tiles(frame) => {
            rounds::solve(device, problem, tiles::Tiles::new(device, problem, frame)?, observer)
        }
    }
}
