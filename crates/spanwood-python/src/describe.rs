//! The table of clusters and the plot that the command writes, behind `describe` and `plot`.

use std::io::{self, Write};
use std::path::{self, PathBuf};

use numpy::ndarray::ArrayView2;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use spanwood::{CategoricalColumn, NOISE, check_memory, with_threads};
use spanwood_io::{
    Categories, Cells, Column, Description, Features, ImageFormat, Outputs, Plane, PlotFormat,
    Scatter, Texts, WebPage, Words, colour_code, colour_of, headline, members,
};

use crate::error::exception;
use crate::job::{detached, warn};
use crate::model::Columns;

/// The cells of one column: numbers, or text in UTF-8.
#[derive(FromPyObject)]
pub enum Given<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Numbers(PyReadonlyArray1<'py, f64>),
    Texts(Bound<'py, PyList>),
}

impl Given<'_> {
    pub fn cells(&self) -> PyResult<Cells> {
        let check = |bytes| check_memory(bytes, "a copy of a column").map_err(exception);
        match self {
            Self::Integers(values) => {
                let values = values.as_array();
                check(8 * values.len()).map(|()| Cells::Whole(values.to_vec()))
            }
            Self::Numbers(values) => {
                let values = values.as_array();
                check(8 * values.len()).map(|()| Cells::Real(values.to_vec()))
            }
            Self::Texts(list) => {
                // The copy doubles as it grows.
                check(3 * list.iter().map(|text| Ok(text.len()? + 8)).sum::<PyResult<usize>>()?)?;
                let mut texts = Texts::default();
                for text in list {
                    texts.push(text.cast::<PyBytes>()?.as_bytes());
                }
                Ok(Cells::Text(texts))
            }
        }
    }
}

#[derive(FromPyObject)]
enum Numbers<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

/// Rows with their labels, and the columns beside them. Python has checked that the lengths agree.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Labelled<'py> {
    labels: PyReadonlyArray1<'py, i32>,
    clusters: usize,
    numbers: Numbers<'py>,
    names: Vec<Option<String>>,
    /// A whole turn, if the numbers are latitude and longitude.
    turn: Option<f64>,
    kept: Vec<(String, Given<'py>)>,
    threads: Option<usize>,
}

type Value<'a> = Box<dyn Fn(usize, usize) -> f64 + Sync + 'a>;
type Kept = Vec<(Column, Cells)>;

impl Labelled<'_> {
    /// Runs `work` without the GIL, on the labels, the numbers, the kept columns and their words.
    fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&[i32], &Features<Value>, Kept, Option<Words>) -> T + Send,
    ) -> PyResult<T> {
        fn value<T: Copy + Into<f64> + Sync>(numbers: ArrayView2<'_, T>) -> Value<'_> {
            Box::new(move |row, column| numbers[[row, column]].into())
        }
        let value = match &self.numbers {
            Numbers::Single(numbers) => value(numbers.as_array()),
            Numbers::Double(numbers) => value(numbers.as_array()),
        };
        let column = |(index, name)| Column { index, name };
        let columns = &Vec::from_iter(self.names.iter().cloned().enumerate().map(column));
        let named =
            |(name, given): &(String, Given)| Ok((column((0, Some(name.clone()))), given.cells()?));
        let kept = self.kept.iter().map(named).collect::<PyResult<Kept>>()?;
        let (labels, clusters, threads) = (self.labels.as_slice()?, self.clusters, self.threads);
        let features = &Features { rows: labels.len(), columns, value, turn: self.turn };
        detached(py, || {
            check_memory(48 * labels.len(), format_args!("describing {} rows", labels.len()))?;
            with_threads(threads, || {
                let words = Words::find(&kept, labels, clusters)?;
                Ok(work(labels, features, kept, words))
            })
        })
    }
}

/// Return each cluster's rows with the least `remoteness`, among its `candidates` or else all.
#[pyfunction]
pub fn least_remote(
    labels: PyReadonlyArray1<i32>,
    clusters: usize,
    candidates: Option<Vec<Vec<usize>>>,
    remoteness: PyReadonlyArray1<f64>,
) -> PyResult<Vec<Vec<usize>>> {
    let labels = labels.as_slice()?;
    let candidates = candidates.unwrap_or_else(|| members(labels, clusters));
    Ok(spanwood_io::least_remote(candidates, remoteness.as_slice()?))
}

/// Return the names and the cells of a table with a row for each cluster.
#[pyfunction]
pub fn describe(
    py: Python,
    rows: Labelled,
    typical: Vec<Vec<usize>>,
    scores: Vec<(String, Given)>,
    saved: Option<Bound<Columns>>,
) -> PyResult<Vec<(String, Py<PyAny>)>> {
    let scores = scores
        .into_iter()
        .map(|(name, given)| Ok((name, given.cells()?)))
        .collect::<PyResult<_>>()?;
    let saved = saved.map(|columns| columns.get().0.clone()).unwrap_or_default();
    let sheet = rows
        .run(py, |labels, features, kept, words| {
            let (typical, kept, words) = (&typical, &kept, words.as_ref());
            let (numbers, categorical) = &decoded(features, &saved);
            Description { labels, typical, categorical, kept, words, missing: &[] }
                .sheet(scores, numbers)
        })?
        .map_err(exception)?;
    let object = |cells| match cells {
        Cells::Whole(values) => values.into_pyarray(py).into_py_any(py),
        Cells::Real(values) => values.into_pyarray(py).into_py_any(py),
        Cells::Text(texts) | Cells::Verbatim(texts) => {
            Vec::from_iter(texts.iter().map(String::from_utf8_lossy)).into_py_any(py)
        }
        Cells::Arrow(..) => unreachable!("a description holds only numbers and text"),
    };
    sheet.into_columns().into_iter().map(|(name, cells)| Ok((name, object(cells)?))).collect()
}

