"""Centroids and medoids of sparse rows, and under the metrics that only scikit-learn has."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._space import Space

# About the most distances that are held at a time.
_PAIRS = 1 << 22

Members = tuple[NDArray[np.intp], NDArray[np.float64]]


def _members(clustering: _native.Clustering) -> Iterator[Members]:
    """Yield each cluster's rows that have weight, and their shares of its probability."""
    labels, probabilities = clustering.rows()
    given = clustering.weights()
    weights = np.ones(len(labels), np.uint32) if given is None else given
    rows = np.flatnonzero((labels >= 0) & (weights > 0))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    for own in np.split(rows, np.cumsum(np.bincount(labels[rows])))[:-1]:
        shares = probabilities[own] * weights[own]
        yield own, shares / shares.sum()


def centroids(clustering: _native.Clustering, points: Any) -> NDArray[np.float64]:
    """Return each cluster's weighted mean."""
    means = [points[rows].T @ shares for rows, shares in _members(clustering)]
    return np.array(means, np.float64).reshape(-1, points.shape[1])


def medoids(clustering: _native.Clustering, space: Space) -> list[int]:
    """Return each cluster's row with the least weighted sum of distances to the others."""
    found = []
    for rows, shares in _members(clustering):
        points, step = space.fitted()[rows], max(1, _PAIRS // len(rows))
        starts = range(0, len(rows), step)
        sums = [space.distances(points[at : at + step], points) @ shares for at in starts]
        found.append(int(rows[np.concatenate(sums).argmin()]))
    return found
