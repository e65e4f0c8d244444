//! The steps of a [`ForceLayout`], with a node in each lane of a vector.
//!
//! Links read positions at random, so those are kept a node after another. Negative samples read
//! runs of nodes, so each step also copies them an axis after another.

use rayon::prelude::*;
use spanwood_core::map::{DAMPING, ForceLayout, GRAVITY, Links, MAX_DIMENSIONS, SAMPLES};
use spanwood_core::{Result, Span, stop, table};

use crate::InstructionSet;
use crate::simd::{Isa, Kernel, Lanes, MAX_LANES, Vector};

/// Nodes handed to a thread at a time.
const GRAIN: usize = 32 * MAX_LANES;

pub fn lay_out(set: InstructionSet, layout: &ForceLayout, span: Span) -> Result<Vec<f32>> {
    let &ForceLayout { links, dimensions, start, repulsion, steps } = layout;
    let [mut positions, mut next] = [(); 2].map(|()| table(start.len(), |at| start[at]));
    let mut axes = vec![vec![0.0; links.nodes() + MAX_LANES]; dimensions];
    for number in 0..steps {
        for (axis, values) in axes.iter_mut().enumerate() {
            copy_axis(&positions, axis, values);
        }
        let (rate, offsets) = (layout.rate(number), layout.offsets(number));
        let step = &Step { links, positions: &positions, axes: &axes, offsets, repulsion, rate };
        next.par_chunks_mut(GRAIN * dimensions).enumerate().for_each(|(chunk, moved)| {
            stop::check();
            set.run(Move { step, first: chunk * GRAIN, moved });
        });
        std::mem::swap(&mut positions, &mut next);
        span.report((number + 1) as f32 / steps as f32)?;
    }
    Ok(positions)
}

/// Copies every node's coordinate, and then the first ones again, so that no run need wrap around.
fn copy_axis(positions: &[f32], axis: usize, values: &mut [f32]) {
    let nodes = values.len() - MAX_LANES;
    let copies = values.par_iter_mut().zip(positions.par_chunks(positions.len() / nodes));
    copies.with_min_len(64 * GRAIN).for_each(|(value, position)| *value = position[axis]);
    (0..MAX_LANES).for_each(|at| values[nodes + at] = values[at]);
}

struct Step<'a> {
    links: &'a Links,
    positions: &'a [f32],
    axes: &'a [Vec<f32>],
    offsets: [u32; SAMPLES],
    repulsion: f32,
    rate: f32,
}

/// Writes the next positions of the nodes from `first` on.
struct Move<'a> {
    step: &'a Step<'a>,
    first: usize,
    moved: &'a mut [f32],
}

impl Kernel for Move<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        match self.step.axes.len() {
            // With a constant the axes stay in registers.
            2 => self.run_in::<S, 2>(isa, 2),
            dimensions => self.run_in::<S, MAX_DIMENSIONS>(isa, dimensions),
        }
    }
}

impl Move<'_> {
    #[inline(always)]
    fn run_in<S: Isa, const MOST: usize>(self, isa: S, dimensions: usize) {
        type V<S> = Lanes<f32, S>;
        let Step { links, positions, axes, offsets, repulsion, rate } = *self.step;
        let (nodes, axes) = (links.nodes(), &axes[..dimensions]);
        let (zero, one) = (V::splat(isa, 0.0), V::splat(isa, 1.0));
        let (repulsion, rate) = (V::splat(isa, repulsion), V::splat(isa, rate));
        let (gravity, damping) = (V::splat(isa, -GRAVITY), V::splat(isa, DAMPING));
        // For each rank, the links' weights and their other ends' coordinates. All are gathered
        // before any is used, since a vector that has just been written by lanes is slow to load.
        let mut ends = vec![(zero, [zero; MOST]); links.k];
        for (block, moved) in self.moved.chunks_mut(V::<S>::LANES * dimensions).enumerate() {
            let first = self.first + block * V::<S>::LANES;
            for lane in 0..V::<S>::LANES.min(nodes - first) {
                for (link, (weight, end)) in links.of(first + lane).iter().zip(&mut ends) {
                    let position = &positions[link.node as usize * dimensions..][..dimensions];
                    weight.lanes_mut()[lane] = link.weight;
                    for axis in 0..dimensions {
                        end[axis].lanes_mut()[lane] = position[axis];
                    }
                }
            }
            let [mut own, mut gaps, mut pull, mut push] = [[zero; MOST]; 4];
            for axis in 0..dimensions {
                own[axis] = V::load(isa, &axes[axis][first..]);
            }

            for offset in offsets {
                let (later, mut sum) = (first + offset as usize, one);
                let other = later.min(later.wrapping_sub(nodes));
                for axis in 0..dimensions {
                    gaps[axis] = V::load(isa, &axes[axis][other..]) - own[axis];
                    sum = gaps[axis].fused(gaps[axis], sum);
                }
                let factor = repulsion / (sum * sum);
                for axis in 0..dimensions {
                    push[axis] = factor.fused(gaps[axis], push[axis]);
                }
            }

            let (mut total, mut curvature) = (zero, zero);
            for (weight, end) in &ends {
                let mut sum = one;
                for axis in 0..dimensions {
                    gaps[axis] = end[axis] - own[axis];
                    sum = gaps[axis].fused(gaps[axis], sum);
                }
                let factor = *weight / sum;
                (total, curvature) = (total + *weight, curvature + factor);
                for axis in 0..dimensions {
                    pull[axis] = factor.fused(gaps[axis], pull[axis]);
                }
            }

            let total = total.max(one);
            let rate = rate / (curvature / total + damping);
            for axis in 0..dimensions {
                let force = own[axis].fused(gravity, pull[axis] / total) - push[axis];
                let next = force.fused(rate, own[axis]);
                for (position, &value) in moved.chunks_exact_mut(dimensions).zip(next.lanes()) {
                    position[axis] = value;
                }
            }
        }
    }
}
