//! A picture of a stitching: the quality of every seam in one panel, and its residual in another.

use std::io::{self, Write};

use super::shape::{Anchor, Colour, Figure, Shape};
use super::{FAINT_INK, INK, ImageFormat};

const MARGIN: f32 = 50.0;
/// The room above a panel for its name and its scale.
const HEADING: f32 = 90.0;
const ALARM: Colour = [0xd6, 0x1f, 0x3c];
const UNMEASURED: Colour = [0xb4, 0xb9, 0xc2];
/// From poor to good. Lightness falls all the way, so the order survives colour blindness.
const SCALE: [Colour; 4] =
    [[0xf5, 0xa6, 0x23], [0x6f, 0xb0, 0x6a], [0x1f, 0x86, 0x9b], [0x23, 0x3b, 0x7d]];

/// What a tile's position rests on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TileKind {
    /// Its seams.
    Measured,
    /// The stage model.
    Modelled,
    /// It is a hole.
    Missing,
}

/// What became of a seam. They are drawn in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SeamKind {
    /// Nothing matched.
    Unmeasured,
    /// It closes a loop.
    Loop,
    /// It is in the spanning tree.
    Tree,
    /// The others contradict it.
    Dropped,
}

/// A seam to draw.
#[derive(Clone, Copy, Debug)]
pub struct SeamMark {
    /// The indices of its tiles.
    pub tiles: [usize; 2],
    /// From 0 to 1.
    pub quality: f64,
    /// In pixels.
    pub residual: f64,
    /// What became of it.
    pub kind: SeamKind,
}

/// Tiles at their positions, joined by their seams.
pub struct SeamReport<'a> {
    /// The heading.
    pub title: &'a str,
    /// The line under it.
    pub caption: &'a str,
    /// The width and height of a tile.
    pub tile_size: [usize; 2],
    /// Each tile's corner, from 0 up.
    pub tiles: &'a [([f64; 2], TileKind)],
    /// The seams.
    pub seams: &'a [SeamMark],
}

/// What a panel shows: its name, the ends of its scale, and how good a seam is from 0 to 1.
struct Panel<'a>(&'a str, [String; 2], &'a dyn Fn(&SeamMark) -> f64);

impl TileKind {
    fn look(self) -> (Colour, &'static str) {
        match self {
            Self::Measured => ([0xe6, 0xe9, 0xee], "measured tile"),
            Self::Modelled => ([0xfc, 0xd9, 0xd4], "placed by the model"),
            Self::Missing => ([0x8a, 0x90, 0x9b], "missing"),
        }
    }
}

impl SeamKind {
    /// Its share of the full width, its colour unless the scale gives one, and its name.
    fn look(self) -> (f32, Option<Colour>, &'static str) {
        match self {
            Self::Tree => (1.0, None, "seam in the tree"),
            Self::Loop => (0.35, None, "agrees with the tree"),
            Self::Dropped => (0.7, Some(ALARM), "contradicted"),
            Self::Unmeasured => (0.15, Some(UNMEASURED), "no match"),
        }
    }
}

