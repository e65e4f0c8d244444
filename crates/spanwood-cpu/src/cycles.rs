//! The components and cycles of a directed 1-out graph.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rayon::prelude::*;
use spanwood_core::{
    Array, Cycles, Observer, PIECE, Result, Span, Stage, Stored, check_nodes, peel,
};

use crate::{GRAIN, label, reserve};

pub fn solve(successor: &Array, observer: Observer) -> Result<Cycles> {
    Span::begin(observer, Stage::Preparing)?;
    let nodes = successor.rows();
    check_nodes("successor", successor, Some(nodes))?;
    reserve(16 * nodes)?;
    let mut jumps = vec![0; nodes];
    jumps.par_chunks_mut(PIECE).enumerate().for_each(|(piece, jumps)| {
        successor.read_list(piece * PIECE, jumps, |_, bits| bits as u32);
    });

    let span = Span::begin(observer, Stage::Labelling)?;
    let parts = label(&jumps);
    drop(parts.closes);
    Ok(Cycles {
        on_cycle: Stored::Host(on_cycle(jumps, span)?),
        labels: Stored::Host(parts.labels),
        components: parts.count,
    })
}

fn on_cycle(mut jumps: Vec<u32>, span: Span) -> Result<Vec<bool>> {
    let nodes = jumps.len();
    let survived: Vec<AtomicU8> = (0..nodes).map(|_| 0.into()).collect();
    // For each piece, the places in it of the nodes still taking part.
    let mut pieces: Vec<Vec<u16>> =
        jumps.par_chunks(PIECE).map(|piece| (0..piece.len() as u16).collect()).collect();
    let mut longer = vec![0; nodes];
    let last = peel(nodes, span, |round| {
        let each = pieces.par_iter_mut().zip(longer.par_chunks_mut(PIECE)).enumerate();
        let dropped = each.map(|(piece, (places, longer))| {
            let (first, mut kept) = (piece * PIECE, 0);
            // Survival is too even a chance to branch on.
            for at in 0..places.len() {
                places[kept] = places[at];
                kept +=
                    usize::from(survived[first + usize::from(places[at])].load(Relaxed) >= round);
            }
            let dropped = places.drain(kept..).len();
            for place in places.iter().map(|&place| usize::from(place)) {
                let halfway = jumps[first + place];
                longer[place] = if round == 0 { halfway } else { jumps[halfway as usize] };
            }
            for &place in places.iter() {
                survived[longer[usize::from(place)] as usize].store(round + 1, Relaxed);
            }
            dropped
        });
        let dropped: usize = dropped.sum();
        std::mem::swap(&mut jumps, &mut longer);
        Ok(dropped > 0)
    })?;
    Ok(survived.par_iter().with_min_len(GRAIN).map(|rounds| rounds.load(Relaxed) > last).collect())
}
