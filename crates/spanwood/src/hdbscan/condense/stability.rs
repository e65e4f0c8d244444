//! The clusters' sizes and stabilities, from their rows in any order.

use rayon::prelude::*;
use spanwood_core::{NONE, stop};

use super::CondensedTree;
use crate::mst::spanning_tree::{GRAIN, SpanningTree};

/// What some rows give the cluster that they leave.
#[derive(Clone, Copy)]
struct Tally {
    /// The density of its birth, and how far above that a finite one can be.
    birth: f64,
    span: f64,
    /// The rows' lives as shares of that span, in a coarse and a fine part.
    lives: [f64; 2],
    peak: f64,
    rows: u32,
    /// Those of them that are infinitely dense.
    identical: u32,
}

/// Splits a share from 0 to 1 into two parts, on grids so coarse that the sum of either over all
/// the rows is exact in f64. So neither their order nor their grouping into weights can change it.
/// Of a million rows, each keeps 64 bits.
#[derive(Clone, Copy)]
struct Grids([f64; 2]);

impl Grids {
    fn new(rows: u64) -> Self {
        let room = rows.next_power_of_two() as f64 * 2.0;
        Self([1.5 * room, 1.5 * room * room * f64::EPSILON])
    }

    #[inline(always)]
    fn split(self, share: f64) -> [f64; 2] {
        let coarse = (share + self.0[0]) - self.0[0];
        [coarse, (share - coarse + self.0[1]) - self.0[1]]
    }
}

impl CondensedTree {
    /// Gives the clusters their rows.
    pub(super) fn sum_stabilities(&mut self, tree: &SpanningTree) {
        let (unit, nodes) = (self.unit, self.exits.len());
        let weight = |node: usize| tree.weights.as_ref().map_or(1, |w| w[tree.rows[node] as usize]);
        let grids = Grids::new(match tree.weights {
            None => nodes as u64,
            Some(_) => {
                (0..nodes).into_par_iter().with_min_len(GRAIN).map(|n| u64::from(weight(n))).sum()
            }
        });
        let highest = std::cell::LazyCell::new(|| self.highest_density());
        let empty = self.clusters.iter().map(|cluster| {
            let birth = if cluster.parent == NONE { 0.0 } else { unit.density(cluster.birth) };
            let death = Some(unit.density(cluster.death)).filter(|death| death.is_finite());
            let span = (death.unwrap_or_else(|| *highest) - birth).max(0.0);
            Tally {
                birth,
                span,
                lives: [0.0; 2],
                peak: death.unwrap_or(0.0),
                rows: 0,
                identical: 0,
            }
        });
        let empty: Vec<Tally> = empty.collect();
        stop::check();

        // A thread's tallies are far fewer than its rows.
        let share = nodes.div_ceil(rayon::current_num_threads()).max(2 * empty.len()).max(GRAIN);
        let tallies = self.exits.par_chunks(share).enumerate().map(|(at, exits)| {
            let mut tallies = empty.clone();
            for (node, exit) in (at * share..).zip(exits) {
                stop::check_at(node);
                tallies[exit.cluster as usize].add(weight(node), unit.density(exit.reach), grids);
            }
            tallies
        });
        let tallies = tallies.reduce_with(|mut all, more| {
            all.iter_mut().zip(&more).for_each(|(all, more)| all.join(more));
            all
        });

        for (id, tally) in tallies.unwrap_or(empty).into_iter().enumerate() {
            // So far it has its children's rows, which stay until it dies.
            let cluster = &mut self.clusters[id];
            let (staying, infinite) = match unit.density(cluster.death).is_finite() {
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

    /// The highest finite density at which a row leaves.
    fn highest_density(&self) -> f64 {
        let exits = self.exits.par_iter().with_min_len(GRAIN);
        let densities = exits.map(|exit| self.unit.density(exit.reach));
        densities.filter(|density| density.is_finite()).reduce(|| 0.0, f64::max)
    }
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, rows: u32, density: f64, grids: Grids) {
        self.rows += rows;
        if density.is_finite() {
            let life = density - self.birth;
            let life = grids.split(if self.span > 0.0 { life / self.span } else { 0.0 });
            self.lives = [0, 1].map(|part| self.lives[part] + f64::from(rows) * life[part]);
            if density > self.peak {
                self.peak = density;
            }
        } else {
            self.identical += rows;
        }
    }

    fn join(&mut self, other: &Self) {
        self.lives = [0, 1].map(|part| self.lives[part] + other.lives[part]);
        self.peak = self.peak.max(other.peak);
        self.rows += other.rows;
        self.identical += other.identical;
    }
}
