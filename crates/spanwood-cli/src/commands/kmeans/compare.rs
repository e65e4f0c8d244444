//! Several values of `-k`.

use spanwood_io::Output;

use super::Args;
use super::nearest::Nearest;
use crate::Result;
use crate::comparison::Comparison;
use crate::table::Data;
use crate::tally::Tally;
use crate::terminal;

pub fn run(args: &Args, mut nearest: Nearest, data: &Data, output: &Output) -> Result<()> {
    let mut table = Comparison::new(&["k", "inertia", "explained_percent"]);
    let fit = |nearest: &mut Nearest, k: usize| {
        nearest.find(data, |points, bar| args.settings(k).fit_with(points, bar.observer()))
    };
    let (counts, total) = (args.counts(), fit(&mut nearest, 1)?.inertia());
    for &k in counts.iter().rev() {
        let found = fit(&mut nearest, k)?;
        terminal::warn(found.warnings());
        let explained = if total > 0.0 { 100.0 * (1.0 - found.inertia() / total) } else { 0.0 };
        let cells = [k.to_string(), significant(found.inertia()), format!("{explained:.1}")];
        table.prepend(&cells, &Tally::new(&nearest.labels), found.device());
    }
    let mut report = data.report();
    Tally::new(&nearest.labels).report_left_out(&mut report);
    report.line("compared", format!("{} settings", counts.len()));
    report.line("", "for labels, run again with one line's -k");
    table.finish(&args.ending, output, report)
}

/// Rounded to six significant digits.
fn significant(value: f64) -> String {
    format!("{:?}", format!("{value:.5e}").parse().unwrap_or(value))
}
