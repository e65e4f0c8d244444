"""Judging a clustering by its densities."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from . import _arguments as check
from . import _native
from ._arrays import dense, entries, lend
from ._space import Metric, Space


def dbcv(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: Metric = "euclidean",
    metric_params: dict[str, Any] | None = None,
    dimensions: float | None = None,
    n_jobs: int | None = None,
    device: str = "auto",
) -> float:
    """Return the density-based validity (DBCV) of any clustering, from -1 to 1.

    It is high where clusters are denser within than the gaps between them, and noise lowers it.
    The time is quadratic in a cluster's size.

    Parameters
    ----------
    X : array, list or data frame of shape (n_samples, n_features)
        The rows, or with ``metric="precomputed"`` their distances.
    labels : array of shape (n_samples,)
        Each row's cluster, or a negative number for none.
    metric, metric_params, n_jobs
        As for :class:`HDBSCAN`.
    dimensions : float, default=None
        That of the space, which precomputed distances need. None means the number of columns.
    device : str, default="auto"
        Where large clusters are measured, named as for :class:`HDBSCAN`. The CPU takes small ones,
        distances, and whatever the GPU cannot.
    """
    return validity(X, labels, (metric, metric_params), dimensions, False, n_jobs, device)[0]


def validity(
    X: ArrayLike,
    labels: ArrayLike,
    metric: tuple[object, object],
    dimensions: float | None,
    raw_distances: bool,
    n_jobs: int | None,
    device: str = "auto",
) -> tuple[float, NDArray[np.float64]]:
    """Return DBCV, and the validity of each label from 0 that some row has."""
    points = check.points(X, sparse=True)
    # DBCV is measured densely, so wide sparse rows are better given as their distances.
    space = Space.of(points, *metric, engine="precomputed")
    if dimensions is None and space.points is not None:
        dimensions = points.shape[1]
    given = check.numbers("labels", labels)
    with np.errstate(invalid="ignore"):
        whole = np.require(given, np.int32, "C")
    for at in np.flatnonzero(whole != given)[:1]:
        raise ValueError(f"labels[{at}] is {given[at]}, but labels are integers of 32 bits")
    clustered = whole >= 0
    numbers = np.full_like(whole, -1)
    numbers[clustered] = np.unique(whole[clustered], return_inverse=True)[1]
    dimensions = None if dimensions is None else check.number("dimensions", dimensions)
    options = {"metric": space.engine, "dimensions": dimensions, "raw_distances": raw_distances}
    table = space.to_fit(points)
    if issparse(table) and space.points is None:
        (places, distances), table = entries(table), np.full(table.shape, np.inf, table.dtype)
        table[tuple(places)] = distances
    engine = {"threads": check.threads(n_jobs), "device": check.device("device", device)}
    return _native.dbcv(lend(dense(table)), numbers, {**options, **engine})
