//! What to try if a run found nearly nothing.

use spanwood::{Metric, Selection};

use super::parameters::Parameters;
use crate::report::Report;
use crate::table::Data;
use crate::tally::Tally;

/// In more columns than this, distances grow too alike for density to show.
const MANY_COLUMNS: usize = 50;

impl Tally {
    /// Says so if one cluster or the noise holds nearly everything, and what might change that.
    pub fn advise(&self, parameters: &Parameters, data: &Data, report: &mut Report) {
        let (size, samples) = parameters.grid()[0];
        let chooses = parameters.dbscan_cut.is_none();
        let (finding, remedies) = if self.is_mostly_one() {
            let by_mass = parameters.cluster_selection_method == Selection::ExcessOfMass;
            let merges = parameters.cluster_selection_epsilon > 0.0;
            let remedies = [
                (!chooses, "a smaller --dbscan-cut"),
                (merges, "a smaller --cluster-selection-epsilon"),
                (chooses && by_mass, "--cluster-selection-method leaf, for the finest clusters"),
                (chooses && size > 2, "a smaller --min-cluster-size"),
            ];
            ("one cluster holds nearly every row", remedies)
        } else if self.is_mostly_noise() {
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
        let (could_be_scaled, scale) = data.could_be_scaled();
        let of_data = [
            (could_be_scaled && parameters.metric != Metric::Haversine, scale),
            (width > MANY_COLUMNS, "fewer columns, as from PCA or UMAP"),
        ];
        report.advise(finding, remedies.into_iter().chain(of_data));
    }
}
