"""The estimator, and the function of the same name."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from ... import _arguments as check
from ... import _hdbscan
from ..._space import Metric
from . import _translation as translate


def _of_the_model(name: str) -> property:
    def read(self: HDBSCAN) -> Any:
        check_is_fitted(self)
        return getattr(self.model_, name)

    return property(read, doc=f"As in :class:`spanwood.HDBSCAN`: `{name}`.")


class HDBSCAN(ClusterMixin, BaseEstimator):  # type: ignore[misc]  # scikit-learn is untyped
    """The `hdbscan` package's estimator, with its parameters. The tree is always exact.

    `min_samples` does not count the row itself, and is lowered if there are too few rows.
    `memory`, `leaf_size`, `approx_min_span_tree` and `gen_min_span_tree` have no effect.
    `branch_detection_data` and `match_reference_implementation` must keep their defaults.
    `core_dist_n_jobs` is the number of threads, by default all. Other keywords go to the metric,
    but for `device`.

    Attributes
    ----------
    model_ : spanwood.HDBSCAN
        The fitted model, which can also re-cut, assign noise and be saved.
    """

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        cluster_selection_persistence: float = 0.0,
        max_cluster_size: int = 0,
        metric: Metric = "euclidean",
        alpha: float = 1.0,
        p: float | None = None,
        algorithm: str = "best",
        leaf_size: int = 40,
        memory: object = None,
        approx_min_span_tree: bool = True,
        gen_min_span_tree: bool = False,
        core_dist_n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        prediction_data: bool = False,
        branch_detection_data: bool = False,
        match_reference_implementation: bool = False,
        cluster_selection_epsilon_max: float = np.inf,
        *,
        device: str = "auto",
        **kwargs: Any,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.cluster_selection_persistence = cluster_selection_persistence
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.alpha = alpha
        self.p = p
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.memory = memory
        self.approx_min_span_tree = approx_min_span_tree
        self.gen_min_span_tree = gen_min_span_tree
        self.core_dist_n_jobs = core_dist_n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.prediction_data = prediction_data
        self.branch_detection_data = branch_detection_data
        self.match_reference_implementation = match_reference_implementation
        self.cluster_selection_epsilon_max = cluster_selection_epsilon_max
        self.device = device
        self._metric_keywords = tuple(kwargs)
        for name, value in kwargs.items():
            setattr(self, name, value)

    @property
    def outlier_scores_(self) -> NDArray[np.float64]:
        """As in :class:`spanwood.HDBSCAN`, with 0 for a row that holds NaN."""
        return translate.scores(self._outlier_scores)

    _outlier_scores = _of_the_model("outlier_scores_")
    cluster_persistence_ = _of_the_model("cluster_persistence_")
    exemplars_ = _of_the_model("exemplars_")
    relative_validity_ = _of_the_model("relative_validity_")
    condensed_tree_ = _of_the_model("condensed_tree_")
    single_linkage_tree_ = _of_the_model("single_linkage_tree_")
    minimum_spanning_tree_ = _of_the_model("minimum_spanning_tree_")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, with those of the metric so that a clone keeps them."""
        return {**super().get_params(deep), **self._metric_params()}

    def _metric_params(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._metric_keywords}

    def fit(self, X: ArrayLike, y: object = None) -> HDBSCAN:
        """Find the clusters, and return this estimator. `y` is ignored."""
        points = check.points(X, sparse=True)
        model = translate.estimator(self.get_params(deep=False), self._metric_params(), points)
        self._adopt(model.fit(points), predicts=bool(self.prediction_data))
        return self

    def _adopt(self, model: Any, *, predicts: bool) -> None:
        self.model_: _hdbscan.HDBSCAN = model
        self._predicts = predicts
        self.labels_ = translate.labels(model.labels_)
        self.probabilities_ = translate.scores(model.probabilities_)

    @property
    def predict(self) -> NoReturn:
        """The package's class has none. BERTopic asks for it if it does not take this for that."""
        raise AttributeError(
            "the hdbscan package's clusterer has no predict, so use approximate_predict; if a"
            " library such as BERTopic asked, call spanwood.compat.install() before importing or"
            " unpickling it"
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # A library that holds this would find no package at all.
        if "hdbscan" not in sys.modules and find_spec("hdbscan") is None:
            import_module("spanwood.compat").install()

    def generate_prediction_data(self) -> None:
        """Allow prediction, as ``prediction_data=True`` does. It costs nothing."""
        check_is_fitted(self)
        self._predicts = True

    @property
    def prediction_data_(self) -> SimpleNamespace:
        """An object whose ``raw_data`` is the fitted rows, read-only."""
        if not getattr(self, "_predicts", False):
            raise AttributeError("there is no prediction data; fit with prediction_data=True")
        rows = self.model_._fit.space.stored()
        if isinstance(rows, np.ndarray):
            rows = rows.view()
            rows.flags.writeable = False
        return SimpleNamespace(raw_data=rows, _model=self.model_)

    def weighted_cluster_centroid(self, cluster_id: int) -> NDArray[np.float64]:
        """Return a cluster's mean, weighted by `probabilities_`."""
        return self._centre("centroid", cluster_id)

    def weighted_cluster_medoid(self, cluster_id: int) -> NDArray[np.float64]:
        """Return a cluster's row with the least weighted sum of distances to the others."""
        return self._centre("medoid", cluster_id)

    def _centre(self, kind: str, label: int) -> NDArray[np.float64]:
        if not 0 <= label < len(self.cluster_persistence_):
            raise ValueError(f"cluster_id is {label}, but it must be the label of a cluster")
        return np.array(self.model_._fit.centres(kind)[label])

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> NDArray[np.intp]:
        """Return the labels of DBSCAN without border points, from the fitted tree."""
        tree = self.single_linkage_tree_
        return translate.labels(tree.get_clusters(cut_distance, min_cluster_size))


def hdbscan(
    X: ArrayLike,
    min_cluster_size: int = 5,
    min_samples: int | None = None,
    alpha: float = 1.0,
    cluster_selection_epsilon: float = 0.0,
    cluster_selection_persistence: float = 0.0,
    max_cluster_size: int = 0,
    metric: Metric = "minkowski",
    p: float | None = 2,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Fit :class:`HDBSCAN`, which takes the other keywords.

    Returns
    -------
    labels, probabilities, persistence, condensed_tree, single_linkage_tree, min_span_tree : arrays
        The last is None without ``gen_min_span_tree=True``.
    """
    leading = min_cluster_size, min_samples, cluster_selection_epsilon
    fit = HDBSCAN(
        *leading, cluster_selection_persistence, max_cluster_size, metric, alpha, p, **kwargs
    ).fit(X)
    trees = (tree.to_numpy() for tree in (fit.condensed_tree_, fit.single_linkage_tree_))
    spanning = fit.minimum_spanning_tree_.to_numpy() if fit.gen_min_span_tree else None
    return fit.labels_, fit.probabilities_, fit.cluster_persistence_, *trees, spanning
