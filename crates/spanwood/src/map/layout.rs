//! Laying out the graphs from the coarsest to the finest.

use spanwood_core::map::{ForceLayout, Links, SAMPLES};
use spanwood_core::parallel::*;
use spanwood_core::{Backend, Random, Result, Span};

use super::graphs::{Coarsened, Graphs};
use crate::device::Seconds;

/// The steps of each graph's layout.
const STEPS: usize = 250;
/// A group of points shrinks to one place unless its share of them all, times their repulsion, is
/// above 1. This is that product for the smallest group that can stand apart, a point and its links.
const SPREAD: f32 = 2.0;
/// The repulsion is at most a third of the root of the points' number, within these bounds. Beyond the
/// greater, the noise of sampling would tear points from their links.
const MOST_REPULSION: [f32; 2] = [30.0, 80.0];
/// That of the coarser graphs is this share of it, so they can unfold, as in early exaggeration.
const COARSE_SHARE: f32 = 1.0 / 6.0;
/// The side of the cube around its parent in which a node starts.
const JITTER: f32 = 0.2;

/// The positions of the finest graph's nodes.
pub fn lay_out(
    backend: &dyn Backend,
    Graphs(graphs): &Graphs,
    dimensions: usize,
    span: Span,
) -> Result<Vec<f32>> {
    let repulsion = repulsion(&graphs[0].links) / SAMPLES as f32;
    let total = graphs.iter().map(|graph| graph.links.nodes()).sum();
    let (mut positions, mut done) = (vec![0.0; dimensions], 0);
    for (level, Coarsened { links, parents }) in graphs.iter().enumerate().rev() {
        let near_parent = |at: usize| {
            let jitter = JITTER * (Random(level as u64).branch(at).uniform() as f32 - 0.5);
            positions[parents[at / dimensions] as usize * dimensions + at % dimensions] + jitter
        };
        let start: Vec<f32> =
            (0..parents.len() * dimensions).into_par_iter().map(near_parent).collect();
        let repulsion = if level == 0 { repulsion } else { COARSE_SHARE * repulsion };
        let layout = ForceLayout { links, dimensions, start: &start, repulsion, steps: STEPS };
        positions = backend.lay_out(&layout, span.share(done..done + parents.len(), total))?;
        done += parents.len();
    }
    Ok(positions)
}

/// The repulsion between the points, of all their negative samples together.
fn repulsion(links: &Links) -> f32 {
    let (points, [low, high]) = (links.nodes() as f32, MOST_REPULSION);
    f32::min(SPREAD * points / (links.k + 1) as f32, (points.sqrt() / 3.0).clamp(low, high))
}

/// About how long the layout takes.
pub fn seconds(Graphs(graphs): &Graphs, dimensions: usize) -> Seconds {
    let links: usize = graphs.iter().map(|graph| graph.links.table.len()).sum();
    let launches = STEPS * graphs.len();
    Seconds { cpu: 1.2e-9 * (STEPS * links * dimensions) as f64, overhead: 1e-5 * launches as f64 }
}
