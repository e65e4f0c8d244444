//! Tables with a row for each cluster, in the units of the input.

use spanwood::Clustering;
use spanwood_io::{Cells, Sheet, least_remote, members};

use crate::Result;
use crate::describe::Clusters;
use crate::table::Data;

/// What each cluster is. `assigned` has the labels of any noise that was given one.
pub fn descriptions(
    clustering: &Clustering,
    assigned: Option<Vec<i32>>,
    clusters: &Clusters,
) -> Result<Sheet> {
    let assigned = assigned.map(|labels| {
        let members = members(&labels, clustering.n_clusters());
        let sizes = members.iter().map(|rows| rows.len() as i64);
        ("assigned_noise".to_owned(), Cells::Whole(sizes.collect()))
    });
    clustering.build_hierarchy()?;
    let persistence = ("persistence".to_owned(), Cells::Real(clustering.persistence()));
    let typical = least_remote(clustering.exemplars(), clustering.core_distances());
    clusters.sheet(&typical, assigned.into_iter().chain([persistence]).collect())
}

pub fn centroids(clustering: &Clustering, data: &Data) -> Result<Sheet> {
    let centres = clustering.centroids(data.points()?)?;
    Ok(data.centres(&centres))
}

pub fn medoids(clustering: &Clustering, data: &Data) -> Result<Sheet> {
    let rows = clustering.medoids(data.points()?)?;
    Ok(data.coordinates(rows.len(), |cluster, at| data.table.array.get(rows[cluster], at)))
}
