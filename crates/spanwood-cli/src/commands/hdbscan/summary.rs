//! What to try if a run found nearly nothing.

use spanwood::Selection;

use super::parameters::Parameters;
use crate::report::Report;
use crate::table::Data;
use crate::tally::Tally;

/// The shares of the clustered rows that count as nearly all of them.
const MOSTLY_ONE: f64 = 0.9;
const MOSTLY_NOISE: f64 = 0.8;

/// In more columns than this, distances grow too alike for density to show.
const MANY_COLUMNS: usize = 50;

impl Tally {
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
