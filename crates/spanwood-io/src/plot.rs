//! Scatter plots of labelled points, as PNG or SVG.
//!
//! [`Scatter`] lays the picture out as a list of shapes, which either format can draw.

mod legend;
mod names;
mod plane;
mod projection;
mod raster;
mod seams;
mod shape;
mod svg;
mod tree;
mod view;

use std::io::{self, Write};
use std::path::Path;

use self::legend::Legend;
pub use self::legend::colour_of;
use self::names::Names;
pub use self::plane::{Plane, PlaneKind};
pub use self::seams::{SeamKind, SeamMark, SeamReport, TileKind};
use self::shape::{Anchor, Colour, Dot, Figure, Shape};
pub use self::tree::TreePlot;
use self::view::View;
use crate::describe::Words;
use crate::error::{Place, Result};

const INK: Colour = [0x2b, 0x30, 0x38];
const FAINT_INK: Colour = [0x6b, 0x72, 0x7e];
const GRID: Colour = [0xeb, 0xed, 0xf0];

// Margins around the plot area, in pixels.
const LEFT: f32 = 110.0;
const TOP: f32 = 110.0;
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
    /// The positions.
    pub plane: &'a Plane,
    /// Each point's cluster, or a negative number for none.
    pub labels: &'a [i32],
    /// What names the clusters.
    pub words: Option<&'a Words>,
}

impl Scatter<'_> {
    /// Draws the picture.
    pub fn write(&self, out: &mut dyn Write, format: ImageFormat) -> io::Result<()> {
        format.write(out, &self.figure(&Names::new(self.words, format)))
    }

    /// Whether that format leaves out words of the names, whose script it cannot draw.
    pub fn omits_words(&self, format: ImageFormat) -> bool {
        Names::new(self.words, format).omits_words
    }

    fn figure(&self, names: &Names) -> Figure {
        let finite = (self.plane.points.iter().copied().zip(self.labels.iter().copied()))
            .filter(|(point, _)| point.iter().all(|value| value.is_finite()));
        let view = match self.plane.kind {
            PlaneKind::Map => View::of_map(finite.clone()),
            _ => View::around(finite.clone(), self.plane.names.len() > 1),
        };
        let [width, height] = view.size;

        let legend = Legend::new(self.labels, names, height);
        let mut places = vec![Vec::new(); names.count()];
        let mut dots = Vec::new();
        let mut far = 0;
        // Noise goes underneath.
        let layers = (finite.clone().filter(|&(_, label)| label < 0))
            .chain(finite.filter(|&(_, label)| label >= 0));
        for (index, (point, label)) in layers.enumerate() {
            match view.locate(point, index) {
                Some([x, y]) => {
                    let at = [LEFT + x, TOP + y];
                    dots.push(Dot { at, colour: colour_of(label) });
                    let cluster = usize::try_from(label).ok().and_then(|at| places.get_mut(at));
                    cluster.into_iter().for_each(|places| places.push(at));
                }
                None => far += 1,
            }
        }
        let mut caption = format!("{} points", dots.len());
        if far > 0 {
            caption += &format!(", and {far} too far away to show");
        }
        if view.is_stretched {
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
        names.draw(&places, [[LEFT, LEFT + width], [TOP, TOP + height]], &mut shapes);
        legend.draw([LEFT + width + 40.0, TOP + 14.0], &mut shapes);
        Figure {
            size: [LEFT + width + legend.margin(), TOP + height + BOTTOM].map(|side| side as u32),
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
        shapes.push(Shape::text(&self.plane.names[0], below, 22.0, Anchor::Middle, INK));
        let Some(y_name) = self.plane.names.get(1) else { return };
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
