"""How the k-means estimator is saved."""

from __future__ import annotations

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from . import _arguments as check
from . import _native
from ._arrays import dense, lend
from ._saving import Saveable


class _Origin(NamedTuple):
    """What a file held. It counts only until `shown` is replaced, as by another fit."""

    columns: _native.Columns
    centres: NDArray[np.floating[Any]]
    # Those centres in the units of the input.
    shown: NDArray[np.floating[Any]]


class SavedCentres(Saveable):
    """The part of :class:`KMeans` that saves and restores it."""

    _RESTORED = ("cluster_centers_", "labels_", "_origin")
    metric: str
    cluster_centers_: Any
    labels_: NDArray[np.int32]

    def _as_fitted(self, points: Any) -> tuple[Any, Any]:
        """Return new rows and the centres, scaled as the command line scaled those that it fitted,
        if it did."""
        origin = self._loaded()
        if origin is None or not origin.columns.change_rows():
            return points, self.cluster_centers_
        return origin.columns.prepare(lend(points)), origin.centres

    def _loaded(self) -> _Origin | None:
        origin: _Origin | None = getattr(self, "_origin", None)
        return origin if origin and origin.shown is self.cluster_centers_ else None

    def _contents(self, *, whole: bool) -> tuple[_native.Contents, dict[str, Any]]:
        check_is_fitted(self)
        origin, labels = self._loaded(), getattr(self, "labels_", ())
        centres = origin.centres if origin else check.points(self.cluster_centers_, least=1)
        if centres.shape[1] > _native.MAX_DENSE_COLUMNS:
            centres = csr_array(centres)
        record = (
            check.metric(self.metric),
            lend(check.numbers("labels_", labels)) if len(labels) else None,
            getattr(self, "inertia_", np.nan),
            getattr(self, "n_iter_", 0),
            getattr(self, "device_", "cpu"),
        )
        columns = origin.columns if origin else None
        # Given centres, a function or a generator only say where the fit started.
        parameters = {
            name: value
            for name, value in self.get_params().items()  # type: ignore[attr-defined]
            if isinstance(value, str | Real | None)
        }
        return {"fit": record, "points": lend(centres), "columns": columns}, parameters

    @staticmethod
    def _parameters_of(loaded: _native.Loaded) -> dict[str, Any]:
        assert loaded["record"] is not None
        return {"n_clusters": loaded["points"].shape[0], "metric": loaded["record"][0]}

    def _restore(self, loaded: _native.Loaded) -> None:
        assert loaded["record"] is not None
        metric, self.labels_, self.inertia_, self.n_iter_, self.device_ = loaded["record"]
        if check.metric(self.metric) != metric:
            raise ValueError("its parameters are not those of its centres")
        centres, columns = dense(loaded["points"]), loaded["columns"]
        self.cluster_centers_ = columns.restore(lend(centres)) if columns.change_rows() else centres
        self._origin = _Origin(columns, centres, self.cluster_centers_)
        self._n_features_out = len(centres)
