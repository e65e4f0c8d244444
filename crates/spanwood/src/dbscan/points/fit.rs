//! The labels of the fitted rows: from a GPU that takes every step, or from one search after another.

use spanwood_core::{
    DbscanLabels, Density, DisjointSets, Error, Metric, Observer, Points, Reader, Result, RowMap,
    Source, Span, Stage, reserve,
};

use super::{Indexed, Table, are_searched, blank_labels};
use crate::dbscan::weights::Weights;
use crate::device::{OnHost, Ran, check_sparse};
use crate::labels::label_left_out;
use crate::precision::{Precision, in_precision};
use crate::{Dbscan, DbscanClustering, Device, NOISE};

/// Points on a GPU are copied to the host only for the steps that need them there.
pub fn fit(
    settings: &Dbscan,
    points: Points,
    weights: Option<&[f64]>,
    observer: Observer,
) -> Result<DbscanClustering> {
    check_sparse(points, settings.metric)?;
    let rows = points.rows();
    let weights = Weights::new(weights, rows)?;
    reserve(64 * rows, format_args!("the labels of {rows} rows"))?;
    let needs_host =
        weights.are_given() || !settings.boxsize.is_empty() || settings.metric == Metric::Haversine;
    let host = needs_host.then(|| OnHost::for_metric(points, settings.metric)).transpose()?;
    let points = host.as_ref().map_or(Ok(points), OnHost::points)?;
    Table::with(settings, points, settings.eps, |table| {
        let Ran { result, device, mut warnings } = in_precision!(table.single, T => {
            fit_table::<T>(settings, &table, rows, &weights, observer)
        })?;
        warnings.extend(table.warning);
        Ok(DbscanClustering::new(settings.clone(), result, device, warnings))
    })
}

/// The labels of that many rows, which any images follow in the table.
fn fit_table<T: Precision>(
    settings: &Dbscan,
    table: &Table,
    rows: usize,
    weights: &Weights,
    observer: Observer,
) -> Result<Ran<DbscanLabels>> {
    let (count, min_samples) = (table.len(), settings.min_samples);
    let counts = weights.counts((0..count).map(|row| table.origin(row)));
    let to_weigh = (weights.are_given() && counts.is_none()).then_some(weights);
    let check = &|row_map: &RowMap| {
        let weight = |row: usize| counts.as_ref().map_or(1, |counts| counts[row] as usize);
        let total = counts.as_ref().map_or(count, |_| (0..count).map(weight).sum());
        let left = total - row_map.left_out().map(weight).sum::<usize>();
        match left < to_weigh.map_or(min_samples, |_| 1) {
            true => Err(Error::too_few_rows(min_samples, left, total - left)),
            false => Ok(()),
        }
    };
    let source = Source { weights: counts.as_deref(), check, ..Source::new(table.reader) };
    let ran = Indexed::<T>::run(settings, &source, observer, |indexed, reader| {
        let Indexed { ref index, ref row_map, radius } = indexed;
        if count == rows
            && to_weigh.is_none()
            && let Some(mut found) =
                index.dbscan(Density { radius, min_samples }, rows, observer)?
        {
            found.repeat(&row_map.repeats);
            label_left_out(row_map, &mut found.labels);
            return Ok(found);
        }
        let host = OnHost::for_metric(reader.points, reader.metric)?;
        let reader = Reader { points: host.points()?, ..reader };
        let table = Table { reader, warning: None, ..*table };
        label_on_host(indexed, &table, rows, (min_samples, to_weigh), observer)
    });
    // Too few rows for a core row are no error, but noise.
    let Err(Error::TooFewRows { .. }) = ran else { return ran };
    let mut labels = blank_labels(count, &table.survey::<T>()?.0);
    labels.truncate(rows);
    let result = DbscanLabels::numbered(labels, &vec![false; rows]);
    Ok(Ran { result, device: Device::Cpu, warnings: Vec::new() })
}

/// Asks the index one question after another. The weights are those that it could not take as counts.
fn label_on_host<T: Precision>(
    mut indexed: Indexed<T>,
    table: &Table,
    rows: usize,
    (min_samples, weights): (usize, Option<&Weights>),
    observer: Observer,
) -> Result<DbscanLabels> {
    let count = table.len();
    let mut is_first = are_searched(count, &indexed.row_map);
    indexed.row_map.repeats.iter().for_each(|&[_, row]| is_first[row as usize] = false);
    let firsts = || (0..rows as u32).filter(|&row| is_first[row as usize]);

    let span = Span::begin(observer, Stage::CoreDistances)?;
    let mut are_core = match weights {
        Some(weights) => indexed.weigh(table, firsts().collect(), weights, min_samples, span)?,
        None => indexed.index.are_core(indexed.radius, min_samples, span)?,
    };
    are_core.resize(count, false);
    are_core.iter_mut().zip(&is_first).for_each(|(is_core, is_point)| *is_core &= is_point);
    indexed.repeat(&mut are_core);
    // An image has only some of its neighbours about it.
    (rows..count).for_each(|image| are_core[image] = are_core[table.origin(image)]);

    let mut components = indexed.index.components_within(indexed.radius, &are_core, observer)?;
    components.resize(count, 0);
    indexed.repeat(&mut components);
    let mut sets = DisjointSets::new(count);
    for image in (rows..count).filter(|&image| are_core[image]) {
        sets.unite(components[image], components[table.origin(image)]);
    }
    let label = |row: usize| if are_core[row] { sets.find(components[row]) as i32 } else { NOISE };
    let mut labels = Vec::from_iter((0..count).map(label));

    let others = Vec::from_iter(firsts().filter(|&row| !are_core[row as usize]));
    let (is_core, join) =
        (|row: u32| are_core[row as usize], |row, core| labels[row] = label(core));
    let span = Span::begin(observer, Stage::Labelling)?;
    indexed.join_nearest_cores(&is_core, (table.reader, &others), join, span)?;
    indexed.repeat(&mut labels);
    label_left_out(&indexed.row_map, &mut labels);
    labels.truncate(rows);
    Ok(DbscanLabels::numbered(labels, &are_core))
}