/// The columns of numbers, and those of the categories whose indicators follow them.
fn decoded<'a>(
    features: &'a Features<Value>,
    saved: &spanwood::Columns,
) -> (Features<'a, &'a Value<'a>>, Vec<(Column, Categories)>) {
    let &Features { rows, columns, ref value, turn } = features;
    let (numbers, mut categorical) = (columns.len().saturating_sub(saved.indicators()), Vec::new());
    let mut next = numbers;
    for CategoricalColumn { name, categories } in &saved.categorical {
        let code = |row| (0..categories.len()).position(|at| value(row, next + at) > 0.5);
        let codes = (0..rows).map(|row| code(row).unwrap_or(0) as u32).collect();
        let column = Column { index: numbers + categorical.len(), name: name.clone() };
        categorical.push((column, Categories { values: categories.clone(), codes }));
        next += categories.len();
    }
    (Features { rows, columns: &columns[..numbers], value, turn }, categorical)
}

/// A scatter plot that is yet to be drawn.
#[pyclass(frozen, module = "spanwood._native")]
pub struct Plot {
    title: String,
    plane: Plane,
    labels: Vec<i32>,
    layers: Vec<Vec<i32>>,
    kept: Kept,
    words: Option<Words>,
    threads: Option<usize>,
}

/// What makes a map of neighbours, where a projection would show little.
#[derive(FromPyObject)]
pub enum MapFunction<'py> {
    /// A function that returns the coordinates of the rows that it is given, and whether the fit
    /// searched for every row's neighbours.
    Rows(Bound<'py, PyAny>, bool),
    /// A function that returns those of all the rows.
    Whole(Bound<'py, PyAny>),
}

/// Return a plot of the rows. Their other `layers` of labels are as long.
#[pyfunction]
pub fn plot(
    py: Python,
    rows: Labelled,
    layers: Vec<PyReadonlyArray1<i32>>,
    map_function: Option<MapFunction>,
) -> PyResult<Plot> {
    let labels = rows.labels.as_slice()?;
    let noise = labels.iter().filter(|&&label| label == NOISE).count();
    let title = headline(rows.clusters, noise, labels.len());
    let layers = layers.iter().map(|layer| layer.as_array().to_vec()).collect();
    let (labels, mut plane, kept, words) = rows.run(py, |labels, features, kept, words| {
        (labels.to_vec(), Plane::of(features), kept, words)
    })?;
    let has_searched = matches!(map_function, Some(MapFunction::Rows(_, true)));
    if let Some((map_function, chosen)) =
        map_function.zip(plane.rows_to_map(rows.names.len(), has_searched))
    {
        let values = |map: Bound<PyAny>| -> PyResult<Vec<f32>> {
            Ok(map.extract::<PyReadonlyArray2<f32>>()?.as_array().iter().copied().collect())
        };
        plane = match map_function {
            MapFunction::Whole(map) => Plane::of_neighbours(&values(map.call0()?)?),
            MapFunction::Rows(map, _) => plane.mapped(&chosen, &values(map.call1((&chosen,))?)?),
        };
    }
    Ok(Plot { title, plane, labels, layers, kept, words, threads: rows.threads })
}

impl Plot {
    fn scatter(&self) -> Scatter<'_> {
        let Self { title, plane, labels, words, .. } = self;
        Scatter { title, plane, labels, words: words.as_ref() }
    }

    fn image(&self, py: Python, format: ImageFormat) -> PyResult<Vec<u8>> {
        let (scatter, mut file) = (self.scatter(), Vec::new());
        if scatter.omits_words(format) {
            warn(py, vec!["some words are in a script that only .svg shows".to_owned()])?;
        }
        py.detach(|| scatter.write(&mut file, format))?;
        Ok(file)
    }
}

#[pymethods]
impl Plot {
    fn png(&self, py: Python) -> PyResult<Vec<u8>> {
        self.image(py, ImageFormat::Png)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let format = PlotFormat::of(&path).map_err(|e| PyValueError::new_err(e.to_string()))?;
        let path = path::absolute(path)?;
        let write = |fill: &(dyn Fn(&mut dyn Write) -> io::Result<()> + Sync)| {
            py.detach(|| Outputs::among([]).claim(&path)?.write(fill))
                .map_err(|error| PyOSError::new_err(error.to_string()))
        };
        match format {
            PlotFormat::Image(format) => {
                let file = self.image(py, format)?;
                write(&|out| out.write_all(&file))
            }
            PlotFormat::Html => {
                let page = || WebPage::new(&self.scatter(), &self.layers, &self.kept, 0);
                let page = detached(py, || with_threads(self.threads, page))?;
                write(&|out| page.write(out))
            }
        }
    }
}

/// Return the colours of the labels from 0, as `#rrggbb`.
#[pyfunction]
pub fn colours(count: i32) -> Vec<String> {
    (0..count).map(colour_of).map(colour_code).collect()
}
