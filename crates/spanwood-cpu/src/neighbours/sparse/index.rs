//! The index of sparse points.

use std::sync::Arc;

use spanwood_core::{
    CheapestEdge, CoreDistances, DisjointSets, Index, ListMemory, MstIndex, Neighbour,
    NeighbourLists, Observer, Queries, Radius, ReachabilityTree, Result, RowQueries, Span,
    SparsePoints, SparseRows, Stage, by_rows, reserve, stride,
};

use super::SparseSearch;
use super::filter::InvertedIndex;
use super::scan::Scanner;
use crate::mst::rounds::spanning_tree;
use crate::neighbours::{Reachability, Searcher};
use crate::simd::{InstructionSet, Scalar};

pub struct SparseIndex<T> {
    instructions: InstructionSet,
    points: Arc<SparsePoints<T>>,
    filter: InvertedIndex<T>,
    reachability: Reachability<T>,
}

impl<T: Scalar> SparseIndex<T> {
    pub fn new(instructions: InstructionSet, points: Arc<SparsePoints<T>>) -> Result<Self> {
        let (filter, cores) =
            (InvertedIndex::new(&points.table)?, vec![T::ZERO; points.rows.len()]);
        let reachability = Reachability { cores, least_cores: Vec::new(), gain: T::from_f64(1.0) };
        Ok(Self { instructions, points, filter, reachability })
    }

    fn searcher<'a>(&'a self, new_queries: Option<&'a SparseRows<T>>) -> SparseSearch<'a, T> {
        let Self { instructions, ref points, ref filter, .. } = *self;
        let scanner = Scanner { instructions, points: &points.table, filter };
        SparseSearch { scanner, points, new_queries }
    }

    fn sparse(&self, coordinates: &[T]) -> SparseRows<T> {
        let width = self.points.table.width;
        SparseRows::from_dense(coordinates, stride(width), width)
    }

    fn new_queries(&self, queries: Queries<T>) -> Result<Option<SparseRows<T>>> {
        Ok(match queries {
            Queries::Own => None,
            Queries::Points(coordinates) => Some(self.sparse(coordinates)),
            Queries::Rows(reader, unit) => {
                let all = Vec::from_iter(0..reader.points.rows() as u32);
                Some(SparseRows::read(reader, &all, unit)?)
            }
        })
    }

    fn lists(
        &self,
        new: Option<&SparseRows<T>>,
        k: usize,
        radius: Radius<T>,
        span: Span,
    ) -> Result<NeighbourLists<T>> {
        let search = self.searcher(new);
        let (count, most) = (search.queries().len(), self.points.rows.len());
        let each = if k == usize::MAX { 0 } else { k.min(most) * size_of::<Neighbour<T>>() };
        reserve(count.saturating_mul(each + 96), format_args!("the neighbours of {count} rows"))?;
        search.nearest(k, radius, &ListMemory::default(), span).map(NeighbourLists::new)
    }
}

impl<T: Scalar> Index<T> for SparseIndex<T> {
    fn nearest(
        &self,
        queries: Queries<T>,
        k: usize,
        radius: Radius<T>,
        span: Span,
    ) -> Result<NeighbourLists<T>> {
        self.lists(self.new_queries(queries)?.as_ref(), k, radius, span)
    }

    fn within_of_rows(
        &self,
        RowQueries { reader, rows, unit }: RowQueries,
        radius: T,
        span: Span,
    ) -> Result<NeighbourLists<T>> {
        let queries = SparseRows::read(reader, rows, unit)?;
        self.lists(Some(&queries), usize::MAX, Radius::Same(radius), span)
    }

    fn core_distances(
        &self,
        queries: Queries<T>,
        min_samples: usize,
        span: Span,
    ) -> Result<Vec<T>> {
        let new = self.new_queries(queries)?;
        let cores = self.searcher(new.as_ref()).core_distances(min_samples, span)?;
        Ok(if new.is_some() { cores } else { by_rows(&self.points.rows, &cores) })
    }

    fn are_core(&self, radius: T, min_samples: usize, span: Span) -> Result<Vec<bool>> {
        let (search, SparsePoints { weights, rows, .. }) = (self.searcher(None), &*self.points);
        let are_core = search.each(&search.every_query(), span, |own, scan| {
            let mut total = 0;
            [own].into_iter().chain(scan.within(radius, |_| true)).any(|point| {
                total += weights[point as usize] as usize;
                total >= min_samples
            })
        })?;
        Ok(by_rows(rows, &are_core))
    }

    fn set_core_distances(&mut self, of_row: &(dyn Fn(u32) -> T + Sync), gain: T) -> Result<()> {
        self.reachability.cores = self.points.rows.iter().copied().map(of_row).collect();
        self.reachability.gain = gain;
        Ok(())
    }

    fn cheapest_edges(
        &self,
        queries: Vec<T>,
        cores: CoreDistances<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>> {
        self.searcher(Some(&self.sparse(&queries))).cheapest_edges(&self.reachability, cores, span)
    }

    fn cheapest_edges_of_rows(
        &self,
        RowQueries { reader, rows, unit }: RowQueries,
        cores: CoreDistances<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>> {
        let queries = SparseRows::read(reader, rows, unit)?;
        self.searcher(Some(&queries)).cheapest_edges(&self.reachability, cores, span)
    }
}

impl<T: Scalar> MstIndex<T> for SparseIndex<T> {
    fn spanning_tree(
        &self,
        cores: CoreDistances<T>,
        gain: T,
        observer: Observer,
    ) -> Result<ReachabilityTree<T>> {
        let (search, SparsePoints { weights, rows, .. }) = (self.searcher(None), &*self.points);
        let find_cores =
            |min_samples, span: Span| search.core_distances_and_lists(weights, min_samples, span);
        spanning_tree(&search, rows, cores, &find_cores, gain, observer)
    }

    /// A pair that is in one component already is not measured, so a large radius costs no more.
    fn components_within(
        &self,
        radius: T,
        are_core: &[bool],
        observer: Observer,
    ) -> Result<Vec<u32>> {
        let (rows, span) = (&self.points.rows, Span::begin(observer, Stage::SpanningTree)?);
        let (is_core, sets) =
            (|point: u32| are_core[rows[point as usize] as usize], DisjointSets::new(rows.len()));
        let cores = Vec::from_iter((0..rows.len() as u32).filter(|&point| is_core(point)));
        self.searcher(None).each(&cores, span, |own, scan| {
            let wanted =
                |other: u32| other < own && is_core(other) && sets.find(other) != sets.find(own);
            scan.within(radius, wanted).for_each(|other| _ = sets.unite_shared(own, other));
        })?;
        Ok(by_rows(rows, &sets.roots()))
    }
}
