//! What to try if a run found nearly nothing.

use spanwood::{Metric, Selection};
use spanwood_io::MANY_COLUMNS;

use super::parameters::Parameters;
use crate::report::Report;
use crate::table::Data;
use crate::tally::Tally;

impl Tally {
    /// Says so if one cluster or the noise holds nearly everything, and what might change that.
    pub fn advise(&self, parameters: &Parameters, data: &Data, report: &mut Report) {
        let (size, samples) = parameters.grid()[0];
        let chooses = parameters.dbscan_cut.is_none();
        let are_embeddings = data.array().width >= MANY_COLUMNS;
        let topics = (are_embeddings, "spanwood topics, which is made for embeddings");
        let (finding, remedies) = if self.is_mostly_one()
            || self.is_lopsided() && !self.is_mostly_noise()
        {
            let by_mass = parameters.cluster_selection_method == Selection::ExcessOfMass;
            let merges = parameters.cluster_selection_epsilon.value > 0.0;
            let remedies = [
                (!chooses, "a smaller --dbscan-cut"),
                (merges, "a smaller --cluster-selection-epsilon"),
                (chooses && by_mass, "--cluster-selection-method leaf, for the finest clusters"),
                (chooses && size > 2, "a smaller --min-cluster-size"),
            ];
            match self.is_mostly_one() {
                true => ("one cluster holds nearly every row", remedies),
                false => ("one cluster holds nearly every row that is not noise", remedies),
            }
        } else if self.is_mostly_noise() {
            let could_be_one = chooses && self.sizes.is_empty() && !parameters.allow_single_cluster;
            let remedies = [
                (!chooses, "a larger --dbscan-cut"),
                (samples > 1, "a smaller --min-samples"),
                (size > 2, "a smaller --min-cluster-size"),
                (could_be_one, "--allow-single-cluster, if the data may be one group"),
            ];
            ("nearly every row is noise", remedies)
        } else if are_embeddings && self.is_much_noise() {
            return report.advise("many rows are noise", [topics]);
        } else {
            return;
        };
        let (could_be_scaled, scale) = data.could_be_scaled();
        let scale = (could_be_scaled && parameters.metric != Metric::Haversine, scale);
        report.advise(finding, [topics].into_iter().chain(remedies).chain([scale]));
    }
}
