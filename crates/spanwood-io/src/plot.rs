//! Scatter plots of labelled points, as PNG or SVG, or as a page to explore.
//!
//! [`Scatter`] lays the picture out as a list of shapes, which either format of image can draw.

mod legend;
mod names;
mod page;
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
pub use self::legend::{colour_code, colour_of};
use self::names::Names;
pub use self::page::WebPage;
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

/// What stands in for the axes of a map of neighbours.
const NO_AXES: &str = "Similar rows are near each other. Long distances mean little.";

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

/// The file format of a [`Scatter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlotFormat {
    /// A picture.
    Image(ImageFormat),
    /// A [`WebPage`].
    Html,
}

impl PlotFormat {
    /// The format that a file's extension names.
    pub fn of(path: &Path) -> Result<Self> {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("html")) {
            return Ok(Self::Html);
        }
        let cause = "a plot's name must end in .png or .svg, or .html for a page to explore";
        ImageFormat::of(path).map(Self::Image).map_err(|_| Place::file(path.display()).error(cause))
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

    /// The view, and the rows that it shows, each with its pixel of the plot area. Noise is first,
    /// so that it goes underneath.
    fn located(&self) -> (View, Vec<(usize, [f32; 2])>) {
        let (Plane { points, names, kind }, mut rows) = (self.plane, self.plane.finite_rows());
        let finite = rows.iter().map(|&row| (points[row], self.labels[row]));
        let view = match kind {
            PlaneKind::Map => View::of_map(finite),
            _ => View::around(finite, names.len() != 1),
        };
        rows.sort_by_key(|&row| self.labels[row] >= 0);
        let locate = |(index, row): (usize, usize)| Some((row, view.locate(points[row], index)?));
        let located = rows.into_iter().enumerate().filter_map(locate).collect();
        (view, located)
    }

    /// What is said of a view in which that many points are `located`, and that many `drawn`.
    fn caption(&self, view: &View, located: usize, drawn: usize) -> String {
        let mut caption = format!("{drawn} points");
        if let PlaneKind::Neighbours(Some(rows)) = self.plane.kind {
            caption += &format!(", a sample of {rows}");
        } else if drawn < located {
            caption += &format!(", a sample of {located}");
        }
        if let far @ 1.. = self.plane.finite_rows().len() - located {
            caption += &format!(", and {far} too far away to show");
        }
        if view.is_stretched {
            caption += "; the axes have different scales";
        }
        caption
    }

    fn figure(&self, names: &Names) -> Figure {
        let (view, located) = self.located();
        let [width, height] = view.size;

        let legend = Legend::new(self.labels, names, height);
        let mut places = vec![Vec::new(); names.count()];
        let mut dots = Vec::new();
        for (row, [x, y]) in located {
            let (at, label) = ([LEFT + x, TOP + y], self.labels[row]);
            dots.push(Dot { at, colour: colour_of(label) });
            let cluster = usize::try_from(label).ok().and_then(|at| places.get_mut(at));
            cluster.into_iter().for_each(|places| places.push(at));
        }
        let caption = self.caption(&view, dots.len(), dots.len());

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
        if self.plane.names.is_empty() {
            let below = [LEFT + width / 2.0, bottom + 50.0];
            return shapes.push(Shape::text(NO_AXES, below, 20.0, Anchor::Middle, FAINT_INK));
        }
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
