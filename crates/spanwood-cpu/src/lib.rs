//! The backend on threads and SIMD. It runs on the rayon pool that calls it.
//!
//! This crate is internal and changes without notice: use [`spanwood`](https://docs.rs/spanwood).

mod distance;
mod flags;
mod kmeans;
mod memory;
mod mst;
mod neighbours;
mod simd;
mod superpixels;

pub use memory::table;
use mst::{cycles, forest, rounds};
use neighbours::block;
pub use simd::InstructionSet;
use spanwood_core::superpixels::{Merged, Scene, Spare};
use spanwood_core::{
    Array, Backend, Block, Cycles, EdgeList, Fit, Forest, Layout, Nearest, Observer, Partitions,
    ReachabilityTree, Request, Result, RowMap, ScaledRows, Span, Stage, Task, Trees,
};
pub use superpixels::Record;

/// Points handed to a thread at a time by passes that do little for each.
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
macro_rules! trees {
    ($($real:ty),*) => {$(
        impl Trees<$real> for Cpu {
            fn reachability_tree(
                &self,
                request: &Request,
                observer: Observer,
            ) -> Result<(ReachabilityTree<$real>, RowMap)> {
                solve(self.0, request, observer)
            }

            fn block_cores(
                &self,
                block: Block<$real>,
                min_samples: usize,
                observer: Observer,
            ) -> Result<Vec<$real>> {
                block::cores(self.0, block, min_samples, observer)
            }

            fn block_nearest(
                &self,
                block: Block<$real>,
                queries: (&[$real], &[$real]),
                weight: usize,
                observer: Observer,
            ) -> Result<Vec<Nearest<$real>>> {
                block::nearest(self.0, block, queries, weight, observer)
            }

            fn block_tree(
                &self,
                block: Block<$real>,
                cores: &[$real],
                gain: $real,
                observer: Observer,
            ) -> Result<ReachabilityTree<$real>> {
                block::tree(self.0, block, cores, gain, observer)
            }
        }
    )*};
}
trees!(f32, f64);

macro_rules! partitions {
    ($($real:ty),*) => {$(
        impl Partitions<$real> for Cpu {
            fn kmeans(&self, task: &Task, observer: Observer) -> Result<Fit<$real>> {
                let table = ScaledRows::new(task)?;
                let mut steps = kmeans::LloydSteps::new(self.0, &table);
                spanwood_core::kmeans(&mut steps, table.layout, task, observer)
            }

            fn all_distances(&self, task: &Task, observer: Observer) -> Result<(Vec<$real>, Layout)> {
                let table = ScaledRows::new(task)?;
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
) -> Result<(ReachabilityTree<T>, RowMap)> {
    Span::begin(observer, Stage::Preparing)?;
    let (points, row_map) = request.unique_points()?;
    Span::begin(observer, Stage::Indexing)?;
    let whole = Block { points, norm: request.metric.norm(), search: request.search };
    let gain = T::from_f64(request.gain);
    neighbours::with_search(instructions, whole, request.min_samples, gain, |problem, search| {
        let neighbourhoods = rounds::neighbourhoods(problem, search, observer)?;
        Ok((rounds::solve(problem, search, neighbourhoods, observer)?, row_map))
    })
}
