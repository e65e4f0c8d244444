//! A clustering in a saved model: its settings and its spanning tree, from which the rest follows.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use spanwood_core::{Error, Metric, Points, Result, Span, Stage};

use super::condense::CondensedTree;
use super::select::ClusterSelector;
use super::{Clustering, Hdbscan};
use crate::archive::{Archive, damaged, require};
use crate::mst::spanning_tree::SpanningTree;
use crate::threads;

impl Clustering {
    pub(crate) fn put<'a>(&'a self, archive: &mut Archive<'a>) {
        self.settings.texts().into_iter().for_each(|(name, text)| archive.put_text(name, text));
        archive.put_text("device", self.device());
        archive.put_list("labels", self.labels());
        self.tree.put(archive);
    }

    pub(crate) fn take(archive: &mut Archive) -> io::Result<Self> {
        let settings = Hdbscan::take(archive)?;
        let (tree, device) =
            (SpanningTree::take(archive, settings.metric)?, archive.text("device")?);
        let labels = archive.list::<i32>("labels")?;
        // A model of release 0.1.0 may have one cluster although it has too few rows for any.
        let min_size = if labels.contains(&0) { 0 } else { settings.min_cluster_size };
        let rebuild = || {
            let span = Span::begin(&|_| ControlFlow::Continue(()), Stage::Hierarchy)?;
            let hierarchy = CondensedTree::new(&tree, &settings, span)?;
            let chosen = settings.selector.select(&hierarchy, min_size);
            let (tree, hierarchy) = (Arc::new(tree), Arc::new(hierarchy));
            Ok(Self::with_chosen(chosen, settings, tree, hierarchy, device, Vec::new()))
        };
        let clustering = threads::run(None, rebuild).map_err(io::Error::other)?;
        require(labels == clustering.labels(), "its labels are not those of its tree")
            .map(|()| clustering)
    }

    /// Refuses points that cannot be those that were fitted.
    pub(crate) fn check_fitted(&self, points: Option<Points>) -> Result<()> {
        match points {
            Some(points) => self.expect_rows(points),
            None if self.metric() == Metric::Precomputed => Ok(()),
            None => Err(Error::shape("the fitted points are missing".to_owned())),
        }
    }

    #[doc(hidden)]
    pub fn metric(&self) -> Metric {
        self.settings.metric
    }

    /// The settings of the fit, with `min_samples` filled in. A [`recut`](Self::recut) can start
    /// from them.
    pub fn settings(&self) -> &Hdbscan {
        &self.settings
    }
}

impl Hdbscan {
    /// The settings that decide the result, under scikit-learn's names.
    #[doc(hidden)]
    pub fn texts(&self) -> Vec<(&'static str, String)> {
        let ClusterSelector { method, epsilon, epsilon_max, max_size, allow_root } = self.selector;
        let mut texts = vec![
            ("min_cluster_size", self.min_cluster_size.to_string()),
            ("min_samples", self.min_samples.unwrap_or(self.min_cluster_size).to_string()),
            ("metric", self.metric.to_string()),
            ("alpha", format!("{:?}", self.alpha)),
            ("cluster_selection_method", method.to_string()),
            ("cluster_selection_epsilon", format!("{epsilon:?}")),
            ("allow_single_cluster", allow_root.to_string()),
        ];
        texts.extend((max_size < usize::MAX).then(|| ("max_cluster_size", max_size.to_string())));
        let limit = ("cluster_selection_epsilon_max", format!("{epsilon_max:?}"));
        texts.extend(epsilon_max.is_finite().then_some(limit));
        let persistence = ("cluster_selection_persistence", format!("{:?}", self.persistence));
        texts.extend((self.persistence > 0.0).then_some(persistence));
        texts
    }

    fn take(archive: &mut Archive) -> io::Result<Self> {
        let epsilon_max = archive.optional_text("cluster_selection_epsilon_max")?;
        let persistence = archive.optional_text("cluster_selection_persistence")?;
        let settings = Self::new()
            .min_cluster_size(archive.text("min_cluster_size")?)
            .min_samples(archive.text("min_samples")?)
            .metric(archive.text("metric")?)
            .alpha(archive.text("alpha")?)
            .cluster_selection_method(archive.text("cluster_selection_method")?)
            .cluster_selection_epsilon(archive.text("cluster_selection_epsilon")?)
            .cluster_selection_epsilon_max(epsilon_max.unwrap_or(f64::INFINITY))
            .cluster_selection_persistence(persistence.unwrap_or(0.0))
            .allow_single_cluster(archive.text("allow_single_cluster")?)
            .max_cluster_size(archive.optional_text("max_cluster_size")?.unwrap_or(usize::MAX));
        settings.validate().map(|()| settings).map_err(damaged)
    }
}
