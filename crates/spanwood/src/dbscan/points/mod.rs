//! The index of DBSCAN's points, from which [`mod@fit`] and [`mod@predict`] label rows.

mod fit;
mod predict;

use spanwood_core::{
    CoreDistances, Metric, MstIndex, Observer, Points, Radius, Reader, Result, RowListing, RowMap,
    RowQueries, Source, Span, not_core, reserve,
};

pub use self::fit::fit;
pub use self::predict::predict;
use super::Dbscan;
use super::periodic::Images;
use super::weights::Weights;
use crate::device::{OnHost, Ran};
use crate::labels::label_left_out;
use crate::neighbours::{seconds, sphere};
use crate::precision::{Precision, underflow};
use crate::{NOISE, Warning};

/// About the neighbours that are held at a time, where they must be listed to be weighed.
const LISTED: usize = 1 << 22;
/// The most rows whose neighbours are listed at a time.
const BATCH: usize = 1 << 14;
/// The neighbours that are weighed first.
const FIRST_LIST: usize = 32;

/// The fitted rows, followed by any periodic images.
struct Table<'a> {
    reader: Reader<'a>,
    /// The row that each is, or is an image of. Without a box it is empty.
    origins: &'a [u32],
    single: bool,
    warning: Option<Warning>,
}

impl Table<'_> {
    fn with<R>(
        settings: &Dbscan,
        points: Points,
        radius: f64,
        job: impl FnOnce(Table) -> Result<R>,
    ) -> Result<R> {
        let (metric, is_sphere) = (settings.metric, settings.metric == Metric::Haversine);
        let images =
            (!settings.boxsize.is_empty()).then(|| Images::new(points, &settings.boxsize, radius));
        let images = images.transpose()?;
        let points = images.as_ref().map_or(Ok(points), Images::points)?;
        job(Table {
            reader: Reader { points, metric },
            origins: images.as_ref().map_or(&[], |images| &images.origins),
            single: points.is_single_precision() && !is_sphere,
            warning: if is_sphere { sphere::check(points)? } else { None },
        })
    }

    fn len(&self) -> usize {
        self.reader.points.rows()
    }

    fn origin(&self, row: usize) -> usize {
        self.origins.get(row).map_or(row, |&origin| origin as usize)
    }

    /// What would become of the rows in an index, but for repeats; and the largest value.
    fn survey<T: Precision>(&self) -> Result<(RowMap, f64)> {
        let host = OnHost::for_metric(self.reader.points, self.reader.metric)?;
        let reader = Reader { points: host.points()?, ..self.reader };
        let survey = reader.survey::<T>();
        let (largest, _) = survey.largest();
        Ok((Source::new(reader).row_map::<T>(survey)?, largest))
    }
}

/// [`NOISE`] for each row that is finite.
pub fn blank_labels(rows: usize, row_map: &RowMap) -> Vec<i32> {
    let mut labels = vec![NOISE; rows];
    label_left_out(row_map, &mut labels);
    labels
}

/// Whether each of that many rows is searched, as a point or as a repeat of one.
fn are_searched(rows: usize, row_map: &RowMap) -> Vec<bool> {
    let mut are_searched = vec![true; rows];
    row_map.left_out().for_each(|row| are_searched[row] = false);
    are_searched
}

/// The squared radius in the unit of some rows, and the warning if it is too small to square.
pub fn squared_radius<T: Precision>(eps: f64, row_map: &RowMap) -> Result<(T, Option<Warning>)> {
    // No two points are this far apart, and a core distance can still be greater.
    let radius = row_map.unit.squared_within::<T>(eps).smaller(T::FAR * T::from_f64(0.5));
    let is_tiny = radius < RowListing::least_distance();
    Ok((radius, is_tiny.then(|| underflow::<T>(row_map.largest_row)).transpose()?))
}

/// An index of a [`Table`], and the squared radius in its unit.
struct Indexed<T> {
    index: Box<dyn MstIndex<T>>,
    row_map: RowMap,
    radius: T,
}

