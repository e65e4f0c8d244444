//! What a run found, and what to try if that is nearly nothing.

use spanwood::{INFINITE, MISSING, NOISE, Selection};

use super::parameters::Parameters;
use crate::report::{Report, counted};
use crate::table::Data;

/// The shares of the clustered rows that count as nearly all of them.
const MOSTLY_ONE: f64 = 0.9;
const MOSTLY_NOISE: f64 = 0.8;

/// In more columns than this, distances grow too alike for density to show.
const MANY_COLUMNS: usize = 50;

/// How many rows bear each label.
pub struct Tally {
    pub sizes: Vec<usize>,
    pub noise: usize,
    infinite: usize,
    missing: usize,
    rows: usize,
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

    fn share(&self, rows: usize) -> String {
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

    /// Says so if one cluster or the noise holds nearly everything, and what might change that.
    pub fn advise(&self, parameters: &Parameters, data: &Data, report: &mut Report) {
        let clustered = (self.rows - self.infinite - self.missing) as f64;
        let (size, samples) = parameters.grid()[0];
        let chooses = parameters.dbscan_cut.is_none();
        let (finding, remedies) = if self.largest() as f64 >= MOSTLY_ONE * clustered {
            let by_mass = parameters.cluster_selection_method == Selection::ExcessOfMass;
            let merges = parameters.cluster_selection_epsilon > 0.0;
            let remedies = [
                (!chooses, "a smaller --dbscan-cut"),
                (merges, "a smaller --cluster-selection-epsilon"),
                (chooses && by_mass, "--cluster-selection-method leaf, for the finest clusters"),
                (chooses && size > 2, "a smaller --min-cluster-size"),
            ];
            ("one cluster holds nearly every row", remedies)
        } else if self.noise as f64 >= MOSTLY_NOISE * clustered {
            let could_be_one = chooses && self.sizes.is_empty() && !parameters.allow_single_cluster;
            let remedies = [
                (!chooses, "a larger --dbscan-cut"),
                (samples > 1, "a smaller --min-samples"),
                (size > 2, "a smaller --min-cluster-size"),
                (could_be_one, "--allow-single-cluster, if the data may be one group"),
            ];
            ("nearly every row is noise", remedies)
        } else {
            return;
        };
        let width = data.array().width;
        let of_data = [
            (
                width > 1 && data.preparation.scale.is_none(),
                "--scale standard, if the units differ",
            ),
            (width > MANY_COLUMNS, "fewer columns, as from PCA or UMAP"),
        ];
        report.line("advice", format!("{finding}; if that is not right, try"));
        for (_, remedy) in remedies.into_iter().chain(of_data).filter(|&(applies, _)| applies) {
            report.line("", format!("- {remedy}"));
        }
    }
}
