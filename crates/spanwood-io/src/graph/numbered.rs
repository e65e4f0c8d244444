//! What Matrix Market and DIMACS share: a header that counts the nodes and edges, and ids from 1.

use spanwood_core::check_count;

use super::edges::Edges;
use super::weights::Scale;
use super::{EdgeList, GraphFormat};
use crate::error::{Place, Result, quoted};
use crate::table::column::Column;
use crate::table::text::cell::digits;
use crate::table::text::notation::Notation;
use crate::table::text::record::Record;

/// A graph that is being held to its header.
pub struct Numbered<'a> {
    edges: Edges,
    nodes: u64,
    promised: u64,
    header_line: u64,
    /// The position of the source in a line. The target and any weight follow it.
    first: usize,
    has_weights: bool,
    file: &'a Place,
}

impl<'a> Numbered<'a> {
    /// `counts` are the header's words for the numbers of nodes and of edges.
    pub fn new(counts: [&[u8]; 2], line: u64, first: usize, file: &'a Place) -> Result<Self> {
        let [nodes, promised] = counts.map(|word| {
            digits(word)
                .ok_or_else(|| file.line(line).error(format!("{} is not a count", quoted(word))))
        });
        let (nodes, promised) = (nodes?, promised?);
        check_count("edges", promised as usize).map_err(|cause| file.line(line).error(cause))?;
        Ok(Self {
            edges: Edges::default(),
            nodes,
            promised,
            header_line: line,
            first,
            has_weights: false,
            file,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.edges.len() == 0
    }

    /// Says that each edge has a weight, and whether to pass over it.
    pub fn expect_weights(&mut self, unweighted: bool) {
        self.has_weights = true;
        let column = Column { index: self.first + 2, name: None };
        self.edges.scale = (!unweighted).then(|| Scale::new(column, Notation::default()));
    }

    /// Adds an edge, and returns the bytes that are held.
    #[inline]
    pub fn push(&mut self, words: Record, line: u64) -> Result<usize> {
        let Self { nodes, promised, header_line, first, file, .. } = *self;
        if words.len() != first + 2 + usize::from(self.has_weights) {
            let expected = if self.has_weights { "a weight" } else { "no weight" };
            let found = quoted(words.iter().collect::<Vec<_>>().join(&b' '));
            let cause =
                format!("an edge in this file has two nodes and {expected}, unlike {found}");
            return Err(file.line(line).error(cause));
        }
        if self.edges.len() as u64 == promised {
            let cause =
                format!("this edge is beyond the {promised} that line {header_line} promises");
            return Err(file.line(line).error(cause));
        }
        for end in 0..2 {
            let Some(id) = words.digits(first + end).filter(|id| (1..=nodes).contains(id)) else {
                return Err(file.line(line).error(format!(
                    "{} is not a node; by line {header_line}, they are numbered from 1 to {nodes}",
                    quoted(&words[first + end])
                )));
            };
            self.edges.ids.push_number(end, id);
        }
        self.edges.weigh(words, line, file).map(|()| self.edges.bytes())
    }

    pub fn finish(self, format: GraphFormat) -> Result<EdgeList> {
        let (promised, held) = (self.promised, self.edges.len() as u64);
        if held < promised {
            let cause =
                format!("the header promises {promised} edges but the file ends after {held}");
            return Err(self.file.line(self.header_line).error(cause));
        }
        let mut graph = self.edges.finish(format, self.file)?;
        graph.isolated = self.nodes - graph.nodes() as u64;
        Ok(graph)
    }
}