impl SeamReport<'_> {
    /// Draws the picture.
    pub fn write(&self, out: &mut dyn Write, format: ImageFormat) -> io::Result<()> {
        format.write(out, &self.figure())
    }

    fn figure(&self) -> Figure {
        let tile = self.tile_size.map(|side| side as f32);
        let furthest = |k: usize| self.tiles.iter().map(|(at, _)| at[k] as f32).fold(0.0, f32::max);
        let extent = [0, 1].map(|k| furthest(k) + tile[k]);
        // A wide mosaic has its panels one above the other. Many tiles get more room.
        let is_wide = extent[0] > 1.5 * extent[1];
        let room = (26.0 * (extent[0] / tile[0]).max(extent[1] / tile[1]))
            .clamp(if is_wide { 1200.0 } else { 700.0 }, 2000.0);
        let scale = room / extent[0].max(extent[1]);
        let panel = [(extent[0] * scale).max(560.0) + MARGIN, extent[1] * scale + HEADING + 20.0];
        let step = if is_wide { [0.0, panel[1]] } else { [panel[0], 0.0] };

        let mut shapes = vec![
            Shape::text(self.title, [MARGIN, 52.0], 30.0, Anchor::Start, INK),
            Shape::text(self.caption, [MARGIN, 86.0], 20.0, Anchor::Start, FAINT_INK),
        ];
        let kept =
            self.seams.iter().filter(|seam| matches!(seam.kind, SeamKind::Tree | SeamKind::Loop));
        let worst = (2.0 * kept.map(|seam| seam.residual).fold(0.5, f64::max)).ceil() / 2.0;
        let panels = [
            Panel("quality (correlation)", ["0".into(), "1".into()], &|seam| seam.quality),
            Panel("residual (pixels)", [worst.to_string(), "0".into()], &|seam| {
                1.0 - seam.residual / worst
            }),
        ];
        for (index, panel) in [0.0, 1.0].into_iter().zip(&panels) {
            self.panel(
                panel,
                [MARGIN + index * step[0], 100.0 + index * step[1]],
                scale,
                &mut shapes,
            );
        }
        let bottom = 100.0 + step[1] + panel[1];
        legend([MARGIN, bottom + 20.0], &mut shapes);
        Figure {
            size: [MARGIN + step[0] + panel[0], bottom + 90.0].map(|side| side as u32),
            shapes,
        }
    }

    fn panel(&self, panel: &Panel, [left, top]: [f32; 2], scale: f32, shapes: &mut Vec<Shape>) {
        let Panel(name, [poor, good], merit) = panel;
        shapes.push(Shape::text(name, [left, top + 60.0], 22.0, Anchor::Start, INK));
        shapes.push(Shape::text(poor, [left + 320.0, top + 60.0], 18.0, Anchor::End, FAINT_INK));
        shapes.extend((0..40u8).map(|step| Shape::Rect {
            at: [left + 330.0 + 4.0 * f32::from(step), top + 46.0],
            size: [4.0, 14.0],
            colour: shade(f64::from(step) / 39.0),
        }));
        shapes.push(Shape::text(good, [left + 500.0, top + 60.0], 18.0, Anchor::Start, FAINT_INK));

        let tile = self.tile_size.map(|side| side as f32 * scale);
        let centre = |index: usize| {
            [0, 1].map(|k| {
                [left, top + HEADING][k] + self.tiles[index].0[k] as f32 * scale + tile[k] / 2.0
            })
        };
        // Tiles are drawn small, since at their true size they would merge.
        let size = tile.map(|side| 0.7 * side);
        for (index, (_, kind)) in self.tiles.iter().enumerate() {
            let at = [0, 1].map(|k| centre(index)[k] - size[k] / 2.0);
            shapes.push(Shape::Rect { at, size, colour: kind.look().0 });
        }
        let full = (0.22 * tile[0].min(tile[1])).clamp(2.0, 16.0);
        let mut seams: Vec<_> = self.seams.iter().collect();
        seams.sort_by_key(|seam| seam.kind);
        for seam in seams {
            let (share, colour, _) = seam.kind.look();
            let colour = colour.unwrap_or_else(|| shade(merit(seam)));
            shapes.push(Shape::Line { ends: seam.tiles.map(centre), width: share * full, colour });
        }
    }
}

fn legend([left, top]: [f32; 2], shapes: &mut Vec<Shape>) {
    let columns = || (0..4u8).map(|column| left + 280.0 * f32::from(column));
    let label =
        |name, x: f32, y: f32| Shape::text(name, [x + 50.0, y + 6.0], 18.0, Anchor::Start, INK);
    for (x, kind) in
        columns().zip([SeamKind::Tree, SeamKind::Loop, SeamKind::Dropped, SeamKind::Unmeasured])
    {
        let (share, colour, name) = kind.look();
        let (ends, colour) = ([[x + 5.0, top], [x + 35.0, top]], colour.unwrap_or(SCALE[3]));
        shapes.extend([Shape::Line { ends, width: 11.0 * share, colour }, label(name, x, top)]);
    }
    for (x, kind) in columns().zip([TileKind::Measured, TileKind::Modelled, TileKind::Missing]) {
        let (colour, name) = kind.look();
        shapes.extend([
            Shape::Rect { at: [x + 4.0, top + 24.0], size: [32.0, 24.0], colour },
            label(name, x, top + 36.0),
        ]);
    }
}

fn shade(merit: f64) -> Colour {
    let place = merit.clamp(0.0, 1.0) * (SCALE.len() - 1) as f64;
    let below = (place as usize).min(SCALE.len() - 2);
    let [from, to] = [SCALE[below], SCALE[below + 1]].map(|colour| colour.map(f64::from));
    [0, 1, 2].map(|k| (from[k] + (to[k] - from[k]) * (place - below as f64)).round() as u8)
}
