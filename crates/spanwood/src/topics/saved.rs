//! Topics in a saved model: the settings, the neighbour graph and the layers as they were found.

use std::io;
use std::sync::Arc;

use super::neighbours::NeighbourGraph;
use super::subgraph::Subgraph;
use super::{TopicClustering, Topics};
use crate::archive::{Archive, damaged, require};
use crate::{MISSING, NOISE, threads};

impl TopicClustering {
    pub(crate) fn put<'a>(&'a self, archive: &mut Archive<'a>) {
        let (Topics { n_clusters, min_cluster_size, n_neighbors, metric, exact, .. }, graph) =
            (&self.settings, &self.graph);
        n_clusters.iter().for_each(|clusters| archive.put_text("n_clusters", clusters));
        archive.put_text("min_cluster_size", min_cluster_size);
        archive.put_text("n_neighbors", n_neighbors);
        archive.put_text("metric", metric);
        exact.iter().for_each(|exact| archive.put_text("exact", exact));
        archive.put_text("device", self.device());
        archive.put_list("labels", self.labels());
        archive.put_list("layers", self.layers.concat());
        archive.put_text("graph.single", graph.single);
        archive.put_text("graph.exact", graph.exact);
        archive.put_list("graph.points", &graph.points_of_rows);
        archive.put_list("graph.neighbours", &graph.neighbours);
        archive.put_list("graph.distances", graph.distances.as_flattened());
        archive.put_list("graph.bridges", graph.bridges.as_flattened());
    }

    pub(crate) fn take(archive: &mut Archive) -> io::Result<Self> {
        let settings = Topics {
            n_clusters: archive.optional_text("n_clusters")?,
            min_cluster_size: archive.text("min_cluster_size")?,
            n_neighbors: archive.text("n_neighbors")?,
            metric: archive.text("metric")?,
            exact: archive.optional_text("exact")?,
            ..Topics::new()
        };
        settings.validate().map_err(damaged)?;
        let graph = NeighbourGraph::take(archive, settings.n_neighbors)?;

        let (rows, (first_rows, _)) = (graph.points_of_rows.len(), graph.first_rows_and_sizes());
        let (labels, layers) = (archive.list::<i32>("labels")?, archive.list::<i32>("layers")?);
        let layers = Vec::from_iter(layers.chunks(rows).map(<[i32]>::to_vec));
        let is_sound = |layer: &Vec<i32>| {
            let fits = |(&label, &point): (&i32, &i32)| match point {
                0.. => {
                    (NOISE..graph.len() as i32).contains(&label)
                        && label == layer[first_rows[point as usize]]
                }
                _ => label == point,
            };
            layer.len() == rows && layer.iter().zip(&graph.points_of_rows).all(fits)
        };
        let chosen = layers.iter().position(|layer| *layer == labels);
        let chosen = chosen.filter(|_| layers.iter().all(is_sound));
        let chosen = chosen.ok_or_else(|| damaged("its labels are not those of its graph"))?;
        let device = archive.text("device")?;
        let clustered =
            (0..graph.len() as u32).filter(|&point| labels[first_rows[point as usize]] >= 0);
        let points = clustered.collect();
        let restored = threads::run(None, || {
            let subgraph = Subgraph::new(&graph, points);
            Ok(Self::new(settings, Arc::new(graph), subgraph, first_rows, layers, chosen))
        });
        let mut clustering = restored.map_err(io::Error::other)?;
        clustering.device = device;
        Ok(clustering)
    }
}

impl NeighbourGraph {
    fn take(archive: &mut Archive, n_neighbors: usize) -> io::Result<Self> {
        let (points, neighbours) =
            (archive.list::<i32>("graph.points")?, archive.list::<u32>("graph.neighbours")?);
        let (distances, bridges) =
            (archive.list::<f64>("graph.distances")?, archive.list::<u32>("graph.bridges")?);
        let ((distances, []), (bridges, [])) =
            (distances.as_chunks::<2>(), bridges.as_chunks::<2>())
        else {
            return Err(damaged("its graph has half a pair"));
        };
        let (count, k) = (distances.len(), n_neighbors.min(distances.len().saturating_sub(1)));
        let is_point = |&point: &u32| (point as usize) < count;
        let is_other = |(at, other): (usize, &u32)| is_point(other) && *other as usize != at / k;
        let is_whole = (1..=points.len()).contains(&count)
            && points.iter().all(|&point| (MISSING..count as i32).contains(&point))
            && neighbours.len() == count * k
            && neighbours.iter().enumerate().all(is_other)
            && distances
                .as_flattened()
                .iter()
                .all(|distance| (0.0..f64::INFINITY).contains(distance))
            && bridges.as_flattened().iter().all(is_point);
        require(is_whole, "its graph is not one of its rows")?;
        let graph = threads::run(None, || Ok(Self::of(points, k, neighbours, distances.to_vec())));
        let graph = graph.map_err(io::Error::other)?;
        require(!graph.first_rows_and_sizes().1.contains(&0), "a point of its graph has no row")?;
        let (single, exact) = (archive.text("graph.single")?, archive.text("graph.exact")?);
        Ok(Self { bridges: bridges.to_vec(), single, exact, ..graph })
    }
}
