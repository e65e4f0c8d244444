//! The backend on threads and SIMD. It runs on the rayon pool that calls it.
//!
//! This crate is internal and changes without notice: use [`spanwood`](https://docs.rs/spanwood).

mod contract;
mod distance;
mod label;
mod neighbours;
mod rounds;
mod simd;
mod tiles;
mod tree;

pub use label::{Labelling, label};
pub use simd::InstructionSet;
use spanwood_core::{Backend, Index, Observer, Problem, ReachabilityTree, Result};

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
impl Backend<f32> for Cpu {
    fn reachability_tree(
        &self,
        problem: &Problem<f32>,
        observer: Observer,
    ) -> Result<ReachabilityTree<f32>> {
        solve(self.0, problem, observer)
    }
}

impl Backend<f64> for Cpu {
    fn reachability_tree(
        &self,
        problem: &Problem<f64>,
        observer: Observer,
    ) -> Result<ReachabilityTree<f64>> {
        solve(self.0, problem, observer)
    }
}

fn solve<T: simd::Scalar>(
    instructions: InstructionSet,
    problem: &Problem<T>,
    observer: Observer,
) -> Result<ReachabilityTree<T>> {
    match &problem.index {
        Index::Tree(tree) => {
            rounds::solve(problem, tree::Tree::new(instructions, problem, tree), observer)
        }
        Index::Tiles(frame) => {
            rounds::solve(problem, tiles::Tiles::new(instructions, problem, frame), observer)
        }
    }
}
