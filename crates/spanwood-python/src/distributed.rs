//! The plans and the steps behind `spanwood.dask`.

use std::cell::RefCell;
use std::rc::Rc;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use spanwood::Error;
use spanwood::distributed::{self, Chunks, Handle, Message, Scheduler};

use crate::clustering::Clustering;
use crate::dbscan::DbscanClustering;
use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::job::{detached, texts, warn};
use crate::kmeans::{Centres, Fit, starting_from};
use crate::settings::{Options, settings};

/// The rows of each chunk, the columns, and whether they hold f32.
type Shape = (Vec<usize>, usize, bool);

/// A `spanwood.dask._graph.Graph`. Its first exception ends the plan, and is then raised.
struct Dask<'a> {
    graph: &'a Py<PyAny>,
    raised: RefCell<Option<PyErr>>,
}

fn node(handle: &Handle) -> &Py<PyAny> {
    handle.downcast_ref().expect("every handle is made here")
}

impl Dask<'_> {
    /// Runs a plan without the GIL, on the caller's thread so that Dask's settings and Ctrl-C apply.
    fn plan<R: Send>(
        py: Python,
        graph: Py<PyAny>,
        (lengths, columns, single): Shape,
        plan: impl FnOnce(&Dask, &Chunks) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        detached(py, || {
            let dask = Dask { graph: &graph, raised: RefCell::new(None) };
            let result = plan(&dask, &Chunks { lengths, columns, single });
            Ok(dask.raised.take().map_or_else(|| result.map_err(exception), Err))
        })?
    }

    fn attempt<R>(&self, call: impl FnOnce(Python) -> PyResult<R>) -> Result<R, Error> {
        if self.raised.borrow().is_some() {
            return Err(Error::Cancelled);
        }
        Python::attach(call).map_err(|error| {
            self.raised.replace(Some(error));
            Error::Cancelled
        })
    }

    fn add(&self, method: &str, arguments: impl for<'py> PyCallArgs<'py>) -> Handle {
        let added = self.attempt(|py| self.graph.call_method1(py, method, arguments));
        Rc::new(added.unwrap_or_else(|_| Python::attach(|py| py.None())))
    }
}

fn array(message: Message) -> Py<PyAny> {
    Python::attach(|py| message.into_pyarray(py).into_any().unbind())
}

impl Scheduler for Dask<'_> {
    fn task(&self, name: &str, order: Message, inputs: &[&Handle], chunk: Option<usize>) -> Handle {
        let inputs: Vec<_> = inputs.iter().copied().map(node).collect();
        self.add("task", (name, array(order), inputs, chunk))
    }

    fn part(&self, task: &Handle, part: usize) -> Handle {
        self.add("part", (node(task), part))
    }

    fn constant(&self, message: Message) -> Handle {
        self.add("constant", (array(message),))
    }

    fn keep(&self, results: &[Handle]) -> Result<(), Error> {
        let nodes: Vec<_> = results.iter().map(node).collect();
        self.attempt(|py| self.graph.call_method1(py, "keep", (nodes,)).map(drop))
    }

    fn fetch(&self, results: &[Handle]) -> Result<Vec<Message>, Error> {
        let nodes: Vec<_> = results.iter().map(node).collect();
        self.attempt(|py| {
            let messages: Vec<PyReadonlyArray1<u64>> =
                self.graph.bind(py).call_method1("fetch", (nodes,))?.extract()?;
            messages.iter().map(|message| Ok(message.as_slice()?.to_vec())).collect()
        })
    }
}

#[pyfunction]
pub fn hdbscan_in_blocks(
    py: Python,
    graph: Py<PyAny>,
    shape: Shape,
    count: usize,
    options: Options,
) -> PyResult<Clustering> {
    let settings = settings(&options)?;
    Dask::plan(py, graph, shape, |dask, chunks| {
        distributed::hdbscan(&settings, dask, chunks, count)
    })
    .map(Clustering)
}

#[pyfunction]
pub fn dbscan_in_blocks(
    py: Python,
    graph: Py<PyAny>,
    shape: Shape,
    count: usize,
    options: Options,
) -> PyResult<DbscanClustering> {
    let settings = settings(&options)?;
    let found = Dask::plan(py, graph, shape, |dask, chunks| {
        distributed::dbscan(&settings, dask, chunks, count)
    })?;
    warn(py, texts(found.warnings())).map(|()| DbscanClustering(found))
}

/// The fit, whose labels are a node for each chunk that [`labels_of_chunk`] reads.
#[pyfunction]
pub fn kmeans_in_blocks<'py>(
    py: Python<'py>,
    graph: Py<PyAny>,
    shape: Shape,
    centres: Option<Centres>,
    options: Options,
) -> PyResult<Fit<'py, Vec<Py<PyAny>>>> {
    let (settings, single) = (starting_from(centres, &options)?, shape.2);
    let (centres, labels, inertia, n_iter, device, warnings) =
        Dask::plan(py, graph, shape, |dask, chunks| {
            let found = distributed::kmeans(&settings, dask, chunks)?;
            let labels = found.labels.iter().map(|at| Python::attach(|py| node(at).clone_ref(py)));
            let warnings = found.warnings.iter().map(ToString::to_string).collect();
            let device = found.device.to_string();
            Ok((found.centres, labels.collect(), found.inertia, found.iterations, device, warnings))
        })?;
    Ok(Fit { centres: centres.into_pyarray(py), labels, inertia, n_iter, single, device, warnings })
}

#[pyfunction]
pub fn labels_of_chunk<'py>(
    message: PyReadonlyArray1<'py, u64>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    Ok(PyArray1::from_slice(message.py(), distributed::labels(message.as_slice()?)))
}

#[pyfunction]
pub fn run_step(
    py: Python,
    name: &str,
    order: PyReadonlyArray1<u64>,
    inputs: Vec<PyReadonlyArray1<u64>>,
    chunk: Option<Borrowed>,
) -> PyResult<Vec<Py<PyAny>>> {
    let inputs = inputs.iter().map(|input| input.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let (order, chunk) = (order.as_slice()?, chunk.as_ref().map(Borrowed::points).transpose()?);
    Ok(detached(py, || distributed::run(name, order, &inputs, chunk))?
        .into_iter()
        .map(array)
        .collect())
}
