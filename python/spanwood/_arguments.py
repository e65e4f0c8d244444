"""What callers pass, turned into the types that the engine takes.

Only types and scikit-learn's spellings are checked here. The engine checks the values.
"""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from _spanwood import nvrtc

from . import _native
from ._arrays import doubles, native, on_gpu, shareable
from ._categories import fitted_columns, one_hot
from ._frames import is_single_precision, refuse_dates, refuse_text, stack_vectors

T = TypeVar("T")

# scikit-learn converts anything else to the first of these.
_KEPT_DTYPES = [np.dtype(np.float64), np.dtype("<f4"), np.dtype(">f4")]


@contextmanager
def restored_on_error(estimator: object) -> Iterator[None]:
    """Leave the estimator as it was if the block fails, although `points` has noted new columns."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def points(
    X: Any,
    estimator: BaseEstimator | None = None,
    *,
    least: int = 2,
    reset: bool = True,
    sparse: bool = False,
    first: int = 0,
) -> Any:
    """Return X, which has at least that many rows, as the engine reads it, copied only if need be.

    An estimator records its columns, or without `reset` checks them. A sparse matrix, if it
    may be `sparse`, becomes a new CSR matrix with sorted, distinct entries. Errors count the rows
    from `first`.
    """
    if not reset and (columns := fitted_columns(estimator)) is not None:
        return points(one_hot(X, estimator, columns), least=least)
    if not reset and len(getattr(X, "columns", ())) < 2:
        estimator = _without_names_of_parts(estimator)
    if on_gpu(X):
        if len(X.shape) != 2 or X.shape[0] < least:
            raise ValueError(
                f"X has shape {tuple(X.shape)}, but it must be a table of {least} or more rows"
            )
        if estimator is not None:
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        return X
    refuse_dates("X", X)
    X = stack_vectors(shareable(X), first)
    if issparse(X):
        if not sparse:
            raise ValueError(
                "X is sparse, but only dense arrays, lists and data frames are supported;"
                " convert it with X.toarray()"
            )
        # SciPy sorts a matrix's entries in place whenever that suits it, so it gets only a copy.
        X = X.tocsr(copy=True)
        X.sum_duplicates()
    if isinstance(X, np.ma.MaskedArray) and X.dtype.kind in "biuf":
        X = np.ma.filled(X.astype(np.float32 if X.dtype == np.float32 else np.float64), np.nan)
    dtypes = np.float32 if is_single_precision(X) else _KEPT_DTYPES
    rules: dict[str, object] = {
        "dtype": dtypes,
        "ensure_all_finite": False,
        "ensure_min_samples": least,
        "accept_sparse": "csr",
    }
    try:
        X = (
            check_array(X, **rules)
            if estimator is None
            else validate_data(estimator, X, reset=reset, **rules)
        )
    except ValueError as error:
        if "could not convert string" in str(error):
            refuse_text(X, first)
        raise
    if reset and getattr(estimator, "metric", None) == "haversine":
        _refuse_longitude_first(getattr(estimator, "feature_names_in_", ()))
    if issparse(X) and not sparse:
        # It was a data frame of sparse columns.
        X = X.toarray()
    return X if issparse(X) else native(X, "F" if X.flags.f_contiguous else "C")


def _without_names_of_parts(estimator: Any) -> Any:
    """Return what new rows with no names are checked against.

    The command names a vector's parts `name[0]`, `name[1]` and so on. New vectors come with no such
    names, which scikit-learn would warn of, so a model of one vector checks only their length.
    """
    names = getattr(estimator, "feature_names_in_", [])
    parts = (name == f"{names[0].removesuffix('[0]')}[{at}]" for at, name in enumerate(names))
    if len(names) == 0 or not all(parts):
        return estimator
    unnamed = type(estimator)()
    unnamed.n_features_in_ = len(names)
    return unnamed


def _refuse_longitude_first(names: Collection[str]) -> None:
    if len(names) == 2 and _native.is_longitude_first(*names):
        raise ValueError(
            f"haversine takes latitude first, but the columns are {' and '.join(map(repr, names))}"
        )


def numbers(name: str, values: Any) -> Any:
    """Return a list of numbers as the engine reads it, in their own type."""
    if not on_gpu(values):
        if np.ma.is_masked(values):
            raise ValueError(f"{name}[{np.ma.getmaskarray(values).argmax()}] is masked")
        refuse_dates(name, values)
        typed = hasattr(values, "dtype")
        values = np.asarray(shareable(values), None if typed else object)
        if values.dtype == object and values.ndim == 1:
            values = _from_objects(name, values.tolist())
        if values.ndim == 1 and (values.dtype.kind not in "biuf" or values.itemsize > 8):
            raise ValueError(
                f"{name} holds {values.dtype}, but it must hold integers or floats of up to 64 bits"
            )
    if len(values.shape) != 1:
        raise ValueError(f"{name} has shape {tuple(values.shape)}, but it must have one dimension")
    return values if on_gpu(values) else native(values)


def weights(sample_weight: ArrayLike | None, points: Any) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(points.shape[0], sample_weight)
    return doubles(numbers("sample_weight", sample_weight))


def _from_objects(name: str, items: list[Any]) -> NDArray[Any]:
    """NumPy alone would round large integers, to share a type with floats or with each other."""
    kinds = set(map(type, items))
    if not all(issubclass(kind, Real | np.bool_) for kind in kinds):
        at = next(at for at, item in enumerate(items) if not isinstance(item, Real | np.bool_))
        raise _refusal(f"{name}[{at}]", items[at], "a number")
    if all(issubclass(kind, Integral | np.bool_) for kind in kinds):
        for dtype in (np.int64, np.uint64):
            with suppress(OverflowError):
                return np.array(list(map(int, items)), dtype)
    for at, item in enumerate(items):
        if isinstance(item, Integral) and (abs(int(item)) >> 64 or float(item) != int(item)):
            raise _refusal(
                f"{name}[{at}]", item, "exact in a 64-bit type that holds the others too"
            )
    return np.array(items, np.float64)


def nodes(name: str, values: Any) -> Any:
    """Return a list of nodes' numbers. Whole floats, as `numpy.loadtxt` gives, count."""
    values = numbers(name, values)
    if on_gpu(values) or values.dtype.kind != "f":
        return values
    exact = 2 ** (np.finfo(values.dtype).nmant + 1)
    for at in np.flatnonzero((values != np.floor(values)) | (abs(values) >= exact))[:1]:
        raise ValueError(
            f"{name}[{at}] is {values[at]}, but nodes are integers,"
            f" which {values.dtype} may have rounded from {exact} on"
        )
    return values.astype(np.int64)


