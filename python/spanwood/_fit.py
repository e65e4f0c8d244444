"""All that a fitted HDBSCAN estimator holds beside its public arrays."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import lend
from ._space import Space


@dataclass
class Fit:
    """The engine's result, with what is worked out from it only when asked for."""

    clustering: _native.Clustering
    space: Space
    # The estimator's, as they were for the fit.
    parameters: dict[str, Any]
    _centres: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    _predictor: tuple[tuple[int | None, str], _native.Predictor] | None = None

    def predictor(self, threads: int | None, device: str) -> _native.Predictor:
        """Return the engine's predictor, which is kept for as long as these are the same."""
        kept, engine = self._predictor, (threads, device)
        if kept is None or kept[0] != engine:
            points = None if self.space.engine == "precomputed" else lend(self.space.fitted())
            kept = self._predictor = engine, self.clustering.predictor(points, *engine)
        return kept[1]

    @cached_property
    def spanning_tree(self) -> NDArray[np.float64]:
        return self.clustering.spanning_tree()

    @cached_property
    def outlier_scores(self) -> NDArray[np.float64]:
        return self.clustering.outlier_scores()

    @cached_property
    def persistence(self) -> NDArray[np.float64]:
        return self.clustering.persistence()

    @cached_property
    def exemplars(self) -> list[NDArray[np.intp]]:
        return self.clustering.exemplars()

    def centres(self, kind: str) -> NDArray[np.float64]:
        """Return each cluster's "centroid" or "medoid"."""
        self.space.require_coordinates(f"a {kind}")
        if kind not in self._centres:
            centres = self.clustering.centres(lend(self.space.fitted()), kind == "medoid")
            self._centres[kind] = self.space.restored(centres)
        return self._centres[kind]
