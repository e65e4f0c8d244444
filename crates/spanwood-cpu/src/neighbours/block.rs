//! The searches of one block of a larger table.

use spanwood_core::{
    Block, Nearest, Observer, ReachabilityTree, Result, Span, Stage, UniquePoints,
};

use super::with_search;
use crate::mst::rounds;
use crate::simd::{InstructionSet, Scalar};

pub fn cores<T: Scalar>(
    instructions: InstructionSet,
    block: Block<T>,
    min_samples: usize,
    observer: Observer,
) -> Result<Vec<T>> {
    with_search(instructions, block, min_samples, T::from_f64(1.0), |problem, search| {
        let (_, found) = rounds::neighbourhoods(problem, search, observer)?;
        let mut cores = vec![T::ZERO; found.len()];
        problem.points.rows.iter().zip(found).for_each(|(&row, core)| cores[row as usize] = core);
        Ok(cores)
    })
}

pub fn nearest<T: Scalar>(
    instructions: InstructionSet,
    block: Block<T>,
    (coordinates, limits): (&[T], &[T]),
    weight: usize,
    observer: Observer,
) -> Result<Vec<Nearest<T>>> {
    let queries =
        UniquePoints::numbered(coordinates.to_vec(), block.points.stride, vec![0; limits.len()]);
    with_search(instructions, block, weight, T::from_f64(1.0), |_, search| {
        search.nearest(queries, limits, Span::begin(observer, Stage::CoreDistances)?)
    })
}

pub fn tree<T: Scalar>(
    instructions: InstructionSet,
    block: Block<T>,
    cores: &[T],
    gain: T,
    observer: Observer,
) -> Result<ReachabilityTree<T>> {
    with_search(instructions, block, 1, gain, |problem, search| {
        let lists = search.lists(Span::begin(observer, Stage::CoreDistances)?)?;
        let cores = problem.points.rows.iter().map(|&row| cores[row as usize]).collect();
        rounds::solve(problem, search, (Some(lists), cores), observer)
    })
}
