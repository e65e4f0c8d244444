//! The fitted points at one scale and precision, and the indexes that have been made of them.

use spanwood_core::parallel::*;
use spanwood_core::{
    Backend, CheapestEdge, CoreDistances, Error, GroupIndex, Index, Key, NONE, Norm, Result,
    RowQueries, Search, Unit,
};
use spanwood_cpu::Cpu;

use super::devices::SearchContext;
use super::points::FittedPoints;
use super::space::{Queries, Space};
use crate::Device;
use crate::device::Seconds;
use crate::mst::spanning_tree::{Anchor, GRAIN, inverse};
use crate::neighbours::cache::IndexCache;
use crate::neighbours::seconds;
use crate::precision::Precision;

/// What one CPU thread takes for a column of a pair, when every pair is measured.
const SECONDS_A_VALUE: f64 = 1e-10;

/// The fitted points, and what an index of them needs.
pub struct References<T> {
    pub points: FittedPoints<T>,
    /// Each point's squared core distance.
    pub cores: Vec<T>,
    pub norm: Norm,
    pub gain: T,
    pub search: Search,
}

pub struct Scale<T> {
    pub references: References<T>,
    /// The unit of the references.
    pub unit: Unit,
    /// The unit of the tree.
    fitted: Unit,
    min_samples: usize,
    all: IndexCache<Box<dyn Index<T>>>,
    members: IndexCache<Box<dyn Index<T>>>,
    exemplars: IndexCache<Box<dyn GroupIndex<T>>>,
}

impl<T: Precision> Scale<T> {
    pub fn new(references: References<T>, unit: Unit, fitted: Unit, min_samples: usize) -> Self {
        let (all, members, exemplars) = Default::default();
        Self { references, unit, fitted, min_samples, all, members, exemplars }
    }

    /// The same points in f64, multiplied by `2^-shift`.
    pub fn shrunk(&self, shift: i32) -> Scale<f64> {
        let References { ref points, ref cores, norm, gain, search } = self.references;
        let unit = Unit::new(self.unit.metric(), self.unit.exponent() - shift);
        let points = points.mapped(|value| self.unit.coordinate_in(unit, value));
        let cores = cores.iter().map(|core| self.unit.squared_in(unit, core.to_f64())).collect();
        let references = References { points, cores, norm, gain: gain.to_f64(), search };
        Scale::new(references, unit, self.fitted, self.min_samples)
    }

    /// An edge in the tree's unit, and its core distance in the caller's.
    pub fn anchor(&self, edge: CheapestEdge<T>) -> (Anchor, f64) {
        let Self { unit, fitted, .. } = *self;
        let [reach, distance] =
            [edge.key.reach, edge.key.distance].map(|half| unit.squared_in(fitted, half.to_f64()));
        let density = unit.density(edge.key.reach.to_f64()) * unit.density_factor(fitted);
        let anchor = Anchor { row: edge.row, key: Key { reach, distance }, density };
        (anchor, unit.distance(edge.core.to_f64()))
    }

    /// An edge takes the CPU a point's share of a fit. A GPU must first upload and index the points.
    fn seconds_an_edge(&self) -> Seconds {
        let (count, stride) = (self.references.points.rows().len(), self.values_a_point());
        let overhead = (count * (stride * size_of::<T>() + 100)) as f64 * 1e-10;
        Seconds { cpu: seconds(count, stride) / count as f64, overhead }
    }

    fn values_a_point(&self) -> usize {
        self.references.points.values().len() / self.references.points.rows().len()
    }

    fn queries<'a>(&self, queries: Queries<'a>, rows: &'a [u32]) -> RowQueries<'a> {
        RowQueries { reader: queries.reader(self.unit.metric()), rows, unit: self.unit }
    }

