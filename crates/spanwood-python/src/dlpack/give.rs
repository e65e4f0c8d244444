//! Handing results back where their input was.

use std::any::Any;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use bytemuck::{CheckedBitPattern, NoUninit};
use numpy::{Element, IntoPyArray, PyArrayDescrMethods, PyArrayMethods};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use spanwood::array::Stored;

use super::*;
use crate::error::exception;

/// A result as a NumPy array, or as a [`CudaArray`] if it is on a GPU. It is a list, or a table of
/// that many columns. Integers are given as signed, since they are all numbers of rows or edges.
pub fn give<V: Element + NoUninit + CheckedBitPattern>(
    py: Python,
    stored: Stored<V>,
    columns: Option<usize>,
) -> PyResult<Py<PyAny>> {
    let shape = |values: usize| columns.map_or(vec![values], |width| vec![values / width, width]);
    let Some(span) = stored.cuda() else {
        let values = stored.into_vec().map_err(exception)?;
        let shape = shape(values.len());
        let array = values.into_pyarray(py).reshape(shape)?.into_any();
        let signed = (V::get_dtype(py).kind() == b'u').then(|| format!("i{}", size_of::<V>()));
        return Ok(signed
            .map_or(Ok(array.clone()), |to| array.call_method1("view", (to,)))?
            .unbind());
    };
    let shape = shape(span.bytes() / size_of::<V>());
    let array = CudaArray(Arc::new(Contents {
        gpu: span.gpu(),
        address: span.address(),
        _owner: Box::new(stored),
        code: match V::get_dtype(py).kind() {
            b'b' => BOOL,
            b'f' => FLOAT,
            _ => INT,
        },
        bits: 8 * size_of::<V>() as u8,
        shape: shape.into_iter().map(|length| length as i64).collect(),
    }));
    Ok(Py::new(py, array)?.into_any())
}

/// An array on a CUDA GPU, for any library's `from_dlpack`.
#[pyclass(frozen, module = "spanwood._native")]
struct CudaArray(Arc<Contents>);

struct Contents {
    gpu: usize,
    address: u64,
    _owner: Box<dyn Any + Send + Sync>,
    code: u8,
    bits: u8,
    shape: Vec<i64>,
}

#[pymethods]
impl CudaArray {
    #[getter]
    fn itemsize(&self) -> u8 {
        self.0.bits / 8
    }

    fn __dlpack_device__(&self) -> (i32, usize) {
        (CUDA, self.0.gpu)
    }

    /// The values are all written by now, so no stream need wait.
    #[pyo3(signature = (**_options))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        _options: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let Contents { gpu, address, code, bits, shape, .. } = &*self.0;
        let tensor = Tensor {
            data: *address as _,
            device_type: CUDA,
            device_id: *gpu as i32,
            ndim: shape.len() as i32,
            code: *code,
            bits: *bits,
            lanes: 1,
            shape: shape.as_ptr(),
            strides: null_mut(),
            byte_offset: 0,
        };
        let manager = Arc::into_raw(self.0.clone()).cast_mut().cast();
        let managed = NonNull::from(Box::leak(Box::new(Managed { tensor, manager, deleter })));
        // SAFETY: the pointer is valid until `deleter` runs, which the capsule or its taker calls.
        unsafe {
            PyCapsule::new_with_pointer_and_destructor(py, managed.cast(), CAPSULE, Some(destroy))
        }
    }
}

unsafe extern "C" fn deleter(managed: *mut Managed) {
    // SAFETY: DLPack calls this once, with the box and the count that `__dlpack__` leaked.
    drop(unsafe { Arc::from_raw(Box::from_raw(managed).manager.cast::<Contents>()) });
}

unsafe extern "C" fn destroy(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes a live capsule. Whoever takes the tensor over renames it, so with its
    // first name it still owns the tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, CAPSULE.as_ptr()) == 1 {
            deleter(ffi::PyCapsule_GetPointer(capsule, CAPSULE.as_ptr()).cast());
        }
    }
}
