//! Fitted rows, and the searches among them.

use std::cell::Cell;
use std::fmt;
use std::ops::ControlFlow;

use spanwood_core::parallel::*;
use spanwood_core::{
    ArrayAccess, Backend, Copies, Distances, Error, Index, Lazy, Metric, NearestRows, Observer,
    Points, Progress, Queries, Reader, Result, RowListing, RowMap, RowsWithin, Source, Span, Stage,
    Unit, ceiling, pieces, stop,
};

use super::cache::IndexCache;
use super::{NearestNeighbors, Neighbors, StoredNeighbors, seconds, sphere};
use crate::array::Stored;
use crate::device::{OnHost, Ran, Seconds, check_sparse};
use crate::precision::{Precision, in_precision, single_or_double, underflow};
use crate::{Device, PointsBuf, Warning, threads};

/// An index is scaled so that queries may be 2¹⁶ times as large as its points. Larger ones get an
/// index of their own.
const HEADROOM: f64 = (1u64 << 32) as f64;

/// A copy of some points, from [`NearestNeighbors::fit`], ready to be searched.
///
/// Each search takes its queries, or `None` for the fitted rows, each of which is then left out of
/// its own neighbours. Distances are computed in f32 if the fitted rows and the queries both are.
///
/// The first search on a device builds an index there, which is kept for later ones.
pub struct NeighborIndex {
    settings: NearestNeighbors,
    points: PointsBuf,
    /// The GPU that the points were given on.
    given_on: Option<usize>,
    /// Those of the fit.
    warnings: Vec<Warning>,
    single: IndexCache<Indexed<f32>>,
    double: IndexCache<Indexed<f64>>,
    /// Whether any fitted row is [empty](Reader::empty_rows).
    has_empty_rows: bool,
    /// The same rows [widened](PointsBuf::widened), for a search in which some row is empty.
    widened: Lazy<Self>,
}

/// The fitted rows, indexed on one device.
struct Indexed<T> {
    index: Box<dyn Index<T>>,
    copies: Copies,
    unit: Unit,
    largest_row: usize,
}

/// What is asked of each query.
#[derive(Clone, Copy)]
enum Question {
    Nearest { k: usize, keep_on_gpu: bool },
    Within { radius: f64 },
}

enum Answer {
    Nearest(NearestRows),
    Within(RowsWithin),
}

/// A search on one backend, whose arrays that backend can read.
#[derive(Clone, Copy)]
struct Request<'a> {
    question: Question,
    fitted: Reader<'a>,
    /// The queries, unless they are the fitted rows.
    new: Option<Reader<'a>>,
    exclude_self: bool,
    observer: Observer<'a>,
}

impl NeighborIndex {
    pub(super) fn new(settings: NearestNeighbors, given: Points) -> Result<Self> {
        let (metric, given_on) = (settings.metric, given.array().gpu());
        check_sparse(given, metric)?;
        let searches_there = match settings.device.or_environment()? {
            Device::Auto | Device::Gpu => true,
            device => given_on.map(Device::Cuda) == Some(device),
        };
        let points = match searches_there && metric != Metric::Haversine {
            true => PointsBuf::copy(given)?,
            false => PointsBuf::on_host(given)?,
        };
        Self::of(settings, points, given_on)
    }

    fn of(settings: NearestNeighbors, points: PointsBuf, given_on: Option<usize>) -> Result<Self> {
        let (metric, (single, double, widened)) = (settings.metric, Default::default());
        let has_empty_rows = has_empty_rows(points.points(), metric);
        let warnings = Vec::from_iter(check_angles(metric, points.points())?);
        let mut index =
            Self { settings, points, given_on, warnings, single, double, has_empty_rows, widened };
        if has_empty_rows {
            return index.widened().map(drop).map(|()| index);
        }
        // Sparse rows are searched on the CPU, and each search says so.
        let device = if index.points().is_sparse() { Device::Cpu } else { index.settings.device };
        let ran = device.run_on_points(&[index.points()], 0.0, |_, backend, tables| {
            let rows = Reader { points: tables[0], metric };
            in_precision!(tables[0].is_single_precision(), T => survey::<T>(backend, rows).map(drop))
        })?;
        index.warnings.extend(ran.warnings);
        Ok(index)
    }

