//! The components that the rounds merge.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use crate::device::{Buffer, CUBE, Device, spread};
use crate::label::label;

// The places in a round's tally.
const PARTS: usize = 0;
const KEPT: usize = 1;
const LARGEST_SIZE: usize = 2;
const LARGEST: usize = 3;

/// A partition of the nodes, with each part's best offer of the round.
pub struct Components {
    /// Each node's component, numbered from 0 in no order.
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
        point::launch(
            client,
            spread(count),
            CUBE,
            winners.arg(),
            targets.arg(),
            of.arg(),
            self.largest,
            successor.arg(),
        );
        let parts = label(device, &successor, count)?;

        let (numbers, kept) = (device.empty::<u32>(count)?, device.empty(count)?);
        let (sizes, tally) = (device.filled(count, 0u32)?, device.filled(4, 0u32)?);
        let roots = &parts.roots;
        number::launch(
            client,
            spread(count),
            CUBE,
            roots.arg(),
            parts.closes.arg(),
            winners.arg(),
            tally.arg(),
            numbers.arg(),
            kept.arg(),
        );
        grow::launch(
            client,
            spread(count),
            CUBE,
            roots.arg(),
            numbers.arg(),
            self.sizes.arg(),
            sizes.arg(),
            tally.arg(),
        );
        rename::launch(
            client,
            spread(of.len()),
            CUBE,
            roots.arg(),
            numbers.arg(),
            sizes.arg(),
            of.arg(),
            tally.arg(),
        );

        let tally = device.read(&tally)?;
        if (tally[PARTS] + tally[KEPT]) as usize != count {
            return Err(device.failed("a round lost track of its components"));
        }
        self.winners = device.filled(tally[PARTS] as usize, NONE)?;
        (self.largest, self.sizes) = (tally[LARGEST], sizes);
        Ok(kept)
    }
}

#[cube(launch)]
fn point(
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
fn number(
    roots: &Array<u32>,
    closes: &Array<u32>,
    winners: &Array<u32>,
    tally: &mut Array<Atomic<u32>>,
    numbers: &mut Array<u32>,
    kept: &mut Array<u32>,
) {
    let component = ABSOLUTE_POS;
    if component < roots.len() {
        if roots[component] as usize == component {
            numbers[component] = tally[PARTS].fetch_add(1);
        }
        if closes[component] == 0 {
            kept[tally[KEPT].fetch_add(1) as usize] = winners[component];
        }
    }
}

#[cube(launch)]
fn grow(
    roots: &Array<u32>,
    numbers: &Array<u32>,
    old_sizes: &Array<u32>,
    sizes: &mut Array<Atomic<u32>>,
    tally: &mut Array<Atomic<u32>>,
) {
    let component = ABSOLUTE_POS;
    if component < roots.len() {
        let own = old_sizes[component];
        let size = sizes[numbers[roots[component] as usize] as usize].fetch_add(own) + own;
        tally[LARGEST_SIZE].fetch_max(size);
    }
}

#[cube(launch)]
fn rename(
    roots: &Array<u32>,
    numbers: &Array<u32>,
    sizes: &Array<u32>,
    of: &mut Array<u32>,
    tally: &mut Array<u32>,
) {
    let at = ABSOLUTE_POS;
    if at < of.len() {
        of[at] = numbers[roots[of[at] as usize] as usize];
    }
    if at < sizes.len() {
        // If several are largest, whichever writes last will do.
        if sizes[at] == tally[LARGEST_SIZE] {
            tally[LARGEST] = at as u32;
        }
    }
}
