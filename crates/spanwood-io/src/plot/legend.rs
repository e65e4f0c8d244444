//! The colour of each cluster, and the key that explains them.

use std::cmp::Reverse;
use std::f64::consts::TAU;

use super::names::Names;
use super::raster::width_of;
use super::shape::{Anchor, Colour, Dot, Shape};
use super::{FAINT_INK, INK, evenly};
use crate::results::cluster_sizes;

const NOISE: Colour = [0xb4, 0xb8, 0xbf];

/// No greys, and the first eight are the furthest apart.
const PALETTE: [u32; 24] = [
    0x3b6fd4, 0xf28e1c, 0x2fa35a, 0xe0433f, 0x9156d6, 0x17b3c1, 0xec6fb4, 0x8f5b34, 0xb0b81f,
    0x1d3f7a, 0xa3195b, 0x0b6b5d, 0xe8bf1a, 0x7fb5f5, 0xff9d85, 0x7fd69a, 0x4b1d8f, 0xd11fd1,
    0x5c6b0a, 0xc9a8f5, 0x6e0f0f, 0x6be3e8, 0xd1a875, 0x86e01f,
];

/// The height of an entry, in pixels.
const LINE: f32 = 32.0;
/// The most entries of clusters that have only labels.
const MOST_UNNAMED: usize = 16;
const TEXT_SIZE: f32 = 20.0;
/// The least width of an entry's text.
const NARROWEST: f32 = 60.0;

/// The colour of a label, which depends on nothing else, so that all plots of a model agree.
pub fn colour_of(label: i32) -> Colour {
    let Ok(cluster) = usize::try_from(label) else { return NOISE };
    if let Some(code) = PALETTE.get(cluster) {
        let [_, colour @ ..] = code.to_be_bytes();
        return colour;
    }
    let (hue, lightness) = (evenly(cluster), [135.0, 100.0, 170.0][cluster % 3]);
    [0.0, 1.0, 2.0].map(|third| (lightness + 75.0 * (TAU * (hue - third / 3.0)).cos()) as u8)
}

/// A colour as `#rrggbb`.
pub fn colour_code([red, green, blue]: Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

pub struct Legend {
    /// The text, colour and size of the largest clusters that fit, by label, and then of the noise.
    entries: Vec<(String, Colour, usize)>,
    unlisted: usize,
    /// The width of the longest text.
    width: f32,
}

impl Legend {
    pub fn new(labels: &[i32], names: &Names, height: f32) -> Self {
        let sizes = cluster_sizes(labels);
        let mut listed: Vec<usize> = (0..sizes.len()).filter(|&at| sizes[at] > 0).collect();
        let (clusters, room) = (listed.len(), (height / LINE) as usize - 2);
        listed.sort_by_key(|&cluster| Reverse(sizes[cluster]));
        listed.truncate(if names.count() > 0 { room } else { room.min(MOST_UNNAMED) });
        listed.sort_unstable();
        let entry = |&at: &usize| (names.with_label(at), colour_of(at as i32), sizes[at]);
        let noise = labels.iter().filter(|&&label| label == -1).count();
        let noise = (noise > 0).then(|| ("noise".to_owned(), NOISE, noise));
        let entries: Vec<_> = listed.iter().map(entry).chain(noise).collect();
        let widths = entries.iter().map(|(text, ..)| width_of(text, TEXT_SIZE).ceil());
        Self { width: widths.fold(NARROWEST, f32::max), entries, unlisted: clusters - listed.len() }
    }

    /// The room that it takes beside the plot area.
    pub fn margin(&self) -> f32 {
        self.width + 190.0
    }

    pub fn draw(&self, [x, mut y]: [f32; 2], shapes: &mut Vec<Shape>) {
        for &(ref text, colour, size) in &self.entries {
            let at = [x, y - 7.0];
            shapes.push(Shape::Dots { dots: vec![Dot { at, colour }], radius: 8.0, opacity: 1.0 });
            shapes.push(Shape::text(text, [x + 20.0, y], TEXT_SIZE, Anchor::Start, INK));
            let at = [x + self.width + 110.0, y];
            shapes.push(Shape::text(&size.to_string(), at, 18.0, Anchor::End, FAINT_INK));
            y += LINE;
        }
        if self.unlisted > 0 {
            let text = format!("{} more, not listed", self.unlisted);
            shapes.push(Shape::text(&text, [x - 8.0, y], 18.0, Anchor::Start, FAINT_INK));
        }
    }
}
