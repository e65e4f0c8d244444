//! Borůvka's rounds among indexed points, remembering enough that few points search again.

use std::hint::select_unpredictable;

use spanwood_core::parallel::*;
use spanwood_core::{
    CoreDistances, Edge, Key, LISTED, MstIndex, NONE, Observer, ReachabilityTree, Real, Result,
    Rounds, Span, Stage, boruvka, by_rows, components_by_spanning_tree, reserve, stop, table,
};

use super::contract::Components;
use crate::GRAIN;
use crate::neighbours::index::{CoresAndLists, CpuIndex};
use crate::neighbours::kdtree::components;
use crate::neighbours::list::NeighbourList;
use crate::neighbours::{BestEdge, KnownEdges, LabelledPoints, Searcher};
use crate::simd::Scalar;

impl<T: Scalar> MstIndex<T> for CpuIndex<T> {
    fn spanning_tree(
        &self,
        cores: CoreDistances<T>,
        gain: T,
        observer: Observer,
    ) -> Result<ReachabilityTree<T>> {
        let (search, rows) = (&*self.searcher(None), &self.points.rows);
        let find_cores = |min_samples, span: Span| self.core_distances_and_lists(min_samples, span);
        spanning_tree(search, rows, cores, &find_cores, gain, observer)
    }

    fn components_within(
        &self,
        radius: T,
        are_core: &[bool],
        observer: Observer,
    ) -> Result<Vec<u32>> {
        let (Some(tree), rows) = (self.kd_tree_search(), &self.points.rows) else {
            return components_by_spanning_tree(self, radius, are_core, observer);
        };
        let span = Span::begin(observer, Stage::SpanningTree)?;
        let are_linked = Vec::from_iter(rows.iter().map(|&row| are_core[row as usize]));
        Ok(by_rows(rows, &components(tree, &are_linked, radius, span)?.roots()))
    }
}

/// [`MstIndex::spanning_tree`], of the points that have these rows and this search.
pub fn spanning_tree<T: Real>(
    search: &dyn Searcher<T>,
    rows: &[u32],
    cores: CoreDistances<T>,
    find_cores: &dyn Fn(usize, Span) -> Result<CoresAndLists<T>>,
    gain: T,
    observer: Observer,
) -> Result<ReachabilityTree<T>> {
    // For each point: its list, its best edge, an edge of the tree, and its component.
    let (count, bytes) = (rows.len(), 128 + 26 * size_of::<T>());
    reserve(count * bytes, format_args!("a search among {count} rows"))?;

    let span = Span::begin(observer, Stage::CoreDistances)?;
    let (cores, lists) = match cores {
        CoreDistances::MinSamples(min_samples) => find_cores(min_samples, span)?,
        CoreDistances::Given(all) => {
            (table(count, |point| all[rows[point] as usize]), Some(search.lists(LISTED, span)?))
        }
    };
    let span = Span::begin(observer, Stage::SpanningTree)?;
    let mut rounds = PointRounds::new(search, cores, lists, gain);
    boruvka(&mut rounds, span)?;
    Ok(ReachabilityTree { cores: rounds.cores, edges: rounds.edges, rows: rows.to_vec() })
}

struct PointRounds<'a, T> {
    search: &'a dyn Searcher<T>,
    cores: Vec<T>,
    gain: T,
    known: KnownEdges<T>,
    components: Components,
    /// Those of the tree so far.
    edges: Vec<Edge<T>>,
}

impl<'a, T: Real> PointRounds<'a, T> {
    /// Every point alone.
    fn new(
        search: &'a dyn Searcher<T>,
        cores: Vec<T>,
        lists: Option<Vec<NeighbourList<T>>>,
        gain: T,
    ) -> Self {
        let count = cores.len();
        let best = table(count, |point| {
            let beyond = lists.as_ref().map_or(T::ZERO, |lists| lists[point].radius());
            let floor =
                if beyond < T::FAR { Key::new(cores[point], beyond, gain) } else { Key::FAR };
            // A point is inside its own component, so the first round will look at its list.
            BestEdge { pick: point as u32, key: Key::FAR, floor }
        });
        let lists = lists.unwrap_or_else(|| vec![NeighbourList::EMPTY; count]);
        let (known, components) = (KnownEdges { lists, best }, Components::new(count));
        Self { search, cores, gain, known, components, edges: Vec::with_capacity(count) }
    }

