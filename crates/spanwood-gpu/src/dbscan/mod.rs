//! DBSCAN on a GPU's k-d tree. Only the labels, and a bit for each row, go to the host.
//!
//! The tree finds the core points, their components, and each other point's nearest core point.
//! Then [`labels`] numbers the clusters and labels the rows.

mod labels;

use cubecl::prelude::*;
use spanwood_core::{DbscanLabels, Density, Observer, Result, Span, Stage, by_rows, table};

use self::labels::LabelBuffers;
use crate::Scalar;
use crate::neighbours::kdtree::KdTree;
use crate::neighbours::search::Searcher;

/// [`MstIndex::dbscan`](spanwood_core::MstIndex::dbscan). The host's threads bring in the pages of
/// the labels while the GPU searches.
pub fn label_rows<R: Runtime, F: Scalar>(
    Searcher { device, points, .. }: &Searcher<R, F>,
    tree: &KdTree<R, F>,
    Density { radius, min_samples }: Density<F>,
    rows: usize,
    observer: Observer,
) -> Result<DbscanLabels> {
    let search = || {
        let span = Span::begin(observer, Stage::CoreDistances)?;
        let cores = tree.mark_core_points(&points.weights, radius, min_samples as u32, span)?;
        let span = Span::begin(observer, Stage::SpanningTree)?;
        let graph = tree.components_within(cores, radius, span)?;
        let span = Span::begin(observer, Stage::Labelling)?;
        let nearest = tree.nearest_core_points(&graph, radius, span)?;
        LabelBuffers::new(device, &graph.components, &nearest, &points.rows, rows)
    };
    // They are not zeros, since the allocator can give those without bringing in a page.
    let (found, blank) = rayon::join(|| device.run(search), || table(rows, |_| -1));
    let LabelBuffers { labels, core_bits, clusters } = found?;
    device.run(|| {
        let labels = device.send_for(&labels, blank)?()?;
        Ok(DbscanLabels { labels, core_bits: device.read(&core_bits)?, clusters })
    })
}

/// [`MstIndex::components_within`](spanwood_core::MstIndex::components_within), for a fit that the
/// host leads.
pub fn components_of_rows<R: Runtime, F: Scalar>(
    Searcher { device, points, .. }: &Searcher<R, F>,
    tree: &KdTree<R, F>,
    radius: F,
    are_core: &[bool],
    observer: Observer,
) -> Result<Vec<u32>> {
    device.run(|| {
        let (span, rows) =
            (Span::begin(observer, Stage::SpanningTree)?, device.read(&points.rows)?);
        let core = |&row: &u32| if are_core[row as usize] { F::ZERO } else { F::FAR };
        let cores = device.upload(&Vec::from_iter(rows.iter().map(core)))?;
        let graph = tree.components_within(cores, radius, span)?;
        Ok(by_rows(&rows, &device.read(&graph.components)?))
    })
}
