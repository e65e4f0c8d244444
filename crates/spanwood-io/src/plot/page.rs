//! A scatter plot as one web page, which needs no network.
//!
//! Users' text reaches the page only as JSON in which `<` is escaped, and its script shows that only
//! as text nodes or on a canvas.

use std::io::{self, Write};

use serde_json::{Value, json};
use spanwood_core::{Result, reserve};

use super::legend::{colour_code, colour_of};
use super::plane::even_sample;
use super::{NO_AXES, PlaneKind, Scatter};
use crate::describe::Words;
use crate::results::cluster_sizes;
use crate::table::cells::Cells;
use crate::table::column::Column;
use crate::table::texts::Texts;

/// The most rows that a browser draws smoothly.
const MOST_ROWS: usize = 200_000;
/// The most bytes of the kept cells. The longest are cut to fit, since a browser limits a string.
const MOST_BYTES: usize = 64 << 20;

/// A page on which to pan, zoom, hover, search, and list the rows of a cluster.
pub struct WebPage {
    /// What the script shows. `page/script.js` describes it.
    data: Value,
    /// The number of rows that it shows, if it leaves some out to stay smooth.
    pub sample: Option<usize>,
}

impl WebPage {
    /// The page of a plot, with other `layers` of labels and the `kept` columns of its rows, which are
    /// counted from `first_row`.
    pub fn new(
        scatter: &Scatter,
        layers: &[Vec<i32>],
        kept: &[(Column, Cells)],
        first_row: usize,
    ) -> Result<Self> {
        let Scatter { title, plane, labels, words } = *scatter;
        let texts: usize = kept.iter().map(|(_, cells)| cells.text_bytes()).sum();
        let cells = labels.len().min(MOST_ROWS) * (kept.len() + layers.len() + 8);
        let held = kept.iter().map(|(_, cells)| cells.bytes()).sum::<usize>().min(MOST_BYTES);
        reserve(64 * labels.len() + texts + 64 * cells + held, format_args!("a page"))?;

        let (view, located) = scatter.located();
        let count = located.len();
        let mut located = even_sample(located, MOST_ROWS);
        located.sort_unstable_by_key(|&(row, _)| row);
        let rows = Vec::from_iter(located.iter().map(|&(row, _)| row));
        let pixels = |axis: usize| {
            let rounded = |pixel: f32| (f64::from(pixel) * 1e4).round() / 1e4;
            Vec::from_iter(located.iter().map(|(_, at)| rounded(at[axis])))
        };

        let mut caption = scatter.caption(&view, count, rows.len());
        let (mut columns, is_cut) = columns(kept, &rows);
        if is_cut {
            caption += "; long texts are cut short";
        }
        if matches!(plane.kind, PlaneKind::Columns | PlaneKind::Map) {
            let is_new = |name: &String| kept.iter().all(|(column, _)| column.title() != *name);
            for (axis, name) in plane.names.iter().enumerate().filter(|(_, name)| is_new(name)) {
                let cells = rows.iter().map(|&row| plane.points[row][axis]);
                columns.push(json!({ "name": name, "cells": Vec::from_iter(cells) }));
            }
        }
        let axes = match &plane.names[..] {
            [] => NO_AXES.to_owned(),
            [x] => format!("Across: {x}."),
            [x, y, ..] => format!("Across: {x}. Up: {y}."),
        };

        let chosen = layers.iter().position(|layer| layer == labels);
        let mut described = Vec::from_iter(chosen.is_none().then(|| layer(labels, words, &rows)));
        for (at, other) in layers.iter().enumerate() {
            // Its names come from the same column as those of the plot.
            let source =
                words.filter(|_| chosen != Some(at)).map(|words| &kept[words.column..][..1]);
            let found = Words::find(source.unwrap_or(&[]), other, cluster_sizes(other).len())?;
            described.push(layer(
                other,
                if chosen == Some(at) { words } else { found.as_ref() },
                &rows,
            ));
        }

        let mut data = json!({
            "title": title,
            "caption": format!("{caption}. {axes}"),
            "size": view.size,
            "rows": Vec::from_iter(rows.iter().map(|row| row + first_row)),
            "x": pixels(0),
            "y": pixels(1),
            "noise": colour_code(colour_of(-1)),
            "chosen": chosen.unwrap_or(0),
        });
        // The macro would copy these.
        (data["columns"], data["layers"]) = (columns.into(), described.into());
        Ok(Self { data, sample: (rows.len() < count).then_some(rows.len()) })
    }

