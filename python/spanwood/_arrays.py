"""Arrays to and from the engine, through DLPack, on the host or on a CUDA card."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

_CUDA_DEVICES = (2, 13)


def on_card(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _CUDA_DEVICES


def untracked(array: Any) -> Any:
    """PyTorch will not share a tensor that records gradients."""
    return array.detach() if getattr(array, "requires_grad", False) else array


def native(array: NDArray[Any], *flags: str) -> NDArray[Any]:
    """Return a host array in a form that DLPack can describe, copied only if need be."""
    if any(stride % array.itemsize for stride in array.strides):
        array = array.copy()
    return np.require(array, array.dtype.newbyteorder("="), ["ALIGNED", *flags])  # type: ignore[list-item]


def lend(array: Any) -> object:
    """Return a capsule that shares the array's memory."""
    array = untracked(array)
    try:
        return array.__dlpack__(max_version=(1, 0))
    except TypeError:
        # Before version 1, as in NumPy before 2.1, DLPack could not share what is read-only.
        writable = np.require(array, None, "W") if isinstance(array, np.ndarray) else array
        return writable.__dlpack__()


def doubles(array: Any) -> NDArray[np.float64]:
    """Return the values of an array, wherever it is, as float64 on the host."""
    if on_card(array):
        array = _native.fetch(lend(array)).reshape(tuple(array.shape))
    return np.asarray(untracked(array), np.float64, "C")


def like(result: Any, *inputs: Any) -> Any:
    """Return a result that is on a card as an array of the library that the input came from."""
    for array in filter(on_card, inputs):
        if hasattr(array, "__array_namespace__"):
            return array.__array_namespace__().from_dlpack(result)
        for kind in type(array).__mro__:
            library = sys.modules.get(kind.__module__.partition(".")[0])
            if hasattr(library, "from_dlpack"):
                return library.from_dlpack(result)  # type: ignore[union-attr]
    return result
