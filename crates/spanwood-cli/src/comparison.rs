//! A line for each of several settings. It names no winner: that depends on what the clusters are for.

use std::io::{self, IsTerminal};
use std::time::Instant;

use spanwood::Device;
use spanwood_io::statistics::median;
use spanwood_io::{Cells, Output, STANDARD_STREAM, Sheet};

use crate::report::Report;
use crate::rows::Ending;
use crate::tally::Tally;
use crate::{Result, terminal};

/// The columns that end every line.
const SIZES: [&str; 3] = ["largest_percent", "median_size", "smallest_size"];

pub struct Comparison {
    header: Vec<&'static str>,
    lines: Vec<Vec<String>>,
    devices: Vec<String>,
    start: Instant,
}

impl Comparison {
    /// Refuses the first option that is given, of those that need one result and so the `needs`.
    pub fn refuse(options: &[(&str, bool)], needs: &str) -> Result<()> {
        match options.iter().find(|&&(_, is_given)| is_given) {
            Some((option, _)) => {
                Err(format!("{option} needs {needs}; several only print a comparison").into())
            }
            None => Ok(()),
        }
    }

    /// A table that starts with these columns.
    pub fn new(names: &[&'static str]) -> Self {
        let header = [names, &SIZES].concat();
        Self { header, lines: Vec::new(), devices: Vec::new(), start: Instant::now() }
    }

    /// Adds a line at the top, so that the settings that are likeliest to be refused can run first.
    pub fn prepend(&mut self, cells: &[String], tally: &Tally, device: Device) {
        let mut sizes: Vec<f64> = tally.sizes.iter().map(|&size| size as f64).collect();
        let smallest = tally.sizes.iter().min();
        let sizes = [
            tally.percent(tally.largest()),
            smallest.map(|_| median(&mut sizes).to_string()).unwrap_or_default(),
            smallest.map(usize::to_string).unwrap_or_default(),
        ];
        self.lines.insert(0, [cells, &sizes].concat());
        self.devices.push(device.to_string());
    }

    /// Writes the lines, which a terminal gets in aligned columns, and then the summary.
    pub fn finish(mut self, ending: &Ending, output: &Output, mut report: Report) -> Result<()> {
        self.devices.dedup();
        report.line("device", self.devices.join(", "));
        report.line("time", format!("{:.3} s to cluster", self.start.elapsed().as_secs_f64()));
        if *ending.output == *STANDARD_STREAM && io::stdout().is_terminal() {
            output.write(|out| out.write_all(self.aligned().as_bytes()))?;
        } else {
            let mut sheet = Sheet::default();
            for (at, &name) in self.header.iter().enumerate() {
                sheet
                    .push(name, Cells::Verbatim(self.lines.iter().map(|line| &line[at]).collect()));
            }
            sheet.write(output)?;
        }
        terminal::say(report);
        Ok(())
    }

    fn aligned(&self) -> String {
        let header = Vec::from_iter(self.header.iter().map(|&name| name.to_owned()));
        let lines = || [&header].into_iter().chain(&self.lines);
        let width = |at: usize| lines().map(|line| line[at].len()).max().unwrap_or(0);
        let pad = |(at, cell): (usize, &String)| format!("{cell:>0$}", width(at));
        lines()
            .map(|line| Vec::from_iter(line.iter().enumerate().map(pad)).join("  ") + "\n")
            .collect()
    }
}
