//! The clusters' sizes and stabilities, from their rows in any order.

use spanwood_core::parallel::*;
use spanwood_core::{Grids, NONE, Result, Tally, stop};

use super::CondensedTree;
use crate::mst::spanning_tree::{GRAIN, SpanningTree};

impl CondensedTree {
    /// Gives the clusters their rows.
    pub(super) fn sum_stabilities(&mut self, tree: &SpanningTree) -> Result<()> {
        let (unit, nodes) = (self.unit, self.exits.len());
        let weight = |node: usize| tree.weights.as_ref().map_or(1, |w| w[tree.rows[node] as usize]);
        let grids = Grids::new(match tree.weights {
            None => nodes as u64,
            Some(_) => {
                (0..nodes).into_par_iter().with_min_len(GRAIN).map(|n| u64::from(weight(n))).sum()
            }
        });
        let tallies = self.tallies(|all| {
            // A thread's tallies are far fewer than its rows.
            let share = nodes.div_ceil(rayon::current_num_threads()).max(2 * all.len()).max(GRAIN);
            let shares = self.exits.par_chunks(share).enumerate().map(|(at, exits)| {
                let mut tallies = all.clone();
                for (node, exit) in (at * share..).zip(exits) {
                    stop::check_at(node);
                    tallies[exit.cluster as usize].add(
                        weight(node),
                        unit.density(exit.reach),
                        grids,
                    );
                }
                tallies
            });
            let sum = shares.reduce_with(|mut sum, more| {
                sum.iter_mut().zip(&more).for_each(|(sum, more)| sum.join(more));
                sum
            });
            Ok(sum.unwrap_or(all))
        })?;
        self.set_stabilities(tallies);
        Ok(())
    }

    /// Each cluster's tally. `add_rows` adds every row to that of the cluster that it leaves.
    pub fn tallies(
        &self,
        add_rows: impl Fn(Vec<Tally>) -> Result<Vec<Tally>>,
    ) -> Result<Vec<Tally>> {
        let unit = self.unit;
        let deaths =
            Vec::from_iter(self.clusters.iter().map(|cluster| unit.density(cluster.death)));
        // The highest finite density at which a row leaves stands in for an infinite one.
        let mut highest = 0.0;
        if !deaths.iter().all(|death| death.is_finite()) {
            let tallies = add_rows(vec![Tally::default(); deaths.len()])?;
            highest = tallies.iter().map(|tally| tally.peak).fold(0.0, f64::max);
        }
        let tallies = self.clusters.iter().zip(deaths).map(|(cluster, death)| {
            let birth = if cluster.parent == NONE { 0.0 } else { unit.density(cluster.birth) };
            let (end, peak) = if death.is_finite() { (death, death) } else { (highest, 0.0) };
            Tally { birth, span: (end - birth).max(0.0), peak, ..Tally::default() }
        });
        add_rows(tallies.collect())
    }

    pub fn set_stabilities(&mut self, tallies: Vec<Tally>) {
        for (id, tally) in tallies.into_iter().enumerate() {
            // So far it has its children's rows, which stay until it dies.
            let cluster = &mut self.clusters[id];
            let (staying, infinite) = match self.unit.density(cluster.death).is_finite() {
                true => (cluster.size, 0),
                false => (0, cluster.size + tally.identical),
            };
            cluster.mass = (f64::from(staying) + tally.lives[0] + tally.lives[1]) * tally.span;
            cluster.infinite = (if tally.birth.is_finite() { infinite } else { 0 }, tally.birth);
            (cluster.peak, cluster.identical) = (tally.peak, tally.identical);
            cluster.size += tally.rows;
            let (parent, size) = (cluster.parent, cluster.size);
            if parent != NONE {
                self.clusters[parent as usize].size += size;
            }
        }
    }
}
