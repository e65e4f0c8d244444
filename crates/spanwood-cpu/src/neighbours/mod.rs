//! Neighbour search on the CPU, by a k-d tree or by brute force.
//!
//! | From queries | Method |
//! |---|---|
//! | cheapest edge, by the k-d tree | The queries are ordered as a tree's leaves are. One walk counts for their core distances, and another skips nodes by their least core distance. |
//! | cheapest edge, by brute force | One sweep finds both, keeping the few points that would be best for some core distance. |
//! | distance to each group of points | Every pair, with a query in each lane. |

pub mod block;
pub mod brute;
pub mod index;
pub mod kdtree;
pub mod list;

use std::sync::Arc;

use spanwood_core::{Block, CHAIN, Frame, Norm, Result, UniquePoints, by_tree, reserve};

use self::brute::BruteForce;
use self::kdtree::{KdTree, KdTreeSearch};
use crate::mst::rounds::Searcher;
use crate::simd::{InstructionSet, Scalar};

pub struct Problem<T> {
    /// The unique points: in the order of a tree's leaves, or in pseudo-random order for brute force.
    pub points: Arc<UniquePoints<T>>,
    pub norm: Norm,
    /// The weight that a core distance encloses, the point's own included. At most the total.
    pub min_samples: usize,
    /// What a squared distance is multiplied by before it is compared with core distances.
    pub gain: T,
}

/// Arranges the points for search, and runs a job on them.
pub fn with_search<T: Scalar, R>(
    instructions: InstructionSet,
    mut block: Block<T>,
    min_samples: usize,
    gain: T,
    job: impl FnOnce(&Problem<T>, &dyn Searcher<T>) -> Result<R>,
) -> Result<R> {
    // For each point: its list, memory, edge and component, and its share of a tree's boxes.
    let (count, reals) = (block.points.len(), 26 + block.points.stride.min(CHAIN) / 4);
    reserve(count * (128 + reals * size_of::<T>()), format_args!("a search among {count} rows"))?;
    // A tree costs little more than brute force even when it prunes nothing.
    let nodes =
        by_tree(block.search, block.points.stride, true).then(|| KdTree::new(&mut block.points).0);
    let problem = Problem { points: Arc::new(block.points), norm: block.norm, min_samples, gain };
    if let Some(nodes) = nodes {
        return job(&problem, &KdTreeSearch::new(instructions, &problem, &nodes));
    }
    let frame = Frame::new(&problem.points.coordinates, problem.points.stride);
    job(&problem, &BruteForce::new(instructions, &problem, &frame))
}
