//! DIMACS: `c` comments, `p KIND NODES EDGES`, and then `a` or `e` lines of two nodes and a weight.

use super::numbered::Numbered;
use super::{EdgeList, GraphFormat};
use crate::error::{Place, Result, quoted};
use crate::table::text::dialect::Dialect;
use crate::table::text::stream::Text;

/// Whether the first line after the comments is a problem line, or the head is all arcs that have
/// lost theirs. One line that starts with `a`, `c` or `p` could be an edge from a node of that name.
pub fn recognises(text: &Text) -> bool {
    let mut arcs = 0;
    for (words, _) in text.split_head(Dialect::WORDS).records(1) {
        let is_count = |at: usize| words.digits(at).is_some();
        match &words[0] {
            b"c" => {}
            b"p" if words.len() == 4 && !is_count(1) && is_count(2) => return true,
            b"a" if words.len() == 4 && is_count(1) && is_count(2) => arcs += 1,
            b"p" if arcs == 0 => {}
            _ => return false,
        }
    }
    arcs > 0
}

pub fn read(text: Text, unweighted: bool, file: &Place) -> Result<EdgeList> {
    let mut graph: Option<Numbered> = None;
    text.gather(Dialect::WORDS, file, |words, line| match (&words[0], &mut graph) {
        (b"a" | b"e", Some(graph)) => {
            // Arcs have weights. Edges have them in some collections, and the first one tells.
            if graph.is_empty() && (words.len() > 3 || &words[0] == b"a") {
                graph.expect_weights(unweighted);
            }
            graph.push(words, line)
        }
        // What `n` says of a node, such as that it is a flow's source, is nothing to a forest.
        (b"c" | b"n", _) => Ok(0),
        (b"p", None) if words.len() == 4 => {
            graph = Some(Numbered::new([&words[2], &words[3]], line, 1, file)?);
            Ok(0)
        }
        (_, None) => Err(file.line(line).error("expected a problem line, \"p sp NODES EDGES\"")),
        (word, Some(_)) => Err(file.line(line).error(format!(
            "after the problem line, a DIMACS line starts with a, e, n or c, not {}",
            quoted(word)
        ))),
    })?;
    graph.ok_or_else(|| file.error("there is no problem line"))?.finish(GraphFormat::Dimacs)
}
