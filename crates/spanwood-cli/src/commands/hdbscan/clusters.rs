//! Tables with a row for each cluster, in the units of the input.

use spanwood::Clustering;
use spanwood_io::{Cells, Sheet};

use crate::Result;
use crate::describe::{Members, least_remote};
use crate::table::Data;

/// What each cluster is. `assigned` has the labels of any noise that was given one.
pub fn descriptions(clustering: &Clustering, assigned: Option<Vec<i32>>, data: &Data) -> Sheet {
    let members = Members::new(clustering.labels(), clustering.n_clusters());
    let mut sheet = members.sheet();
    if let Some(labels) = assigned {
        sheet.push("assigned_noise", Members::new(&labels, clustering.n_clusters()).sizes());
    }
    sheet.push("persistence", Cells::Real(clustering.persistence()));
    let typical = least_remote(clustering.exemplars(), clustering.core_distances());
    members.describe(&typical, clustering.metric(), data, &mut sheet);
    sheet
}

pub fn centroids(clustering: &Clustering, data: &Data) -> Result<Sheet> {
    let centres = clustering.centroids(data.points()?)?;
    Ok(data.centres(&centres))
}

pub fn medoids(clustering: &Clustering, data: &Data) -> Result<Sheet> {
    let rows = clustering.medoids(data.points()?)?;
    Ok(data.coordinates(rows.len(), |cluster, at| data.table.array.get(rows[cluster], at)))
}
