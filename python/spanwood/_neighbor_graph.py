"""What topics and the map share, as estimators on the graph of each row's nearest neighbours."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _arguments as check
from . import _native
from ._arrays import lend
from ._saving import Saveable
from ._space import Space, own_metric, searchable
from ._warnings import warn

METRICS = ("cosine", "euclidean", "manhattan", "chebyshev")

Result = TypeVar("Result", _native.TopicClustering, _native.FittedMap)


@dataclass
class Fit(Generic[Result]):
    """The engine's result, the fitted rows, and what has been worked out from them."""

    result: Result
    space: Space
    # The last one, with its threads and device.
    predictor: tuple[tuple[int | None, str], Any] | None = None
    # That of topics.
    map: NDArray[np.float32] | None = None


class GraphEstimator(Saveable, BaseEstimator):  # type: ignore[misc]  # scikit-learn is untyped
    """An estimator that takes in a fit by `_adopt`."""

    n_neighbors: int
    metric: str
    exact: bool | Literal["auto"]
    device: str
    n_jobs: int | None
    _fit: Fit[Any]

    def _adopt(self, fit: Fit[Any]) -> None:
        summary = fit.result.summary()
        self.exact_, self.device_, self._fit = summary["is_exact"], summary["device"], fit

    @staticmethod
    def _result_of(loaded: _native.Loaded) -> Any:
        """Return the engine's result in a saved model."""
        raise NotImplementedError

    def _run(self, X: ArrayLike, job: Any, own_options: dict[str, Any]) -> None:
        """Fit by a function of the engine."""
        with check.restored_on_error(self):
            options = own_options | self._graph_options()
            points = searchable(check.points(X, self, sparse=True), options["metric"])
            space = Space(options["metric"], points)
            result, seconds = job(lend(space.points), options)
            space.own_rows(options["threads"])
            self._adopt(Fit(result, space))
            self._stage_seconds = dict(seconds)
            warn(result.summary()["warnings"])

    def _graph_options(self) -> dict[str, Any]:
        is_auto = isinstance(self.exact, str) and self.exact == "auto"
        if not is_auto and not isinstance(self.exact, bool | np.bool_):
            raise ValueError(f"exact is {self.exact!r}, but it must be True, False or 'auto'")
        own = own_metric(self.metric, None)[0]
        return {
            "n_neighbors": check.count("n_neighbors", self.n_neighbors),
            "metric": check.choice("metric", own or self.metric, METRICS),
            "exact": None if is_auto else bool(self.exact),
            **check.engine_options(self),
        }

    def _checked_fit(self) -> Fit[Any]:
        check_is_fitted(self)
        return self._fit

    def _predictor(self) -> Any:
        fit, options = self._checked_fit(), check.engine_options(self)
        kept, engine = fit.predictor, (options["threads"], options["device"])
        if kept is None or kept[0] != engine:
            kept = fit.predictor = engine, fit.result.predictor(lend(fit.space.fitted()), *engine)
        return kept[1]

    def _new_rows(self, X: ArrayLike) -> object:
        space, rows = self._fit.space, check.points(X, self, least=1, reset=False, sparse=True)
        return lend(space.to_predict(space.prepared(rows)))

    def _contents(self, *, whole: bool) -> tuple[_native.Contents, dict[str, Any]]:
        fit = self._checked_fit()
        points, columns = lend(fit.space.fitted()), fit.space.columns
        return {"fit": fit.result, "points": points, "columns": columns}, {}

    @classmethod
    def _parameters_of(cls, loaded: _native.Loaded) -> dict[str, Any]:
        return parameters(cls._result_of(loaded))

    def _restore(self, loaded: _native.Loaded) -> None:
        metric = self._parameters_of(loaded)["metric"]
        space = Space(metric, loaded["points"], columns=loaded["columns"])
        self._adopt(Fit(self._result_of(loaded), space))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def parameters(result: Result) -> dict[str, Any]:
    """Return those of a fit that decide its result."""
    settings: dict[str, Any] = json.loads(result.summary()["settings"])
    del settings["device"], settings["threads"]
    return settings | ({"exact": "auto"} if settings["exact"] is None else {})
