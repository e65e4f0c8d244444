//! What each cluster is: its name in the summary and the plot, and its row in `--clusters`.

mod repeated;

use std::cmp::Reverse;

use spanwood_io::{Cells, Description, MANY_COLUMNS, Sheet, Skip, Table, Words, cluster_sizes};

use crate::Result;
use crate::engine::Engine;
use crate::report::{Report, counted};
use crate::table::Data;
use crate::terminal::{self, Bar};

/// The most clusters that the summary names.
const LISTED: usize = 10;

/// The clusters of a fit, with the words of any kept text.
pub struct Clusters<'a> {
    labels: &'a [i32],
    data: &'a Data,
    engine: &'a Engine,
    pub words: Option<Words>,
}

impl<'a> Clusters<'a> {
    pub fn new(
        labels: &'a [i32],
        count: usize,
        data: &'a Data,
        engine: &'a Engine,
    ) -> Result<Self> {
        let find = || Words::find(&data.table.kept, labels, count);
        let words = Bar::during("naming", |_| engine.install(find))?.unwrap_or_else(|error| {
            // The labels are worth more than their names.
            terminal::warn(&[format!("the clusters get no names: {error}")]);
            None
        });
        Ok(Self { labels, data, engine, words })
    }

    /// Names the largest clusters, and says if the clusters add nothing to one column.
    pub fn report(&self, report: &mut Report) {
        self.report_names(report);
        if let Some((column, is_number)) = repeated::column(self.labels, self.data) {
            let remedies = [
                (true, "leaving it out with --exclude"),
                (is_number, "giving it to --categorical, which weighs it less"),
            ];
            report.advise(&format!("the clusters merely repeat column {column}"), remedies);
        }
    }

    /// Names the largest clusters.
    pub fn report_names(&self, report: &mut Report) {
        let Some(Words { column, of_clusters }) = &self.words else {
            return self.offer_names(report);
        };
        let sizes = cluster_sizes(self.labels);
        let mut named: Vec<_> =
            (0..sizes.len()).filter(|&at| !of_clusters[at].is_empty()).collect();
        named.sort_by_key(|&cluster| Reverse(sizes[cluster]));
        let source = &self.data.table.kept[*column].0;
        report.line("names", format!("from the words of column {source}"));
        for &cluster in named.iter().take(LISTED) {
            let (name, size) = (Words::name(&of_clusters[cluster]), counted(sizes[cluster], "row"));
            report.line("", format!("{cluster}: {name} ({size})"));
        }
        if named.len() > LISTED {
            let option = if self.data.is_saved { "" } else { ", which --clusters lists" };
            report.line("", format!("and {} more{option}", named.len() - LISTED));
        }
    }

    /// Beside embeddings, text that was skipped is likely to be what they were made from.
    fn offer_names(&self, report: &mut Report) {
        let Table { array, skipped, skipped_categorical, kept, .. } = &self.data.table;
        let texts = skipped.iter().filter(|(_, reason)| *reason == Skip::Text);
        let mut free = texts.filter(|(column, _)| !skipped_categorical.contains(column));
        if array.width >= MANY_COLUMNS && kept.is_empty() && free.next().is_some() {
            report.line("names", "none; give a column of text to --keep, for its words");
        }
    }

    /// The table for `--clusters`, given each cluster's `typical` rows and the method's `scores`.
    pub fn sheet(&self, typical: &[Vec<usize>], scores: Vec<(String, Cells)>) -> Result<Sheet> {
        let (labels, words) = (self.labels, self.words.as_ref());
        let Table { categorical, kept, missing, .. } = &self.data.table;
        let description = Description { labels, typical, categorical, kept, words, missing };
        Ok(self.engine.install(|| description.sheet(scores, &self.data.originals()))??)
    }
}
