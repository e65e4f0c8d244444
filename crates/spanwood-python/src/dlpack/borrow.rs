//! Reading the array in a capsule, or the lists of a sparse matrix.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use spanwood::array::{Array, CudaSpan, Kind, Memory};
use spanwood::{Coordinate, Points};

use super::*;
use crate::error::exception;

/// What `spanwood._arrays.lend` gives.
#[derive(FromPyObject)]
pub enum Borrowed<'py> {
    Dense(Capsule<'py>),
    SparseSingle(Csr<'py, f32>),
    SparseDouble(Csr<'py, f64>),
}

impl Borrowed<'_> {
    pub fn points(&self) -> PyResult<Points<'_>> {
        match self {
            Self::Dense(capsule) => Points::from_array(capsule.array()?).map_err(exception),
            Self::SparseSingle(matrix) => matrix.points(),
            Self::SparseDouble(matrix) => matrix.points(),
        }
    }

    pub fn array(&self) -> PyResult<Array<'_>> {
        match self {
            Self::Dense(capsule) => capsule.array(),
            _ => Err(refusal("sparse")),
        }
    }
}

/// A sparse matrix's starts, indices, values and number of columns.
#[derive(FromPyObject)]
pub struct Csr<'py, T: numpy::Element>(
    PyReadonlyArray1<'py, usize>,
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, T>,
    usize,
);

impl<T: numpy::Element + Coordinate> Csr<'_, T> {
    fn points(&self) -> PyResult<Points<'_>> {
        let Self(starts, indices, values, columns) = self;
        Points::sparse(starts.as_slice()?, indices.as_slice()?, values.as_slice()?, *columns)
            .map_err(exception)
    }
}

/// A list or a table from `__dlpack__`. The capsule is never taken over, so it keeps the array
/// alive, and releases it when it goes.
#[derive(FromPyObject)]
pub struct Capsule<'py>(Bound<'py, PyCapsule>);

impl Capsule<'_> {
    fn array(&self) -> PyResult<Array<'_>> {
        let tensor = self.tensor()?;
        let kind = kind(tensor)?;
        let (shape, strides) = layout(tensor)?;
        // CuPy divides a negative stride in bytes as if it were unsigned. This undoes that.
        let size = kind.bytes() as isize;
        let strides = strides.map(|stride| stride.wrapping_mul(size) / size);
        let empty = shape.contains(&0);
        let reaches = [0, 1].map(|axis| match empty {
            true => 0,
            false => (shape[axis] - 1) as isize * strides[axis],
        });
        let origin: usize = reaches.iter().map(|reach| reach.min(&0).unsigned_abs()).sum();
        let elements = reaches[0].unsigned_abs() + reaches[1].unsigned_abs() + usize::from(!empty);
        let first = tensor.data.cast::<u8>().wrapping_add(tensor.byte_offset as usize);
        let (start, bytes) = (first.wrapping_sub(origin * kind.bytes()), elements * kind.bytes());
        let memory = match tensor.device_type {
            CPU | CUDA_HOST if empty => Memory::Host(&[]),
            // SAFETY: one allocation holds the array's lowest element and its highest, and the
            // capsule keeps it. As with any array used without the GIL, its owner must not write it.
            CPU | CUDA_HOST => Memory::Host(unsafe { std::slice::from_raw_parts(start, bytes) }),
            // SAFETY: as above.
            CUDA | CUDA_MANAGED => Memory::Cuda(unsafe {
                CudaSpan::new(tensor.device_id as usize, start as u64, bytes)
            }),
            _ => return Err(refusal("on a device other than the CPU or a CUDA GPU")),
        };
        Ok(Array { memory, kind, shape, strides, origin })
    }

    fn tensor(&self) -> PyResult<&Tensor> {
        if !self.0.is_valid_checked(Some(VERSIONED_CAPSULE)) {
            let managed = self.0.pointer_checked(Some(CAPSULE))?.cast::<Managed>();
            // SAFETY: a capsule of this name holds this structure, which starts with the tensor.
            return Ok(unsafe { managed.cast().as_ref() });
        }
        let versioned = self.0.pointer_checked(Some(VERSIONED_CAPSULE))?.cast::<Versioned>();
        // SAFETY: every version starts with its number, and version 1 is this structure.
        unsafe {
            match versioned.cast::<u32>().read() {
                1 => Ok(&versioned.as_ref().tensor),
                _ => Err(refusal("in a later version of DLPack than 1")),
            }
        }
    }
}

fn refusal(what: &str) -> PyErr {
    PyValueError::new_err(format!("an array that is {what} cannot be used"))
}

fn kind(tensor: &Tensor) -> PyResult<Kind> {
    Ok(match (tensor.code, tensor.bits, tensor.lanes) {
        (UINT | BOOL, 8, 1) => Kind::U8,
        (UINT, 16, 1) => Kind::U16,
        (UINT, 32, 1) => Kind::U32,
        (UINT, 64, 1) => Kind::U64,
        (INT, 8, 1) => Kind::I8,
        (INT, 16, 1) => Kind::I16,
        (INT, 32, 1) => Kind::I32,
        (INT, 64, 1) => Kind::I64,
        (FLOAT, 16, 1) => Kind::F16,
        (BFLOAT, 16, 1) => Kind::Bf16,
        (FLOAT, 32, 1) => Kind::F32,
        (FLOAT, 64, 1) => Kind::F64,
        _ => return Err(refusal("neither of integers nor of floats of 16 to 64 bits")),
    })
}

/// The shape and the strides, with a list as one column.
fn layout(tensor: &Tensor) -> PyResult<([usize; 2], [isize; 2])> {
    if !(1..=2).contains(&tensor.ndim) {
        return Err(refusal("neither a list nor a table"));
    }
    let axes = |values: *const i64| {
        // SAFETY: the shape, and the strides if there are any, have a value for each axis.
        let values = unsafe { std::slice::from_raw_parts(values, tensor.ndim as usize) };
        [values[0] as isize, values.get(1).map_or(1, |&value| value as isize)]
    };
    let shape = axes(tensor.shape);
    let strides = if tensor.strides.is_null() { [shape[1], 1] } else { axes(tensor.strides) };
    Ok((shape.map(|length| length as usize), strides))
}
