//! The backend on threads and SIMD. It runs on the rayon pool that calls it.
//!
//! This crate is internal and changes without notice: use [`spanwood`](https://docs.rs/spanwood).

mod distance;
mod flags;
mod kmeans;
mod map;
mod mst;
mod neighbours;
mod packet;
mod pair_sums;
mod simd;
mod superpixels;

use std::sync::Arc;

use kmeans::sparse::SparseLloydSteps;
pub use mst::densest::PointsByCore;
use mst::{cycles, forest};
use neighbours::cells::CpuCells;
use neighbours::groups::CpuGroups;
use neighbours::index::CpuIndex;
use neighbours::sparse::groups::SparseGroups;
use neighbours::sparse::index::SparseIndex;
pub use simd::InstructionSet;
use spanwood_core::map::ForceLayout;
use spanwood_core::superpixels::{Merged, Scene, Spare};
use spanwood_core::{
    Array, Backend, CellSearch, Cycles, Distances, EdgeList, Embedding, Fit, Forest, GroupIndex,
    Groups, Lloyd, MstIndex, Norm, Observer, PairSums, Prepared, Reader, Result, RowMap,
    ScaledRows, Search, Source, Span, SparsePoints, SparseRows, Stage, Survey, Task, UniquePoints,
    prepare_on_host,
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

/// What only the CPU does, with rows that [stay sparse](Reader::stays_sparse).
pub trait SparseBackend<T> {
    /// [`Distances::index`], by Euclidean distance.
    fn index_sparse(&self, points: Arc<SparsePoints<T>>) -> Result<Box<dyn MstIndex<T>>>;

    /// [`Distances::index_groups`], of the groups that end before these points.
    fn index_sparse_groups(
        &self,
        points: SparseRows<T>,
        ends: Vec<u32>,
    ) -> Result<Box<dyn GroupIndex<T>>>;

    /// Every row's distance to each of a task's given centres, in the caller's units.
    fn distances_to_centres(&self, task: &Task, span: Span) -> Result<Vec<f64>>;
}

// One implementation for each precision, so that the kernels are compiled in this crate alone.
macro_rules! distances {
    ($($real:ty),*) => {$(
        impl Distances<$real> for Cpu {
            fn index_rows(
                &self,
                source: &Source,
                search: Search,
                observer: Observer,
            ) -> Result<(Box<dyn MstIndex<$real>>, RowMap)> {
                Span::begin(observer, Stage::Preparing)?;
                if source.reader.stays_sparse() {
                    let (points, row_map) = SparsePoints::searchable(source)?;
                    Span::begin(observer, Stage::Indexing)?;
                    return Ok((self.index_sparse(Arc::new(points))?, row_map));
                }
                let (points, row_map) = UniquePoints::searchable(source)?;
                Span::begin(observer, Stage::Indexing)?;
                Ok((self.index(Arc::new(points), source.reader.metric.norm(), search)?, row_map))
            }

            fn index(
                &self,
                points: Arc<UniquePoints<$real>>,
                norm: Norm,
                search: Search,
            ) -> Result<Box<dyn MstIndex<$real>>> {
                Ok(Box::new(CpuIndex::new(self.0, points, norm, search)?))
            }

            fn prepare(&self, source: &Source) -> Result<Prepared<$real>> {
                prepare_on_host(*self, source)
            }

            fn cell_search(
                &self,
                points: Arc<UniquePoints<$real>>,
                norm: Norm,
            ) -> Result<Box<dyn CellSearch<$real>>> {
                Ok(Box::new(CpuCells { instructions: self.0, points, norm }))
            }

            fn index_groups(&self, groups: Groups<$real>) -> Result<Box<dyn GroupIndex<$real>>> {
                Ok(Box::new(CpuGroups(self.0, groups)))
            }

            fn survey(&self, rows: Reader) -> Result<Survey> {
                Ok(rows.survey::<$real>())
            }

            fn kmeans(&self, task: &Task, observer: Observer) -> Result<Fit<$real>> {
                if (Reader { points: task.points, metric: task.metric }).stays_sparse() {
                    let mut steps = SparseLloydSteps::new(self.0, task)?;
                    let layout = steps.layout();
                    return spanwood_core::kmeans(&mut steps, layout, task, observer);
                }
                let table = ScaledRows::new(task)?;
                let mut steps = kmeans::LloydSteps::new(self.0, &table, task.plan.max_iter > 0);
                spanwood_core::kmeans(&mut steps, table.layout, task, observer)
            }
        }

        impl SparseBackend<$real> for Cpu {
            fn index_sparse(
                &self,
                points: Arc<SparsePoints<$real>>,
            ) -> Result<Box<dyn MstIndex<$real>>> {
                Ok(Box::new(SparseIndex::new(self.0, points)?))
            }

            fn index_sparse_groups(
                &self,
                points: SparseRows<$real>,
                ends: Vec<u32>,
            ) -> Result<Box<dyn GroupIndex<$real>>> {
                Ok(Box::new(SparseGroups::new(self.0, points, ends)?))
            }

            fn distances_to_centres(&self, task: &Task, span: Span) -> Result<Vec<f64>> {
                let mut steps = SparseLloydSteps::<$real>::new(self.0, task)?;
                steps.restart(steps.layout().adopt(task.plan.given()))?;
                steps.all_distances(span)
            }
        }
    )*};
}
distances!(f32, f64);

impl Backend for Cpu {
    fn spanning_forest(&self, graph: &EdgeList, observer: Observer) -> Result<Forest> {
        forest::solve(graph, observer)
    }

    fn cycles(&self, successor: &Array, observer: Observer) -> Result<Cycles> {
        cycles::solve(successor, observer)
    }

    fn pair_sums(&self, task: &PairSums, span: Span) -> Result<Vec<f64>> {
        pair_sums::pair_sums(self.0, task, span)
    }

    fn lay_out(&self, layout: &ForceLayout, span: Span) -> Result<Vec<f32>> {
        map::lay_out(self.0, layout, span)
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
