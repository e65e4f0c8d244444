"""The rows of a fit and the distance between them, in the form that the engine takes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import pairwise_distances

from . import _native
from ._arrays import copy_of, dense, lend, native, on_gpu

Metric = str | Callable[..., float]

OWN_METRICS = ("euclidean", "manhattan", "chebyshev", "cosine", "haversine")
# The widest row, and the smallest table, that is copied during a fit.
_NARROW_BYTES = 64
_WORTH_A_THREAD_BYTES = 4 << 20
# Those by which the engine searches sparse rows.
_SPARSE_METRICS = ("euclidean", "cosine")
_OWN = {
    **{name: name for name in OWN_METRICS},
    **{"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "infinity": "chebyshev"},
}
_MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
# The metrics whose argument scikit-learn estimates from the rows, if it is not given.
_SPREADS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "seuclidean": ("V", lambda rows: rows.var(axis=0, ddof=1)),
    "mahalanobis": ("VI", lambda rows: np.linalg.inv(np.atleast_2d(np.cov(rows.T)))),
}


def own_metric(metric: object, params: object) -> tuple[str | None, Metric, dict[str, Any]]:
    """Return the engine's name for a metric, if it has one, then the metric and its parameters."""
    if not isinstance(metric, str) and not callable(metric):
        raise ValueError(f"metric is {metric!r}, but it must be a name or a function")
    if not isinstance(params, Mapping | None):
        raise ValueError(f"metric_params is {params!r}, but it must be a dict or None")
    params = dict(params or {})
    if metric == "pyfunc":
        if not callable(function := params.pop("func", None)):
            raise ValueError(f"func is {function!r}, but the metric 'pyfunc' needs a function")
        return None, function, params
    if metric in ("minkowski", "p"):
        metric = "minkowski"
        if not (power := params.get("p", 2)) > 0:
            raise ValueError(f"p is {power!r}, but it must be above 0")
        if power in _MINKOWSKI and params.keys() <= {"p"}:
            metric, params = _MINKOWSKI[power], {}
    own = _OWN.get(metric) if isinstance(metric, str) else None
    if params and own:
        raise ValueError(f"metric_params is {params!r}, but {metric!r} takes none")
    if metric == "precomputed" and params.keys() - {"max_distance"}:
        raise ValueError(f"metric_params is {params!r}, but {metric!r} takes only max_distance")
    return own, metric, params


def searchable(points: Any, metric: str) -> Any:
    """Return rows dense, unless the engine searches sparse ones by this metric."""
    return points if metric in _SPARSE_METRICS else dense(points)


