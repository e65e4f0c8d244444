//! The components that the rounds merge.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{NONE, stop};

use crate::GRAIN;
use crate::mst::label::label;

/// A partition of the nodes, with each part's best offer of the round.
pub struct Components {
    /// Each node's component, numbered from 0 in the order of their first nodes.
    pub of: Vec<u32>,
    sizes: Vec<u32>,
    winners: Vec<AtomicU32>,
}

impl Components {
    /// Every node alone.
    pub fn new(nodes: usize) -> Self {
        Self {
            of: (0..nodes as u32).collect(),
            sizes: vec![1; nodes],
            winners: (0..nodes).map(|_| AtomicU32::new(NONE)).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.sizes.len()
    }

    /// A component with the most nodes.
    pub fn largest(&self) -> u32 {
        (0..self.len()).max_by_key(|&c| self.sizes[c]).unwrap_or(0) as u32
    }

    /// Makes `offer` the component's winner if it comes before the present one.
    ///
    /// Offers are compared through their numbers, so one 32-bit exchange serves keys of any width.
    #[inline]
    pub fn offer(&self, component: u32, offer: u32, before: impl Fn(u32) -> bool) {
        let better = |winner| (winner == NONE || before(winner)).then_some(offer);
        // An error only means that the offer lost.
        let _ = self.winners[component as usize].fetch_update(Relaxed, Relaxed, better);
    }

    /// The best offer so far.
    #[inline]
    pub fn winner(&self, component: u32) -> Option<u32> {
        Some(self.winners[component as usize].load(Relaxed)).filter(|&offer| offer != NONE)
    }

    /// Drops a component's offer.
    pub fn abstain(&mut self, component: u32) {
        *self.winners[component as usize].get_mut() = NONE;
    }

    /// Merges each component with that of the node its winner leads to.
    /// Returns the winners that joined two parts, and starts a new round.
    pub fn contract(&mut self, target: impl Fn(u32) -> u32 + Sync) -> Vec<u32> {
        let successor: Vec<u32> = (0..self.len() as u32)
            .into_par_iter()
            .with_min_len(GRAIN)
            .map(|c| self.winner(c).map_or(c, |w| self.of[target(w) as usize]))
            .collect();
        let parts = label(&successor);

        let mut sizes = vec![0; parts.count];
        let mut kept = Vec::with_capacity(self.len());
        for (old, winner) in self.winners.iter_mut().enumerate() {
            stop::check_at(old);
            sizes[parts.labels[old] as usize] += self.sizes[old];
            let winner = std::mem::replace(winner.get_mut(), NONE);
            if !parts.closes[old] {
                kept.push(winner);
            }
        }
        parts.rename(&mut self.of);
        self.winners.truncate(sizes.len());
        self.sizes = sizes;
        kept
    }
}

/// `Vec::retain_mut`, with no branch to mispredict.
#[inline(always)]
pub fn retain_branchless<L: Copy>(links: &mut Vec<L>, mut update: impl FnMut(&mut L) -> bool) {
    let mut kept = 0;
    for at in 0..links.len() {
        let mut link = links[at];
        let keep = update(&mut link);
        links[kept] = link;
        kept += usize::from(keep);
    }
    links.truncate(kept);
}
