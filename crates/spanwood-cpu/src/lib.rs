//! The backend on threads and SIMD. It runs on the rayon pool that calls it.
//!
//! This crate is internal and changes without notice: use [`spanwood`](https://docs.rs/spanwood).

mod contract;
mod cycles;
mod distance;
mod flags;
mod forest;
mod index;
mod kmeans;
mod label;
mod memory;
mod neighbours;
mod problem;
mod rounds;
mod simd;
mod superpixels;
mod tiles;
mod tree;

use std::sync::Arc;

use label::label;
pub use memory::{reserve, table};
use problem::Problem;
pub use simd::InstructionSet;
use spanwood_core::superpixels::{Merged, Scene, Spare};
use spanwood_core::{
    Array, Backend, Cycles, EdgeList, Fit, Forest, Frame, Layout, Observer, Partitions,
    ReachabilityTree, Request, Result, Roster, Span, Stage, Table, Task, Trees,
};
pub use superpixels::Record;

/// Sites handed to a thread at a time by passes that do little for each.
const GRAIN: usize = 4096;

/// The processor, used through one of its instruction sets.
#[derive(Debug, Clone, Copy)]
pub struct Cpu(pub InstructionSet);

impl Default for Cpu {
    fn default() -> Self {
        Self(InstructionSet::widest())
    }
}

// One implementation for each precision, so that the kernels are compiled in this crate alone.
impl Trees<f32> for Cpu {
    fn reachability_tree(
        &self,
        request: &Request,
        observer: Observer,
    ) -> Result<(ReachabilityTree<f32>, Roster)> {
        solve(self.0, request, observer)
    }
}

impl Trees<f64> for Cpu {
    fn reachability_tree(
        &self,
        request: &Request,
        observer: Observer,
    ) -> Result<(ReachabilityTree<f64>, Roster)> {
        solve(self.0, request, observer)
    }
}

macro_rules! partitions {
    ($($real:ty),*) => {$(
        impl Partitions<$real> for Cpu {
            fn kmeans(&self, task: &Task, observer: Observer) -> Result<Fit<$real>> {
                let table = Table::new(task)?;
                let mut steps = kmeans::Means::new(self.0, &table);
                spanwood_core::kmeans(&mut steps, table.layout, task, observer)
            }

            fn all_distances(&self, task: &Task, observer: Observer) -> Result<(Vec<$real>, Layout)> {
                let table = Table::new(task)?;
                let centres = table.layout.adopt(task.plan.given());
                let span = Span::begin(observer, Stage::Iterating)?;
                Ok((kmeans::all_distances(self.0, &table, &centres, span)?, table.layout))
            }
        }
    )*};
}
partitions!(f32, f64);

impl Backend for Cpu {
    fn spanning_forest(&self, graph: &EdgeList, observer: Observer) -> Result<Forest> {
        forest::solve(graph, observer)
    }

    fn cycles(&self, successor: &Array, observer: Observer) -> Result<Cycles> {
        cycles::solve(successor, observer)
    }

    fn superpixels(
        &self,
        scene: &Scene,
        cut: Option<usize>,
        spare: &mut Spare,
        observer: Observer,
    ) -> Result<Merged> {
        superpixels::solve(self.0, scene, cut, spare, observer)
    }
}

fn solve<T: simd::Scalar>(
    instructions: InstructionSet,
    request: &Request,
    observer: Observer,
) -> Result<(ReachabilityTree<T>, Roster)> {
    Span::begin(observer, Stage::Preparing)?;
    let (mut sites, roster) = request.sites()?;
    Span::begin(observer, Stage::Indexing)?;
    // A tree costs little more than tiles even when it prunes nothing.
    let nodes = request.by_tree(true).then(|| tree::KdTree::new(&mut sites).0);
    let problem = Problem {
        sites: Arc::new(sites),
        norm: request.metric.norm(),
        min_samples: request.min_samples,
        gain: T::from_f64(request.gain),
    };
    let tree = if let Some(nodes) = nodes {
        rounds::solve(&problem, tree::Tree::new(instructions, &problem, &nodes), observer)
    } else {
        let frame = Frame::new(&problem.sites.coordinates, problem.sites.stride);
        rounds::solve(&problem, tiles::Tiles::new(instructions, &problem, &frame), observer)
    };
    Ok((tree?, roster))
}
