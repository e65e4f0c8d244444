//! What the host asks of a GPU's spanning tree: the tree itself, on CUDA its hierarchy, and the
//! clusters of DBSCAN, which a k-d tree finds without it.

use cubecl::prelude::*;
use spanwood_core::{
    Condensing, CoreDistances, DbscanLabels, Density, Edge, Key, MstIndex, Observer,
    ReachabilityTree, ReadHierarchy, Result, Span, Stage, components_by_spanning_tree, table,
};

use crate::hierarchy::GpuHierarchy;
use crate::mst::rounds::TreeBuffers;
use crate::neighbours::index::GpuIndex;
use crate::neighbours::search::Method;
use crate::{Scalar, dbscan};

impl<R: Runtime, F: Scalar> MstIndex<F> for GpuIndex<R, F> {
    fn spanning_tree(
        &self,
        cores: CoreDistances<F>,
        gain: F,
        observer: Observer,
    ) -> Result<ReachabilityTree<F>> {
        let (device, TreeBuffers { edges, cores, rows }) =
            (&self.own.device, self.tree_on_device(cores, gain, observer)?);
        device.run(|| {
            let (edges, cores, rows) =
                (device.read(&edges)?, device.read(&cores)?, device.read(&rows)?);
            Ok(ReachabilityTree { edges, cores, rows })
        })
    }

    /// The host's threads bring in the pages of the results while the GPU finds the tree, and copy the
    /// tree while the GPU condenses it.
    fn spanning_tree_and_hierarchy(
        &self,
        cores: CoreDistances<F>,
        gain: F,
        condensing: Condensing,
        observer: Observer,
        read: ReadHierarchy,
    ) -> Result<ReachabilityTree<F>> {
        let (device, points, rows) = (&self.own.device, self.own.points.len(), condensing.rows);
        if !self.trusts_f64 || points == 1 {
            return self.spanning_tree(cores, gain, observer);
        }
        // They are not zeros, since the allocator can give those without bringing in a page.
        let blank_tree = || {
            let edges = table(points - 1, |_| Edge { ends: [0; 2], key: Key::FAR });
            ReachabilityTree {
                edges,
                cores: table(points, |_| F::FAR),
                rows: table(points, |_| u32::MAX),
            }
        };
        let blanks = || (blank_tree(), (table(rows, |_| -1), table(rows, |_| 1.0)));
        let (tree, (blank, output)) =
            rayon::join(|| self.tree_on_device(cores, gain, observer), blanks);
        let (tree, span) = (tree?, Span::begin(observer, Stage::Hierarchy)?);
        let (edges, cores, rows) = device.run_here(|| {
            let edges = device.send_for(&tree.edges, blank.edges)?;
            Ok((
                edges,
                device.send_for(&tree.cores, blank.cores)?,
                device.send_for(&tree.rows, blank.rows)?,
            ))
        })?;
        let condense = || read(&mut GpuHierarchy::new(device, &tree, condensing, output, span)?);
        let copy = || Ok(ReachabilityTree { edges: edges()?, cores: cores()?, rows: rows()? });
        let (outcome, tree) = rayon::join(|| device.run(condense), || device.run_here(copy));
        outcome.and(span.report(1.0)).and(tree)
    }

    fn components_within(
        &self,
        radius: F,
        are_core: &[bool],
        observer: Observer,
    ) -> Result<Vec<u32>> {
        let Method::KdTree(tree) = &self.own.method else {
            return components_by_spanning_tree(self, radius, are_core, observer);
        };
        dbscan::components_of_rows(&self.own, tree, radius, are_core, observer)
    }

    fn dbscan(
        &self,
        density: Density<F>,
        rows: usize,
        observer: Observer,
    ) -> Result<Option<DbscanLabels>> {
        let Method::KdTree(tree) = &self.own.method else { return Ok(None) };
        dbscan::label_rows(&self.own, tree, density, rows, observer).map(Some)
    }
}
