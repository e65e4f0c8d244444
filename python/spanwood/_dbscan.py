"""DBSCAN, as a scikit-learn estimator."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _arguments as check
from . import _native
from ._arrays import dense, entries, lend
from ._describe import Describable
from ._options import SEARCHES, parameters_of
from ._saving import Saveable
from ._space import Metric, Space


@dataclass
class Fit:
    clustering: _native.DbscanClustering
    space: Space
    # The estimator's, as they were for the fit.
    parameters: dict[str, Any]
    # They are listed on first use.
    core_rows: NDArray[np.intp] | None = None


class DBSCAN(Describable, Saveable, ClusterMixin, BaseEstimator):  # type: ignore[misc]  # scikit-learn is untyped
    """Find the clusters that are denser than one given density, in linear memory at any radius.

    A replacement for :class:`sklearn.cluster.DBSCAN`, with the same core rows and noise. A border
    row joins its nearest core row, so the order of the rows changes only the clusters' numbers.

    Parameters
    ----------
    eps : float, default=0.5
        The radius. Rows at just that distance are within it.
    min_samples : int, default=5
        The rows within `eps`, or their weight, that make a core row, itself included. With 1, this
        is friends-of-friends.
    metric : str or callable, default="euclidean"
        As for :class:`HDBSCAN`. With "precomputed", `X` may be sparse.
    metric_params : dict, default=None
        The metric's arguments.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        It changes the time, never the result.
    leaf_size : int, default=30
        Has no effect.
    p : float, default=None
        The power of "minkowski", by default 2.
    n_jobs : int, default=None
        The number of CPU threads. As for :class:`HDBSCAN`.
    boxsize : float or array of shape (n_features,), default=None
        Makes the space periodic. A length is over twice `eps`, or 0 where a column does not wrap.
    device : str, default="auto"
        "cpu", "gpu", "cuda[:N]" or "wgpu[:N]", or "auto" as for :class:`HDBSCAN`.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
        Each row's cluster, numbered from 0 in the order of their first core rows. Noise has -1, a
        row with an infinity -2, and one with a NaN -3.
    device_ : str
        The device that ran the fit.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of shape (n_features,)
        The column names, if the input had them and all were strings.

    Examples
    --------
    >>> from spanwood import DBSCAN
    >>> DBSCAN(1, min_samples=3).fit_predict([[0], [1], [2], [9], [10], [11], [50]]).tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    _RESTORED = ("_fit",)

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        boxsize: ArrayLike | None = None,
        device: str = "auto",
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs
        self.boxsize = boxsize
        self.device = device

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> DBSCAN:
        """Find the clusters. Other Python threads run meanwhile, and Ctrl-C stops it.

        Parameters
        ----------
        X : array, list, data frame or sparse matrix of shape (n_samples, n_features)
            float32 is clustered as float32, and anything else as float64. It may be a PyTorch, CuPy
            or JAX array on a CUDA GPU. The model keeps a copy.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), default=None
            What each row counts towards `min_samples`. It may be a fraction, or negative.

        Returns
        -------
        self : DBSCAN
        """
        with check.restored_on_error(self):
            parameters, points = parameters_of(self), check.points(X, self, least=1, sparse=True)
            space = space_of(points, parameters, weighted=sample_weight is not None)
            weights = check.weights(sample_weight, points)
            if weights is not None and not weights.any():
                raise ValueError("sample_weight is all zeros, but some weight must be above zero")
            if space.points is None and points.shape[0] != points.shape[1]:
                raise ValueError(f"X has shape {points.shape}, but distances must be square")
            if self.boxsize is not None:
                space.require_coordinates("boxsize")
                space.points = dense(space.points)
            options = self._options(space)
            box = [] if self.boxsize is None else check.numbers("boxsize", np.ravel(self.boxsize))
            table = _lend(space.to_fit(points), space)
            with space.owning_rows(options["threads"], options["device"]):
                clustering, seconds = _native.dbscan(table, weights, list(box), options)
            self._adopt(Fit(clustering, space, parameters), options["threads"])
            self._stage_seconds = dict(seconds)
        return self

    def _options(self, space: Space) -> dict[str, Any]:
        return {
            "eps": check.number("eps", self.eps),
            "min_samples": check.count("min_samples", self.min_samples),
            "metric": space.engine,
            "search": SEARCHES[check.choice("algorithm", self.algorithm, SEARCHES)],
            **check.engine_options(self),
        }

    @property
    def core_sample_indices_(self) -> NDArray[np.intp]:
        """The core rows' numbers, ascending."""
        check_is_fitted(self)
        fit = self._fit
        if fit.core_rows is None:
            fit.core_rows = fit.clustering.core_rows()
        return fit.core_rows

    @property
    def components_(self) -> Any:
        """The core rows. Precomputed distances are not kept, so they have none."""
        check_is_fitted(self)
        space = self._fit.space
        if space.points is None:
            raise AttributeError("precomputed distances are not kept; use X[core_sample_indices_]")
        return space.restored(space.fitted()[self.core_sample_indices_])

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Return the label of each new row's nearest core row, or -1 if that is beyond `eps`.

        A row that was fitted gets its own label. With precomputed distances, `X` holds those from
        each new row to the fitted ones. Each call indexes the core rows again.
        """
        check_is_fitted(self)
        space, rows = self._fit.space, check.points(X, self, least=1, reset=False, sparse=True)
        fitted = None if space.engine == "precomputed" else lend(space.fitted())
        new = rows if space.points is None else space.to_predict(space.prepared(rows))
        new = new if self._fit.parameters["boxsize"] is None else dense(new)
        engine = check.threads(self.n_jobs), check.device("device", self.device)
        return self._fit.clustering.predict(fitted, _lend(new, space), *engine)

    def describe(self, X: ArrayLike | None = None, *, keep: Any = None) -> Any:
        """Return a table of the clusters, as :meth:`HDBSCAN.describe` does.

        A cluster's typical rows are its first core rows. In a periodic box it has no medians.
        """
        table = super().describe(X, keep=keep)
        if self._fit.parameters["boxsize"] is None:
            return table
        return table.drop(columns=[name for name in table if name.startswith("median_")])

    def _n_clusters(self) -> int:
        return self._fit.clustering.n_clusters()

    def _typical(self, rows: _native.Labelled) -> list[list[int]]:
        remoteness = np.ones(len(rows["labels"]))
        remoteness[self.core_sample_indices_] = 0
        return _native.least_remote(rows["labels"], rows["clusters"], None, remoteness)

    def _adopt(self, fit: Fit, threads: int | None = 1) -> None:
        self.labels_ = fit.clustering.labels(threads)
        self.device_, self._fit = fit.clustering.device(), fit

    def _contents(self, *, whole: bool) -> tuple[_native.Contents, dict[str, Any]]:
        check_is_fitted(self)
        fit = self._fit
        points, columns = fit.space.to_save(whole=whole), fit.space.columns
        return {"fit": fit.clustering, "points": points, "columns": columns}, fit.parameters

    @staticmethod
    def _parameters_of(loaded: _native.Loaded) -> dict[str, Any]:
        assert loaded["dbscan"] is not None
        settings = json.loads(loaded["dbscan"].settings())
        return {
            "eps": math.inf if settings["eps"] == "inf" else settings["eps"],
            "min_samples": settings["min_samples"],
            "metric": settings["metric"],
            "boxsize": settings["boxsize"] or None,
        }

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_saved" in state:
            state["_as_fitted"] = self._fit.parameters, None
        return state

    def _restore(self, loaded: _native.Loaded) -> None:
        assert loaded["dbscan"] is not None
        # A pickle from before format version 5 holds sparse rows beside its saved model.
        parameters, sparse = self.__dict__.pop("_as_fitted", (parameters_of(self), None))
        # An older pickle also holds this, which is now read off the model.
        self.__dict__.pop("core_sample_indices_", None)
        engine = self._parameters_of(loaded)["metric"]
        space = space_of(loaded["points"] if sparse is None else sparse, parameters, engine=engine)
        if space.engine != engine:
            raise ValueError("its parameters are not those of its labels")
        space.columns = loaded["columns"]
        self._adopt(Fit(loaded["dbscan"], space, parameters))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


def space_of(points: Any, parameters: dict[str, Any], **options: Any) -> Space:
    """Return :meth:`Space.of`, with those options, for DBSCAN's parameters."""
    metric, arguments, power = (parameters[name] for name in ("metric", "metric_params", "p"))
    if metric == "minkowski" and power is not None and isinstance(arguments, dict | None):
        arguments = {"p": check.number("p", power), **(arguments or {})}
    return Space.of(points, metric, arguments, **options)


def _lend(table: Any, space: Space) -> object:
    is_graph = issparse(table) and space.engine == "precomputed"
    return (*entries(table), table.shape[0]) if is_graph else lend(table)