def _refusal(name: str, value: object, expected: str) -> ValueError:
    return ValueError(f"{name} is {value!r}, but it must be {expected}")


def count(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise _refusal(name, value, "a positive integer" if least else "an integer from 0")
    return min(int(value), sys.maxsize)


def optional_count(name: str, value: object) -> int | None:
    return None if value is None else count(name, value)


def number(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise _refusal(name, value, "a number")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise _refusal(name, value, "True or False")
    return bool(value)


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise _refusal(name, value, "a string")
    return value


def device(name: str, value: object) -> str:
    """Return a device's name. If that could mean CUDA, the engine is first led to NVRTC."""
    named = text(name, value)
    if not named.startswith(("cpu", "wgpu")):
        nvrtc.offer()
    return named


def choice(name: str, value: T, choices: Collection[T]) -> T:
    if not isinstance(value, str | None) or value not in choices:
        raise _refusal(name, value, "one of " + ", ".join(map(repr, choices)))
    return value


def metric(name: str) -> str:
    """Return the metric of a job that has only these two. HDBSCAN's are in `_space`."""
    choice("metric", name, ["euclidean", "l2", "minkowski", "cosine"])
    return "cosine" if name == "cosine" else "euclidean"


def engine_options(estimator: Any) -> dict[str, Any]:
    """Return where an estimator runs, as the engine takes that."""
    return {"device": device("device", estimator.device), "threads": threads(estimator.n_jobs)}


def threads(n_jobs: object) -> int | None:
    """Return None for the engine's default. As in joblib, -2 is one fewer, and so on."""
    if n_jobs is None:
        return None
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise _refusal("n_jobs", n_jobs, "None or an integer other than 0")
    jobs = int(n_jobs)
    if jobs == -1:
        return None
    return count("n_jobs", jobs if jobs > 0 else max(1, _native.default_threads() + 1 + jobs))
