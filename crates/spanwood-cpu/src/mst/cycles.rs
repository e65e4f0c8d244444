//! The components and cycles of a directed 1-out graph.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{
    Array, ArrayAccess, Cycles, Observer, PIECE, Result, Span, Stage, Stored, check_nodes,
    pointer_jumping, reserve,
};

use crate::mst::label::label;
use spanwood_core::table;

pub fn solve(successor: &Array, observer: Observer) -> Result<Cycles> {
    Span::begin(observer, Stage::Preparing)?;
    let nodes = successor.rows();
    check_nodes("successor", successor, Some(nodes))?;
    reserve(16 * nodes, format_args!("{nodes} nodes"))?;
    let mut jumps = table(nodes, |_| 0);
    jumps.par_chunks_mut(PIECE).enumerate().for_each(|(piece, jumps)| {
        successor.read_list(piece * PIECE, jumps, |_, bits| bits as u32);
    });

    let span = Span::begin(observer, Stage::Labelling)?;
    let parts = label(&jumps);
    let on_cycle = match walk(&jumps, &parts.closes) {
        Some(on_cycle) => on_cycle,
        None => mark_cycles(jumps, span)?,
    };
    Ok(Cycles {
        labels: Stored::Host(parts.labels),
        components: parts.count,
        on_cycle: Stored::Host(on_cycle),
    })
}

/// Marks the cycles by walking each from the node that closes it, unless one is long enough to keep
/// the other threads waiting.
fn walk(successor: &[u32], closes: &[bool]) -> Option<Vec<bool>> {
    const LONGEST: usize = 1 << 16;
    let on_cycle = table(successor.len(), |_| AtomicBool::new(false));
    let starts = closes.par_iter().enumerate().with_min_len(PIECE).filter(|(_, closes)| **closes);
    let all_short = starts.all(|(start, _)| {
        let mut node = start;
        (0..LONGEST).any(|_| {
            on_cycle[node].store(true, Relaxed);
            node = successor[node] as usize;
            node == start
        })
    });
    all_short.then(|| on_cycle.into_iter().map(AtomicBool::into_inner).collect())
}

/// Marks the cycles by the rounds of [`pointer_jumping`].
fn mark_cycles(mut jumps: Vec<u32>, span: Span) -> Result<Vec<bool>> {
    let nodes = jumps.len();
    let survived = table(nodes, |_| AtomicU8::new(0));
    // For each piece, the places in it of the nodes still taking part.
    let mut pieces: Vec<Vec<u16>> =
        jumps.par_chunks(PIECE).map(|piece| (0..piece.len() as u16).collect()).collect();
    let mut longer = table(nodes, |_| 0);
    let last = pointer_jumping(nodes, span, |round| {
        let each = pieces.par_iter_mut().zip(longer.par_chunks_mut(PIECE)).enumerate();
        let dropped = each.map(|(piece, (places, longer))| {
            let (first, mut kept) = (piece * PIECE, 0);
            // A branch on survival would often be mispredicted.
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
    Ok(table(nodes, |node| survived[node].load(Relaxed) > last))
}
