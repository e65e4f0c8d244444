//! Edge lists: a row for each edge, as SNAP, KONECT, pandas and spreadsheets write them.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashSet};

use super::edges::Edges;
use super::layout::{Layout, is_remark};
use super::roles::EdgeColumns;
use super::weights::Scale;
use super::{EdgeList, GraphFormat};
use crate::error::{Place, Remark, Result, quoted};
use crate::table::column::Column;
use crate::table::lines::Lines;
use crate::table::text::cell::Cell;
use crate::table::text::dialect::Dialect;
use crate::table::text::stream::Text;

pub fn read(text: Text, wanted: &EdgeColumns, file: &Place) -> Result<EdgeList> {
    let layout = Layout::new(&text, wanted, file)?;
    let Layout { separator, first_line, bare_comments, .. } = layout;
    let used = wanted.choose(&layout, file)?;
    let width = layout.columns.len();

    let scale = used.get(2).map(|column| Scale::new(column.clone(), layout.notation(column)));
    let mut edges = Edges { scale, ..Edges::default() };
    let (mut lines, mut commented_edge) = (Lines::default(), None);
    let has_names = text.names().is_some();
    let mut warnings = text.gather(Dialect::new(separator), file, |record, line| {
        if line < first_line || record.is_blank() {
            return Ok(0);
        }
        let first = &record[0];
        if !record.is_data
            && is_remark(first, bare_comments, separator == b' ' || record.len() == 1)
            || record.is_comment(separator)
        {
            let could_be_edge = record.len() == width && (first.len() > 1 || !bare_comments);
            commented_edge = commented_edge.or(could_be_edge.then_some(line));
            return Ok(0);
        }
        record.check_width(width, line, file)?;
        let ids = [0, 1].map(|end| &record[used[end].index]);
        if let Some(end) = ids.iter().position(|id| id.is_empty()) {
            return Err(file.line(line).column(&used[end]).error("the node's id is missing"));
        }
        let is_name =
            |end: usize| used[end].name.as_ref().is_some_and(|name| name.as_bytes() == ids[end]);
        if !has_names && is_name(0) && is_name(1) && record.digits(used[0].index).is_none() {
            return Err(file.line(line).error("this line repeats the header; remove it"));
        }
        lines.push(edges.len(), line);
        for (end, id) in ids.into_iter().enumerate() {
            match record.digits(used[end].index) {
                Some(number) if id[0] != b'0' || id.len() == 1 => {
                    edges.ids.push_number(end, number)
                }
                _ => edges.ids.push_text(end, id),
            }
        }
        edges.weigh(record, line, file)?;
        Ok(edges.bytes() + lines.bytes())
    })?;
    if edges.len() == 0 {
        return Err(file.error("there are no edges"));
    }

    // pandas calls its third column 2. Any other such name may be a slip in the first edge's weight.
    let odd_name = used.get(2).and_then(|column| column.name.clone()).filter(|name| {
        !has_names
            && wanted.weight.is_none()
            && name != "2"
            && name.starts_with(|c: char| c.is_ascii_digit())
    });
    let is_skipped =
        |column: &Column| !used.contains(column) && !layout.empty.contains(&column.index);
    let skipped = layout.columns.iter().filter(|column| is_skipped(column)).cloned().collect();
    let mut graph = edges.finish(GraphFormat::List { used, skipped }, file)?;
    let place = |node: u32| {
        let mut edges = graph.source.iter().zip(&graph.target);
        lines.place(file, edges.position(|(&a, &b)| a == node || b == node).unwrap_or(0))
    };
    warnings.extend(stray_word(&graph, place)?);
    warnings.extend(second_spelling(&graph, place));
    if let Some(name) = odd_name {
        warnings.push(file.line(first_line - 1).remark(format!(
            "read as a header; if it is an edge, its weight {} is not a number",
            quoted(name)
        )));
    }
    if layout.may_be_numbered {
        warnings.push(file.line(1).remark(
            "read as an edge; if it is the header that pandas writes over unnamed columns, remove it",
        ));
    } else if layout.may_have_header && first_edge_is_apart(&graph) {
        warnings.push(lines.place(file, 0).remark(
            "read as an edge, though no other edge has its nodes; \
             if it is a header, name its columns with --source and --target",
        ));
    }
    if let Some(line) = commented_edge {
        let text = "lines that start with # or %, like this one, are comments and not edges";
        warnings.push(file.line(line).remark(text));
    }
    graph.warnings.append(&mut warnings);
    Ok(graph)
}

/// A warning of a few words among ids that are numbers. `NA` alone among them is an error, though
/// among other words it is Namibia.
fn stray_word(graph: &EdgeList, place: impl Fn(u32) -> Place) -> Result<Option<Remark>> {
    let texts = graph.names.texts().map(|(node, id)| (node, id, Cell::parse(id)));
    let words: Vec<_> =
        texts.filter(|(.., cell)| !cell.is_number()).take(graph.nodes() / 3 + 1).collect();
    match words[..] {
        [(node, id, Cell::NonFinite(value))] if value.is_nan() && graph.nodes() > 2 => {
            Err(place(node)
                .error(format!("{} is a missing id, as the others are numbers", quoted(id))))
        }
        [(node, id, _), ..] if 3 * words.len() < graph.nodes() => Ok(Some(place(node).remark(
            format!("{} is read as a node's id, though most of the others are numbers", quoted(id)),
        ))),
        _ => Ok(None),
    }
}

/// A warning of two ids that may have been meant as one: `7` and `7.0`, or `Ann` and `ANN`.
fn second_spelling(graph: &EdgeList, place: impl Fn(u32) -> Place) -> Option<Remark> {
    let hasher = DefaultHashBuilder::default();
    let mut seen = HashSet::new();
    graph.names.texts().find_map(|(node, id)| {
        let other = if let Ok(value) = fast_float2::parse::<f64, _>(id) {
            let number = value as u32;
            let is_twin = f64::from(number) == value && graph.names.has_number(number);
            is_twin.then(|| quoted(number.to_string()))?
        } else if seen.insert(hasher.hash_one(id.to_ascii_lowercase())) {
            return None;
        } else {
            let mut earlier = graph.names.texts().take_while(|&(other, _)| other < node);
            quoted(earlier.find(|(_, other)| other.eq_ignore_ascii_case(id))?.1)
        };
        Some(place(node).remark(format!("{} and {other} are read as two nodes", quoted(id))))
    })
}

/// Whether the first edge shares no node with the others.
fn first_edge_is_apart(graph: &EdgeList) -> bool {
    let ends = [graph.source[0], graph.target[0]];
    let mut others = graph.source[1..].iter().chain(&graph.target[1..]);
    graph.source.len() > 1 && !others.any(|node| ends.contains(node))
}
