//! What the searches among points work on.

use std::sync::Arc;

use spanwood_core::{Block, CHAIN, Frame, Norm, Result, Sites, by_tree, reserve};

use crate::rounds::Search;
use crate::simd::{InstructionSet, Scalar};
use crate::tiles::Tiles;
use crate::tree::{KdTree, Tree};

pub struct Problem<T> {
    /// The distinct points: in the order of a tree's leaves, or in pseudo-random order for tiles.
    pub sites: Arc<Sites<T>>,
    pub norm: Norm,
    /// The weight that a core distance encloses, the site's own included. At most the total.
    pub min_samples: usize,
    /// What a squared distance is multiplied by before it is compared with core distances.
    pub gain: T,
}

/// Arranges the sites for search, and runs a job on them.
pub fn with_search<T: Scalar, R>(
    instructions: InstructionSet,
    mut block: Block<T>,
    min_samples: usize,
    gain: T,
    job: impl FnOnce(&Problem<T>, &dyn Search<T>) -> Result<R>,
) -> Result<R> {
    // For each site: its list, memory, edge and component, and its share of a tree's boxes.
    let (count, reals) = (block.sites.len(), 26 + block.sites.stride.min(CHAIN) / 4);
    reserve(count * (128 + reals * size_of::<T>()), format_args!("a search among {count} rows"))?;
    // A tree costs little more than tiles even when it prunes nothing.
    let nodes =
        by_tree(block.search, block.sites.stride, true).then(|| KdTree::new(&mut block.sites).0);
    let problem = Problem { sites: Arc::new(block.sites), norm: block.norm, min_samples, gain };
    if let Some(nodes) = nodes {
        return job(&problem, &Tree::new(instructions, &problem, &nodes));
    }
    let frame = Frame::new(&problem.sites.coordinates, problem.sites.stride);
    job(&problem, &Tiles::new(instructions, &problem, &frame))
}
