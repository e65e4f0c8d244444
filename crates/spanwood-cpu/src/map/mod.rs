//! The steps of a [`ForceLayout`], with a node in each lane of a vector.
//!
//! Links read positions at random, so those are kept a node after another, and two coordinates are
//! read at once. Negative samples read runs of nodes, so each step also copies them an axis after
//! another.

use spanwood_core::map::{DAMPING, ForceLayout, GRAVITY, Link, Links, MAX_DIMENSIONS, SAMPLES};
use spanwood_core::parallel::*;
use spanwood_core::{Result, Span, stop, table};

use crate::InstructionSet;
use crate::simd::{Isa, Kernel, Lanes, MAX_LANES, Vector, prefetch};

/// Nodes handed to a thread at a time.
const GRAIN: usize = 32 * MAX_LANES;

/// Two coordinates of a position. The last has a 0 if the dimensions are odd.
type Pair = [f32; 2];

/// The link of one rank of each of [`MAX_LANES`] consecutive nodes.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct LinkLanes {
    nodes: [u32; MAX_LANES],
    weights: [f32; MAX_LANES],
}

pub fn lay_out(set: InstructionSet, layout: &ForceLayout, span: Span) -> Result<Vec<f32>> {
    let &ForceLayout { links, dimensions, start, repulsion, steps } = layout;
    let (stride, k) = (dimensions.next_multiple_of(2), links.k);
    let [mut positions, mut next] = [(); 2].map(|()| resized_rows(start, dimensions, stride));
    let mut axes = vec![vec![0.0; links.nodes() + MAX_LANES]; dimensions];
    let links = &transposed(links);
    for number in 0..steps {
        for (axis, values) in axes.iter_mut().enumerate() {
            copy_axis(&positions, axis, values);
        }
        let (rate, offsets) = (layout.rate(number), layout.offsets(number));
        let pairs = positions.as_chunks().0;
        let step = &Step { links, k, pairs, axes: &axes, offsets, repulsion, rate };
        next.par_chunks_mut(GRAIN * stride).enumerate().for_each(|(chunk, moved)| {
            stop::check();
            set.run(Move { step, first: chunk * GRAIN, moved });
        });
        std::mem::swap(&mut positions, &mut next);
        span.report((number + 1) as f32 / steps as f32)?;
    }
    Ok(resized_rows(&positions, stride, dimensions))
}

/// A copy of some rows, which are cut or padded with zeros to another width.
fn resized_rows(values: &[f32], from: usize, to: usize) -> Vec<f32> {
    let value = |row: usize, axis| if axis < from { values[row * from + axis] } else { 0.0 };
    table(values.len() / from * to, |at| value(at / to, at % to))
}

/// For each run of nodes, its links of each rank. Spare lanes have no weight.
fn transposed(links: &Links) -> Vec<LinkLanes> {
    table(links.nodes().div_ceil(MAX_LANES) * links.k, |at| {
        let (first, rank) = (at / links.k * MAX_LANES, at % links.k);
        let link = |lane: usize| links.table.get((first + lane) * links.k + rank).copied();
        let links: [_; MAX_LANES] =
            std::array::from_fn(|lane| link(lane).unwrap_or(Link { node: 0, weight: 0.0 }));
        LinkLanes { nodes: links.map(|link| link.node), weights: links.map(|link| link.weight) }
    })
}

/// Copies every node's coordinate, and then the first ones again, so that no run need wrap around.
fn copy_axis(positions: &[f32], axis: usize, values: &mut [f32]) {
    let nodes = values.len() - MAX_LANES;
    let copies = values.par_iter_mut().zip(positions.par_chunks(positions.len() / nodes));
    copies.with_min_len(64 * GRAIN).for_each(|(value, position)| *value = position[axis]);
    (0..MAX_LANES).for_each(|at| values[nodes + at] = values[at]);
}

struct Step<'a> {
    links: &'a [LinkLanes],
    k: usize,
    /// The positions.
    pairs: &'a [Pair],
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
        let Step { links, k, pairs, axes, offsets, repulsion, rate } = *self.step;
        let (nodes, axes) = (axes[0].len() - MAX_LANES, &axes[..dimensions]);
        let (lanes, width) = (V::<S>::LANES, dimensions.div_ceil(2));
        let (zero, one) = (V::splat(isa, 0.0), V::splat(isa, 1.0));
        let (repulsion, rate) = (V::splat(isa, repulsion), V::splat(isa, rate));
        let (gravity, damping) = (V::splat(isa, -GRAVITY), V::splat(isa, DAMPING));
        // For each rank and pair of axes, the links' other ends. All are gathered before any is used,
        // since a vector that has just been written by lanes is slow to load.
        let mut ends = vec![[[0.0; 2]; MAX_LANES]; k * width];
        for (block, moved) in self.moved.chunks_mut(lanes * 2 * width).enumerate() {
            let first = self.first + block * lanes;
            let ((links, later), skipped) =
                (links[first / MAX_LANES * k..].split_at(k), first % MAX_LANES);
            for (links, ends) in links.iter().zip(ends.chunks_exact_mut(width)) {
                for (pair, ends) in ends.iter_mut().enumerate() {
                    for (lane, &node) in links.nodes[skipped..][..lanes].iter().enumerate() {
                        // Even lanes fill one vector and odd lanes the next, for `exchange`.
                        ends[lane % 2 * (lanes / 2) + lane / 2] =
                            pairs[node as usize * width + pair];
                    }
                }
            }
            let [mut own, mut gaps, mut pull, mut push] = [[zero; MOST]; 4];
            for axis in 0..dimensions {
                own[axis] = V::load(isa, &axes[axis][first..]);
            }

            for (sample, offset) in offsets.into_iter().enumerate() {
                // The next nodes' links arrive during these divisions.
                if let Some(later) = later.get(sample).filter(|_| sample < k) {
                    prefetch(&later.nodes[..1]);
                    prefetch(&later.weights[..1]);
                }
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
            for (links, ends) in links.iter().zip(ends.chunks_exact(width)) {
                for (gaps, ends) in gaps.as_chunks_mut().0.iter_mut().zip(ends) {
                    let ends = ends.as_flattened();
                    *gaps = V::load(isa, ends).exchange(V::load(isa, &ends[lanes..]), 1);
                }
                let (weight, mut sum) = (V::load(isa, &links.weights[skipped..]), one);
                for axis in 0..dimensions {
                    gaps[axis] = gaps[axis] - own[axis];
                    sum = gaps[axis].fused(gaps[axis], sum);
                }
                let factor = weight / sum;
                (total, curvature) = (total + weight, curvature + factor);
                for axis in 0..dimensions {
                    pull[axis] = factor.fused(gaps[axis], pull[axis]);
                }
            }

            let total = total.max(one);
            let rate = rate / (curvature / total + damping);
            for axis in 0..dimensions {
                let force = own[axis].fused(gravity, pull[axis] / total) - push[axis];
                let next = force.fused(rate, own[axis]);
                for (position, &value) in moved.chunks_exact_mut(2 * width).zip(next.lanes()) {
                    position[axis] = value;
                }
            }
        }
    }
}
