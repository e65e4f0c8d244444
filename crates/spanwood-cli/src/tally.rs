//! The sizes of a result's clusters, and its rows that are in none.

use spanwood::{INFINITE, MISSING, NOISE};

use crate::report::{Report, counted};

/// The shares that count as nearly all the rows.
const MOSTLY_ONE: f64 = 0.9;
const MOSTLY_NOISE: f64 = 0.8;
/// The share of noise from which embeddings are better served by topics.
const MUCH_NOISE: f64 = 0.25;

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
        spanwood_io::headline(self.sizes.len(), self.noise, self.rows)
    }

    pub fn percent(&self, rows: usize) -> String {
        format!("{:.1}", 100.0 * rows as f64 / self.rows as f64)
    }

    pub fn share(&self, rows: usize) -> String {
        format!("{} ({}%)", counted(rows, "row"), self.percent(rows))
    }

    /// Whether one cluster holds nearly all the rows that could be clustered.
    pub fn is_mostly_one(&self) -> bool {
        self.largest() > 0 && self.largest() as f64 >= MOSTLY_ONE * self.usable()
    }

    /// Whether one of several clusters holds nearly all the rows that are in any.
    pub fn is_lopsided(&self) -> bool {
        let clustered: usize = self.sizes.iter().sum();
        self.sizes.len() > 1 && self.largest() as f64 >= MOSTLY_ONE * clustered as f64
    }

    /// Whether nearly all the rows that could be clustered are noise.
    pub fn is_mostly_noise(&self) -> bool {
        self.noise > 0 && self.noise as f64 >= MOSTLY_NOISE * self.usable()
    }

    /// Whether a good part of them are.
    pub fn is_much_noise(&self) -> bool {
        self.noise > 0 && self.noise as f64 >= MUCH_NOISE * self.usable()
    }

    fn usable(&self) -> f64 {
        (self.rows - self.infinite - self.missing) as f64
    }

    pub fn report_sizes(&self, clusters: usize, report: &mut Report) {
        match self.sizes.iter().filter(|&&size| size > 0).count() {
            used if used == clusters => report.line("clusters", clusters),
            used => report.line("clusters", format!("{clusters}, {used} with rows")),
        }
        if self.largest() > 0 {
            report.line("largest", self.share(self.largest()));
        }
    }

    /// Explains the negative labels, given what became of the noise.
    pub fn report_noise(&self, fate: &str, report: &mut Report) {
        match self.noise {
            0 => report.line("noise", "none"),
            rows => report.line("noise", format!("{}, {fate}", self.share(rows))),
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
