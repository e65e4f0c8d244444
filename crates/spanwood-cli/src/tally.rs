//! The sizes of a result's clusters, and its rows that are in none.

use spanwood::{INFINITE, MISSING, NOISE};

use crate::report::{Report, counted};

/// How many rows bear each label.
pub struct Tally {
    pub sizes: Vec<usize>,
    pub noise: usize,
    pub infinite: usize,
    pub missing: usize,
    pub rows: usize,
}

impl Tally {
    pub fn new(labels: &[i32]) -> Self {
        let [noise, infinite, missing] =
            [NOISE, INFINITE, MISSING].map(|label| labels.iter().filter(|&&l| l == label).count());
        let sizes = spanwood_io::cluster_sizes(labels);
        Self { sizes, noise, infinite, missing, rows: labels.len() }
    }

    pub fn largest(&self) -> usize {
        self.sizes.iter().copied().max().unwrap_or(0)
    }

    /// The result in a few words.
    pub fn headline(&self) -> String {
        format!("{}, {}% noise", counted(self.sizes.len(), "cluster"), self.percent(self.noise))
    }

    pub fn percent(&self, rows: usize) -> String {
        format!("{:.1}", 100.0 * rows as f64 / self.rows as f64)
    }

    pub fn share(&self, rows: usize) -> String {
        format!("{} ({}%)", counted(rows, "row"), self.percent(rows))
    }

    pub fn report(&self, report: &mut Report) {
        report.line("clusters", self.sizes.len());
        if !self.sizes.is_empty() {
            report.line("largest", self.share(self.largest()));
        }
        match self.noise {
            0 => report.line("noise", "none"),
            rows => report.line("noise", format!("{}, label -1: in no cluster", self.share(rows))),
        }
        self.report_left_out(report);
    }

    /// Explains the labels of the rows that no setting would cluster.
    pub fn report_left_out(&self, report: &mut Report) {
        for (rows, label, name, meaning) in [
            (self.infinite, INFINITE, "infinite", "an infinite value"),
            (self.missing, MISSING, "missing", "an empty, NA or NaN value"),
        ] {
            if rows > 0 {
                let share = self.share(rows);
                report.line(name, format!("{share}, label {label}: left out for {meaning}"));
            }
        }
    }
}
