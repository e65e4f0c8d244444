//! The components and cycles of a directed 1-out graph.

use cubecl::prelude::*;
use spanwood_core::{Cycles, Observer, Result, Span, Stage, Stored, pointer_jumping};

use super::graph;
use super::label::label;
use crate::device::{Buffer, CUBE, Device, spread};

pub fn solve<R: Runtime>(
    device: &Device<R>,
    successor: &spanwood_core::Array,
    observer: Observer,
) -> Result<Cycles> {
    Span::begin(observer, Stage::Preparing)?;
    let (nodes, keep) = (successor.rows(), successor.gpu().is_some());
    device.reserve(24 * nodes as u64)?;
    let (jumps, _) = graph::nodes(device, "successor", successor, Some(nodes))?;

    let span = Span::begin(observer, Stage::Labelling)?;
    let parts = label(device, &jumps)?;
    drop(parts.closes);
    let on_cycle = match device.export(&on_cycle(device, jumps, span)?, keep)? {
        Stored::Host(flags) => Stored::Host(flags.into_iter().map(|flag| flag != 0).collect()),
        Stored::Cuda(memory) => Stored::Cuda(memory),
    };
    Ok(Cycles { labels: device.export(&parts.labels, keep)?, components: parts.count, on_cycle })
}

fn on_cycle<R: Runtime>(
    device: &Device<R>,
    mut jumps: Buffer<u32>,
    span: Span,
) -> Result<Buffer<u8>> {
    let (client, nodes) = (&device.client, jumps.len());
    let (survived, mut longer) = (device.filled(nodes, 0u32)?, device.empty(nodes)?);
    let last_drop = device.filled(1, 0u32)?;
    let last = pointer_jumping(nodes, span, |round| {
        let (round, survived, note) = (u32::from(round), survived.arg(), last_drop.arg());
        jump::launch(client, spread(nodes), CUBE, round, jumps.arg(), longer.arg(), survived, note);
        std::mem::swap(&mut jumps, &mut longer);
        Ok(device.read(&last_drop)?[0] == round)
    })?;
    let words = device.empty::<u32>(nodes.div_ceil(4))?;
    pack::launch(client, spread(words.len()), CUBE, survived.arg(), last.into(), words.arg());
    Ok(words.cast(nodes))
}

#[cube(launch)]
fn jump(
    round: u32,
    jumps: &Array<u32>,
    longer: &mut Array<u32>,
    survived: &mut Array<u32>,
    last_drop: &mut Array<u32>,
) {
    let node = ABSOLUTE_POS;
    if node < jumps.len() {
        let rounds = survived[node];
        if rounds >= round {
            let mut end = jumps[node];
            if round > 0 {
                end = jumps[end as usize];
            }
            longer[node] = end;
            survived[end as usize] = round + 1;
        } else if rounds + 1 == round {
            if last_drop[0] != round {
                last_drop[0] = round;
            }
        }
    }
}

/// A byte for each node: 1 if it survived the last round.
#[cube(launch)]
fn pack(survived: &Array<u32>, last: u32, words: &mut Array<u32>) {
    if ABSOLUTE_POS < words.len() {
        let mut word = 0u32.runtime();
        #[unroll]
        for byte in 0..4usize {
            let node = min(4 * ABSOLUTE_POS + byte, survived.len() - 1);
            word |= u32::cast_from(survived[node] > last) << (8 * byte as u32);
        }
        words[ABSOLUTE_POS] = word;
    }
}
