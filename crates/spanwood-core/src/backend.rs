//! What a backend is given, and what it gives back.

use std::sync::Arc;

use crate::map::ForceLayout;
use crate::superpixels::{Merged, Scene, Spare};
use crate::{
    Array, CellSearch, Cycles, EdgeList, Fit, Forest, GroupIndex, Groups, MstIndex, Norm, Observer,
    PairSums, Prepared, Reader, Real, Result, RowMap, Search, Source, Span, Survey, Task,
    UniquePoints,
};

/// The part of a backend that computes distances, in one precision.
pub trait Distances<T: Real> {
    /// Turns rows into unique points, and indexes those.
    fn index_rows(
        &self,
        source: &Source,
        search: Search,
        observer: Observer,
    ) -> Result<(Box<dyn MstIndex<T>>, RowMap)>;

    /// Turns rows into unique points, and keeps those as they are.
    fn prepare(&self, source: &Source) -> Result<Prepared<T>>;

    /// Indexes points that the host has prepared. There is at least one, and they are in
    /// pseudo-random order.
    fn index(
        &self,
        points: Arc<UniquePoints<T>>,
        norm: Norm,
        search: Search,
    ) -> Result<Box<dyn MstIndex<T>>>;

    /// Takes points that the host has prepared, to search within cells of them.
    fn cell_search(
        &self,
        points: Arc<UniquePoints<T>>,
        norm: Norm,
    ) -> Result<Box<dyn CellSearch<T>>>;

    /// Takes groups of points, to measure the distance to each of them.
    fn index_groups(&self, groups: Groups<T>) -> Result<Box<dyn GroupIndex<T>>>;

    /// [`Reader::survey`], wherever the rows are.
    fn survey(&self, rows: Reader) -> Result<Survey>;

    /// Runs k-means, and returns its best start.
    fn kmeans(&self, task: &Task, observer: Observer) -> Result<Fit<T>>;
}

/// A place to compute. Its input is on the host or on its own GPU, and a graph's result stays on
/// the GPU if any of the input was there.
pub trait Backend: Distances<f32> + Distances<f64> {
    /// Finds the spanning forest that a stable Kruskal's would.
    fn spanning_forest(&self, graph: &EdgeList, observer: Observer) -> Result<Forest>;

    /// Finds the components and cycles of a directed 1-out graph.
    fn cycles(&self, successor: &Array, observer: Observer) -> Result<Cycles>;

    /// Takes the sums. A GPU is unavailable for those that only the CPU has.
    fn pair_sums(&self, task: &PairSums, span: Span) -> Result<Vec<f64>>;

    /// Takes the steps of a layout, and returns the last positions.
    fn lay_out(&self, layout: &ForceLayout, span: Span) -> Result<Vec<f32>>;

    /// Merges an image's regions: see [`Merged::new`].
    fn superpixels(
        &self,
        scene: &Scene,
        cut: Option<usize>,
        spare: &mut Spare,
        observer: Observer,
    ) -> Result<Merged>;
}
