//! DBSCAN of points, and the labels of new ones, by the searches of one index.

use spanwood_core::{
    CoreDistances, DisjointSets, Error, Metric, MstIndex, Observer, Points, Radius, Reader, Result,
    RowListing, RowMap, RowQueries, Source, Span, Stage, not_core, reserve,
};

use super::periodic::Images;
use super::weights::Weights;
use super::{Dbscan, DbscanClustering};
use crate::device::Ran;
use crate::neighbours::{seconds, sphere};
use crate::precision::{Precision, in_precision, underflow};
use crate::{INFINITE, MISSING, NOISE, Warning};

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

    /// Makes noise of the [empty rows](Reader::empty_rows), which were set aside as if infinite.
    fn label_empty_rows(&self, labels: &mut [i32]) {
        self.reader.empty_rows().into_iter().for_each(|row| labels[row as usize] = NOISE);
    }

    /// Each row's label if it is not finite, and otherwise [`NOISE`]; and the largest value.
    fn blank_labels<T: Precision>(&self) -> Result<(Vec<i32>, f64)> {
        let survey = self.reader.survey::<T>();
        let (largest, _) = survey.largest();
        Ok((blank_labels(self.len(), &Source::new(self.reader).row_map::<T>(survey)?), largest))
    }
}

/// [`NOISE`] for each row that is finite.
pub fn blank_labels(rows: usize, row_map: &RowMap) -> Vec<i32> {
    let mut labels = vec![NOISE; rows];
    row_map.infinite.iter().for_each(|&row| labels[row as usize] = INFINITE);
    row_map.missing.iter().for_each(|&row| labels[row as usize] = MISSING);
    labels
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
    /// Runs a job on the index of some rows, of which at least one is finite.
    fn run<R>(
        settings: &Dbscan,
        source: &Source,
        observer: Observer,
        job: impl Fn(Self) -> Result<R>,
    ) -> Result<Ran<R>> {
        let points = source.reader.points;
        let seconds = 0.4 * seconds(points.rows(), points.columns());
        let ran = settings.device.run_on_points(&[points], seconds, |_, backend, _| {
            let (index, row_map) =
                T::distances_on(backend).index_rows(source, settings.search, observer)?;
            let (radius, warning) = squared_radius::<T>(settings.eps, &row_map)?;
            Ok((job(Self { index, row_map, radius })?, warning))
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

/// The points are on the host.
pub fn fit(
    settings: &Dbscan,
    points: Points,
    weights: Option<&[f64]>,
    observer: Observer,
) -> Result<DbscanClustering> {
    let rows = points.rows();
    let weights = Weights::new(weights, rows)?;
    reserve(64 * rows, format_args!("the labels of {rows} rows"))?;
    Table::with(settings, points, settings.eps, |table| {
        let Ran { result: (mut labels, mut are_core), device, mut warnings } = in_precision!(table.single, T => fit_table::<T>(settings, &table, rows, &weights, observer))?;
        table.label_empty_rows(&mut labels);
        labels.truncate(rows);
        are_core.truncate(rows);
        warnings.extend(table.warning);
        Ok(DbscanClustering::new(settings.clone(), labels, &are_core, device, warnings))
    })
}

/// Each row's label, as yet any number of its cluster, and whether it is a core row.
fn fit_table<T: Precision>(
    settings: &Dbscan,
    table: &Table,
    rows: usize,
    weights: &Weights,
    observer: Observer,
) -> Result<Ran<(Vec<i32>, Vec<bool>)>> {
    let (count, min_samples) = (table.len(), settings.min_samples);
    let counts = weights.counts((0..count).map(|row| table.origin(row)));
    let (blank, _) = table.blank_labels::<T>()?;
    let finite = || (0..count).filter(|&row| blank[row] == NOISE);
    let must_weigh = weights.are_given() && counts.is_none();
    let total: usize =
        finite().map(|row| counts.as_ref().map_or(1, |counts| counts[row] as usize)).sum();
    if total < if must_weigh { 1 } else { min_samples } {
        let result = (blank, vec![false; count]);
        return Ok(Ran { result, device: crate::Device::Cpu, warnings: Vec::new() });
    }
    let source = Source { weights: counts.as_deref(), ..Source::new(table.reader) };
    Indexed::<T>::run(settings, &source, observer, |mut indexed| {
        let mut is_first = Vec::from_iter(blank.iter().map(|&label| label == NOISE));
        indexed.row_map.repeats.iter().for_each(|&[_, row]| is_first[row as usize] = false);
        let firsts = || (0..rows as u32).filter(|&row| is_first[row as usize]);

        let span = Span::begin(observer, Stage::CoreDistances)?;
        let mut are_core = match must_weigh {
            true => indexed.weigh(table, firsts().collect(), weights, min_samples, span)?,
            false => indexed.index.are_core(indexed.radius, min_samples, span)?,
        };
        are_core.resize(count, false);
        are_core.iter_mut().zip(&is_first).for_each(|(is_core, is_point)| *is_core &= is_point);
        indexed.repeat(&mut are_core);
        // An image has only some of its neighbours about it.
        (rows..count).for_each(|image| are_core[image] = are_core[table.origin(image)]);

        let mut components =
            indexed.index.components_within(indexed.radius, &are_core, observer)?;
        components.resize(count, 0);
        indexed.repeat(&mut components);
        let mut sets = DisjointSets::new(count);
        for image in (rows..count).filter(|&image| are_core[image]) {
            sets.unite(components[image], components[table.origin(image)]);
        }
        let label =
            |row: usize| if are_core[row] { sets.find(components[row]) as i32 } else { blank[row] };
        let mut labels = Vec::from_iter((0..count).map(label));

        let others = Vec::from_iter(firsts().filter(|&row| !are_core[row as usize]));
        let (is_core, join) =
            (|row: u32| are_core[row as usize], |row, core| labels[row] = label(core));
        indexed.join_nearest_cores(
            &is_core,
            (table.reader, &others),
            join,
            Span::begin(observer, Stage::Labelling)?,
        )?;
        indexed.repeat(&mut labels);
        Ok((labels, are_core))
    })
}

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
            new.label_empty_rows(&mut ran.result);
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
    let (blank, largest_query) = new.blank_labels::<T>()?;
    if clustering.core_rows().is_empty() {
        return Ok(Ran { result: blank, device: crate::Device::Cpu, warnings: Vec::new() });
    }
    // Rows of weight 0 are not indexed.
    let are_core = clustering.are_core();
    let counts = Vec::from_iter((0..table.len()).map(|row| u32::from(are_core[table.origin(row)])));
    let check = &|RowMap { missing, infinite, .. }: &RowMap| {
        let core = missing.iter().chain(infinite).find(|&&row| counts[row as usize] > 0);
        core.map_or(Ok(()), |&row| Err(Error::not_finite(row as usize)))
    };
    let source =
        Source { weights: Some(&counts), largest_query, check, ..Source::new(table.reader) };
    let finite = Vec::from_iter((0..new.len() as u32).filter(|&row| blank[row as usize] == NOISE));
    Indexed::<T>::run(settings, &source, observer, |mut indexed| {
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
