//! The CPU's index.

use std::ops::Range;
use std::sync::Arc;

use spanwood_core::{
    CHAIN, CheapestEdge, CoreDistances, Index, Lazy, ListMemory, Neighbour, NeighbourLists, Norm,
    Queries, Radius, Result, Search, Span, UniquePoints, are_core_by_distances, by_rows, by_tree,
    release, reserve, table,
};

use super::brute::{BruteForce, Partition};
use super::kdtree::{KdTree, KdTreeSearch, MOST_COUNTED};
use super::list::NeighbourList;
use super::{Reachability, Searcher};
use crate::simd::{InstructionSet, Scalar};

pub struct CpuIndex<T> {
    instructions: InstructionSet,
    /// In the order of a tree's leaves, unless they are shared and searched by brute force.
    pub points: Arc<UniquePoints<T>>,
    norm: Norm,
    method: Method<T>,
    reachability: Lazy<Reachability<T>>,
}

enum Method<T> {
    KdTree(KdTree<T>),
    BruteForce(Partition<T>),
}

/// Each point's core distance, and its list if that was found on the way.
pub type CoresAndLists<T> = (Vec<T>, Option<Vec<NeighbourList<T>>>);

impl<T: Scalar> CpuIndex<T> {
    pub fn new(
        instructions: InstructionSet,
        mut points: Arc<UniquePoints<T>>,
        norm: Norm,
        search: Search,
    ) -> Result<Self> {
        // A tree costs little more than brute force even when it prunes nothing.
        let method = match points.stride <= CHAIN && by_tree(search, true) {
            true => Method::KdTree(kd_tree(&mut points)?),
            false => Method::BruteForce(Partition::new(instructions, &mut points, norm)?),
        };
        Ok(Self { instructions, points, norm, method, reachability: Lazy::new() })
    }

    /// A search from the points themselves, or from queries that [`Self::arrange`] has made.
    pub fn searcher<'a>(
        &'a self,
        new_queries: Option<&'a UniquePoints<T>>,
    ) -> Box<dyn Searcher<T> + 'a> {
        let (instructions, points, norm) = (self.instructions, &*self.points, self.norm);
        match &self.method {
            Method::KdTree(nodes) => {
                Box::new(KdTreeSearch { instructions, points, norm, nodes, new_queries })
            }
            Method::BruteForce(partition) => {
                Box::new(BruteForce { instructions, points, norm, partition, new_queries })
            }
        }
    }

    /// A search from the points themselves, if it is by a tree.
    pub fn kd_tree_search(&self) -> Option<KdTreeSearch<'_, T>> {
        let Self { instructions, norm, ref points, method: Method::KdTree(ref nodes), .. } = *self
        else {
            return None;
        };
        Some(KdTreeSearch { instructions, points, norm, nodes, new_queries: None })
    }

    /// The core distances of the points themselves.
    pub fn core_distances_and_lists(
        &self,
        min_samples: usize,
        span: Span,
    ) -> Result<CoresAndLists<T>> {
        self.searcher(None).core_distances_and_lists(&self.points.weights, min_samples, span)
    }

    /// New queries as points of no weight. For a tree they are put in the order of the leaves of
    /// their own, so that those in one packet lie together.
    fn arrange(&self, coordinates: Vec<T>) -> Result<Arc<UniquePoints<T>>> {
        let (stride, count) = (self.points.stride, coordinates.len() / self.points.stride);
        let mut queries = Arc::new(UniquePoints::numbered(coordinates, stride, vec![0; count]));
        if let Method::KdTree(_) = self.method {
            kd_tree(&mut queries)?;
        }
        Ok(queries)
    }

    fn new_queries(&self, queries: Queries<T>) -> Result<Option<Arc<UniquePoints<T>>>> {
        let coordinates = match queries {
            Queries::Own => return Ok(None),
            Queries::Points(coordinates) => coordinates.to_vec(),
            Queries::Rows(reader, unit) => {
                let rows = reader.points.rows();
                let bytes = rows * (self.points.stride * size_of::<T>() + 8);
                reserve(bytes, format_args!("a copy of {rows} queries"))?;
                reader.all_coordinates(unit)
            }
        };
        self.arrange(coordinates).map(Some)
    }

    fn reachability(&self, of_row: &(dyn Fn(u32) -> T + Sync), gain: T) -> Reachability<T> {
        let cores = table(self.points.len(), |point| of_row(self.points.rows[point]));
        let least = |points: Range<usize>| cores[points].iter().copied().fold(T::FAR, T::smaller);
        let least_cores = match &self.method {
            Method::KdTree(nodes) => nodes.summarise(least, T::smaller),
            Method::BruteForce(_) => Vec::new(),
        };
        Reachability { cores, least_cores, gain }
    }
}

