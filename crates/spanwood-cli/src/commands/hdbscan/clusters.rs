//! Tables with a row for each cluster, in the units of the input.

use rayon::prelude::*;
use spanwood::Clustering;
use spanwood_io::{Cells, Sheet};

use crate::Result;
use crate::statistics::median;
use crate::table::{Data, labelled};

/// The rows that stand for a cluster.
const TYPICAL: usize = 5;

/// What each cluster is: its size, its persistence, its most typical rows and its medians.
pub fn descriptions(clustering: &Clustering, data: &Data) -> Sheet {
    let mut members = vec![Vec::new(); clustering.n_clusters()];
    for (row, &label) in clustering.labels().iter().enumerate().filter(|&(_, &label)| label >= 0) {
        members[label as usize].push(row);
    }
    let mut typical = clustering.exemplars();
    let cores = clustering.core_distances();
    for rows in &mut typical {
        rows.sort_by(|&a, &b| cores[a].total_cmp(&cores[b]));
        rows.truncate(TYPICAL);
    }

    let mut sheet = labelled(clustering.n_clusters());
    sheet.push("size", Cells::Whole(members.iter().map(|rows| rows.len() as i64).collect()));
    sheet.push("persistence", Cells::Real(clustering.persistence()));
    let numbers =
        |rows: &Vec<usize>| rows.iter().map(|row| (row + 1).to_string()).collect::<Vec<_>>();
    sheet.push(
        "typical_rows",
        Cells::Text(typical.iter().map(|rows| numbers(rows).join(" | ")).collect()),
    );
    // The first kept column is most likely the one that names a row.
    if let Some((column, cells)) = data.table.kept.first()
        && let Some(texts) = typical.iter().map(|rows| cells.join(rows, " | ")).collect()
    {
        sheet.push(format!("typical_{}", column.title()), Cells::Text(texts));
    }

    let array = &data.table.array;
    let medians = |column: usize| {
        let of = |rows: &Vec<usize>| {
            let values = rows.iter().map(|&row| array.get(row, column));
            median(&mut values.filter(|value| !value.is_nan()).collect::<Vec<_>>())
        };
        members.iter().map(of).collect()
    };
    let medians: Vec<Vec<f64>> = (0..array.width).into_par_iter().map(medians).collect();
    for (column, medians) in data.table.columns.iter().zip(medians) {
        sheet.push(format!("median_{}", column.title()), Cells::Real(medians));
    }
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
