//! A fit's trees on the host. Where a GPU has labelled the rows, they are built when first needed.

use std::fmt;
use std::sync::Arc;

use spanwood_core::{Lazy, Result, Span, Stage, stop};

use super::condense::CondensedTree;
use super::labels::{self, Labels};
use super::{Clustering, Hdbscan};
use crate::mst::points::UnsortedTree;
use crate::mst::spanning_tree::SpanningTree;
use crate::threads;

/// A spanning tree, its condensed tree, and the clusters that were chosen from that.
pub(super) struct Hierarchy {
    pub tree: Arc<SpanningTree>,
    pub condensed: Arc<CondensedTree>,
    pub labels: Labels,
}

impl Hierarchy {
    pub fn new(tree: Arc<SpanningTree>, settings: &Hdbscan, span: Span) -> Result<Self> {
        let condensed = Arc::new(CondensedTree::new(&tree, settings, span)?);
        Ok(Self::selected(tree, condensed, settings, settings.min_cluster_size))
    }

    /// Chooses the clusters and labels the rows. The root is no cluster if it is below `min_size`.
    pub fn selected(
        tree: Arc<SpanningTree>,
        condensed: Arc<CondensedTree>,
        settings: &Hdbscan,
        min_size: usize,
    ) -> Self {
        let chosen = settings.select(&condensed, min_size);
        let labels = labels::assign(&tree, &condensed, chosen, settings.cluster_selection_epsilon);
        Self { tree, condensed, labels }
    }
}

pub(super) enum LazyHierarchy {
    Built(Hierarchy),
    /// Only a fit without weights is deferred.
    Deferred(UnsortedTree, Lazy<Hierarchy>),
}

impl fmt::Debug for LazyHierarchy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LazyHierarchy").finish_non_exhaustive()
    }
}

impl Clustering {
    /// Builds the hierarchy on the host now, unless it is there.
    ///
    /// A fit on CUDA brings back the labels, the probabilities and an unsorted spanning tree. The first
    /// call that needs more does this itself, but most of them cannot return its error. Threads that
    /// make such a call at the same moment each build one. The unsorted tree is kept, at 24 bytes a row
    /// in f32.
    ///
    /// # Errors
    /// If the host has too little memory, or its threads cannot start.
    pub fn build_hierarchy(&self) -> Result<()> {
        self.try_hierarchy().map(drop)
    }

    pub(super) fn try_hierarchy(&self) -> Result<&Hierarchy> {
        match &*self.hierarchy {
            LazyHierarchy::Built(hierarchy) => Ok(hierarchy),
            LazyHierarchy::Deferred(unsorted, built) => built.get_or_try_init(|| {
                SpanningTree::reserve(unsorted.rows)?;
                threads::run(self.settings.threads, || {
                    Hierarchy::new(
                        Arc::new(unsorted.sorted()),
                        &self.settings,
                        Span::silent(Stage::Hierarchy),
                    )
                })
            }),
        }
    }

    #[inline]
    pub(super) fn hierarchy(&self) -> &Hierarchy {
        self.try_hierarchy().unwrap_or_else(|error| {
            stop::check();
            panic!("the hierarchy cannot be built: {error}")
        })
    }

    pub(super) fn tree(&self) -> &SpanningTree {
        &self.hierarchy().tree
    }

    pub(super) fn condensed(&self) -> &CondensedTree {
        &self.hierarchy().condensed
    }

    pub(super) fn selection(&self) -> &Labels {
        &self.hierarchy().labels
    }
}
