"""How the HDBSCAN estimator takes in a fit: a new one, or one that was saved."""

from __future__ import annotations

import json
import math
from typing import Any

from . import _native
from ._fit import Fit
from ._options import parameters_of
from ._results import Results
from ._saving import Saveable
from ._space import Space


class SavedFit(Results, Saveable):
    """The part of :class:`HDBSCAN` that saves and restores it."""

    _RESTORED = ("_fit",)

    def _adopt(self, fit: Fit, rows: _native._Rows | None = None) -> None:
        """Set every attribute of a fit but those of its columns, or on an error none."""
        wanted = fit.parameters["store_centers"]
        kinds = [kind for kind in ("centroid", "medoid") if wanted in (kind, "both")]
        centres = {f"{kind}s_": fit.centres(kind) for kind in kinds}
        for of_an_earlier_fit in ("centroids_", "medoids_", "core_distances_"):
            vars(self).pop(of_an_earlier_fit, None)
        vars(self).update(centres)
        self.labels_, self.probabilities_ = rows or fit.clustering.rows()
        self.device_ = fit.clustering.device()
        self._fit = fit

    def _contents(self, *, whole: bool) -> tuple[_native.Contents, dict[str, Any]]:
        fit = self._fitted
        lent = fit.space.to_save(whole=whole)
        return {"fit": fit.clustering, "points": lent, "columns": fit.space.columns}, fit.parameters

    @staticmethod
    def _parameters_of(loaded: _native.Loaded) -> dict[str, Any]:
        assert loaded["clustering"] is not None
        settings = json.loads(loaded["clustering"].settings())
        missing = settings.pop("max_distance")
        return {"metric_params": missing and {"max_distance": missing}} | {
            name: math.inf if value == "inf" else value
            for name, value in settings.items()
            if name not in ("search", "device", "threads")
        }

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_saved" in state:
            state["_as_fitted"] = self._fit.parameters, None, self._fit.space.is_stale
        return state

    def _restore(self, loaded: _native.Loaded) -> None:
        clustering = loaded["clustering"]
        assert clustering is not None
        pickled = vars(self).pop("_as_fitted", None)
        # A pickle from before format version 5 holds sparse rows beside its saved model.
        parameters, sparse, is_stale = pickled or (parameters_of(self), None, False)
        points = loaded["points"] if sparse is None else sparse
        engine = json.loads(clustering.settings())["metric"]
        space = Space.of(points, parameters["metric"], parameters["metric_params"], engine=engine)
        if space.engine != engine:
            raise ValueError("its parameters are not those of its tree")
        space.columns, space.is_stale = loaded["columns"], is_stale
        fit = Fit(clustering, space, parameters)
        if pickled:
            self._fit = fit
        else:
            self._adopt(fit)
