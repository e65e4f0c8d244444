"""Topics in embeddings, as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClusterMixin, clone

from . import _arguments as check
from . import _native
from ._describe import Describable
from ._neighbor_graph import Fit, GraphEstimator, parameters
from ._warnings import warn

_OF_THE_CUT = ("n_clusters", "min_cluster_size")


class Topics(Describable, ClusterMixin, GraphEstimator):  # type: ignore[misc]  # scikit-learn is untyped
    """Find the topics of embeddings, or of other rows of many columns, with no UMAP and no seed.

    They are communities in the graph of each row's nearest neighbours. The result is the same on
    any number of threads, on the CPU and CUDA, and with the rows in any order.

    Parameters
    ----------
    n_clusters : int, default=None
        Exactly that many clusters. By default the number is chosen from the data.
    min_cluster_size : int, default=5
        The fewest rows that make a cluster, unless no level has `n_clusters` of that size.
    n_neighbors : int, default=20
        The nearest distinct rows that each is linked to.
    metric : {"cosine", "euclidean", "manhattan", "chebyshev"}, default="cosine"
        The distance between rows.
    exact : bool or "auto", default="auto"
        Whether to find the true neighbours, which takes quadratic time, or nearly all of them in
        far less time. "auto" is exact up to 100,000 distinct rows, or 16 columns.
    device : str, default="auto"
        Where to search: "cpu", "gpu", "cuda[:N]" or "wgpu[:N]", or "auto" as for :class:`HDBSCAN`.
    n_jobs : int, default=None
        The number of CPU threads. As for :class:`HDBSCAN`.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
        Each row's cluster, numbered from 0 in the order of their first rows. A row that belongs
        with nothing has -1, one with an infinity -2, and one with a NaN -3.
    layers_ : list of int32 arrays of shape (n_samples,)
        Labels at several levels, finest first, with `labels_` among them. Each cluster lies within
        one of the next layer.
    probabilities_ : float64 array of shape (n_samples,)
        How firmly each row belongs: the share of its links' weight that stays in its cluster.
    outlier_scores_ : float64 array of shape (n_samples,)
        From 0 for a row that is as near to its neighbours as they are to theirs, towards 1.
    exact_ : bool
        Whether the graph is of the true neighbours.
    device_ : str
        The device that searched.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of shape (n_features,)
        The column names, if the input had them and all were strings.

    Examples
    --------
    >>> from spanwood import Topics
    >>> X = [[1, 0], [9, 0.1], [5, 0.2], [0, 1], [0.1, 7], [0.1, 3]]
    >>> Topics(min_cluster_size=3, n_neighbors=2).fit_predict(X).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    _RESTORED = ("_fit", "labels_", "layers_", "probabilities_", "outlier_scores_")

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        min_cluster_size: int = 5,
        n_neighbors: int = 20,
        metric: str = "cosine",
        exact: bool | Literal["auto"] = "auto",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_cluster_size = min_cluster_size
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.exact = exact
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Topics:
        """Find the topics. Other Python threads run meanwhile, and Ctrl-C stops it.

        Parameters
        ----------
        X : array, list, data frame or sparse matrix of shape (n_samples, n_features)
            It may be a PyTorch, CuPy or JAX array on a CUDA GPU. The model keeps a copy.
        y : None
            Ignored.

        Returns
        -------
        self : Topics
        """
        self._run(X, _native.topics, self._cut_options())
        return self

    def recut(self, **changes: int | None) -> Topics:
        """Return what a fit with another `n_clusters` or `min_cluster_size` would, with no search.

        The result is a new fitted model, and this one is unchanged.
        """
        fit = self._fitted
        for name in changes.keys() - _OF_THE_CUT:
            known = " and ".join(_OF_THE_CUT)
            raise ValueError(f"recut cannot change {name}, but only {known}; that needs a new fit")
        model: Topics = clone(self).set_params(**parameters(fit.result) | changes)
        for name in vars(self).keys() & {"n_features_in_", "feature_names_in_"}:
            setattr(model, name, getattr(self, name))
        options = model._cut_options() | model._graph_options()
        model._adopt(Fit(fit.result.recut(options), fit.space))
        return model

    @property
    def map_(self) -> NDArray[np.float32]:
        """Each row's place on a map of neighbours, of shape (n_samples, 2).

        It is laid out on first use, with no new search, and is what :class:`NeighborMap` gives.
        """
        fit = self._fitted
        if fit.map is None:
            found = _native.map_of_topics(fit.result, check.engine_options(self))
            warn(found.summary()["warnings"])
            fit.map = found.coordinates()
        return fit.map

    def typical_rows(self, count: int = 5) -> list[list[int]]:
        """Return the numbers of up to `count` distinct rows of each cluster, most typical first."""
        return self._fitted.result.typical_rows(check.count("count", count))

    @overload
    def predict(
        self, X: ArrayLike, *, return_strengths: Literal[False] = False
    ) -> NDArray[np.int32]: ...

    @overload
    def predict(
        self, X: ArrayLike, *, return_strengths: Literal[True]
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]: ...

    def predict(self, X: ArrayLike, *, return_strengths: bool = False) -> Any:
        """Return the cluster of each new row, by a vote of its nearest fitted rows.

        Parameters
        ----------
        X : array, list or data frame of shape (n_queries, n_features)
            The new rows.
        return_strengths : bool, default=False
            Whether to return the strengths too.

        Returns
        -------
        labels : int32 array of shape (n_queries,)
            As in `labels_`. A row that was fitted gets its own label.
        strengths : float64 array of shape (n_queries,)
            As in `probabilities_`.
        """
        labels, strengths, _ = self._predictor().predict(self._new_rows(X))
        return (labels, strengths) if return_strengths else labels

    def predict_outlier_scores(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the scores of new rows, as in `outlier_scores_`."""
        return self._predictor().predict(self._new_rows(X))[2]

    def membership(self, X: ArrayLike | None = None) -> NDArray[np.float32]:
        """Return each row's share of links to each cluster, of shape (n_rows, n_clusters).

        A row sums to at most 1. `X` holds new rows, and None means the fitted ones.
        """
        if X is None:
            return self._fitted.result.membership()
        return self._predictor().membership(self._new_rows(X))

    def _n_clusters(self) -> int:
        return len(self.typical_rows(1))

    def _typical(self, rows: _native.Labelled) -> list[list[int]]:
        return self.typical_rows()

    def _layers(self) -> list[NDArray[np.int32]]:
        return self._fitted.result.layers()

    def _map_function(self, numbers: Any) -> _native.MapFunction:
        return lambda: self.map_

    def _cut_options(self) -> dict[str, Any]:
        return {
            "n_clusters": check.optional_count("n_clusters", self.n_clusters),
            "min_cluster_size": check.count("min_cluster_size", self.min_cluster_size),
        }

    def _adopt(self, fit: Fit[_native.TopicClustering]) -> None:
        self.labels_, self.probabilities_, self.outlier_scores_ = fit.result.rows()
        self.layers_ = fit.result.layers()
        super()._adopt(fit)

    @property
    def _fitted(self) -> Fit[_native.TopicClustering]:
        return self._checked_fit()

    def _predictor(self) -> _native.TopicPredictor:
        predictor: _native.TopicPredictor = super()._predictor()
        return predictor

    @staticmethod
    def _result_of(loaded: _native.Loaded) -> _native.TopicClustering | None:
        return loaded["topics"]