impl<T: Precision> Indexed<T> {
    /// Runs a job on the index of some rows, of which at least one is finite. It is also given the
    /// rows, where the backend read them.
    fn run<R>(
        settings: &Dbscan,
        source: &Source,
        observer: Observer,
        job: impl Fn(Self, Reader) -> Result<R>,
    ) -> Result<Ran<R>> {
        let points = source.reader.points;
        let seconds = 0.4 * seconds(points.rows(), points.columns());
        let ran = settings.device.run_on_points(&[points], seconds, |_, backend, tables| {
            let source =
                &Source { reader: Reader { points: tables[0], ..source.reader }, ..*source };
            let (index, row_map) =
                T::distances_on(backend).index_rows(source, settings.search, observer)?;
            let (radius, warning) = squared_radius::<T>(settings.eps, &row_map)?;
            Ok((job(Self { index, row_map, radius }, source.reader)?, warning))
        })?;
        let Ran { result: (result, warning), device, mut warnings } = ran;
        warnings.extend(warning);
        Ok(Ran { result, device, warnings })
    }

    /// Gives each repeated row the value of the first that has its coordinates.
    fn repeat<V: Copy>(&self, values: &mut [V]) {
        self.row_map
            .repeats
            .iter()
            .for_each(|&[first, row]| values[row as usize] = values[first as usize]);
    }

    /// Whether each of these rows is a core row, by listing its neighbours and adding their weights.
    ///
    /// Unless a weight is negative, a row is a core row once its nearest few weigh enough. So only
    /// the rows that are still in doubt get longer lists.
    fn weigh(
        &self,
        table: &Table,
        mut rows: Vec<u32>,
        weights: &Weights,
        min_samples: usize,
        mut span: Span,
    ) -> Result<Vec<bool>> {
        reserve(17 * table.len(), format_args!("the weights of {} rows", table.len()))?;
        let mut of_points =
            Vec::from_iter((0..table.len()).map(|row| weights.of(table.origin(row))));
        for &[first, row] in &self.row_map.repeats {
            of_points[first as usize] += of_points[row as usize];
        }
        let may_stop = of_points.iter().all(|&weight| weight >= 0);
        let (mut are_core, mut k) =
            (vec![false; table.len()], if may_stop { FIRST_LIST } else { usize::MAX });
        while !rows.is_empty() {
            let most = (LISTED / k.min(table.len())).clamp(1, BATCH);
            let (mut in_doubt, mut done, mut batch) = (Vec::new(), 0, most);
            while done < rows.len() {
                let some = &rows[done..rows.len().min(done + batch)];
                let queries =
                    RowQueries { reader: table.reader, rows: some, unit: self.row_map.unit };
                let span = span.part(0.0, 0.5).share(done..done + some.len(), rows.len());
                let lists =
                    self.index.nearest_of_rows(queries, k, Radius::Same(self.radius), span)?;
                let mut listed = 0;
                for (query, &row) in (0..).zip(some) {
                    let list = lists.of(query);
                    let sum = list.iter().map(|near| of_points[near.row as usize]).sum();
                    are_core[row as usize] = weights.reach(sum, min_samples);
                    in_doubt.extend((list.len() == k && !are_core[row as usize]).then_some(row));
                    listed += list.len();
                }
                done += some.len();
                // Whole lists may be far shorter than they could be.
                if k == usize::MAX {
                    batch = (LISTED * some.len() / listed).clamp(1, 2 * batch).min(BATCH);
                }
            }
            (rows, k, span) = (in_doubt, k.saturating_mul(8), span.part(0.5, 1.0));
        }
        Ok(are_core)
    }

    /// Gives those of these rows that are within the radius of a core point the nearest one's label.
    fn join_nearest_cores(
        &mut self,
        is_core: &(dyn Fn(u32) -> bool + Sync),
        (queries, rows): (Reader, &[u32]),
        mut join: impl FnMut(usize, usize),
        span: Span,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let radius = self.radius;
        let core_distance = |row: u32| if is_core(row) { T::ZERO } else { not_core(radius) };
        self.index.set_core_distances(&core_distance, T::from_f64(1.0))?;
        let (queries, zeros) = (
            RowQueries { reader: queries, rows, unit: self.row_map.unit },
            vec![T::ZERO; rows.len()],
        );
        let edges =
            self.index.cheapest_edges_of_rows(queries, CoreDistances::Given(&zeros), span)?;
        for (&row, edge) in rows.iter().zip(edges).filter(|(_, edge)| edge.key.reach <= radius) {
            join(row as usize, edge.row as usize);
        }
        Ok(())
    }
}
