//! Each pixel's colour: stretched, converted and smoothed.

use spanwood_core::parallel::*;
use spanwood_core::superpixels::{Scene, Stretch};
use spanwood_core::{Result, Sample, stop, with_samples};

use super::refill;
use crate::{GRAIN, InstructionSet};
use spanwood_core::table;

pub fn find(instructions: InstructionSet, scene: &Scene, colours: &mut Vec<u16>) -> Result<()> {
    with_samples!(scene.image.samples(), values => convert(instructions, scene, values, colours))?;
    if scene.taps.len() > 1 {
        let mut across = table(colours.len(), |_| 0);
        smooth(scene, 0, colours, &mut across);
        smooth(scene, 1, &across, colours);
    }
    Ok(())
}

fn convert<T: Sample>(
    instructions: InstructionSet,
    scene: &Scene,
    values: &[T],
    colours: &mut Vec<u16>,
) -> Result<()> {
    let (stretch, channels) = (scene.stretch()?, scene.cost.channels);
    refill(colours, values.len(), || 0);
    let pieces = colours.par_chunks_mut(GRAIN * channels).zip(values.par_chunks(GRAIN * channels));
    pieces.for_each(|(colours, values)| {
        stop::check();
        instructions.enter(
            #[inline(always)]
            || {
                for (level, &value) in colours.iter_mut().zip(values) {
                    *level = stretch.level(value.into());
                }
            },
        );
        from_levels(scene, colours);
    });
    Ok(())
}

fn from_levels(scene: &Scene, values: &mut [u16]) {
    match scene.lab {
        None => values.iter_mut().for_each(|value| *value *= Stretch::PLAIN),
        Some(lab) if scene.cost.channels == 1 => {
            values.iter_mut().for_each(|grey| *grey = lab.colour([*grey; 3])[0]);
        }
        Some(lab) => values.as_chunks_mut().0.iter_mut().for_each(|rgb| *rgb = lab.colour(*rgb)),
    }
}

/// Smooths along the rows (axis 0) or the columns.
fn smooth(scene: &Scene, axis: usize, colours: &[u16], smoothed: &mut [u16]) {
    let (size, channels, reach) = (scene.image.size(), scene.cost.channels, scene.taps.len() - 1);
    let step = [1, size[0]][axis];
    smoothed.par_chunks_mut(GRAIN * channels).enumerate().for_each(|(piece, smoothed)| {
        stop::check();
        let mut sums = vec![0; channels];
        for (smoothed, pixel) in smoothed.chunks_exact_mut(channels).zip(piece * GRAIN..) {
            let (own, mut weight) = (pixel as u32 / step as u32 % size[axis] as u32, 0);
            let own = own as usize;
            for along in own.saturating_sub(reach)..size[axis].min(own + reach + 1) {
                let other = pixel + along * step - own * step;
                let tap = scene.taps[along.abs_diff(own)] * u32::from(scene.holds(other));
                weight += tap;
                for (sum, &value) in sums.iter_mut().zip(&colours[other * channels..]) {
                    *sum += tap * u32::from(value);
                }
            }
            for (value, sum) in smoothed.iter_mut().zip(&mut sums) {
                *value = ((std::mem::take(sum) + weight / 2) / weight.max(1)) as u16;
            }
        }
    });
}
