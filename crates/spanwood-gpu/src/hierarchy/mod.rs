//! HDBSCAN's hierarchy on the GPU that found the tree. Only the small tree of clusters goes to the host.
//!
//! The nodes are the points, and then the repeated rows, each of which hangs on its point by an edge of
//! length 0. The edges are sorted, [`dendrogram`] merges along them, [`condense`] finds the clusters and
//! where each node leaves them, and [`exits`] gives the stabilities and the labels.

mod condense;
mod dendrogram;
mod exits;

use cubecl::prelude::*;
use spanwood_core::{Condensing, Result, Span};

use self::condense::condense;
use self::dendrogram::Dendrogram;
pub use self::exits::GpuHierarchy;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::mst::rounds::TreeBuffers;
use crate::sort::{pair, sort_pairs};

impl<R: Runtime, F: Scalar> GpuHierarchy<R, F> {
    /// That of a tree of at least two points. `output` has a place for each row. It takes less
    /// memory a row than was reserved for the search.
    pub fn new(
        device: &Device<R>,
        tree: &TreeBuffers<F>,
        Condensing { rows: row_count, row_map, min_cluster_size }: Condensing,
        output: (Vec<i32>, Vec<f64>),
        span: Span,
    ) -> Result<Self> {
        let (client, points, repeats) = (&device.client, tree.rows.len(), &row_map.repeats);
        let count = points - 1 + repeats.len();
        let (keys, ends) = (device.empty::<F>(2 * count)?, device.empty::<u32>(2 * count)?);
        let bytes = size_of::<spanwood_core::Edge<F>>() * (points - 1);
        let words = tree.edges.clone().cast::<u32>(bytes / 4);
        let values = tree.edges.clone().cast::<F>(bytes / size_of::<F>());
        unpack::launch::<F, R>(
            client,
            spread(points - 1),
            CUBE,
            points - 1,
            words.arg(),
            values.arg(),
            ends.arg(),
            keys.arg(),
        );
        let mut rows = tree.rows.clone();
        if !repeats.is_empty() {
            let repeats: Buffer<u32> = device.upload(repeats.as_flattened())?;
            let points_of_rows = device.inverse(&tree.rows, row_count)?;
            rows = device.empty(count + 1)?;
            device.copy(&tree.rows, &rows, 0);
            hang_repeats::launch::<F, R>(
                client,
                spread(repeats.len() / 2),
                CUBE,
                repeats.arg(),
                points_of_rows.arg(),
                tree.cores.arg(),
                rows.arg(),
                ends.arg(),
                keys.arg(),
            );
        }
        let (keys, order) = sort_pairs(device, keys)?;
        let ends = device.gather(&ends, &order, 2)?;
        let dendrogram =
            Dendrogram::new(device, &keys, ends, min_cluster_size, span.part(0.2, 0.8))?;
        let (branches, exits) = condense(device, dendrogram, &keys, &rows)?;
        Ok(Self { device: device.clone(), branches, exits, keys, rows, unit: row_map.unit, output })
    }
}

/// Parts the ends of the edges from their keys. `words` and `values` are one buffer.
#[cube(launch)]
fn unpack<F: Float>(
    count: usize,
    words: &Array<u32>,
    values: &Array<F>,
    ends: &mut Array<Vector<u32, Const<2>>>,
    keys: &mut Array<Vector<F, Const<2>>>,
) {
    let (edge, size) = (ABSOLUTE_POS, F::type_size());
    if edge < count {
        let (start, end) = (edge * comptime!(2 + size / 2), (edge + 1) * comptime!(2 + 8 / size));
        ends[edge] = pair::<u32>(words[start], words[start + 1]);
        keys[edge] = pair::<F>(values[end - 2], values[end - 1]);
    }
}

#[cube(launch)]
fn hang_repeats<F: Float>(
    repeats: &Array<u32>,
    points: &Array<u32>,
    cores: &Array<F>,
    rows: &mut Array<u32>,
    ends: &mut Array<Vector<u32, Const<2>>>,
    keys: &mut Array<Vector<F, Const<2>>>,
) {
    let repeat = ABSOLUTE_POS;
    if 2 * repeat < repeats.len() {
        let (point, node) = (points[repeats[2 * repeat] as usize], cores.len() + repeat);
        rows[node] = repeats[2 * repeat + 1];
        ends[node - 1] = pair::<u32>(point, node as u32);
        keys[node - 1] = pair::<F>(cores[point as usize], F::new(0.0));
    }
}
