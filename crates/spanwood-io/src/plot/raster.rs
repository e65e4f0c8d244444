//! Drawing a figure as a PNG, in a font that is built in.

use std::io::{self, Write};

use ab_glyph::{Font, FontRef, PxScaleFont, ScaleFont, point};

use super::shape::{Anchor, Colour, Dot, Figure, Shape, Text};

/// The font, with an em square of that side.
fn font(size: f32) -> PxScaleFont<FontRef<'static>> {
    let font = FontRef::try_from_slice(dejavu::sans::regular()).expect("the font is built in");
    // The library scales by line height, and SVG by the em square.
    let em = font.units_per_em().unwrap_or(font.height_unscaled());
    let scale = size * font.height_unscaled() / em;
    font.into_scaled(scale)
}

/// The pixels that a text takes. A letter that the font lacks counts as a full em.
pub fn width_of(text: &str, size: f32) -> f32 {
    let font = font(size);
    let glyphs = text.chars().map(|letter| font.glyph_id(letter));
    glyphs.map(|glyph| if glyph.0 == 0 { size } else { font.h_advance(glyph) }).sum()
}

/// Whether the font has a word's letters, and they run from left to right.
pub fn can_draw(word: &str) -> bool {
    let (font, right_to_left) = (font(1.0), '\u{590}'..='\u{8ff}');
    word.chars().all(|letter| font.glyph_id(letter).0 != 0 && !right_to_left.contains(&letter))
}

/// Writes the figure as a PNG.
pub fn write(out: &mut dyn Write, figure: &Figure) -> io::Result<()> {
    let mut canvas = Canvas::new(figure.size, [255.0, 255.0, 255.0, 1.0]);
    for shape in &figure.shapes {
        match shape {
            Shape::Rect { at, size, colour } => canvas.rect(*at, *size, *colour),
            Shape::Line { ends, width, colour } => canvas.line(*ends, *width, *colour),
            Shape::Dots { dots, radius, opacity } => canvas.dots(dots, *radius, *opacity),
            Shape::Text(text) => canvas.text(text),
        }
    }
    out.write_all(&canvas.png()?)
}

/// Pixels as red, green and blue multiplied by opacity, and that opacity.
pub struct Canvas {
    size: [u32; 2],
    pixels: Vec<[f32; 4]>,
}

impl Canvas {
    pub fn new(size: [u32; 2], ground: [f32; 4]) -> Self {
        Self { size, pixels: vec![ground; (size[0] * size[1]) as usize] }
    }

    fn blend(&mut self, x: i32, y: i32, [red, green, blue]: Colour, opacity: f32) {
        let [width, height] = self.size.map(|side| side as i32);
        if (0..width).contains(&x) && (0..height).contains(&y) {
            let pixel = &mut self.pixels[(y * width + x) as usize];
            for (old, new) in pixel.iter_mut().zip([red, green, blue, 1]) {
                *old += (f32::from(new) - *old) * opacity;
            }
        }
    }

    fn rect(&mut self, [left, top]: [f32; 2], [width, height]: [f32; 2], colour: Colour) {
        for y in top as i32..(top + height) as i32 {
            for x in left as i32..(left + width) as i32 {
                self.blend(x, y, colour, 1.0);
            }
        }
    }

    fn line(&mut self, [from, to]: [[f32; 2]; 2], width: f32, colour: Colour) {
        let span =
            |k: usize| (from[k].min(to[k]) - width) as i32..(from[k].max(to[k]) + width) as i32 + 1;
        let [run, rise] = [to[0] - from[0], to[1] - from[1]];
        for y in span(1) {
            for x in span(0) {
                let [dx, dy] = [x as f32 + 0.5 - from[0], y as f32 + 0.5 - from[1]];
                let along = (dx * run + dy * rise) / (run * run + rise * rise).max(1e-6);
                let along = along.clamp(0.0, 1.0);
                let away = (dx - along * run).hypot(dy - along * rise);
                self.blend(x, y, colour, (width / 2.0 + 0.5 - away).clamp(0.0, 1.0));
            }
        }
    }

    pub fn dots(&mut self, dots: &[Dot], radius: f32, opacity: f32) {
        let span = |centre: f32| (centre - radius) as i32..(centre + radius) as i32 + 1;
        for &Dot { at, colour } in dots {
            for y in span(at[1]) {
                for x in span(at[0]) {
                    let [dx, dy] = [x as f32 + 0.5 - at[0], y as f32 + 0.5 - at[1]];
                    let cover = (radius + 0.5 - (dx * dx + dy * dy).sqrt()).clamp(0.0, 1.0);
                    self.blend(x, y, colour, cover * opacity);
                }
            }
        }
    }

    fn text(&mut self, text: &Text) {
        let (font, width) = (font(text.size), width_of(&text.text, text.size));
        let mut pen = match text.anchor {
            Anchor::Start => 0.0,
            Anchor::Middle | Anchor::Upright => -width / 2.0,
            Anchor::End => -width,
        };
        let [x, y] = text.at.map(|value| value as i32);
        for mut glyph in text.text.chars().map(|c| font.scaled_glyph(c)) {
            glyph.position = point(pen, 0.0);
            pen += font.h_advance(glyph.id);
            let Some(outline) = font.outline_glyph(glyph) else {
                continue;
            };
            let corner = outline.px_bounds().min;
            outline.draw(|along, down, cover| {
                let (along, down) = (corner.x as i32 + along as i32, corner.y as i32 + down as i32);
                let (dx, dy) =
                    if text.anchor == Anchor::Upright { (down, -along) } else { (along, down) };
                self.blend(x + dx, y + dy, text.colour, cover.min(1.0));
            });
        }
    }

    pub fn png(&self) -> io::Result<Vec<u8>> {
        let straight = self.pixels.iter().flat_map(|&[red, green, blue, opacity]| {
            let cover = opacity.max(f32::MIN_POSITIVE);
            [red / cover, green / cover, blue / cover, opacity * 255.0].map(|v| (v + 0.5) as u8)
        });
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.size[0], self.size[1]);
        encoder.set_color(png::ColorType::Rgba);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&straight.collect::<Vec<u8>>())?;
        writer.finish()?;
        Ok(file)
    }
}
