"""The HDBSCAN estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _arguments as check
from . import _native
from ._arrays import lend
from ._warnings import warn

_SEARCHES = {"auto": "auto", "brute": "tiles", "kd_tree": "tree", "ball_tree": "tree"}


class HDBSCAN(ClusterMixin, BaseEstimator):  # type: ignore[misc]  # scikit-learn is untyped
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
    metric : {"euclidean", "l2", "minkowski", "cosine"}, default="euclidean"
        The distance between rows. The first three are the same.
    metric_params : dict, default=None
        Only ``{"p": 2}``, with "minkowski".
    alpha : float, default=1.0
        The reachability of a and b is ``max(core a, core b, distance / alpha)``.
        From 1e-6 to 1e6.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        "brute" searches by matrix tiles, which suit many columns. "kd_tree" and "ball_tree"
        search by a spatial tree, which suits few. The result is the same.
    leaf_size : int, default=40
        Has no effect.
    n_jobs : int, default=None
        The number of CPU threads. None and -1 mean all cores, -2 all but one, and so on.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        Select the most persistent clusters (excess of mass), or the finest.
    allow_single_cluster : bool, default=False
        Whether the whole data set may be selected as one cluster.
    store_centers : {"centroid", "medoid", "both"}, default=None
        Which of `centroids_` and `medoids_` to compute.
    copy : bool, default=False
        Has no effect: the input is never modified.
    device : str, default="auto"
        "cpu", "gpu", "cuda[:N]" or "wgpu[:N]"; :func:`devices` lists the usable ones. "auto"
        means the environment variable ``SPANWOOD_DEVICE`` if set, and otherwise the card that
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
        Each row's core distance; NaN or infinity for a row that holds such a value.
    spanning_tree_ : float64 array of shape (n_finite_samples - 1, 3)
        A minimum spanning tree under mutual reachability, as rows (a, b, weight) in ascending
        order of weight, where a and b are row numbers.
    centroids_ : float64 array of shape (n_clusters, n_features)
        Each cluster's mean, weighted by `probabilities_`. See `store_centers`.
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

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = False,
        *,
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
        self.device = device

    def fit(self, X: ArrayLike, y: object = None) -> HDBSCAN:
        """Find the clusters. Other Python threads run meanwhile, and Ctrl-C stops it.

        Parameters
        ----------
        X : array, list or data frame of shape (n_samples, n_features)
            float32 is clustered as float32, and anything else as float64. It may be a
            PyTorch, CuPy or JAX array on a CUDA card.
        y : None
            Ignored.

        Returns
        -------
        self : HDBSCAN
        """
        options = self._options()
        fit = _native.hdbscan(lend(check.points(X, self)), options)

        self.labels_ = fit["labels"]
        self.probabilities_ = fit["probabilities"]
        self.core_distances_ = fit["core_distances"]
        self.spanning_tree_ = fit["spanning_tree"]
        self.device_ = fit["device"]
        self._stage_seconds = dict(fit["stage_seconds"])
        for of_an_earlier_fit in ("centroids_", "medoids_"):
            self.__dict__.pop(of_an_earlier_fit, None)
        if fit["centroids"] is not None:
            self.centroids_ = fit["centroids"]
        if fit["medoids"] is not None:
            self.medoids_ = fit["medoids"]
        warn(fit["warnings"])
        return self

    def dbscan_clustering(
        self, cut_distance: float, min_cluster_size: int = 5
    ) -> NDArray[np.int32]:
        """Return the labels of DBSCAN without border points, from the fitted tree.

        Parameters
        ----------
        cut_distance : float
            DBSCAN's radius: rows are joined where their reachability is less than this.
        min_cluster_size : int, default=5
            Smaller groups are noise.

        Returns
        -------
        labels : int32 array of shape (n_samples,)
            Numbered as `labels_` is.
        """
        check_is_fitted(self, "spanning_tree_")
        return _native.dbscan(
            np.require(self.spanning_tree_, np.float64, ["ALIGNED", "C"]),
            np.require(self.labels_, np.int32, ["ALIGNED", "C"]),
            check.number("cut_distance", cut_distance),
            check.count("min_cluster_size", min_cluster_size),
        )

    def _options(self) -> _native.Options:
        centers = check.choice(
            "store_centers", self.store_centers, [None, "centroid", "medoid", "both"]
        )
        return {
            "min_cluster_size": check.count("min_cluster_size", self.min_cluster_size),
            "min_samples": check.optional_count("min_samples", self.min_samples),
            "cluster_selection_epsilon": check.number(
                "cluster_selection_epsilon", self.cluster_selection_epsilon
            ),
            "max_cluster_size": check.optional_count("max_cluster_size", self.max_cluster_size),
            "metric": check.metric(self.metric, self.metric_params),
            "alpha": check.number("alpha", self.alpha),
            "search": _SEARCHES[check.choice("algorithm", self.algorithm, _SEARCHES)],
            "threads": check.threads(self.n_jobs),
            "cluster_selection_method": check.text(
                "cluster_selection_method", self.cluster_selection_method
            ),
            "allow_single_cluster": check.flag("allow_single_cluster", self.allow_single_cluster),
            "centroids": centers in ("centroid", "both"),
            "medoids": centers in ("medoid", "both"),
            "device": check.text("device", self.device),
        }

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
