"""Arrays to and from the engine, through DLPack, on the host or on a CUDA GPU."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from . import _native

_CUDA_DEVICES = (2, 13)


def on_gpu(array: Any) -> bool:
    try:
        return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _CUDA_DEVICES
    except TypeError:
        # Some versions of PyArrow name no device for what DLPack cannot describe, such as lists.
        return False


def _is_tensor(array: Any) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def shareable(array: Any) -> Any:
    """Return a PyTorch tensor in a form that it will share, and anything else as it is.

    It shares none that records gradients, and gives NumPy no bfloat16 or 8-bit floats.
    """
    if not _is_tensor(array):
        return array
    numpy_lacks_it = str(array.dtype).startswith(("torch.bfloat16", "torch.float8"))
    return array.detach().double() if numpy_lacks_it and not on_gpu(array) else array.detach()


def native(array: NDArray[Any], *flags: str) -> NDArray[Any]:
    """Return a host array in a form that DLPack can describe, copied only if need be."""
    if any(stride % array.itemsize for stride in array.strides):
        array = array.copy()
    return np.require(array, array.dtype.newbyteorder("="), ["ALIGNED", *flags])  # type: ignore[list-item]


def lend(array: Any) -> object:
    """Return a capsule that shares the array's memory, or the lists of a canonical CSR matrix."""
    if issparse(array):
        starts, indices = array.indptr.astype(np.uintp), array.indices.astype(np.int32, copy=False)
        return starts, native(indices, "C").view(np.uint32), native(array.data, "C"), array.shape[1]
    array = shareable(array)
    with _its_gpu_current(array):
        try:
            return array.__dlpack__(max_version=(1, 0))
        except TypeError:
            # Before version 1, as in NumPy before 2.1, DLPack could not share what is read-only.
            writable = np.require(array, None, "W") if isinstance(array, np.ndarray) else array
            return writable.__dlpack__()


def _its_gpu_current(array: Any) -> AbstractContextManager[object]:
    """PyTorch shares only the tensors of its current CUDA device."""
    if _is_tensor(array) and on_gpu(array):
        switch: AbstractContextManager[object] = sys.modules["torch"].cuda.device(array.device)
        return switch
    return nullcontext()


def on_host(array: Any) -> Any:
    """Return an array as NumPy can read it. One on a GPU is copied, as float32 or float64."""
    if on_gpu(array):
        return _native.fetch(lend(array)).reshape(tuple(array.shape))
    return shareable(array)


def dense(table: Any) -> Any:
    """Return a sparse matrix as an array, and anything else as it is."""
    return table.toarray() if issparse(table) else table


def doubles(array: Any) -> NDArray[np.float64]:
    """Return the values of an array, wherever it is, as float64 on the host."""
    return np.asarray(on_host(array), np.float64, "C")


def entries(matrix: Any) -> tuple[list[NDArray[np.int64]], NDArray[np.float64]]:
    """Return the rows and columns of a sparse matrix's entries, and their values."""
    stored = matrix.tocoo()
    places = [np.require(axis, np.int64, "C") for axis in (stored.row, stored.col)]
    return places, np.require(stored.data, np.float64, "C")


def copy_of(table: Any, threads: int | None) -> NDArray[Any] | Callable[[], NDArray[Any]]:
    """Return a copy of a contiguous table, made by that many threads.

    One on a GPU is copied there if there is room, and the result is a function that fetches it.
    """
    if on_gpu(table):
        return _native.copy_on_gpu(lend(table))
    memory = _native.copy_bytes(np.asarray(table).ravel("K").view(np.uint8), threads)
    return np.ndarray(table.shape, table.dtype, memory, strides=table.strides)


def like(result: Any, *inputs: Any, may_narrow: bool = False) -> Any:
    """Return a result that is on a GPU as an array of the library that the input came from.

    If that has no 64-bit types, the result goes to the host instead, unless it `may_narrow`.
    """
    for array in filter(on_gpu, inputs):
        if hasattr(array, "__array_namespace__"):
            converted = array.__array_namespace__().from_dlpack(result)
            # Unless it is told to allow 64 bits, JAX rounds float64 without a word.
            is_rounded = converted.dtype.itemsize < result.itemsize and not may_narrow
            return _native.fetch(lend(result)) if is_rounded else converted
        for kind in type(array).__mro__:
            library = sys.modules.get(kind.__module__.partition(".")[0])
            if hasattr(library, "from_dlpack"):
                return library.from_dlpack(result)  # type: ignore[union-attr]
    return result
