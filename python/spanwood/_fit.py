"""All that a fitted HDBSCAN estimator holds beside its public arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from . import _centres, _native
from ._arrays import dense, lend
from ._space import Space

T = TypeVar("T")


@dataclass
class Fit:
    """The engine's result, with what is worked out from it only when asked for."""

    clustering: _native.Clustering
    space: Space
    # The estimator's, as they were for the fit.
    parameters: dict[str, Any]
    _cache: dict[str, Any] = field(default_factory=dict)
    _predictor: tuple[tuple[int | None, str], _native.Predictor] | None = None

    def predictor(self, threads: int | None, device: str) -> _native.Predictor:
        """Return the engine's predictor, which is kept for as long as these are the same."""
        kept, engine = self._predictor, (threads, device)
        if kept is None or kept[0] != engine:
            points = None if self.space.engine == "precomputed" else lend(self.space.fitted())
            kept = self._predictor = engine, self.clustering.predictor(points, *engine)
        return kept[1]

    def _cached(self, name: str, compute: Callable[[], T]) -> T:
        """Before Python 3.12, `cached_property` holds a lock that would hang a forked child."""
        if name not in self._cache:
            self._cache[name] = compute()
        value: T = self._cache[name]
        return value

    @property
    def spanning_tree(self) -> NDArray[np.float64]:
        return self._cached("spanning_tree", self.clustering.spanning_tree)

    @property
    def core_distances(self) -> NDArray[np.float64]:
        return self._cached("core_distances", self.clustering.core_distances)

    @property
    def outlier_scores(self) -> NDArray[np.float64]:
        return self._cached("outlier_scores", self.clustering.outlier_scores)

    @property
    def persistence(self) -> NDArray[np.float64]:
        return self._cached("persistence", self.clustering.persistence)

    @property
    def exemplars(self) -> list[NDArray[np.intp]]:
        return self._cached("exemplars", self.clustering.exemplars)

    def centres(self, kind: str) -> NDArray[np.float64]:
        """Return each cluster's "centroid" or "medoid"."""

        def compute() -> NDArray[np.float64]:
            rows = self.space.fitted()
            if self.space.pairwise is None and not issparse(rows):
                centroids, medoids = self.clustering.centroids, self.clustering.medoids
                centres = rows[medoids(lend(rows))] if kind == "medoid" else centroids(lend(rows))
            elif kind == "medoid":
                centres = dense(rows[_centres.medoids(self.clustering, self.space)])
            else:
                centres = _centres.centroids(self.clustering, rows)
            return np.asarray(self.space.restored(centres.astype(np.float64)))

        return self._cached(kind, compute)
