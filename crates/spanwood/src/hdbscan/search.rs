//! From points to their spanning tree: the choice of precision, device and search.

use spanwood_core::{
    Backend, CHAIN, Error, Frame, Index, KdTree, Metric, Observer, Points, Problem, Real, Result,
    Sites, Span, Stage,
};
use spanwood_cpu::Cpu;

use super::spanning_tree::SpanningTree;
use crate::device::Gpu;
use crate::{Device, Warning};

/// How neighbours are found. Every method is exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Search {
    /// Whichever is expected to be faster.
    #[default]
    Auto,
    /// A spatial tree, up to 16 columns. Above that, tiles are used.
    Tree,
    /// All pairs, filtered by tiles of a matrix product.
    Tiles,
}

impl Search {
    fn index<T: Real>(self, sites: &mut Sites<T>, on_gpu: bool) -> Index<T> {
        // A tree prunes well once it has split every column a few times. On a CPU it costs little
        // more than tiles even when it prunes nothing, but a GPU multiplies far faster than it walks.
        let tree = sites.stride <= CHAIN
            && match self {
                Self::Auto => !on_gpu || sites.len().ilog2() as usize >= 2 * sites.stride,
                Self::Tree => true,
                Self::Tiles => false,
            };
        match tree {
            true => Index::Tree(KdTree::new(sites)),
            false => Index::Tiles(Frame::new(sites)),
        }
    }
}

/// Whether the CPU would take longer than a GPU takes to start.
fn worth_a_gpu<T: Real>(sites: &Sites<T>) -> bool {
    const START_UP_SECONDS: f64 = 0.5;
    let (count, columns) = (sites.len() as f64, sites.stride as f64);
    let all_pairs = count * count * (columns + 30.0) * 4e-11;
    let thread_seconds = match sites.stride {
        ..=CHAIN => all_pairs.min(count * 6e-7 * 1.5f64.powf(columns)),
        _ => all_pairs,
    };
    thread_seconds > START_UP_SECONDS * rayon::current_num_threads() as f64
}

/// The settings that the spanning tree depends on, and those that say how to find it.
pub(super) struct TreeSettings {
    pub min_samples: usize,
    pub metric: Metric,
    pub alpha: f64,
    pub search: Search,
    pub device: Device,
}

/// A tree, the device that found it, and what to tell the user.
type Found = (SpanningTree, Device, Vec<Warning>);

impl TreeSettings {
    /// The tree in the input's precision, or in f64 if f32 cannot square both its largest and its
    /// smallest difference, as when a placeholder like 3e38 sits among ordinary values.
    pub fn spanning_tree(&self, points: Points, observer: Observer) -> Result<Found> {
        if points.is_single_precision() {
            match self.in_precision::<f32>(points, observer) {
                Err(Error::HugeValue { .. }) => {}
                Ok((.., warnings)) if warnings.contains(&Warning::Underflow) => {}
                result => return result,
            }
        }
        self.in_precision::<f64>(points, observer)
    }

    fn in_precision<T: Real>(&self, points: Points, observer: Observer) -> Result<Found>
    where
        Cpu: Backend<T>,
        Gpu: Backend<T>,
    {
        Span::begin(observer, Stage::Preparing)?;
        let gain = self.metric.gain(self.alpha);
        let (mut sites, roster) = Sites::<T>::new(points, self.metric, gain)?;
        let rows = sites.len() + roster.repeats.len();
        if rows < self.min_samples {
            return Err(Error::too_few_rows(self.min_samples, rows, points.rows() - rows));
        }
        if let Some(row) = sites.dwarfing_row() {
            return Err(Error::huge_value(row));
        }

        Span::begin(observer, Stage::Indexing)?;
        let gpu = self.device.open(worth_a_gpu(&sites)).transpose();
        let mut problem = Problem {
            index: self.search.index(&mut sites, matches!(gpu, Some(Ok(_)))),
            sites,
            min_samples: self.min_samples,
            gain: T::from_f64(gain),
        };
        let attempt = gpu.map(|opened| {
            let (device, gpu) = opened?;
            Ok((gpu.reachability_tree(&problem, observer)?, device))
        });
        let mut warnings = Vec::new();
        let (tree, device) = match attempt {
            Some(Ok(found)) => found,
            Some(Err(error)) if error == Error::Cancelled || self.device != Device::Auto => {
                return Err(error);
            }
            failure => {
                if let Some(Err(error)) = failure {
                    warnings.push(Warning::FellBackToCpu(error));
                    problem.index = self.search.index(&mut problem.sites, false);
                }
                (Cpu::default().reachability_tree(&problem, observer)?, Device::Cpu)
            }
        };

        // The sites are distinct, so a distance near the bottom of the range has lost its digits.
        let least = T::TINY * T::from_f64(1024.0 / gain.min(1.0));
        if tree.edges.iter().any(|edge| edge.key.distance < least) {
            warnings.push(Warning::Underflow);
        }
        let rows = std::mem::take(&mut problem.sites.rows);
        drop(problem);
        Ok((SpanningTree::new(tree, rows, roster), device, warnings))
    }
}
