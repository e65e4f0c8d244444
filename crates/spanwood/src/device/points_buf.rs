//! An owned copy of points, on the host or on a GPU.

use std::fmt;

use spanwood_core::parallel::*;
use spanwood_core::{
    Array, ArrayAccess, CudaMemory, Element, Memory, Metric, Points, Reader, Real, Result,
    SparseRows, Unit, reserve, stop,
};

use super::{OnHost, gpu};

/// The values that a thread copies at a time.
const PIECE: usize = 1 << 19;

/// A copy of some [`Points`], which nothing that the caller later does can change.
///
/// `f32` stays `f32`, and any other type is measured as `f64`, as it was before the copy. A copy on
/// the host is made by the calling thread, or within [`with_threads`](crate::with_threads) by all.
/// Sparse points stay sparse.
///
/// ```
/// use spanwood::{Points, PointsBuf};
///
/// let by_column = vec![1.0_f32, 2.0, 3.0, 10.0, 20.0, 30.0];
/// let copy = PointsBuf::copy(Points::strided(&by_column, [3, 2], [1, 3])?)?;
/// drop(by_column);
/// assert_eq!(copy.points().rows(), 3);
/// assert_eq!(copy.into_f32()?, [1.0, 10.0, 2.0, 20.0, 3.0, 30.0]);
/// # Ok::<(), spanwood::Error>(())
/// ```
pub struct PointsBuf {
    storage: Storage,
    /// How the values lie in `storage`. Its own memory is empty.
    layout: Array<'static>,
}

enum Storage {
    /// Row after row.
    Single(Vec<f32>),
    Double(Vec<f64>),
    /// As they lay on a GPU.
    Downloaded(Vec<u8>),
    Cuda(CudaMemory),
    SparseSingle(SparseRows<f32>),
    SparseDouble(SparseRows<f64>),
}

impl PointsBuf {
    /// Copies the points on the GPU that they are on if it has room, and otherwise to the host.
    ///
    /// # Errors
    /// If the host has no room either, or the GPU fails.
    pub fn copy(points: Points) -> Result<Self> {
        let (runs, packed) = points.array().packed();
        if let Memory::Cuda(span) = packed.memory
            && let Some(memory) = gpu::duplicate(span, runs)?
        {
            return Ok(Self { storage: Storage::Cuda(memory), layout: packed.over(&[]) });
        }
        Self::on_host(points)
    }

    /// Copies the points to the host, wherever they are.
    ///
    /// # Errors
    /// If the host has no room, or the GPU fails.
    pub fn on_host(points: Points) -> Result<Self> {
        if points.is_sparse() {
            return Self::sparse(points, &Vec::from_iter(0..points.rows() as u32));
        }
        let array = points.array();
        let dense = points.rows() * points.columns() * array.kind.bytes();
        match array.memory {
            Memory::Cuda(span) if span.bytes() <= dense => {
                let storage = Storage::Downloaded(gpu::download(span)?);
                Ok(Self { storage, layout: array.over(&[]) })
            }
            _ => Self::mapped(points, &|_| ()),
        }
    }

    /// A sparse copy of some rows on the host, of which there is at least one.
    pub(crate) fn sparse(points: Points, rows: &[u32]) -> Result<Self> {
        Self::sparse_as(points, rows, points.is_single_precision())
    }

    /// [`Self::sparse`], in f32 if `single`. A value that this takes beyond f32 becomes its limit.
    pub(crate) fn sparse_as(points: Points, rows: &[u32], single: bool) -> Result<Self> {
        let (reader, unit) =
            (Reader { points, metric: Metric::Euclidean }, Unit::new(Metric::Euclidean, 0));
        if !single {
            return Ok(Self::from_sparse(SparseRows::read(reader, rows, unit)?));
        }
        let mut copy = SparseRows::<f32>::read(reader, rows, unit)?;
        if !points.is_single_precision() {
            copy.values.iter_mut().for_each(|value| *value = value.clamp(f32::MIN, f32::MAX));
        }
        Ok(Self::of_sparse(Storage::SparseSingle(copy)))
    }

    /// Sparse points, of which there is at least one.
    pub(crate) fn from_sparse(rows: SparseRows<f64>) -> Self {
        Self::of_sparse(Storage::SparseDouble(rows))
    }

    fn of_sparse(storage: Storage) -> Self {
        Self { storage, layout: Array::list::<u8>(&[]) }
    }

