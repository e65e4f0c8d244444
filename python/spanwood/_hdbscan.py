"""The HDBSCAN estimator."""

from __future__ import annotations

import json
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.utils import Tags

from . import _arguments as check
from . import _native, _options
from ._arrays import entries, lend
from ._fit import Fit
from ._saved_fit import SavedFit
from ._space import Metric, Space
from ._warnings import warn


class HDBSCAN(SavedFit, ClusterMixin, BaseEstimator):  # type: ignore[misc]  # scikit-learn is untyped
    """Exact hierarchical density-based clustering, on a GPU or the CPU.

    A replacement for :class:`sklearn.cluster.HDBSCAN` whose clusters do not depend on the
    order of the rows.

    Parameters
    ----------
    min_cluster_size : int, default=5
        The fewest rows that make a cluster; at least 2.
    min_samples : int, default=None
        A row's core distance is the radius that holds this many rows, itself included.
        None means `min_cluster_size`.
    cluster_selection_epsilon : float, default=0.0
        Clusters that split apart below this distance stay merged.
    max_cluster_size : int, default=None
        The "eom" selection passes over clusters larger than this.
    metric : str or callable, default="euclidean"
        "euclidean", "manhattan", "chebyshev", "cosine" and "haversine" take linear memory.
        "precomputed" takes a dense or sparse matrix of distances. Any other name or function goes
        to scikit-learn's `pairwise_distances`, which holds every distance. Sparse rows stay sparse
        under "euclidean" and "cosine".
    metric_params : dict, default=None
        The arguments of such a metric, ``p`` for "minkowski", ``func`` for "pyfunc", or for sparse
        distances a ``max_distance`` that stands for missing ones.
    alpha : float, default=1.0
        The reachability of a and b is ``max(core a, core b, distance / alpha)``.
        From 1e-6 to 1e6.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        "brute" filters all pairs by a matrix product, which suits many columns. "kd_tree" and
        "ball_tree" search a k-d tree, which suits few, and take the metrics that they do in
        scikit-learn. The result is the same.
    leaf_size : int, default=40
        Has no effect.
    n_jobs : int, default=None
        The number of CPU threads. None and -1 mean all the cores that the process was given, or
        ``OMP_NUM_THREADS`` if that is fewer; -2 means all but one, and so on.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        Select the most persistent clusters (excess of mass), or the finest.
    allow_single_cluster : bool, default=False
        Whether the whole data set may be selected as one cluster.
    store_centers : {"centroid", "medoid", "both"}, default=None
        Which of `centroids_` and `medoids_` to compute.
    copy : bool or "warn", default=False
        Has no effect: the input is never modified, and the model has its own copy of the rows.
    cluster_selection_epsilon_max : float, default=inf
        The "eom" selection passes over clusters that are born at a greater distance than this.
    cluster_selection_persistence : float, default=0.0
        A branch of the hierarchy is merged into its parent unless its highest density, which is
        1 over a distance, is at least this far above that of its birth.
    device : str, default="auto"
        "cpu", "gpu", "cuda[:N]" or "wgpu[:N]"; :func:`devices` lists the usable ones. "auto"
        means the environment variable ``SPANWOOD_DEVICE`` if set, and otherwise the GPU that
        holds the input, or a GPU when there is one and the input is large enough to gain from it.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
        Clusters are numbered from 0 by their first row. Noise is -1, a row with an infinity
        -2, and a row with a NaN -3.
    probabilities_ : float64 array of shape (n_samples,)
        How strongly each row belongs to its cluster, up to 1. It is 0 for the labels -1
        and -2, and NaN for -3.
    core_distances_ : float64 array of shape (n_samples,)
        The radius within which each row has `min_samples` rows, itself included.
    outlier_scores_, cluster_persistence_, exemplars_, exemplar_indices_, relative_validity_
        Scores, which are worked out when they are read.
    spanning_tree_, minimum_spanning_tree_, single_linkage_tree_, condensed_tree_
        The hierarchy: an array of edges, and three objects to convert or plot.
    centroids_ : float64 array of shape (n_clusters, n_features)
        Each cluster's mean, weighted by `probabilities_`, and under "haversine" taken on the
        sphere. See `store_centers`.
    medoids_ : float64 array of shape (n_clusters, n_features)
        Each cluster's row with the least sum of distances to the others, weighted by
        `probabilities_`. See `store_centers`.
    device_ : str
        The device that ran the fit.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of shape (n_features,)
        The column names, if the input had them and all were strings.

    Examples
    --------
    >>> from spanwood import HDBSCAN
    >>> X = [[0, 0], [0, 1], [1, 0], [9, 9], [9, 8], [8, 9], [40, 0]]
    >>> HDBSCAN(min_cluster_size=3).fit_predict(X).tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    # The attributes that describe the input, which a re-cut keeps.
    _OF_THE_INPUT: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_")

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool | str = False,
        *,
        cluster_selection_epsilon_max: float = np.inf,
        cluster_selection_persistence: float = 0.0,
        device: str = "auto",
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.cluster_selection_epsilon_max = cluster_selection_epsilon_max
        self.cluster_selection_persistence = cluster_selection_persistence
        self.device = device

    def fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> HDBSCAN:
        """Find the clusters. Other Python threads run meanwhile, and Ctrl-C stops it.

        Parameters
        ----------
        X : array, list, data frame or sparse matrix of shape (n_samples, n_features)
            float32 is clustered as float32, and anything else as float64. It may be a
            PyTorch, CuPy or JAX array on a CUDA GPU.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), default=None
            How many times each row occurs: a whole number. A row of weight 0 shapes no cluster,
            and is labelled as :meth:`predict` would.

        Returns
        -------
        self : HDBSCAN
        """
        with check.restored_on_error(self):
            parameters = _options.parameters_of(self)
            points = check.points(X, self, sparse=True)
            metric = parameters["metric"], parameters["metric_params"]
            space = Space.of(points, *metric, weighted=sample_weight is not None)
            options = _options.options(parameters, space)
            _options.check_algorithm(parameters, issparse(points))
            weights = check.weights(sample_weight, points)
            with space.owning_rows(options["threads"], options["device"]):
                clustering, rows, seconds = _cluster(space.to_fit(points), weights, options)
            self._adopt(Fit(clustering, space, parameters), rows)
            self._stage_seconds = dict(seconds)
            warn(clustering.warnings())
        return self

    def recut(self, *, n_clusters: int | None = None, **changes: Any) -> HDBSCAN:
        """Return what a fit with other parameters would, from this one's tree and with no search.

        `min_samples` stays as it was fitted, even where it followed `min_cluster_size`.

        Parameters
        ----------
        **changes
            Any of `min_cluster_size`, `max_cluster_size`, `allow_single_cluster`, `store_centers`
            and those that start with ``cluster_selection``.
        n_clusters : int, default=None
            Find the `cluster_selection_epsilon` that gives this many clusters, by "leaf" if "eom"
            has too few. If no cut has that many, a warning says so.

        Returns
        -------
        model : HDBSCAN
            A new fitted model. This one is unchanged.
        """
        fit = self._fitted
        for name in changes.keys() - _options.OF_THE_CUT:
            known = ", ".join([*_options.OF_THE_CUT, "n_clusters"])
            raise ValueError(f"recut cannot change {name}, but only {known}; that needs a new fit")
        fitted = json.loads(fit.clustering.settings())["min_samples"]
        parameters = fit.parameters | changes | {"min_samples": fitted, "n_jobs": self.n_jobs}
        if n_clusters is not None and "cluster_selection_epsilon" in changes:
            raise ValueError("recut takes n_clusters or cluster_selection_epsilon, not both")
        count = check.optional_count("n_clusters", n_clusters)
        clustering = fit.clustering.recut(_options.options(parameters, fit.space), count)
        if count is not None:
            found = json.loads(clustering.settings())
            parameters |= {name: found[name] for name in _options.OF_THE_COUNT}
        model: HDBSCAN = clone(self).set_params(**parameters)
        for name in vars(self).keys() & set(self._OF_THE_INPUT):
            setattr(model, name, getattr(self, name))
        model._adopt(Fit(clustering, fit.space, parameters))
        warn(clustering.warnings())
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


def _cluster(
    table: Any, weights: NDArray[np.float64] | None, options: dict[str, Any]
) -> _native._Fitted:
    """Return the engine's result for rows or distances."""
    if not issparse(table) or options["metric"] != "precomputed":
        return _native.hdbscan(lend(table), weights, options)
    if weights is not None or table.shape[0] != table.shape[1]:
        raise ValueError("sparse distances must be a square matrix, and take no weights")
    return _native.hdbscan_of_graph(*entries(table), table.shape[0], options)
