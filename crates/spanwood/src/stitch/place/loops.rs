//! The seams that a short loop bears out, whatever the tree is.

use super::Seam;
use crate::stitch::layout::{difference, length, sum};

/// The seams of a tile that are followed. More would only make a hub cost quadratic time.
const MOST_SEAMS: usize = 12;

/// A way from a tile to another over one or two seams.
#[derive(Clone, Copy)]
struct Way {
    end: usize,
    offset: [f64; 2],
    seams: [usize; 2],
}

/// Whether each seam lies on a loop of up to four that closes.
pub fn confirmed(tiles: usize, seams: &[Seam], tolerance: f64) -> Vec<bool> {
    let mut steps = vec![Vec::new(); tiles];
    for (index, seam) in seams.iter().enumerate().filter(|(_, seam)| seam.quality > 0.0) {
        let back = seam.offset.map(|step| -step);
        for (start, end, offset) in
            [(seam.source, seam.target, seam.offset), (seam.target, seam.source, back)]
        {
            if steps[start].len() < MOST_SEAMS {
                steps[start].push(Way { end, offset, seams: [index; 2] });
            }
        }
    }
    let mut confirmed = vec![false; seams.len()];
    for (start, firsts) in steps.iter().enumerate() {
        let mut ways = firsts.clone();
        for first in firsts {
            ways.extend(steps[first.end].iter().filter(|next| next.end != start).map(|next| Way {
                end: next.end,
                offset: sum(first.offset, next.offset),
                seams: [first.seams[0], next.seams[0]],
            }));
        }
        ways.sort_by_key(|way| way.end);
        for rivals in ways.chunk_by(|a, b| a.end == b.end) {
            for way in rivals {
                let closes = |other: &Way| {
                    !other.seams.iter().any(|seam| way.seams.contains(seam))
                        && length(difference(way.offset, other.offset)) <= tolerance
                };
                if rivals.iter().any(closes) {
                    way.seams.iter().for_each(|&seam| confirmed[seam] = true);
                }
            }
        }
    }
    confirmed
}