    /// [`SearchContext::search`], which for sparse points is always on the CPU.
    fn search<I, V>(
        &self,
        context: SearchContext,
        seconds: Seconds,
        cache: &IndexCache<I>,
        build: impl Fn(&(dyn Backend + 'static)) -> Result<I>,
        search: impl Fn(&I) -> Result<V>,
    ) -> Result<V> {
        match self.references.points {
            FittedPoints::Dense(_) => context.search(seconds, cache, build, search),
            FittedPoints::Sparse(_) => search(cache.get(Device::Cpu, &|| build(&Cpu::default()))?),
        }
    }

    /// An index of all the points, with their core distances.
    fn index_all(&self, backend: &dyn Backend) -> Result<Box<dyn Index<T>>> {
        let References { ref points, ref cores, norm, gain, search } = self.references;
        let (mut index, point_of) = (points.index(backend, norm, search)?, self.point_of());
        index.set_core_distances(&|row| cores[point_of[row as usize] as usize], gain)?;
        Ok(index)
    }

    /// The point whose first row each row is, or [`NONE`].
    fn point_of(&self) -> Vec<u32> {
        let rows = self.references.points.rows();
        inverse(rows, rows.iter().max().map_or(0, |&row| row as usize + 1))
    }

    /// An index of the points that are in a cluster, with no core distances.
    fn index_members(&self, backend: &dyn Backend, labels: &[i32]) -> Result<Box<dyn Index<T>>> {
        let References { ref points, norm, search, .. } = self.references;
        let members = (0..).zip(points.rows()).filter(|&(_, &row)| labels[row as usize] >= 0);
        let members = Vec::from_iter(members.map(|(point, _)| point));
        if members.is_empty() {
            return Err(not_fitted());
        }
        points.take(&members)?.index(backend, norm, search)
    }

    /// An index of each cluster's exemplars.
    fn index_exemplars(
        &self,
        backend: &dyn Backend,
        exemplars: &[Vec<usize>],
    ) -> Result<Box<dyn GroupIndex<T>>> {
        let References { ref points, norm, .. } = self.references;
        let point_of = self.point_of();
        let (mut chosen, mut ends) = (Vec::new(), Vec::new());
        for rows in exemplars {
            chosen.extend(rows.iter().filter_map(|&row| point_of.get(row)).filter(|&&s| s != NONE));
            ends.push(chosen.len() as u32);
        }
        points.index_groups(backend, norm, (chosen, ends))
    }
}

pub fn not_fitted() -> Error {
    Error::shape("the points are not those that were fitted, in their order".to_owned())
}

impl<T: Precision> Space for Scale<T> {
    fn anchors(
        &self,
        queries: Queries,
        rows: &[u32],
        context: SearchContext,
    ) -> Result<Vec<(Anchor, f64)>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let cores = CoreDistances::MinSamples(self.min_samples);
        let edges = self.search(
            context,
            self.seconds_an_edge(),
            &self.all,
            |backend| self.index_all(backend),
            |index| index.cheapest_edges_of_rows(self.queries(queries, rows), cores, context.span),
        )?;
        Ok(edges.into_par_iter().with_min_len(GRAIN).map(|edge| self.anchor(edge)).collect())
    }

    fn nearest_members(
        &self,
        queries: Queries,
        rows: &[u32],
        labels: &[i32],
        context: SearchContext,
    ) -> Result<Vec<(i32, f64)>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let cores = vec![T::ZERO; rows.len()];
        let edges = self.search(
            context,
            self.seconds_an_edge(),
            &self.members,
            |backend| self.index_members(backend, labels),
            |index| {
                index.cheapest_edges_of_rows(
                    self.queries(queries, rows),
                    CoreDistances::Given(&cores),
                    context.span,
                )
            },
        )?;
        let member = |edge: &CheapestEdge<T>| {
            (labels[edge.row as usize], self.unit.distance(edge.key.distance.to_f64()))
        };
        Ok(edges.iter().map(member).collect())
    }

    fn closeness(
        &self,
        queries: Queries,
        rows: &[u32],
        exemplars: &[Vec<usize>],
        context: SearchContext,
    ) -> Result<Vec<f64>> {
        let values = exemplars.iter().map(Vec::len).sum::<usize>() * self.values_a_point();
        let distances = self.search(
            context,
            Seconds::from(values as f64 * SECONDS_A_VALUE),
            &self.exemplars,
            |backend| self.index_exemplars(backend, exemplars),
            |groups| groups.distances_of_rows(self.queries(queries, rows)),
        )?;
        let (unit, factor) = (self.unit, self.unit.density_factor(self.fitted));
        let mut densities = vec![0.0; distances.len()];
        (densities.par_chunks_mut(GRAIN).zip(distances.par_chunks(GRAIN))).for_each(
            |(out, some)| {
                out.iter_mut()
                    .zip(some)
                    .for_each(|(out, d)| *out = unit.density(d.to_f64()) * factor);
            },
        );
        Ok(densities)
    }
}
