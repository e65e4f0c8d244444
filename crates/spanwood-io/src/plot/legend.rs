//! The colour of each cluster, and the key that explains them.

use std::cmp::Reverse;
use std::f64::consts::TAU;

use super::shape::{Anchor, Colour, Dot, Shape};
use super::{FAINT_INK, INK, evenly};
use crate::results::cluster_sizes;

const NOISE: Colour = [0xb4, 0xb8, 0xbf];

/// No greys, and the first eight are the furthest apart.
const PALETTE: [u32; 16] = [
    0x3b6fd4, 0xf28e1c, 0x2fa35a, 0xe0433f, 0x9156d6, 0x17b3c1, 0xec6fb4, 0x8f5b34, 0xb0b81f,
    0x1d3f7a, 0xa3195b, 0x0b6b5d, 0xe8bf1a, 0x7fb5f5, 0xff9d85, 0x7fd69a,
];

/// The height of an entry, in pixels.
const LINE: f32 = 32.0;

pub struct Legend {
    sizes: Vec<usize>,
    noise: usize,
    /// The largest clusters that fit, in the order of their labels.
    listed: Vec<usize>,
    colours: Vec<Colour>,
}

impl Legend {
    /// Listed clusters get the palette, and the others muted hues.
    pub fn new(labels: &[i32], height: f32) -> Self {
        let sizes = cluster_sizes(labels);
        let mut listed: Vec<usize> = (0..sizes.len()).collect();
        listed.sort_by_key(|&cluster| Reverse(sizes[cluster]));
        listed.truncate(PALETTE.len().min((height / LINE) as usize - 2));
        listed.sort_unstable();
        let mut colours: Vec<Colour> = (0..sizes.len()).map(|at| muted(evenly(at))).collect();
        for (&cluster, code) in listed.iter().zip(PALETTE) {
            let [_, colour @ ..] = code.to_be_bytes();
            colours[cluster] = colour;
        }
        let noise = labels.iter().filter(|&&label| label == -1).count();
        Self { sizes, noise, listed, colours }
    }

    pub fn colour(&self, label: i32) -> Colour {
        usize::try_from(label).map_or(NOISE, |cluster| self.colours[cluster])
    }

    pub fn draw(&self, [x, mut y]: [f32; 2], shapes: &mut Vec<Shape>) {
        let entry = |&at: &usize| (at.to_string(), self.colours[at], self.sizes[at]);
        let noise = (self.noise > 0).then(|| ("noise".to_owned(), NOISE, self.noise));
        for (name, colour, size) in self.listed.iter().map(entry).chain(noise) {
            let at = [x, y - 7.0];
            shapes.push(Shape::Dots { dots: vec![Dot { at, colour }], radius: 8.0, opacity: 1.0 });
            shapes.push(Shape::text(&name, [x + 20.0, y], 20.0, Anchor::Start, INK));
            let at = [x + 170.0, y];
            shapes.push(Shape::text(&size.to_string(), at, 18.0, Anchor::End, FAINT_INK));
            y += LINE;
        }
        let unlisted = self.sizes.len() - self.listed.len();
        if unlisted > 0 {
            let text = format!("{unlisted} more, not listed");
            shapes.push(Shape::text(&text, [x - 8.0, y], 18.0, Anchor::Start, FAINT_INK));
        }
    }
}

/// A colour of middling strength, `hue` of the way round the wheel.
fn muted(hue: f64) -> Colour {
    [0.0, 1.0, 2.0].map(|third| (140.0 + 55.0 * (TAU * (hue - third / 3.0)).cos()) as u8)
}