    /// Replaces each pick that has joined its own component by the best listed outsider.
    fn pick_from_lists(&mut self) {
        let (of, cores, gain) = (&self.components.of, &self.cores, self.gain);
        let points = self.known.best.par_iter_mut().zip(&self.known.lists).enumerate();
        points.with_min_len(GRAIN).for_each(|(point, (best, list))| {
            stop::check_at(point);
            if best.pick == NONE || of[best.pick as usize] != of[point] {
                return;
            }
            // A list ascends by distance or by key, so the first of the least reach is the best.
            // Reaches are compared by their bits, since a choice between floats becomes a branch.
            let key = |other: u32, distance| {
                Key::new(cores[point].larger(cores[other as usize]), distance, gain)
            };
            let (mut least, mut chosen) = (u64::MAX, LISTED);
            for (place, (other, distance)) in list.iter().enumerate() {
                let inside = u64::from(of[other as usize] == of[point]).wrapping_neg();
                let reach = key(other, distance).reach.to_f64().abs().to_bits() | inside;
                chosen = select_unpredictable(reach < least, place, chosen);
                least = least.min(reach);
            }
            (best.pick, best.key) = match list.points.get(chosen) {
                Some(&pick) => (pick, key(pick, list.distances[chosen])),
                None => (NONE, Key::FAR),
            };
        });
    }

    /// Offers a point's pick as its component's cheapest edge.
    #[inline]
    fn offer(&self, point: u32) {
        let (best, own) = (&self.known.best, &self.known.best[point as usize]);
        if own.pick != NONE {
            let before = |winner: u32| own.key < best[winner as usize].key;
            self.components.offer(self.components.of[point as usize], point, before);
        }
    }

    /// The key of each component's cheapest known edge.
    fn bounds(&self) -> Vec<Key<T>> {
        table(self.components.len(), |component| {
            let winner = self.components.winner(component as u32);
            winner.map_or(Key::FAR, |point| self.known.best[point as usize].key)
        })
    }
}

impl<T: Real> Rounds for PointRounds<'_, T> {
    fn components(&self) -> usize {
        self.components.len()
    }

    fn pick(&mut self, span: Span) -> Result<()> {
        let points = (0..self.cores.len() as u32).into_par_iter().with_min_len(GRAIN);
        self.pick_from_lists();
        stop::check();
        points.clone().for_each(|point| self.offer(point));

        let (bounds, components) = (&self.bounds(), &self.components.of);
        // The largest component would be the costliest to search from, and the others will find it.
        let largest = self.components.largest();
        let may_have_cheaper = |&point: &u32| {
            let (component, best) = (components[point as usize], &self.known.best[point as usize]);
            component != largest && best.floor < bounds[component as usize]
        };
        let active: Vec<u32> = points.filter(may_have_cheaper).collect();
        if !active.is_empty() {
            let labelled =
                LabelledPoints { cores: &self.cores, gain: self.gain, components, bounds };
            self.search.outgoing_edges(&labelled, &active, &mut self.known, span)?;
            active.par_iter().with_min_len(GRAIN).for_each(|&point| self.offer(point));
        }
        self.components.abstain(largest);
        Ok(())
    }

    fn contract(&mut self) -> Result<bool> {
        stop::check();
        let best = &self.known.best;
        let kept = self.components.contract(|point| best[point as usize].pick);
        let edges = kept.par_iter().with_min_len(GRAIN).map(|&point| Edge {
            ends: [point, best[point as usize].pick],
            key: best[point as usize].key,
        });
        self.edges.par_extend(edges);
        Ok(!kept.is_empty())
    }
}
