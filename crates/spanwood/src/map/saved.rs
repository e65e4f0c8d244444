//! A map in a saved model: the settings, and the coordinates as they were found.

use std::io;

use super::{FittedMap, NeighborMap};
use crate::archive::{Archive, damaged, require};

/// No layout comes near this, and below it the squares of differences cannot overflow.
const FARTHEST: f32 = 1e15;

impl FittedMap {
    pub(crate) fn put<'a>(&'a self, archive: &mut Archive<'a>) {
        let NeighborMap { n_components, n_neighbors, metric, exact, .. } = &self.settings;
        archive.put_text("n_components", n_components);
        archive.put_text("n_neighbors", n_neighbors);
        archive.put_text("metric", metric);
        exact.iter().for_each(|exact| archive.put_text("exact", exact));
        archive.put_text("device", self.device);
        archive.put_text("graph.exact", self.is_exact);
        archive.put_list("coordinates", &self.coordinates);
        archive
            .put_list("graph.rows", Vec::from_iter(self.first_rows.iter().map(|&row| row as u32)));
    }

    pub(crate) fn take(archive: &mut Archive) -> io::Result<Self> {
        let settings = NeighborMap {
            n_components: archive.text("n_components")?,
            n_neighbors: archive.text("n_neighbors")?,
            metric: archive.text("metric")?,
            exact: archive.optional_text("exact")?,
            ..NeighborMap::new()
        };
        settings.validate().map_err(damaged)?;
        let map = Self {
            settings,
            coordinates: archive.list("coordinates")?,
            first_rows: archive
                .list::<u32>("graph.rows")?
                .iter()
                .map(|&row| row as usize)
                .collect(),
            is_exact: archive.text("graph.exact")?,
            device: archive.text("device")?,
            warnings: Vec::new(),
        };
        let rows = map.coordinates.len() / map.n_components();
        let is_placed = |&row: &usize| row < rows && map.of(row).iter().all(|x| x.abs() < FARTHEST);
        let is_whole = map.coordinates.len() == rows * map.n_components()
            && (1..=rows).contains(&map.first_rows.len())
            && map.first_rows.iter().all(is_placed);
        require(is_whole, "its coordinates are not those of its rows").map(|()| map)
    }
}
