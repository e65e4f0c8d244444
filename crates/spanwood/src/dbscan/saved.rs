//! DBSCAN in a saved model: the settings, the labels and the core rows.

use std::io;

use spanwood_core::DbscanLabels;

use super::{Dbscan, DbscanClustering};
use crate::MISSING;
use crate::archive::{Archive, damaged, require};

impl DbscanClustering {
    pub(crate) fn put<'a>(&'a self, archive: &mut Archive<'a>) {
        let Dbscan { eps, min_samples, metric, boxsize, .. } = self.settings();
        archive.put_text("eps", format!("{eps:?}"));
        archive.put_text("min_samples", min_samples);
        archive.put_text("metric", metric);
        archive.put_text("device", self.device());
        archive.put_list("boxsize", boxsize);
        archive.put_list("labels", self.labels());
        archive
            .put_list("core_rows", Vec::from_iter(self.core_rows().iter().map(|&row| row as u32)));
    }

    pub(crate) fn take(archive: &mut Archive) -> io::Result<Self> {
        let settings = Dbscan {
            min_samples: archive.text("min_samples")?,
            metric: archive.text("metric")?,
            boxsize: archive.list("boxsize")?,
            ..Dbscan::new(archive.text("eps")?)
        };
        settings.validate().map_err(damaged)?;
        let (labels, core_rows) =
            (archive.list::<i32>("labels")?, archive.list::<u32>("core_rows")?);
        let is_sound = labels.iter().all(|label| (MISSING..labels.len() as i32).contains(label))
            && core_rows
                .iter()
                .all(|&row| labels.get(row as usize).is_some_and(|&label| label >= 0));
        require(is_sound, "its labels are not those of its core rows")?;
        let mut are_core = vec![false; labels.len()];
        core_rows.iter().for_each(|&row| are_core[row as usize] = true);
        let rows = DbscanLabels::numbered(labels.clone(), &are_core);
        let clustering = Self::new(settings, rows, archive.text("device")?, Vec::new());
        require(clustering.labels() == labels, "its labels are not those of its core rows")
            .map(|()| clustering)
    }
}
