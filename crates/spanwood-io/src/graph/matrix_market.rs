//! Matrix Market: a banner, comments, a line of sizes, and an entry on each further line.
//!
//! Each stored entry is one edge. The half of a symmetric matrix that is left out would only
//! repeat the other.

use super::numbered::Numbered;
use super::{EdgeList, GraphFormat};
use crate::error::{Place, Result, quoted};
use crate::table::text::dialect::Dialect;
use crate::table::text::record::Record;
use crate::table::text::stream::Text;

pub fn read(text: Text, unweighted: bool, file: &Place) -> Result<EdgeList> {
    let (mut weighted, mut graph) = (None, None::<Numbered>);
    text.gather(Dialect::WORDS, file, |words, line| {
        match (weighted, &mut graph) {
            (None, _) => {
                weighted = Some(has_weights(words).map_err(|why| file.line(line).error(why))?)
            }
            _ if words[0].starts_with(b"%") => {}
            (_, Some(graph)) => return graph.push(words, line),
            (Some(weighted), None) => {
                let graph = graph.insert(sizes(words, line, file)?);
                if weighted {
                    graph.expect_weights(unweighted);
                }
            }
        }
        Ok(0)
    })?;
    let graph = graph.ok_or_else(|| file.error("the file ends before its line of sizes"))?;
    graph.finish(GraphFormat::MatrixMarket)
}

/// Reads the line of sizes.
fn sizes<'a>(words: Record, line: u64, file: &'a Place) -> Result<Numbered<'a>> {
    if words.len() != 3 {
        return Err(file.line(line).error("expected the numbers of rows, columns and entries"));
    }
    let graph = Numbered::new([&words[0], &words[2]], line, 0, file)?;
    if words.digits(0) != words.digits(1) {
        let [rows, columns] = [0, 1].map(|at| quoted(&words[at]));
        let cause = format!("a graph's matrix is square, but this is {rows} by {columns}");
        return Err(file.line(line).error(cause));
    }
    Ok(graph)
}

/// Reads the banner.
fn has_weights(banner: Record) -> std::result::Result<bool, &'static str> {
    let words: Vec<Vec<u8>> = banner.iter().skip(1).map(<[u8]>::to_ascii_lowercase).collect();
    match words.iter().map(Vec::as_slice).collect::<Vec<_>>()[..] {
        [_, b"array", ..] => {
            Err("a dense array does not say which entries are edges; save it as a sparse matrix")
        }
        [_, _, b"complex", _] => Err("complex numbers have no order, so they cannot be weights"),
        [.., b"skew-symmetric"] => {
            Err("a skew-symmetric matrix gives each edge both signs; save it as general")
        }
        [b"matrix", b"coordinate", field, b"general" | b"symmetric" | b"hermitian"] => {
            match field {
                b"real" | b"double" | b"integer" | b"unsigned-integer" => Ok(true),
                b"pattern" => Ok(false),
                _ => Err("the entries must be real, integer or pattern"),
            }
        }
        _ => Err("expected a banner like \"%%MatrixMarket matrix coordinate real general\""),
    }
}
