//! Results as CSV. Every number is the shortest text that reads back to the same value.

use std::io::{self, Write};

use crate::column::Column;

/// The number of rows that bear each label from 0 up.
pub fn cluster_sizes(labels: &[i32]) -> Vec<usize> {
    let mut sizes = Vec::new();
    for cluster in labels.iter().filter_map(|&label| usize::try_from(label).ok()) {
        sizes.resize(sizes.len().max(cluster + 1), 0);
        sizes[cluster] += 1;
    }
    sizes
}

/// Writes `label,probability` and a line for each row.
pub fn write_labels(out: &mut dyn Write, labels: &[i32], probabilities: &[f64]) -> io::Result<()> {
    let rows = labels.iter().copied().zip(probabilities.iter().map(|&probability| [probability]));
    write_rows(out, ["probability".to_owned()], rows)
}

/// Writes `label` and the column names, and a line for each cluster's centre.
pub fn write_centres(
    out: &mut dyn Write,
    columns: &[Column],
    centres: &[Vec<f64>],
) -> io::Result<()> {
    write_rows(out, columns.iter().map(Column::title), (0..).zip(centres))
}

fn write_rows(
    out: &mut dyn Write,
    names: impl IntoIterator<Item = String>,
    rows: impl Iterator<Item = (i32, impl AsRef<[f64]>)>,
) -> io::Result<()> {
    let mut line = Vec::new();
    let header = ["label".to_owned()].into_iter().chain(names.into_iter().map(inert));
    csv::Writer::from_writer(&mut line).write_record(header)?;
    out.write_all(&line)?;
    let (mut integer, mut float) = (itoa::Buffer::new(), ryu::Buffer::new());
    for (label, values) in rows {
        line.clear();
        line.extend(integer.format(label).as_bytes());
        for &value in values.as_ref() {
            line.push(b',');
            line.extend(float.format(value).as_bytes());
        }
        line.push(b'\n');
        out.write_all(&line)?;
    }
    Ok(())
}

/// Text that a spreadsheet will show and not run as a formula.
fn inert(text: String) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text }
}
