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
pub use simd::{InstructionSet, Scalar};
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

impl<T: Scalar> Backend<T> for Cpu {
    fn reachability_tree(
        &self,
        problem: &Problem<T>,
        observer: Observer,
    ) -> Result<ReachabilityTree<T>> {
        match &problem.index {
            Index::Tree(tree) => {
                rounds::solve(problem, tree::Tree::new(self.0, problem, tree), observer)
            }
            Index::Tiles(frame) => {
                rounds::solve(problem, tiles::Tiles::new(self.0, problem, frame), observer)
            }
        }
    }
}
