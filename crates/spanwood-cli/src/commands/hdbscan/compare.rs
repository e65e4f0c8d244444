//! Several values of `--min-cluster-size` and `--min-samples`.

use spanwood_io::Output;

use super::parameters::Parameters;
use crate::Result;
use crate::comparison::Comparison;
use crate::report::counted;
use crate::rows::Ending;
use crate::table::Data;
use crate::tally::Tally;

pub fn run(parameters: &Parameters, data: &Data, ending: &Ending, output: &Output) -> Result<()> {
    let mut table =
        Comparison::new(&["min_cluster_size", "min_samples", "clusters", "noise_percent"]);
    let (grid, mut said, mut report) = (parameters.grid(), Vec::new(), data.report());
    let trees = Vec::from_iter(grid.chunk_by(|a, b| a.1 == b.1));
    for (at, same_tree) in trees.iter().rev().enumerate() {
        let fitted = parameters.fit(same_tree[0], data)?;
        if at == 0 {
            Tally::new(fitted.labels()).report_left_out(&mut report);
        }
        for &(size, samples) in same_tree.iter().rev() {
            let clustering = fitted.recut(&parameters.settings((size, samples)))?;
            parameters.warn(&clustering, &mut said);
            let tally = Tally::new(&parameters.labels(&clustering, size)?);
            let [size, samples, clusters] =
                [size, samples, tally.sizes.len()].map(|n| n.to_string());
            let cells = [size, samples, clusters, tally.percent(tally.noise)];
            table.prepend(&cells, &tally, fitted.device());
        }
    }
    let trees = counted(trees.len(), "tree");
    report.line("compared", format!("{} settings, from {trees}", grid.len()));
    report.line("", "for labels, run again with one line's --min-cluster-size and --min-samples");
    table.finish(ending, output, report)
}
