//! What a run read and what it found, for standard error.

use std::fmt::{self, Display};
use std::time::Duration;

use spanwood::{Device, INFINITE, MISSING, NOISE};
use spanwood_io::{Column, Skip, Table};

use crate::report::counted;

pub struct Summary<'a> {
    table: &'a Table,
    labels: &'a [i32],
    sizes: Vec<usize>,
    device: Device,
    time: Duration,
    /// What the plot shows, if there is one.
    pub plot: Option<String>,
}

impl<'a> Summary<'a> {
    pub fn new(table: &'a Table, labels: &'a [i32], device: Device, time: Duration) -> Self {
        Self { table, labels, sizes: spanwood_io::cluster_sizes(labels), device, time, plot: None }
    }

    /// The result in a few words.
    pub fn headline(&self) -> String {
        let noise = self.percent(self.count(NOISE));
        format!("{}, {noise} noise", counted(self.sizes.len(), "cluster"))
    }

    fn count(&self, label: i32) -> usize {
        self.labels.iter().filter(|&&other| other == label).count()
    }

    fn percent(&self, rows: usize) -> String {
        format!("{:.1}%", 100.0 * rows as f64 / self.labels.len() as f64)
    }

    fn share(&self, rows: usize) -> String {
        format!("{} ({})", counted(rows, "row"), self.percent(rows))
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Table { rows, columns, skipped, .. } = self.table;
        let mut line = |name: &str, text: &str| writeln!(f, "{name:9} {text}");
        let size = format!("{} of {}", counted(*rows, "row"), counted(columns.len(), "column"));
        line("used", &format!("{size}: {}", Column::list(columns)))?;
        for reason in [Skip::RowNumbers, Skip::Text, Skip::Empty] {
            let matching = skipped.iter().filter(|(_, other)| *other == reason);
            let columns: Vec<_> = matching.map(|(column, _)| column.clone()).collect();
            if !columns.is_empty() {
                let noun = if columns.len() == 1 { "column" } else { "columns" };
                line("skipped", &format!("{noun} {} ({reason})", Column::list(&columns)))?;
            }
        }

        line("clusters", &self.sizes.len().to_string())?;
        if let Some(&largest) = self.sizes.iter().max() {
            line("largest", &self.share(largest))?;
        }
        for (label, name, meaning) in [
            (NOISE, "noise", "in no cluster"),
            (INFINITE, "infinite", "left out for an infinite value"),
            (MISSING, "missing", "left out for an empty, NA or NaN value"),
        ] {
            match self.count(label) {
                0 if label == NOISE => line(name, "none")?,
                0 => {}
                rows => line(name, &format!("{}, label {label}: {meaning}", self.share(rows)))?,
            }
        }
        if let Some(plot) = &self.plot {
            line("plot", plot)?;
        }
        line("device", &self.device.to_string())?;
        write!(f, "{:9} {:.3} s to cluster", "time", self.time.as_secs_f64())
    }
}
