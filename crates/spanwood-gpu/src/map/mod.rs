//! The steps of a [`ForceLayout`], with a unit for each node and a launch for each step.

use cubecl::prelude::*;
use spanwood_core::map::{DAMPING, ForceLayout, GRAVITY, SAMPLES};
use spanwood_core::{Result, Span};

use crate::device::{CUBE, Device, check_loops, spread};

/// The steps between two reports of progress, each of which waits for the device.
const BATCH: usize = 50;

pub fn lay_out<R: Runtime>(
    device: &Device<R>,
    layout: &ForceLayout,
    span: Span,
) -> Result<Vec<f32>> {
    let &ForceLayout { links, dimensions, start, repulsion, steps } = layout;
    device.reserve((size_of_val(&links.table[..]) + 2 * size_of_val(start)) as u64)?;
    let table = device.upload_words(bytemuck::cast_slice(&links.table))?;
    let offsets = Vec::from_iter((0..steps).flat_map(|number| layout.offsets(number)));
    let offsets = device.upload(&offsets)?;
    let (mut positions, mut next) = (device.upload(start)?, device.empty::<f32>(start.len())?);
    for number in 0..steps {
        move_nodes::launch(
            &device.client,
            spread(links.nodes()),
            CUBE,
            table.arg(),
            links.k,
            offsets.arg(),
            number * SAMPLES,
            repulsion,
            layout.rate(number),
            positions.arg(),
            next.arg(),
            device.alarm.arg(),
            dimensions,
        );
        std::mem::swap(&mut positions, &mut next);
        if (number + 1) % BATCH == 0 {
            let report = || span.report((number + 1) as f32 / steps as f32);
            device.finish_while(report).and_then(|()| report())?;
        }
    }
    device.read(&positions)
}

/// `links` holds a node and the bits of a weight for each link.
#[cube(launch)]
fn move_nodes(
    links: &Array<u32>,
    k: usize,
    offsets: &Array<u32>,
    first_offset: usize,
    repulsion: f32,
    rate: f32,
    positions: &Array<f32>,
    moved: &mut Array<f32>,
    alarm: &mut Array<u32>,
    #[comptime] dimensions: usize,
) {
    let (node, nodes) = (ABSOLUTE_POS, positions.len() / dimensions);
    if node < nodes {
        let mut own = Array::<f32>::new(dimensions);
        let mut gaps = Array::<f32>::new(dimensions);
        let mut pull = Array::<f32>::new(dimensions);
        let mut push = Array::<f32>::new(dimensions);
        #[unroll]
        for axis in 0..dimensions {
            own[axis] = positions[node * dimensions + axis];
            pull[axis] = 0.0;
            push[axis] = 0.0;
        }

        let mut total = 0f32.runtime();
        let mut curvature = 0f32.runtime();
        for rank in 0..k {
            let at = 2 * (node * k + rank);
            let weight = f32::reinterpret(links[at + 1]);
            let factor =
                weight / subtract(positions, links[at] as usize, &own, &mut gaps, dimensions);
            curvature += factor;
            total += weight;
            add_multiple(&mut pull, factor, &gaps, dimensions);
        }

        for at in first_offset..first_offset + SAMPLES {
            let later = node + offsets[at] as usize;
            let other = select(later < nodes, later, later - nodes);
            let sum = subtract(positions, other, &own, &mut gaps, dimensions);
            add_multiple(&mut push, repulsion / (sum * sum), &gaps, dimensions);
        }

        total = max(total, 1f32);
        let own_rate = rate / (curvature / total + DAMPING);
        #[unroll]
        for axis in 0..dimensions {
            let force = fma(-own[axis], GRAVITY.runtime(), pull[axis] / total) - push[axis];
            moved[node * dimensions + axis] = fma(force, own_rate, own[axis]);
        }
        check_loops(alarm);
    }
}

/// Sets `gaps` to another node's position less `own`, and returns 1 + d².
#[cube]
fn subtract(
    positions: &Array<f32>,
    other: usize,
    own: &Array<f32>,
    gaps: &mut Array<f32>,
    #[comptime] dimensions: usize,
) -> f32 {
    let mut sum = 1f32.runtime();
    #[unroll]
    for axis in 0..dimensions {
        let gap = positions[other * dimensions + axis] - own[axis];
        gaps[axis] = gap;
        sum = fma(gap, gap, sum);
    }
    sum
}

#[cube]
fn add_multiple(
    sums: &mut Array<f32>,
    factor: f32,
    terms: &Array<f32>,
    #[comptime] dimensions: usize,
) {
    #[unroll]
    for axis in 0..dimensions {
        sums[axis] = fma(factor, terms[axis], sums[axis]);
    }
}
