//! Drawing a figure as an SVG.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::legend::colour_code;
use super::raster::Canvas;
use super::shape::{Anchor, Colour, Dot, Figure, Shape, Text};

/// Viewers crawl with more circles than this, so more dots become one embedded image.
const MOST_CIRCLES: usize = 20_000;

/// Writes the figure as an SVG.
pub fn write(out: &mut dyn Write, figure: &Figure) -> io::Result<()> {
    let [width, height] = figure.size;
    let whole = format!(r#"width="{width}" height="{height}""#);
    write!(out, r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" "#)?;
    writeln!(out, r#"{whole} font-family="DejaVu Sans, Verdana, sans-serif">"#)?;
    writeln!(out, r#"<rect {whole} fill="white"/>"#)?;
    for shape in &figure.shapes {
        match shape {
            Shape::Rect { at: [x, y], size: [w, h], colour } => {
                let fill = fill(*colour);
                writeln!(out, r#"<rect x="{x}" y="{y}" width="{w}" height="{h}" {fill}/>"#)?;
            }
            Shape::Line { ends: [[x1, y1], [x2, y2]], width, colour } => {
                let stroke = fill(*colour).replace("fill", "stroke");
                write!(out, r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" {stroke} "#)?;
                writeln!(out, r#"stroke-width="{width:.1}" stroke-linecap="round"/>"#)?;
            }
            Shape::Dots { dots, radius, opacity } if dots.len() > MOST_CIRCLES => {
                let mut canvas = Canvas::new(figure.size, [0.0; 4]);
                canvas.dots(dots, *radius, *opacity);
                let png = BASE64_STANDARD.encode(canvas.png()?);
                writeln!(out, r#"<image {whole} href="data:image/png;base64,{png}"/>"#)?;
            }
            Shape::Dots { dots, radius, opacity } => {
                writeln!(out, r#"<g fill-opacity="{opacity:.2}">"#)?;
                for Dot { at: [x, y], colour } in dots {
                    let fill = fill(*colour);
                    writeln!(out, r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" {fill}/>"#)?;
                }
                writeln!(out, "</g>")?;
            }
            Shape::Text(text) => write_text(out, text)?,
        }
    }
    writeln!(out, "</svg>")
}

fn write_text(out: &mut dyn Write, text: &Text) -> io::Result<()> {
    let Text { at: [x, y], size, .. } = text;
    let (anchor, turn) = match text.anchor {
        Anchor::Start => ("start", ""),
        Anchor::Middle => ("middle", ""),
        Anchor::End => ("end", ""),
        Anchor::Upright => ("middle", " rotate(-90)"),
    };
    let escaped = text.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    write!(out, r#"<text transform="translate({x} {y}){turn}" text-anchor="{anchor}" "#)?;
    writeln!(out, r#"font-size="{size}" {}>{escaped}</text>"#, fill(text.colour))
}

fn fill(colour: Colour) -> String {
    format!(r#"fill="{}""#, colour_code(colour))
}
