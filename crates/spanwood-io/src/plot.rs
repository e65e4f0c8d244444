//! Scatter plots of labelled points, as PNG or SVG.
//!
//! [`Scatter`] lays the picture out as a list of shapes, which either format can draw.

mod legend;
mod raster;
mod seams;
mod shape;
mod svg;
mod tree;
mod view;

use std::io::{self, Write};
use std::path::Path;

use self::legend::Legend;
pub use self::seams::{SeamKind, SeamMark, SeamReport, TileKind};
use self::shape::{Anchor, Colour, Dot, Figure, Shape};
pub use self::tree::TreePlot;
use self::view::View;
use crate::error::{Place, Result};

const INK: Colour = [0x2b, 0x30, 0x38];
const FAINT_INK: Colour = [0x6b, 0x72, 0x7e];
const GRID: Colour = [0xeb, 0xed, 0xf0];

// Margins around the plot area, in pixels.
const LEFT: f32 = 110.0;
const TOP: f32 = 110.0;
const RIGHT: f32 = 250.0;
const BOTTOM: f32 = 100.0;

/// A picture's file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageFormat {
    /// Pixels.
    Png,
    /// Vectors, apart from the dots when they are very many.
    Svg,
}

impl ImageFormat {
    /// The format that a file's extension names.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default() {
            extension if extension.eq_ignore_ascii_case("png") => Ok(Self::Png),
            extension if extension.eq_ignore_ascii_case("svg") => Ok(Self::Svg),
            _ => Err(Place::file(path.display()).error("a plot's name must end in .png or .svg")),
        }
    }

    fn write(self, out: &mut dyn Write, figure: &Figure) -> io::Result<()> {
        match self {
            Self::Png => raster::write(out, figure),
            Self::Svg => svg::write(out, figure),
        }
    }
}

/// Points in the plane, coloured by cluster.
pub struct Scatter<'a> {
    /// The heading.
    pub title: &'a str,
    /// The name of the horizontal axis.
    pub x_name: &'a str,
    /// The name of the vertical axis. Without one, the points are spread out at random heights.
    pub y_name: Option<&'a str>,
    /// The positions. Those that are not finite are not drawn.
    pub points: &'a [[f64; 2]],
    /// Each point's cluster, or a negative number for none.
    pub labels: &'a [i32],
}

impl Scatter<'_> {
    /// Draws the picture.
    pub fn write(&self, out: &mut dyn Write, format: ImageFormat) -> io::Result<()> {
        format.write(out, &self.figure())
    }

    fn figure(&self) -> Figure {
        let finite = (self.points.iter().copied().zip(self.labels.iter().copied()))
            .filter(|(point, _)| point.iter().all(|value| value.is_finite()));
        let view = View::around(finite.clone(), self.y_name.is_some());
        let [width, height] = view.size;

        let legend = Legend::new(self.labels, height);

        let mut dots = Vec::new();
        let mut far = 0;
        // Noise goes underneath.
        let layers = (finite.clone().filter(|&(_, label)| label < 0))
            .chain(finite.filter(|&(_, label)| label >= 0));
        for (index, (point, label)) in layers.enumerate() {
            match view.locate(point, index) {
                Some([x, y]) => {
                    dots.push(Dot { at: [LEFT + x, TOP + y], colour: legend.colour(label) })
                }
                None => far += 1,
            }
        }
        let mut caption = format!("{} points", dots.len());
        if far > 0 {
            caption += &format!(", and {far} too far away to show");
        }
        if view.is_stretched() {
            caption += "; the axes have different scales";
        }

        let mut shapes = vec![
            Shape::text(self.title, [LEFT, 52.0], 30.0, Anchor::Start, INK),
            Shape::text(&caption, [LEFT, 86.0], 20.0, Anchor::Start, FAINT_INK),
        ];
        self.axes(&view, &mut shapes);
        // Dots shrink and fade as they multiply, so that density still shows.
        let crowd = dots.len().max(1) as f32;
        let radius = (22.0 / crowd.powf(0.22)).clamp(0.8, 6.0);
        let opacity = (4.0 / crowd.powf(0.17)).clamp(0.3, 0.9);
        shapes.push(Shape::Dots { dots, radius, opacity });
        legend.draw([LEFT + width + 40.0, TOP + 14.0], &mut shapes);
        Figure {
            size: [LEFT + width + RIGHT, TOP + height + BOTTOM].map(|side| side as u32),
            shapes,
        }
    }

    fn axes(&self, view: &View, shapes: &mut Vec<Shape>) {
        let [width, height] = view.size;
        let bottom = TOP + height;
        for (x, text) in view.ticks(0) {
            shapes.push(Shape::Rect { at: [LEFT + x, TOP], size: [1.0, height], colour: GRID });
            shapes.push(Shape::text(
                &text,
                [LEFT + x, bottom + 28.0],
                18.0,
                Anchor::Middle,
                FAINT_INK,
            ));
        }
        let below = [LEFT + width / 2.0, bottom + 70.0];
        shapes.push(Shape::text(self.x_name, below, 22.0, Anchor::Middle, INK));
        let Some(y_name) = self.y_name else { return };
        for (y, text) in view.ticks(1) {
            shapes.push(Shape::Rect { at: [LEFT, TOP + y], size: [width, 1.0], colour: GRID });
            shapes.push(Shape::text(
                &text,
                [LEFT - 22.0, TOP + y],
                18.0,
                Anchor::Upright,
                FAINT_INK,
            ));
        }
        shapes.push(Shape::text(
            y_name,
            [LEFT - 66.0, TOP + height / 2.0],
            22.0,
            Anchor::Upright,
            INK,
        ));
    }
}

/// A share from 0 to 1. Multiples of the golden ratio spread evenly over any run of indices.
fn evenly(index: usize) -> f64 {
    (index as f64 * 0.618_033_988_749_895 + 0.5).fract()
}