@dataclass
class Space:
    """A metric, and the fitted rows unless distances were given in their place.

    Attributes
    ----------
    engine : str
        The metric that the engine is given.
    points : array, sparse matrix, function or None
        The fitted rows, or a function that fetches them from a GPU or from Dask.
    pairwise : dict or None
        The arguments of scikit-learn's `pairwise_distances`, if that is what measures.
    columns : Columns or None
        What the command line did to the rows, if the model was loaded.
    is_stale : bool
        Whether `points` are known not to be the fitted rows. A pickle of release 0.1.0 holds
        whatever the caller's array held when it was made.
    """

    engine: str
    points: Any
    pairwise: dict[str, Any] | None = None
    columns: _native.Columns | None = None
    is_stale: bool = False

    @classmethod
    def of(
        cls,
        points: Any,
        metric: object,
        params: object,
        *,
        weighted: bool = False,
        engine: str = "",
    ) -> Space:
        """Return the space of rows that `_arguments.points` has passed.

        With "precomputed" for `engine`, as a saved fit may have, scikit-learn measures sparse rows
        that have more columns than rows.
        """
        own, metric, params = own_metric(metric, params)
        if metric == "precomputed":
            return cls("precomputed", None)
        # Up to here, a dense copy is no larger than the distances would be.
        is_small = not issparse(points) or points.shape[1] <= points.shape[0]
        if own and (is_small or (own in _SPARSE_METRICS and engine != "precomputed")):
            return cls(own, searchable(points, own))
        if on_gpu(points):
            raise ValueError(f"X is on a GPU, but the metric {metric!r} needs it on the host")
        if metric == "mahalanobis" and "V" in params:
            params["VI"] = np.linalg.inv(params.pop("V"))
        if isinstance(metric, str) and metric in _SPREADS and not params and not issparse(points):
            # New rows must be measured by the spread of the fitted ones.
            name, estimate = _SPREADS[metric]
            if weighted:
                raise ValueError(f"with sample_weight, {metric!r} needs {name!r} in metric_params")
            params[name] = estimate(points[np.isfinite(points).all(axis=1)].astype(np.float64))
        return cls("precomputed", points, {**params, "metric": own or metric})

    def own_rows(self, threads: int | None) -> None:
        """Replace the caller's array by a copy. Sparse rows are one already."""
        if self.points is not None and not issparse(self.points):
            self.points = copy_of(self.points, threads)
            if callable(self.points):
                _ON_GPU[id(self)] = self

    @contextmanager
    def owning_rows(self, threads: int | None, device: str) -> Iterator[None]:
        """Do :meth:`own_rows` for the fit that runs within this.

        Narrow rows add little to the fit's peak, and so do any that CUDA is to prepare, so a few
        threads copy them meanwhile. Others are copied once the engine has freed its own copy.
        """
        rows, copy = self.points, None
        count = threads or _native.default_threads()
        is_on_host = isinstance(rows, np.ndarray)
        is_narrow = is_on_host and rows.nbytes <= _NARROW_BYTES * len(rows)
        adds_little = is_narrow or (is_on_host and device.startswith("cuda"))
        with ThreadPoolExecutor(1) as pool:
            if adds_little and count > 1 and rows.nbytes >= _WORTH_A_THREAD_BYTES:
                with suppress(RuntimeError):  # The system gives no more threads.
                    copy = pool.submit(copy_of, rows, 1 if is_narrow else max(count // 4, 1))
            yield
        if copy is None:
            self.own_rows(threads)
        else:
            self.points = copy.result()

    def stored(self) -> Any:
        """Return `points` on the host, or None if only distances were given."""
        # Another thread may replace the function meanwhile.
        points = self.points
        if callable(points):
            points = self.points = points()
        return points

    def fitted(self) -> Any:
        """Return the fitted rows, on the host."""
        if self.points is None:
            raise ValueError("this needs the fitted rows, but only their distances were given")
        if self.is_stale:
            raise ValueError("the fitted rows had changed before this model was pickled; fit again")
        return self.stored()

    def require_coordinates(self, what: str) -> None:
        if self.engine == "precomputed":
            names = ", ".join(OWN_METRICS)
            raise ValueError(f"{what} needs dense rows and one of the metrics {names}")

    def prepared(self, points: Any) -> Any:
        """Return new rows, filled and scaled as the fitted ones were."""
        if self.columns is None or not self.columns.change_rows():
            return points
        return self.columns.prepare(lend(points))

    def restored(self, points: Any) -> Any:
        """Return prepared rows in the units of the input."""
        if self.columns is None or not self.columns.change_rows() or not points.shape[0]:
            return points
        return self.columns.restore(lend(points))

    def to_save(self, *, whole: bool) -> object | None:
        """Lend the rows that a saved model can hold. If it must be `whole`, refuse stale ones."""
        points = self.fitted() if whole and self.is_stale else self.stored()
        return None if points is None else lend(points)

    def to_fit(self, given: Any) -> Any:
        """Return what the engine is to cluster: the rows, their distances, or those `given`."""
        if self.pairwise is not None:
            return _distances(self.points, None, self.pairwise)
        return given if self.points is None else self.points

    def to_predict(self, points: Any) -> Any:
        """Return prepared rows as they are, or as their distances to the fitted ones."""
        if self.pairwise is not None:
            return _distances(points, self.fitted(), self.pairwise)
        return searchable(points, self.engine)

    def distances(self, points: Any, others: Any) -> Any:
        """Return the distances from some finite rows to others, as scikit-learn measures them."""
        return _finite_distances(points, others, self.pairwise or {"metric": self.engine})


def _distances(points: Any, fitted: Any, arguments: dict[str, Any]) -> Any:
    """Return the distances to the fitted rows, or without those, between the points.

    A row that is not finite is left out, and all its distances are NaN or infinite as it is.
    """
    sizes = _sizes(points)
    rows, columns = np.isfinite(sizes), np.isfinite(sizes if fitted is None else _sizes(fitted))
    if rows.all() and columns.all():
        return _finite_distances(points, fitted, arguments)
    distances = np.full((len(rows), len(columns)), np.inf)
    if rows.any():
        others = None if fitted is None else fitted[columns]
        distances[np.ix_(rows, columns)] = _finite_distances(points[rows], others, arguments)
    distances[~rows] = sizes[~rows, None]
    return distances


def _sizes(points: Any) -> Any:
    return np.ravel(abs(points).sum(axis=1, dtype=float))


def _finite_distances(points: Any, fitted: Any, arguments: dict[str, Any]) -> Any:
    """Rows are far apart where a named metric is 0 / 0, as Bray-Curtis is for two empty ones."""
    distances = native(pairwise_distances(points, fitted, **arguments))
    if isinstance(arguments["metric"], str):
        # To a prediction, a row with only infinite distances is one that holds an infinity.
        far = np.inf if fitted is None else np.finfo(distances.dtype).max
        np.fmin(distances, far, out=distances)
    return distances


# Those whose rows were copied on a GPU.
_ON_GPU: WeakValueDictionary[int, Space] = WeakValueDictionary()


def _fetch_rows() -> None:
    """Bring every model's rows to the host, since a forked child cannot use CUDA."""
    for key, space in list(_ON_GPU.items()):
        # If the host has no room, only this model is left without its rows in the child.
        with suppress(MemoryError):
            space.stored()
            _ON_GPU.pop(key, None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_fetch_rows)
