//! The positions that best fit the seams.

use spanwood_core::{DisjointSets, stop};

use super::Seam;

/// The search ends when no tile's own seams would move it further than this, in pixels.
const PRECISION: f64 = 1e-9;

/// Moves the positions to where the squared errors of the seams, each times its quality, sum to
/// the least. One tile of each connected group stays where it is.
///
/// The normal equations are the graph's Laplacian, which conjugate gradients solve in linear memory.
pub fn refine(positions: &mut [[f64; 2]], seams: &[Seam]) {
    let count = positions.len();
    let best = seams.iter().map(|seam| seam.quality).fold(0.0, f64::max);
    let weights: Vec<f64> = seams.iter().map(|seam| (seam.quality / best).max(1e-12)).collect();
    let (mut degrees, mut groups) = (vec![0.0; count], DisjointSets::new(count));
    for (seam, weight) in seams.iter().zip(&weights) {
        degrees[seam.source] += weight;
        degrees[seam.target] += weight;
        groups.unite(seam.source as u32, seam.target as u32);
    }
    let is_free = |tile: usize| groups.find(tile as u32) != tile as u32;
    let free: Vec<bool> = (0..count).map(is_free).collect();
    // The force on each tile when each seam is stretched by so much.
    let forces = |stretch: &dyn Fn(&Seam) -> f64| {
        let mut forces = vec![0.0; count];
        for (seam, weight) in seams.iter().zip(&weights) {
            let force = weight * stretch(seam);
            forces[seam.target] += force;
            forces[seam.source] -= force;
        }
        forces
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();

    for axis in 0..2 {
        let mut left = forces(&|seam| seam.error(positions)[axis]);
        let (mut direction, mut last_energy) = (vec![0.0; count], 1.0);
        for _ in 0..10 * count {
            stop::check();
            let pull = |tile: usize| if free[tile] { left[tile] / degrees[tile] } else { 0.0 };
            let pulls: Vec<f64> = (0..count).map(pull).collect();
            if pulls.iter().all(|pull| pull.abs() <= PRECISION) {
                break;
            }
            let energy = dot(&left, &pulls);
            for (direction, pull) in direction.iter_mut().zip(pulls) {
                *direction = pull + *direction * energy / last_energy;
            }
            let response = forces(&|seam| direction[seam.target] - direction[seam.source]);
            let step = energy / dot(&direction, &response);
            for tile in 0..count {
                positions[tile][axis] += step * direction[tile];
                left[tile] -= step * response[tile];
            }
            last_energy = energy;
        }
    }
}
