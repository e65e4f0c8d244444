//! The labels of new rows.

use spanwood_core::{Error, Observer, Points, Result, RowMap, Source, Span, Stage};

use super::{Indexed, Table, are_searched, blank_labels};
use crate::device::Ran;
use crate::precision::{Precision, in_precision};
use crate::{Dbscan, DbscanClustering, Device};

/// The label of each query's nearest core row. Both tables are on the host.
pub fn predict(
    settings: &Dbscan,
    clustering: &DbscanClustering,
    fitted: Points,
    queries: Points,
    observer: Observer,
) -> Result<Ran<Vec<i32>>> {
    Table::with(settings, fitted, settings.eps, |table| {
        Table::with(settings, queries, 0.0, |new| {
            let mut ran = in_precision!(table.single && new.single, T => {
                predict_table::<T>(settings, clustering, &table, &new, observer)
            })
            .map_err(|error| match error {
                // The fit had room for its own rows.
                Error::HugeValue { .. } => {
                    Error::huge_value(new.reader.survey::<f64>().largest().1)
                }
                other => other,
            })?;
            ran.warnings.extend(new.warning);
            Ok(ran)
        })
    })
}

fn predict_table<T: Precision>(
    settings: &Dbscan,
    clustering: &DbscanClustering,
    table: &Table,
    new: &Table,
    observer: Observer,
) -> Result<Ran<Vec<i32>>> {
    let (row_map, largest_query) = new.survey::<T>()?;
    let blank = blank_labels(new.len(), &row_map);
    if clustering.n_clusters() == 0 {
        return Ok(Ran { result: blank, device: Device::Cpu, warnings: Vec::new() });
    }
    // Rows of weight 0 are not indexed.
    let are_core = clustering.are_core();
    let counts = Vec::from_iter((0..table.len()).map(|row| u32::from(are_core[table.origin(row)])));
    let check = &|row_map: &RowMap| {
        let core = row_map.left_out().find(|&row| counts[row] > 0);
        core.map_or(Ok(()), |row| Err(Error::not_finite(row)))
    };
    let source =
        Source { weights: Some(&counts), largest_query, check, ..Source::new(table.reader) };
    let are_searched = are_searched(new.len(), &row_map);
    let finite = Vec::from_iter((0..new.len() as u32).filter(|&row| are_searched[row as usize]));
    Indexed::<T>::run(settings, &source, observer, |mut indexed, _| {
        let mut labels = blank.clone();
        let join = |row: usize, core| labels[row] = clustering.labels()[table.origin(core)];
        indexed.join_nearest_cores(
            &|_| true,
            (new.reader, &finite),
            join,
            Span::begin(observer, Stage::Predicting)?,
        )?;
        Ok(labels)
    })
}
