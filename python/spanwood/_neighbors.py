"""Exact neighbour search, as scikit-learn's estimators."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _arguments as check
from . import _native
from ._arrays import lend, like, on_gpu, shareable
from ._space import OWN_METRICS, own_metric, searchable
from ._warnings import warn

_SEARCHES = {"auto": "auto", "kd_tree": "kd_tree", "ball_tree": "auto", "brute": "brute"}
_MODES = ["connectivity", "distance"]


class _Neighbors(BaseEstimator):  # type: ignore[misc]  # scikit-learn is untyped
    """What both estimators share: the fit, and the k nearest rows."""

    n_neighbors: int | None
    algorithm: str
    metric: str
    p: float
    metric_params: dict[str, Any] | None
    n_jobs: int | None
    device: str

    def _fit(self, X: ArrayLike) -> list[str]:
        """Copy the rows, and return the warnings."""
        with check.restored_on_error(self):
            check.optional_count("n_neighbors", self.n_neighbors)
            points = check.points(X, self, least=1, sparse=True)
            self.effective_metric_ = self._metric()
            points = searchable(points, self.effective_metric_)
            self.effective_metric_params_: dict[str, Any] = {}
            options = self._options()
            index = _native.NeighborIndex(lend(points), options)
            self._index: tuple[dict[str, Any], _native.NeighborIndex] | NDArray[Any]
            self._index = options, index
            self.n_samples_fit_ = int(points.shape[0])
            # An empty slice says which library's arrays to give, and holds on to nothing.
            self._library = shareable(points)[:0] * 1 if on_gpu(points) else None
        return index.warnings()

    def _metric(self) -> str:
        is_minkowski = self.metric in ("minkowski", "p")
        params = self.metric_params
        if is_minkowski and isinstance(params, dict | None):
            params = {"p": check.number("p", self.p), **(params or {})}
        own, _, _ = own_metric(self.metric, params)
        if own is None:
            given = f"minkowski with {params}" if is_minkowski else repr(self.metric)
            raise ValueError(
                f"metric is {given}, but it must be one of {', '.join(OWN_METRICS)},"
                " or minkowski with p of 1, 2 or inf"
            )
        return own

    def _options(self) -> dict[str, Any]:
        return {
            "metric": self.effective_metric_,
            "search": _SEARCHES[check.choice("algorithm", self.algorithm, _SEARCHES)],
            **check.engine_options(self),
        }

    def _rows(self) -> NDArray[Any]:
        """Return the fitted rows, on the host."""
        held = self._index
        return held[1].points() if isinstance(held, tuple) else held

    def _engine(self, X: ArrayLike | None) -> tuple[_native.NeighborIndex, Any]:
        """Return the index for the present `device` and `n_jobs`, and the checked queries."""
        check_is_fitted(self)
        queries = None if X is None else check.points(X, self, least=1, reset=False, sparse=True)
        queries = searchable(queries, self.effective_metric_)
        held, options = self._index, self._options()
        if not isinstance(held, tuple) or held[0] != options:
            held = self._index = options, _native.NeighborIndex(lend(self._rows()), options)
        return held[1], queries

    def _nearest(self, X: ArrayLike | None, k: int | None, *, in_place: bool) -> _native.Neighbors:
        index, queries = self._engine(X)
        k = check.count("n_neighbors", self.n_neighbors if k is None else k)
        found = index.k_nearest(None if queries is None else lend(queries), k, in_place)
        if on_gpu(found["indices"]):
            library = self._library if queries is None else queries
            found["indices"] = like(found["indices"], library, may_narrow=True)
            found["distances"] = like(found["distances"], library, may_narrow=True)
        return found

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Find each query's nearest rows, nearest first, with ties going to the lower row.

        Parameters
        ----------
        X : array, list or data frame of shape (n_queries, n_features), default=None
            The queries. By default they are the fitted rows, and none is its own neighbour.
        n_neighbors : int, default=None
            How many to find. By default, the estimator's number.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : float64 array of shape (n_queries, n_neighbors)
            Only with `return_distance`.
        indices : int64 array of shape (n_queries, n_neighbors)
            Both are on a GPU if the queries were.
        """
        found = self._nearest(X, n_neighbors, in_place=True)
        warn(found["warnings"])
        return (found["distances"], found["indices"]) if return_distance else found["indices"]

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return what :meth:`kneighbors` finds, as a CSR matrix with a row for each query.

        Its entries are ones, or with `mode` "distance" the distances, zeros included.
        """
        check.choice("mode", mode, _MODES)
        found = self._nearest(X, n_neighbors, in_place=False)
        warn(found["warnings"])
        queries, k = found["indices"].shape
        return self._graph(found, np.arange(0, queries * k + 1, k), mode)

    def _graph(self, found: _native.Neighbors, starts: NDArray[np.intp], mode: str) -> Any:
        indices = found["indices"].ravel()
        values = found["distances"].ravel() if mode == "distance" else np.ones(len(indices))
        graph = csr_matrix((values, indices, starts), shape=(len(starts) - 1, self.n_samples_fit_))
        return csr_array(graph) if get_config().get("sparse_interface") == "sparray" else graph

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_index")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        fitted = {"_index": self._rows(), "_library": None} if hasattr(self, "_index") else {}
        return vars(self) | fitted

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = dict(state)


class NearestNeighbors(_Neighbors):
    """Exact search for the nearest rows, or for those within a radius.

    A replacement for :class:`sklearn.neighbors.NearestNeighbors`. The result is the same on any
    number of threads and on CUDA. Copies of a row are listed as the rows that they are.

    Parameters
    ----------
    n_neighbors : int, default=5
        The default number for :meth:`kneighbors`.
    radius : float, default=1.0
        The default radius for :meth:`radius_neighbors`.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        It changes the time, never the result. Above 16 columns the search is by brute force,
        unless a GPU finds that the rows fill few dimensions.
    leaf_size : int, default=30
        Has no effect.
    metric : str, default="minkowski"
        "euclidean", "manhattan", "chebyshev", "cosine", "haversine" (latitude and longitude, in
        radians), scikit-learn's other names for those, or "minkowski".
    p : {1, 2, inf}, default=2
        The power of "minkowski".
    metric_params : dict, default=None
        It may hold `p`.
    n_jobs : int, default=None
        The number of CPU threads. As for :class:`HDBSCAN`.
    device : str, default="auto"
        "cpu", "gpu", "cuda[:N]" or "wgpu[:N]", or "auto" as for :class:`HDBSCAN`.

    Attributes
    ----------
    effective_metric_ : str
        The metric, by its first name above.
    effective_metric_params_ : dict
        It is empty.
    n_samples_fit_ : int
        The number of fitted rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of shape (n_features,)
        The column names, if the input had them and all were strings.

    Examples
    --------
    >>> from spanwood import NearestNeighbors
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0], [3], [3], [10]])
    >>> distances, indices = model.kneighbors([[4], [0]])
    >>> indices.tolist(), distances.tolist()
    ([[1, 2], [0, 1]], [[1.0, 1.0], [0.0, 3.0]])
    """

    def __init__(
        self,
        n_neighbors: int | None = 5,
        *,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: ArrayLike, y: object = None) -> NearestNeighbors:
        """Check the rows and copy them. The first search on a device builds an index there.

        Parameters
        ----------
        X : array, list, data frame or sparse matrix of shape (n_samples, n_features)
            It may be a PyTorch, CuPy or JAX array on a CUDA GPU. Distances are computed in float32
            if these rows and the queries both are, and otherwise in float64.
        y : None
            Ignored.

        Returns
        -------
        self : NearestNeighbors
        """
        warn(self._fit(X))
        return self

    def _within(self, X: ArrayLike | None, radius: float | None) -> _native.Neighbors:
        index, queries = self._engine(X)
        radius = check.number("radius", self.radius if radius is None else radius)
        return index.within_radius(None if queries is None else lend(queries), radius)

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the rows that are no farther than a radius from each query, nearest first.

        Parameters
        ----------
        X : array, list or data frame of shape (n_queries, n_features), default=None
            The queries. By default they are the fitted rows, and none is its own neighbour.
        radius : float, default=None
            By default, the estimator's.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Has no effect: they are always sorted.

        Returns
        -------
        distances : array of shape (n_queries,), of float64 arrays
            Only with `return_distance`.
        indices : array of shape (n_queries,), of int64 arrays
            Both are on the host.
        """
        found = self._within(X, radius)
        warn(found["warnings"])
        indices = _split(found["indices"], found["starts"])
        return (
            (_split(found["distances"], found["starts"]), indices) if return_distance else indices
        )

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return what :meth:`radius_neighbors` finds, as a CSR matrix with a row for each query.

        Its entries are ones, or with `mode` "distance" the distances, zeros included.
        """
        check.choice("mode", mode, _MODES)
        found = self._within(X, radius)
        warn(found["warnings"])
        return self._graph(found, found["starts"], mode)


class KNeighborsTransformer(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    _Neighbors,
):
    """Turn rows into the sparse graph of their nearest fitted rows, for scanpy, t-SNE or Isomap.

    A replacement for :class:`sklearn.neighbors.KNeighborsTransformer`.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph holds distances or ones.
    n_neighbors : int, default=5
        The entries in each row of the graph. A fitted row is its own neighbour, so with "distance"
        there is one more.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, device
        As for :class:`NearestNeighbors`, whose attributes it also has.

    Examples
    --------
    >>> from spanwood import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [3], [10]]).toarray().tolist()
    [[0.0, 3.0, 0.0], [3.0, 0.0, 0.0], [0.0, 7.0, 0.0]]
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: ArrayLike, y: object = None) -> KNeighborsTransformer:
        """Check the rows and copy them, as :meth:`NearestNeighbors.fit` does."""
        check.choice("mode", self.mode, _MODES)
        warn(self._fit(X))
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Return a CSR matrix of shape (n_queries, n_samples_fit_), each row nearest first."""
        k = check.count("n_neighbors", self.n_neighbors) + (self.mode == "distance")
        return self.kneighbors_graph(X, k, self.mode)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _split(values: NDArray[Any], starts: NDArray[np.intp]) -> NDArray[np.object_]:
    """Return an array that holds a view of each query's values."""
    views = (values[start:end] for start, end in pairwise(starts.tolist()))
    return np.fromiter(views, object, len(starts) - 1)
