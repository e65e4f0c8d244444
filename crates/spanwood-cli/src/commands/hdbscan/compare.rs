//! A line for each of several settings. It names no winner: that depends on what the clusters are for.

use std::io::{self, IsTerminal};
use std::time::Instant;

use spanwood_io::{Cells, Output, Sheet};

use super::parameters::Parameters;
use crate::Result;
use crate::report::counted;
use crate::table::Data;
use crate::tally::Tally;
use crate::terminal;
use spanwood_io::statistics::median;

const HEADER: [&str; 7] = [
    "min_cluster_size",
    "min_samples",
    "clusters",
    "noise_percent",
    "largest_percent",
    "median_size",
    "smallest_size",
];

/// `to_stdout` says that `output` is standard output, where a terminal gets aligned columns.
pub fn run(parameters: &Parameters, data: &Data, output: &Output, to_stdout: bool) -> Result<()> {
    let (grid, start) = (parameters.grid(), Instant::now());
    let (mut lines, mut said, mut devices) = (Vec::new(), Vec::new(), Vec::new());
    let mut report = data.report();
    // From the last, so that a `min_samples` too large for the table is refused at once.
    for same_tree in grid.chunk_by(|a, b| a.1 == b.1).rev() {
        let fitted = parameters.fit(same_tree[0], data)?;
        if devices.is_empty() {
            Tally::new(fitted.labels()).report_left_out(&mut report);
        }
        devices.push(fitted.device().to_string());
        for &pair in same_tree.iter().rev() {
            let clustering = fitted.recut(&parameters.settings(pair))?;
            parameters.warn(&clustering, &mut said);
            lines.push(line(pair, &Tally::new(&parameters.labels(&clustering, pair.0)?)));
        }
    }
    lines.reverse();
    let trees = counted(devices.len(), "tree");
    report.line("compared", format!("{} settings, from {trees}", grid.len()));
    report.line("", "for labels, run again with one line's --min-cluster-size and --min-samples");
    devices.dedup();
    report.line("device", devices.join(", "));
    report.line("time", format!("{:.3} s to cluster", start.elapsed().as_secs_f64()));

    if to_stdout && io::stdout().is_terminal() {
        output.write(|out| out.write_all(aligned(&lines).as_bytes()))?;
    } else {
        let mut sheet = Sheet::default();
        for (at, name) in HEADER.into_iter().enumerate() {
            sheet.push(name, Cells::Verbatim(lines.iter().map(|line| &line[at]).collect()));
        }
        sheet.write(output)?;
    }
    terminal::say(report);
    Ok(())
}

fn line((size, samples): (usize, usize), tally: &Tally) -> [String; 7] {
    let mut sizes: Vec<f64> = tally.sizes.iter().map(|&size| size as f64).collect();
    let smallest = tally.sizes.iter().min();
    [
        size.to_string(),
        samples.to_string(),
        sizes.len().to_string(),
        tally.percent(tally.noise),
        tally.percent(tally.largest()),
        smallest.map(|_| median(&mut sizes).to_string()).unwrap_or_default(),
        smallest.map(usize::to_string).unwrap_or_default(),
    ]
}

fn aligned(lines: &[[String; 7]]) -> String {
    let pad = |(cell, name): (&String, &str)| format!("{cell:>0$}", name.len());
    let lines =
        lines.iter().map(|line| line.iter().zip(HEADER).map(pad).collect::<Vec<_>>().join("  "));
    [HEADER.join("  ")].into_iter().chain(lines).map(|line| line + "\n").collect()
}
