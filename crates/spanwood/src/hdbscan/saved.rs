//! A clustering in a saved model: its settings and its spanning tree, from which the rest follows.

use std::io;

use std::sync::Arc;

use serde_json::{Map, Value, json};
use spanwood_core::{Metric, Points, Result, Span, Stage};

use super::condense::CondensedTree;
use super::hierarchy::Hierarchy;
use super::{Clustering, Hdbscan};
use crate::archive::{Archive, damaged, require, unreadable};
use crate::fitted::check_fitted;
use crate::mst::spanning_tree::SpanningTree;
use crate::threads;

impl Clustering {
    pub(crate) fn put<'a>(&'a self, archive: &mut Archive<'a>) {
        self.settings.put(archive);
        archive.put_text("device", self.device());
        archive.put_list("labels", self.labels());
        self.tree().put(archive);
    }

    pub(crate) fn take(archive: &mut Archive) -> io::Result<Self> {
        let settings = Hdbscan::take(archive)?;
        let (tree, device) =
            (SpanningTree::take(archive, settings.metric)?, archive.text("device")?);
        let labels = archive.list::<i32>("labels")?;
        // A model of release 0.1.0 may have one cluster although it has too few rows for any.
        let min_size = if labels.contains(&0) { 0 } else { settings.min_cluster_size };
        let rebuild = || {
            let condensed =
                Arc::new(CondensedTree::new(&tree, &settings, Span::silent(Stage::Hierarchy))?);
            let hierarchy = Hierarchy::selected(Arc::new(tree), condensed, &settings, min_size);
            Ok(Self::new(settings, hierarchy, device, Vec::new()))
        };
        let clustering = threads::run(None, rebuild).map_err(io::Error::other)?;
        require(labels == clustering.labels(), "its labels are not those of its tree")
            .map(|()| clustering)
    }

    /// Refuses points that cannot be those that were fitted.
    pub(crate) fn check_fitted(&self, points: Option<Points>) -> Result<()> {
        self.build_hierarchy()?;
        check_fitted(points, self.labels().len(), self.metric())
    }

    /// The metric of the fit.
    pub fn metric(&self) -> Metric {
        self.settings.metric
    }

    /// The settings of the fit, with `min_samples` filled in. A [`recut`](Self::recut) can start
    /// from them.
    pub fn settings(&self) -> &Hdbscan {
        &self.settings
    }
}

/// The settings that every file holds. Any other is there only if it is not at its default.
const ALWAYS_SAVED: [&str; 7] = [
    "min_cluster_size",
    "min_samples",
    "metric",
    "alpha",
    "cluster_selection_method",
    "cluster_selection_epsilon",
    "allow_single_cluster",
];
/// Those that change no result.
const NEVER_SAVED: [&str; 3] = ["search", "device", "threads"];

impl Hdbscan {
    /// The settings that decide the result, by name.
    fn fields(&self) -> Map<String, Value> {
        let Value::Object(mut fields) = json!(self) else { unreachable!("it is a struct") };
        fields.retain(|name, _| !NEVER_SAVED.contains(&name.as_str()));
        fields
    }

    fn put(&self, archive: &mut Archive) {
        let defaults = Self::new().fields();
        for (name, value) in self.fields() {
            if ALWAYS_SAVED.contains(&name.as_str()) || value != defaults[&name] {
                archive.put_text(&name, to_text(value));
            }
        }
    }

    fn take(archive: &mut Archive) -> io::Result<Self> {
        let (mut fields, mut settings) = (Map::new(), Self::new());
        for (name, _) in settings.fields() {
            let text: Option<String> = match ALWAYS_SAVED.contains(&name.as_str()) {
                true => Some(archive.text(&name)?),
                false => archive.optional_text(&name)?,
            };
            let Some(text) = text else { continue };
            // They are added one at a time, so that an error can name its own.
            fields.insert(name.clone(), from_text(&text));
            settings =
                serde_json::from_value(json!(fields)).map_err(|_| unreadable(&name, &text))?;
        }
        settings.validate().map(|()| settings).map_err(damaged)
    }
}

fn to_text(value: Value) -> String {
    match (value.as_f64(), value) {
        (_, Value::String(text)) => text,
        (Some(float), value) if value.is_f64() => format!("{float:?}"),
        (_, value) => value.to_string(),
    }
}

/// Floats stay text, which a field parses exactly. JSON's parser may round one differently.
fn from_text(text: &str) -> Value {
    let whole = text.parse::<u64>().map(Value::from);
    whole.or_else(|_| text.parse::<bool>().map(Value::from)).unwrap_or_else(|_| text.into())
}
