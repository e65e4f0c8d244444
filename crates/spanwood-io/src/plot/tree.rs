//! A picture of a condensed tree, with distance falling down the page on a logarithmic scale.

use std::collections::HashSet;
use std::io::{self, Write};

use super::legend::{Legend, colour_of};
use super::names::Names;
use super::shape::{Anchor, Figure, Shape};
use super::{FAINT_INK, GRID, INK, ImageFormat, LEFT, TOP};

/// The plot area, in pixels.
const SIZE: [f32; 2] = [1200.0, 800.0];

/// Clusters as bars that hang below their parents.
pub struct TreePlot<'a> {
    /// The heading.
    pub title: &'a str,
    /// The line under it.
    pub caption: &'a str,
    /// From the root down: the left and right edges in rows, the distances at the top and the
    /// bottom, and the chosen cluster or a negative number. The first spans all the others.
    pub bars: &'a [([f64; 2], [f64; 2], i32)],
    /// The ends of each split, in rows, and its distance.
    pub splits: &'a [[f64; 3]],
    /// Each row's cluster, for the legend.
    pub labels: &'a [i32],
}

impl TreePlot<'_> {
    /// Draws the picture.
    pub fn write(&self, out: &mut dyn Write, format: ImageFormat) -> io::Result<()> {
        let [width, height] = SIZE;
        let ([_, rows], [top, _], _) = self.bars[0];
        let bottom = self.bars.iter().map(|bar| bar.1[1]).fold(top, f64::min);
        let x = |row: f64| LEFT + (row / rows) as f32 * width;
        let y = |distance: f64| {
            (TOP + ((top.ln() - distance.ln()) / (top.ln() - bottom.ln())) as f32 * height).round()
        };
        let axis = [LEFT - 84.0, TOP + height / 2.0];
        let mut shapes = vec![
            Shape::text(self.title, [LEFT, 52.0], 30.0, Anchor::Start, INK),
            Shape::text(self.caption, [LEFT, 86.0], 20.0, Anchor::Start, FAINT_INK),
            Shape::text("distance", axis, 22.0, Anchor::Upright, INK),
        ];
        for (tick, text) in ticks(bottom, top) {
            shapes.push(Shape::Rect { at: [LEFT, y(tick)], size: [width, 1.0], colour: GRID });
            let at = [LEFT - 10.0, y(tick) + 6.0];
            shapes.push(Shape::text(&text, at, 18.0, Anchor::End, FAINT_INK));
        }

        let legend = Legend::new(self.labels, &Names::default(), height);
        let (mut tags, mut seen) = (Vec::new(), HashSet::new());
        for &([left, right], [from, to], label) in self.bars {
            let (middle, wide) = (x(left.midpoint(right)), (x(right) - x(left)).round().max(1.0));
            let (at, size) = ([(middle - wide / 2.0).round(), y(from)], [wide, y(to) - y(from)]);
            shapes.push(Shape::Rect { at, size, colour: colour_of(label) });
            let text = label.to_string();
            if label >= 0 && seen.insert(label) && wide > 12.0 * text.len() as f32 {
                tags.push(Shape::text(&text, [middle, y(from) + 19.0], 18.0, Anchor::Middle, INK));
            }
        }
        for &[from, to, distance] in self.splits {
            let (at, size) = ([x(from), y(distance)], [x(to) - x(from), 1.0]);
            shapes.push(Shape::Rect { at, size, colour: FAINT_INK });
        }
        shapes.append(&mut tags);
        legend.draw([LEFT + width + 40.0, TOP + 14.0], &mut shapes);
        let size = [LEFT + width + legend.margin(), TOP + height + 40.0].map(|side| side as u32);
        format.write(out, &Figure { size, shapes })
    }
}

/// Round distances in a range, with their text: as many as stay legible.
fn ticks(low: f64, high: f64) -> Vec<(f64, String)> {
    let decades = high.log10() - low.log10();
    let mantissas: Vec<u32> = match decades {
        ..0.3 => (100..1000).step_by(if decades < 0.1 { 5 } else { 25 }).collect(),
        ..1.2 => vec![100, 150, 200, 300, 400, 500, 600, 800],
        ..5.0 => vec![100, 200, 500],
        _ => vec![100],
    };
    let powers = (low.log10().floor() as i32..=high.log10().floor() as i32)
        .step_by((decades / 16.0) as usize + 1);
    // Read from text, so that each is the float that prints as the round number.
    let values = powers.flat_map(|power| {
        mantissas.iter().filter_map(move |digits| format!("{digits}e{}", power - 2).parse().ok())
    });
    let text = |value: f64| match value {
        1e-3..1e5 => format!("{value}"),
        _ => format!("{value:e}"),
    };
    values.filter(|value| (low..=high).contains(value)).map(|value| (value, text(value))).collect()
}
