//! The components that the rounds merge.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use super::label::label;
use crate::device::{Buffer, CUBE, Device, spread};

// The places in a round's tally.
const KEPT: usize = 0;
const LARGEST_SIZE: usize = 1;
const LARGEST: usize = 2;

/// A partition of the nodes, with each part's best offer of the round.
pub struct Components {
    /// Each node's component, numbered from 0 in the order of their first nodes.
    pub of: Buffer<u32>,
    /// For each component, the number of its best offer, or [`NONE`].
    pub winners: Buffer<u32>,
    /// A component with the most nodes.
    pub largest: u32,
    sizes: Buffer<u32>,
}

impl Components {
    /// Every node alone.
    pub fn new<R: Runtime>(device: &Device<R>, nodes: usize) -> Result<Self> {
        Ok(Self {
            of: device.ascending(nodes)?,
            winners: device.filled(nodes, NONE)?,
            largest: 0,
            sizes: device.filled(nodes, 1)?,
        })
    }

    pub fn len(&self) -> usize {
        self.winners.len()
    }

    /// Merges each component but the largest with that of the node that its winner leads to in
    /// `targets`, and starts a new round. Returns the winners that joined two parts: as many as
    /// there are fewer components, at the start of the buffer.
    pub fn contract<R: Runtime>(
        &mut self,
        device: &Device<R>,
        targets: &Buffer<u32>,
    ) -> Result<Buffer<u32>> {
        let (client, count) = (&device.client, self.len());
        let (of, winners) = (&self.of, &self.winners);
        let successor = device.empty(count)?;
        set_successors::launch(
            client,
            spread(count),
            CUBE,
            winners.arg(),
            targets.arg(),
            of.arg(),
            self.largest,
            successor.arg(),
        );
        let parts = label(device, &successor)?;
        parts.rename(device, of);

        let kept = device.empty(count)?;
        let (sizes, tally) = (device.filled(parts.count, 0u32)?, device.filled(3, 0u32)?);
        sum_sizes::launch(
            client,
            spread(count),
            CUBE,
            parts.labels.arg(),
            parts.closes.arg(),
            winners.arg(),
            self.sizes.arg(),
            sizes.arg(),
            tally.arg(),
            kept.arg(),
        );
        find_largest::launch(client, spread(parts.count), CUBE, sizes.arg(), tally.arg());

        let tally = device.read(&tally)?;
        if parts.count + tally[KEPT] as usize != count {
            return Err(device.failed("a round lost track of its components"));
        }
        self.winners = device.filled(parts.count, NONE)?;
        (self.largest, self.sizes) = (tally[LARGEST], sizes);
        Ok(kept)
    }
}

#[cube(launch)]
fn set_successors(
    winners: &Array<u32>,
    targets: &Array<u32>,
    of: &Array<u32>,
    largest: u32,
    successor: &mut Array<u32>,
) {
    let component = ABSOLUTE_POS;
    if component < winners.len() {
        let winner = winners[component];
        let mut next = component as u32;
        if winner != NONE && next != largest {
            next = of[targets[winner as usize] as usize];
        }
        successor[component] = next;
    }
}

#[cube(launch)]
fn sum_sizes(
    labels: &Array<u32>,
    closes: &Array<u32>,
    winners: &Array<u32>,
    old_sizes: &Array<u32>,
    sizes: &mut Array<Atomic<u32>>,
    tally: &mut Array<Atomic<u32>>,
    kept: &mut Array<u32>,
) {
    let component = ABSOLUTE_POS;
    if component < labels.len() {
        let own = old_sizes[component];
        tally[LARGEST_SIZE].fetch_max(sizes[labels[component] as usize].fetch_add(own) + own);
        if closes[component] == 0 {
            kept[tally[KEPT].fetch_add(1) as usize] = winners[component];
        }
    }
}

#[cube(launch)]
fn find_largest(sizes: &Array<u32>, tally: &mut Array<u32>) {
    if ABSOLUTE_POS < sizes.len() {
        // If several are largest, whichever writes last will do.
        if sizes[ABSOLUTE_POS] == tally[LARGEST_SIZE] {
            tally[LARGEST] = ABSOLUTE_POS as u32;
        }
    }
}
