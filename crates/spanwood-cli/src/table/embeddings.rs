//! Tables that hold embeddings beside other numbers.

use spanwood_io::{Result, Skip, Table};

/// A column of vectors with this many parts is taken for an embedding.
const LEAST_PARTS: usize = 64;

/// The positions of the columns that are parts of an embedding.
pub fn parts(table: &Table) -> Vec<usize> {
    let positions = Vec::from_iter(0..table.columns.len());
    let vectors = positions.chunk_by(|&a, &b| table.columns[a].index == table.columns[b].index);
    vectors.filter(|parts| parts.len() >= LEAST_PARTS).flatten().copied().collect()
}

/// Leaves a table that has embeddings with only those. One flag or count beside them would decide
/// most of each distance.
pub fn select(table: &mut Table) -> Result<()> {
    let parts = parts(table);
    if !parts.is_empty() && parts.len() < table.columns.len() {
        let others = table.narrow(&parts)?;
        table.skipped.extend(others.into_iter().map(|column| (column, Skip::BesideEmbedding)));
    }
    Ok(())
}
