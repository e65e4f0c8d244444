//! The fitted sites at one scale and precision, and the indexes that have been made of them.

use std::sync::Arc;

use rayon::prelude::*;
use spanwood_core::{
    Backend, CHAIN, Cores, Error, GroupIndex, Groups, Index, Key, Link, NONE, Real, References,
    Result, Searches, Sites, Unit, reserve,
};

use super::space::{Queries, Space};
use super::venue::{Errand, Kept};
use crate::device::Seconds;
use crate::hdbscan::place::Anchor;
use crate::hdbscan::seconds;
use crate::hdbscan::spanning_tree::GRAIN;

/// What one CPU thread takes for a column of a pair, when every pair is measured.
const SECONDS_A_VALUE: f64 = 1e-10;

pub struct Scale<T> {
    pub references: References<T>,
    /// The unit of the references.
    pub unit: Unit,
    /// The unit of the tree.
    fitted: Unit,
    min_samples: usize,
    all: Kept<dyn Index<T>>,
    members: Kept<dyn Index<T>>,
    exemplars: Kept<dyn GroupIndex<T>>,
}

impl<T: Real> Scale<T> {
    pub fn new(references: References<T>, unit: Unit, fitted: Unit, min_samples: usize) -> Self {
        let (all, members, exemplars) = Default::default();
        Self { references, unit, fitted, min_samples, all, members, exemplars }
    }

    /// The same sites in f64, multiplied by `2^-shift`.
    pub fn shrunk(&self, shift: i32) -> Scale<f64> {
        let References { ref sites, ref cores, norm, gain, search } = self.references;
        let unit = Unit::new(self.unit.metric(), self.unit.exponent() - shift);
        let moved = sites.coordinates.iter().map(|v| self.unit.coordinate_in(unit, v.to_f64()));
        let (weights, rows) = (sites.weights.clone(), sites.rows.clone());
        let sites =
            Arc::new(Sites { coordinates: moved.collect(), stride: sites.stride, weights, rows });
        let cores = cores.iter().map(|core| self.unit.squared_in(unit, core.to_f64())).collect();
        let references = References { sites, cores, norm, gain: gain.to_f64(), search };
        Scale::new(references, unit, self.fitted, self.min_samples)
    }

    /// A link in the tree's unit, and its core distance in the caller's.
    pub fn anchor(&self, link: Link<T>) -> (Anchor, f64) {
        let Self { unit, fitted, .. } = *self;
        let [reach, distance] =
            [link.key.reach, link.key.distance].map(|half| unit.squared_in(fitted, half.to_f64()));
        let density = unit.density(link.key.reach.to_f64()) * unit.density_factor(fitted);
        let anchor = Anchor { row: link.row, key: Key { reach, distance }, density };
        (anchor, unit.distance(link.core.to_f64()))
    }

    /// A link takes the CPU a site's share of a fit. A GPU uploads and indexes the sites each time.
    fn seconds_a_link(&self) -> Seconds {
        let (count, stride) = (self.references.sites.len(), self.references.sites.stride);
        let overhead = (count * (stride * size_of::<T>() + 100)) as f64 * 1e-10;
        Seconds { cpu: seconds(count, stride) / count as f64, overhead }
    }

    fn coordinates(&self, queries: Queries, rows: &[u32]) -> Result<Vec<T>> {
        // A tree's search sorts them in a second copy.
        let (count, stride) = (rows.len(), self.references.sites.stride);
        let bytes = count * ((stride + stride.min(CHAIN)) * size_of::<T>() + 96);
        reserve(bytes, format_args!("a search from {count} rows"))?;
        Ok(queries.reader(self.unit.metric()).coordinates(rows, self.unit))
    }

    /// The sites that are in a cluster, with distance alone for a key.
    fn members(&self, labels: &[i32]) -> Result<References<T>> {
        let sites = &self.references.sites;
        let bytes = size_of_val(&sites.coordinates[..]) + 24 * sites.len();
        reserve(bytes, format_args!("a copy of the rows in clusters"))?;
        let members = (0..).zip(&sites.rows).filter(|&(_, &row)| labels[row as usize] >= 0);
        let sites = Arc::new(sites.take(&members.map(|(site, _)| site).collect::<Vec<_>>()));
        if sites.is_empty() {
            return Err(not_fitted());
        }
        let (cores, gain) = (vec![T::ZERO; sites.len()], T::from_f64(1.0));
        Ok(References { sites, cores, gain, ..self.references })
    }

    /// The sites of each cluster's exemplars.
    fn groups(&self, exemplars: &[Vec<usize>]) -> Groups<T> {
        let References { ref sites, norm, .. } = self.references;
        let bound = sites.rows.iter().max().map_or(0, |&row| row as usize + 1);
        let mut site_of = vec![NONE; bound];
        (0..).zip(&sites.rows).for_each(|(site, &row)| site_of[row as usize] = site);
        let (mut chosen, mut ends) = (Vec::new(), Vec::new());
        for rows in exemplars {
            chosen.extend(rows.iter().filter_map(|&row| site_of.get(row)).filter(|&&s| s != NONE));
            ends.push(chosen.len() as u32);
        }
        Groups { coordinates: sites.take(&chosen).coordinates, stride: sites.stride, ends, norm }
    }
}

pub fn not_fitted() -> Error {
    Error::shape("the points are not those that were fitted, in their order".to_owned())
}

impl<T: Real> Space for Scale<T>
where
    dyn Backend: Searches<T>,
{
    fn anchors(
        &self,
        queries: Queries,
        rows: &[u32],
        errand: Errand,
    ) -> Result<Vec<(Anchor, f64)>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let cores = Cores::Holding(self.min_samples);
        let links = errand.search(
            self.seconds_a_link(),
            &self.all,
            |backend| Searches::<T>::index(backend, self.references.clone()),
            |index| index.links(self.coordinates(queries, rows)?, cores, errand.span),
        )?;
        Ok(links.into_par_iter().with_min_len(GRAIN).map(|link| self.anchor(link)).collect())
    }

    fn nearest_members(
        &self,
        queries: Queries,
        rows: &[u32],
        labels: &[i32],
        errand: Errand,
    ) -> Result<Vec<(i32, f64)>> {
        let cores = vec![T::ZERO; rows.len()];
        let links = errand.search(
            self.seconds_a_link(),
            &self.members,
            |backend| Searches::<T>::index(backend, self.members(labels)?),
            |index| {
                index.links(self.coordinates(queries, rows)?, Cores::Given(&cores), errand.span)
            },
        )?;
        let member = |link: &Link<T>| {
            (labels[link.row as usize], self.unit.distance(link.key.distance.to_f64()))
        };
        Ok(links.iter().map(member).collect())
    }

    fn closeness(
        &self,
        queries: Queries,
        rows: &[u32],
        exemplars: &[Vec<usize>],
        errand: Errand,
    ) -> Result<Vec<f64>> {
        let values = exemplars.iter().map(Vec::len).sum::<usize>() * self.references.sites.stride;
        let distances = errand.search(
            Seconds::from(values as f64 * SECONDS_A_VALUE),
            &self.exemplars,
            |backend| Searches::<T>::groups(backend, self.groups(exemplars)),
            |groups| groups.distances(&self.coordinates(queries, rows)?),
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