impl<T> Drop for CpuIndex<T> {
    /// Wide rows are most of a fit's memory, and a model goes on to make its own copy of them.
    fn drop(&mut self) {
        if let (Method::BruteForce(_), Some(points)) =
            (&self.method, Arc::get_mut(&mut self.points))
        {
            release(std::mem::take(&mut points.coordinates));
        }
    }
}

/// Builds the tree of some points, which it reorders.
fn kd_tree<T: Scalar>(points: &mut Arc<UniquePoints<T>>) -> Result<KdTree<T>> {
    let (count, copies) = (points.len(), Arc::strong_count(points).min(2));
    let bytes = count * (copies * points.stride * size_of::<T>() + 32);
    reserve(bytes, format_args!("a k-d tree of {count} rows"))?;
    Ok(KdTree::new(Arc::make_mut(points)))
}

impl<T: Scalar> Index<T> for CpuIndex<T> {
    fn nearest(
        &self,
        queries: Queries<T>,
        k: usize,
        radius: Radius<T>,
        span: Span,
    ) -> Result<NeighbourLists<T>> {
        let new = self.new_queries(queries)?;
        let count = new.as_ref().unwrap_or(&self.points).len();
        let certain = if k == usize::MAX { 0 } else { k.min(self.points.len()) };
        let bytes = count.saturating_mul(certain * size_of::<Neighbour<T>>() + 96);
        reserve(bytes, format_args!("the neighbours of {count} rows"))?;
        let search = self.searcher(new.as_deref());
        search.nearest(k, radius, &ListMemory::default(), span).map(NeighbourLists::new)
    }

    fn core_distances(
        &self,
        queries: Queries<T>,
        min_samples: usize,
        span: Span,
    ) -> Result<Vec<T>> {
        let Some(new) = self.new_queries(queries)? else {
            let count = self.points.len();
            let bytes = count * (size_of::<NeighbourList<T>>() + 32);
            reserve(bytes, format_args!("a search among {count} rows"))?;
            return Ok(by_rows(
                &self.points.rows,
                &self.core_distances_and_lists(min_samples, span)?.0,
            ));
        };
        Ok(by_rows(&new.rows, &self.searcher(Some(&new)).core_distances(min_samples, span)?))
    }

    fn are_core(&self, radius: T, min_samples: usize, span: Span) -> Result<Vec<bool>> {
        match self.kd_tree_search().filter(|_| min_samples < MOST_COUNTED) {
            Some(tree) => {
                Ok(by_rows(&self.points.rows, &tree.are_core(radius, min_samples, span)?))
            }
            None => are_core_by_distances(self, radius, min_samples, span),
        }
    }

    fn set_core_distances(&mut self, of_row: &(dyn Fn(u32) -> T + Sync), gain: T) -> Result<()> {
        let reachability = self.reachability(of_row, gain);
        self.reachability = Lazy::new();
        self.reachability.get_or_init(|| reachability);
        Ok(())
    }

    fn cheapest_edges(
        &self,
        queries: Vec<T>,
        cores: CoreDistances<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>> {
        let plain = || self.reachability(&|_| T::ZERO, T::from_f64(1.0));
        let (reachability, queries) =
            (self.reachability.get_or_init(plain), self.arrange(queries)?);
        let edges = self.searcher(Some(&queries)).cheapest_edges(reachability, cores, span)?;
        Ok(by_rows(&queries.rows, &edges))
    }
}