    fn widened(&self) -> Result<&Self> {
        self.widened.get_or_try_init(|| {
            let host = OnHost::for_metric(self.points(), self.settings.metric)?;
            Self::of(self.settings.clone(), PointsBuf::widened(host.points()?)?, None)
        })
    }

    /// The fitted rows.
    pub fn points(&self) -> Points<'_> {
        self.points.points()
    }

    /// What the user should be told about the fitted rows.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Each query's `k` nearest rows.
    ///
    /// # Errors
    /// If `k` is 0 or there are fewer rows; the queries have other columns, or a row that
    /// [`fit`](NearestNeighbors::fit) would refuse; or the result does not fit in memory.
    pub fn k_nearest(&self, queries: Option<Points>, k: usize) -> Result<Neighbors> {
        self.k_nearest_with(queries, k, |_| ControlFlow::Continue(()))
    }

    /// [`k_nearest`](Self::k_nearest), telling `progress` how far it has come, as
    /// [`Hdbscan::fit_with`](crate::Hdbscan::fit_with) does.
    ///
    /// # Errors
    /// As `k_nearest`, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn k_nearest_with(
        &self,
        queries: Option<Points>,
        k: usize,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Neighbors> {
        let StoredNeighbors { indices, distances, device, warnings } =
            self.nearest_on(None, queries, k, &progress)?;
        let (indices, distances) = (indices.into_vec()?, distances.into_vec()?);
        let starts = (0..=indices.len()).step_by(k).collect();
        Ok(Neighbors { starts, indices, distances, device, warnings })
    }

    /// [`k_nearest_with`](Self::k_nearest_with), with the result on the GPU that the queries were
    /// given on, if they were.
    ///
    /// # Errors
    /// As `k_nearest_with`.
    pub fn k_nearest_stored_with(
        &self,
        queries: Option<Points>,
        k: usize,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<StoredNeighbors> {
        let gpu = queries.map_or(self.given_on, |queries| queries.array().gpu());
        self.nearest_on(gpu, queries, k, &progress)
    }

    /// The rows that are no farther than `radius` from each query.
    ///
    /// # Errors
    /// If the radius is negative or NaN, and otherwise as [`k_nearest`](Self::k_nearest).
    pub fn within_radius(&self, queries: Option<Points>, radius: f64) -> Result<Neighbors> {
        self.within_radius_with(queries, radius, |_| ControlFlow::Continue(()))
    }

    /// [`within_radius`](Self::within_radius), telling `progress` how far it has come.
    ///
    /// # Errors
    /// As `within_radius`, and [`Error::Cancelled`] soon after the callback breaks.
    pub fn within_radius_with(
        &self,
        queries: Option<Points>,
        radius: f64,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Neighbors> {
        Error::unless_at_least("radius", radius, 0.0)?;
        let Ran { result: Answer::Within(found), device, warnings } =
            self.run(queries, Question::Within { radius }, &progress)?
        else {
            unreachable!("the answer is of the question's kind")
        };
        let RowsWithin { starts, rows: indices, distances, .. } = found;
        Ok(Neighbors { starts, indices, distances, device, warnings })
    }

    fn nearest_on(
        &self,
        gpu: Option<usize>,
        queries: Option<Points>,
        k: usize,
        observer: Observer,
    ) -> Result<StoredNeighbors> {
        Error::unless_at_least("n_neighbors", k, 1)?;
        let most = self.points().rows() - usize::from(queries.is_none());
        if k > most {
            let other = if queries.is_none() { "other " } else { "" };
            let limit = format!("at most {most}, the number of {other}fitted rows");
            return Err(Error::parameter("n_neighbors", k, limit));
        }
        let Ran { result: Answer::Nearest(found), device, warnings } =
            self.run(queries, Question::Nearest { k, keep_on_gpu: gpu.is_some() }, observer)?
        else {
            unreachable!("the answer is of the question's kind")
        };
        let indices = Stored(found.rows).moved_to(gpu)?;
        let distances = Stored(found.distances).moved_to(gpu)?;
        Ok(StoredNeighbors { indices, distances, device, warnings })
    }

    /// Checks the queries, and searches on the device and in the precision that suit them.
    fn run(
        &self,
        queries: Option<Points>,
        question: Question,
        observer: Observer,
    ) -> Result<Ran<Answer>> {
        let (fitted, NearestNeighbors { metric, device, threads, .. }) =
            (self.points(), self.settings.clone());
        if let Some(given) = queries.map(|q| q.columns()).filter(|&n| n != fitted.columns()) {
            let reason =
                format!("the queries have {given} columns, but {} were fitted", fitted.columns());
            return Err(Error::shape(reason));
        }
        queries.map(|queries| check_sparse(queries, metric)).transpose()?;
        if self.has_empty_rows || queries.is_some_and(|queries| has_empty_rows(queries, metric)) {
            let widen =
                |queries| PointsBuf::widened(OnHost::for_metric(queries, metric)?.points()?);
            let (index, queries) =
                threads::run(threads, || Ok((self.widened()?, queries.map(widen).transpose()?)))?;
            return index.run(queries.as_ref().map(PointsBuf::points), question, observer);
        }
        threads::run(threads, || {
            let on_host =
                queries.filter(|_| metric == Metric::Haversine).map(OnHost::new).transpose()?;
            let queries = on_host.as_ref().map(OnHost::points).transpose()?.or(queries);
            let warning = queries.map(|queries| check_angles(metric, queries)).transpose()?;
            // Among the fitted rows, brute force multiplies each pair once for both.
            let new = queries.filter(|&queries| !are_equal(queries, fitted));
            let tables = Vec::from_iter([fitted].into_iter().chain(new));
            let single =
                metric != Metric::Haversine && tables.iter().all(Points::is_single_precision);
            let seconds = self.seconds(new.unwrap_or(fitted).rows(), question);

            let ran = device.run_on_points(&tables, seconds, |device, backend, tables| {
                let reader = |&points| Reader { points, metric };
                let (fitted, new) = (reader(&tables[0]), tables.get(1).map(reader));
                let request =
                    Request { question, fitted, new, exclude_self: queries.is_none(), observer };
                let far_query = Cell::new(None);
                let found = single_or_double(
                    single,
                    || self.search(&self.single, device, backend, request, &far_query),
                    || self.search(&self.double, device, backend, request, &far_query),
                );
                found.map_err(|error| match (error, far_query.get()) {
                    (Error::HugeValue { .. }, Some(row)) => Error::shape(format!(
                        "query {row} (counting from 0) holds a value over 1e300 times the \
                         distances between the fitted rows; leave it out"
                    )),
                    (error, _) => error,
                })
            })?;
            let Ran { result: (result, underflow), device, mut warnings } = ran;
            warnings.extend(warning.flatten().into_iter().chain(underflow));
            Ok(Ran { result, device, warnings })
        })
    }

    /// Searches on one backend, in one precision. `far_query` is set to the largest query if that
    /// needs an index of its own.
    fn search<T: Precision>(
        &self,
        cache: &IndexCache<Indexed<T>>,
        device: Device,
        backend: &dyn Backend,
        Request { question, fitted, new, exclude_self, observer }: Request,
        far_query: &Cell<Option<usize>>,
    ) -> Result<(Answer, Option<Warning>)> {
        let build = |largest_query: f64| {
            let source = Source { gain: HEADROOM, largest_query, ..Source::new(fitted) };
            Indexed::new(T::distances_on(backend), &source, &self.settings, observer)
        };
        let (largest, row) = new.map_or(Ok((0.0, 0)), |new| survey::<T>(backend, new))?;
        let mut indexed = cache.get(device, &|| build(0.0))?;
        let [first, second] = indexed.unit.factors();
        let own_index;
        if largest * first * second >= 2f64.powi(ceiling::<T>(fitted.width(), 1.0) + 2) {
            far_query.set(Some(row));
            own_index = build(largest)?;
            indexed = &own_index;
        }

        let Indexed { ref index, ref copies, unit, largest_row } = *indexed;
        let queries = new.map_or(Queries::Own, |new| Queries::Rows(new, unit));
        let listing = RowListing {
            copies,
            unit,
            queries: new.unwrap_or(fitted).points.rows(),
            are_own: new.is_none(),
            exclude_self,
            keep_on_gpu: matches!(question, Question::Nearest { keep_on_gpu: true, .. }),
        };
        let span = Span::begin(observer, Stage::Searching)?;
        let (underflows, answer) = match question {
            Question::Nearest { k, .. } => {
                let found = index.nearest_rows(queries, k, &listing, span)?;
                (found.underflows, Answer::Nearest(found))
            }
            Question::Within { radius } => {
                let found =
                    listing.all(&index.within(queries, unit.squared_within(radius), span)?)?;
                (found.underflows, Answer::Within(found))
            }
        };
        Ok((answer, underflows.then(|| underflow::<T>(largest_row)).transpose()?))
    }

    /// A query takes the CPU about half a row's share of a fit, and more for many neighbours.
    /// A GPU must send the result back.
    fn seconds(&self, queries: usize, question: Question) -> Seconds {
        let (rows, columns) = (self.points().rows(), self.points().columns());
        let k = if let Question::Nearest { k, .. } = question { k as f64 } else { 32.0 };
        let each = 0.5 * seconds(rows, columns) / rows as f64 + k * 2e-8;
        Seconds { cpu: each * queries as f64, overhead: k * queries as f64 * 3e-9 }
    }
}

impl<T: Precision> Indexed<T> {
    fn new(
        backend: &dyn Distances<T>,
        source: &Source,
        settings: &NearestNeighbors,
        observer: Observer,
    ) -> Result<Self> {
        let (index, RowMap { repeats, unit, largest_row, .. }) =
            backend.index_rows(source, settings.search, observer)?;
        let copies = Copies::new(repeats, source.reader.points.rows());
        Ok(Self { index, copies, unit, largest_row })
    }
}

/// The largest embedded value of some rows, and its row. Fails if the metric cannot take a row.
fn survey<T: Precision>(backend: &dyn Backend, rows: Reader) -> Result<(f64, usize)> {
    let survey = T::distances_on(backend).survey(rows)?;
    let largest = survey.largest();
    Source::new(rows).row_map::<T>(survey)?.check_finite().map(|()| largest)
}

fn has_empty_rows(points: Points, metric: Metric) -> bool {
    !Reader { points, metric }.empty_rows().is_empty()
}

fn check_angles(metric: Metric, points: Points) -> Result<Option<Warning>> {
    if metric == Metric::Haversine { sphere::check(points) } else { Ok(None) }
}

/// Whether two tables are both dense and on the host, and have the same precision and values.
fn are_equal(a: Points, b: Points) -> bool {
    let [a_array, b_array] = [a.array(), b.array()];
    let same_rows = |mut rows: std::ops::Range<usize>| {
        stop::check();
        let (mut these, mut those) = (vec![0.0; a.columns()], vec![0.0; a.columns()]);
        rows.all(|row| {
            a_array.read_row(row, &mut these);
            b_array.read_row(row, &mut those);
            these == those
        })
    };
    a_array.shape == b_array.shape
        && !(a.is_sparse() || b.is_sparse())
        && a_array.gpu().or(b_array.gpu()).is_none()
        && a.is_single_precision() == b.is_single_precision()
        && pieces(a.rows()).all(same_rows)
}

impl fmt::Debug for NeighborIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("NeighborIndex");
        out.field("settings", &self.settings).field("points", &self.points).finish_non_exhaustive()
    }
}