    /// A sparse copy of points on the host with one more column, which holds 1 in each row of zeros.
    /// Under cosine, those rows are then at distance 1 from all the others.
    pub(crate) fn widened(points: Points) -> Result<Self> {
        fn widen<T: Real>(rows: &mut SparseRows<T>) {
            let (mut wider, mark) =
                (SparseRows::new(rows.width + 1), (rows.width as u32, T::from_f64(1.0)));
            rows.rows().for_each(|row| {
                wider.push(row.iter().chain(row.values.is_empty().then_some(mark)))
            });
            *rows = wider;
        }
        let mut copy = Self::sparse(points, &Vec::from_iter(0..points.rows() as u32))?;
        match &mut copy.storage {
            Storage::SparseSingle(rows) => widen(rows),
            Storage::SparseDouble(rows) => widen(rows),
            _ => unreachable!("the copy is sparse"),
        }
        Ok(copy)
    }

    /// A dense copy on the host, of each row after a `change`.
    pub(crate) fn mapped(points: Points, change: &(dyn Fn(&mut [f64]) + Sync)) -> Result<Self> {
        let (storage, kind) = match points.is_single_precision() {
            true => (Storage::Single(rows(points, change)?), f32::KIND),
            false => (Storage::Double(rows(points, change)?), f64::KIND),
        };
        let (shape, strides) = (points.array().shape, [points.columns() as isize, 1]);
        let layout = Array { memory: Memory::Host(&[]), kind, shape, strides, origin: 0 };
        Ok(Self { storage, layout })
    }

    /// The points.
    pub fn points(&self) -> Points<'_> {
        let memory = match &self.storage {
            Storage::Single(values) => Memory::Host(bytemuck::cast_slice(values)),
            Storage::Double(values) => Memory::Host(bytemuck::cast_slice(values)),
            Storage::Downloaded(bytes) => Memory::Host(bytes),
            Storage::Cuda(memory) => Memory::Cuda(memory.span),
            Storage::SparseSingle(rows) => return rows.points(),
            Storage::SparseDouble(rows) => return rows.points(),
        };
        Points::from_array(Array { memory, ..self.layout }).expect("they were points when copied")
    }

    /// The values on the host, row after row, rounded to `f32`. They are copied only if need be.
    ///
    /// # Errors
    /// As [`on_host`](Self::on_host).
    pub fn into_f32(self) -> Result<Vec<f32>> {
        match self.storage {
            Storage::Single(values) => Ok(values),
            _ => rows(self.points(), &|_| ()),
        }
    }

    /// The values on the host, row after row, as `f64`. They are copied only if need be.
    ///
    /// # Errors
    /// As [`on_host`](Self::on_host).
    pub fn into_f64(self) -> Result<Vec<f64>> {
        match self.storage {
            Storage::Double(values) => Ok(values),
            _ => rows(self.points(), &|_| ()),
        }
    }
}

/// The rows, one after another, each after a `change`.
fn rows<T: Real>(points: Points, change: &(dyn Fn(&mut [f64]) + Sync)) -> Result<Vec<T>> {
    let (rows, columns) = (points.rows(), points.columns());
    let host = OnHost::any(points)?;
    let bytes = (size_of::<T>() * rows + size_of::<f64>()).saturating_mul(columns);
    reserve(bytes, format_args!("a copy of {rows} rows"))?;
    let (points, step) = (host.points()?, (PIECE / columns).max(1));
    let fill = |(piece, out): (usize, &mut [T])| {
        stop::check();
        let mut values = vec![0.0; columns];
        for (row, out) in (piece * step..).zip(out.chunks_mut(columns)) {
            match points.is_sparse() {
                true => Reader { points, metric: Metric::Euclidean }.read::<f64>(row, &mut values),
                false => points.array().read_row(row, &mut values),
            }
            change(&mut values);
            out.iter_mut().zip(&values).for_each(|(out, &value)| *out = T::from_f64(value));
        }
    };
    let mut copy = bytemuck::zeroed_vec(rows * columns);
    // Outside a pool, rayon would start its global one, which does not survive a fork.
    match rayon::current_thread_index() {
        Some(_) => copy.par_chunks_mut(step * columns).enumerate().for_each(fill),
        None => copy.chunks_mut(step * columns).enumerate().for_each(fill),
    }
    Ok(copy)
}

impl fmt::Debug for PointsBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PointsBuf").field(&self.points()).finish()
    }
}
