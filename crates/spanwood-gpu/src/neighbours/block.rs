//! The searches within one block of a larger table.

use cubecl::prelude::Runtime;
use spanwood_core::{Block, Observer, ReachabilityTree, Result};

use super::reserve;
use crate::Scalar;
use crate::device::Device;
use crate::mst::rounds::PointRounds;
use crate::points::UniquePoints;

fn rounds<'a, R: Runtime, F: Scalar>(
    device: &'a Device<R>,
    block: &Block<F>,
    gain: F,
    observer: Observer,
) -> Result<PointRounds<'a, R, F>> {
    reserve::<R, F>(device, block.points.len(), block.points.stride)?;
    PointRounds::new(
        device,
        UniquePoints::upload(device, &block.points, block.norm)?,
        block.search,
        gain,
        observer,
    )
}

pub fn cores<R: Runtime, F: Scalar>(
    device: &Device<R>,
    block: &Block<F>,
    min_samples: usize,
    observer: Observer,
) -> Result<Vec<F>> {
    let mut rounds = rounds(device, block, F::from_f64(1.0), observer)?;
    rounds.find_cores(min_samples, observer)?;
    let (found, rows) = rounds.cores_and_rows()?;
    let mut cores = vec![F::ZERO; found.len()];
    rows.into_iter().zip(found).for_each(|(row, core)| cores[row as usize] = core);
    Ok(cores)
}

pub fn tree<R: Runtime, F: Scalar>(
    device: &Device<R>,
    block: &Block<F>,
    cores: &[F],
    gain: F,
    observer: Observer,
) -> Result<ReachabilityTree<F>> {
    let mut rounds = rounds(device, block, gain, observer)?;
    rounds.take_cores(cores, observer)?;
    rounds.tree(observer)
}
