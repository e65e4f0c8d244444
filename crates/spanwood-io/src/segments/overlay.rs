//! Pictures of an image's regions.

use spanwood_core::{Depth, Image, Sample, with_samples};

const OUTLINE: [u8; 3] = [255, 255, 0];

/// What a picture of the regions shows.
#[derive(Clone, Copy, Debug)]
pub enum Drawing {
    /// The image, with the regions' outlines.
    Outlines,
    /// Each region in its mean colour, and black outside them.
    Means,
}

impl Drawing {
    pub(super) fn draw(self, image: &Image, labels: &[i32]) -> Vec<[u8; 3]> {
        let mut pixels = with_samples!(image.samples(), values => shown(values, image, labels));
        match self {
            Self::Outlines => outline(&mut pixels, labels, image.size()[0]),
            Self::Means => average(&mut pixels, labels),
        }
        pixels
    }
}

/// The image in 8-bit RGB. Deeper values are stretched over the range that the regions hold, and
/// channels that are not RGB are shown as the grey of their mean.
fn shown<T: Sample>(values: &[T], image: &Image, labels: &[i32]) -> Vec<[u8; 3]> {
    let (pixels, real) = (values.chunks_exact(image.channels()), |&v: &T| f64::from(v.into()));
    let (low, high) = if image.format().depth == Depth::U8 {
        (0.0, 255.0)
    } else {
        let held = pixels.clone().zip(labels).filter(|(_, label)| **label >= 0);
        let held = held.flat_map(|(pixel, _)| pixel).map(real);
        held.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
    };
    let gain = 255.0 / (high - low).max(f64::MIN_POSITIVE.sqrt());
    let byte = |value: f64| u8::nearest((value - low) * gain);
    let colour = |pixel: &[T]| match pixel {
        [red, green, blue] => [red, green, blue].map(|value| byte(real(value))),
        _ => [byte(pixel.iter().map(real).sum::<f64>() / pixel.len() as f64); 3],
    };
    pixels.map(colour).collect()
}

fn outline(pixels: &mut [[u8; 3]], labels: &[i32], width: usize) {
    for (at, pixel) in pixels.iter_mut().enumerate() {
        let differs = |other: usize| labels.get(other).is_some_and(|&other| other != labels[at]);
        if differs(at + width) || differs(at + 1) && (at + 1) % width > 0 {
            *pixel = OUTLINE;
        }
    }
}

fn average(pixels: &mut [[u8; 3]], labels: &[i32]) {
    let regions = labels.iter().max().map_or(0, |&last| (last + 1) as usize);
    let mut sums = vec![([0_u64; 3], 0); regions];
    for (pixel, &label) in pixels.iter().zip(labels).filter(|(_, label)| **label >= 0) {
        let (sum, count) = &mut sums[label as usize];
        (0..3).for_each(|channel| sum[channel] += u64::from(pixel[channel]));
        *count += 1;
    }
    let mean =
        |&(sum, count): &([u64; 3], u64)| sum.map(|sum| ((sum + count / 2) / count.max(1)) as u8);
    let means: Vec<[u8; 3]> = sums.iter().map(mean).collect();
    for (pixel, &label) in pixels.iter_mut().zip(labels) {
        *pixel = usize::try_from(label).map_or([0; 3], |label| means[label]);
    }
}