    /// Writes it as HTML.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let template = include_str!("page/page.html");
        let (head, rest) = template.split_once("<!-- style -->").expect("the template has a head");
        let (body, end) = rest.split_once("<!-- scripts -->").expect("the template has a body");
        write!(out, "{head}<style>\n{}</style>{body}", include_str!("page/style.css"))?;
        write!(out, r#"<script id="data" type="application/json">"#)?;
        serde_json::to_writer(WithoutTags(out), &self.data)?;
        write!(out, "</script>\n<script type=\"module\">\n")?;
        write!(out, "{}</script>{end}", include_str!("page/script.js"))
    }
}

/// Some rows' labels, and each cluster's name, colour, and size among all the rows.
fn layer(labels: &[i32], words: Option<&Words>, rows: &[usize]) -> Value {
    let cluster = |(label, size): (usize, usize)| {
        let name = words.and_then(|words| words.of_clusters.get(label)).map(Words::name);
        let colour = colour_code(colour_of(label as i32));
        json!({ "name": name.unwrap_or_default(), "colour": colour, "size": size })
    };
    json!({
        "labels": Vec::from_iter(rows.iter().map(|&row| labels[row].max(-1))),
        "clusters": Vec::from_iter(cluster_sizes(labels).into_iter().enumerate().map(cluster)),
        "noise": labels.iter().filter(|&&label| label == -1).count(),
    })
}

/// Some rows of the kept columns that are no lists, and whether any cell had to be cut.
fn columns(kept: &[(Column, Cells)], rows: &[usize]) -> (Vec<Value>, bool) {
    let texts = kept.iter().filter_map(|(column, cells)| Some((column, cells.scalar_texts()?)));
    let texts = Vec::from_iter(texts);
    let lengths = texts.iter().flat_map(|(_, texts)| rows.iter().map(|&row| texts.get(row).len()));
    let longest = longest_that_fits(lengths.collect(), MOST_BYTES);
    let cell = |texts: &Texts, row: usize| {
        let text = String::from_utf8_lossy(texts.get(row));
        match longest.filter(|&longest| texts.get(row).len() > longest) {
            Some(longest) => format!("{}…", &text[..text.floor_char_boundary(longest)]),
            None => text.into_owned(),
        }
    };
    let columns = texts.iter().map(|(column, texts)| {
        let cells = Value::from_iter(rows.iter().map(|&row| cell(texts, row)));
        Value::from_iter([("name", column.title().into()), ("cells", cells)])
    });
    (columns.collect(), longest.is_some())
}

/// The greatest length to which texts can be cut so that they fit in `room`, unless they fit whole.
fn longest_that_fits(mut lengths: Vec<usize>, mut room: usize) -> Option<usize> {
    lengths.sort_unstable();
    for (at, &length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - at);
        if length > share {
            return Some(share);
        }
        room -= length;
    }
    None
}

/// Passes JSON on with `<` escaped, which occurs only in its strings, so that none can end a script.
struct WithoutTags<'a>(&'a mut dyn Write);

impl Write for WithoutTags<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match memchr::memchr(b'<', bytes) {
            Some(0) => self.0.write_all(br"\u003c").map(|()| 1),
            tag => self.0.write(&bytes[..tag.unwrap_or(bytes.len())]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_longest_texts_are_cut() {
        assert_eq!(longest_that_fits(vec![5, 1, 90], 96), None);
        assert_eq!(longest_that_fits(vec![5, 1, 90], 95), Some(89));
        assert_eq!(longest_that_fits(vec![5, 1, 90], 8), Some(3));
    }
}
