"""A given number of clusters, by :meth:`spanwood.HDBSCAN.recut`.

>>> from spanwood.compat.hdbscan import flat
>>> X = [[0], [1], [5], [6], [50], [51], [52]]
>>> flat.HDBSCAN_flat(X, 2, min_cluster_size=2, min_samples=1).labels_.tolist()
[0, 0, 0, 0, 1, 1, 1]
"""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._warnings import warn
from . import prediction
from .hdbscan_ import HDBSCAN

__all__ = [
    "HDBSCAN_flat",
    "all_points_membership_vectors_flat",
    "approximate_predict_flat",
    "membership_vector_flat",
]


def HDBSCAN_flat(
    X: ArrayLike,
    n_clusters: int | None = None,
    cluster_selection_epsilon: float = 0.0,
    clusterer: HDBSCAN | None = None,
    inplace: bool = False,
    **kwargs: Any,
) -> HDBSCAN:
    """Fit a clusterer with prediction data, and cut it into `n_clusters` or at an epsilon.

    It is `clusterer` itself with `inplace`, or a copy of that, or else made of the other keywords.
    Its ``cluster_selection_method`` and ``cluster_selection_epsilon`` become those of the cut.
    """
    if n_clusters is not None and cluster_selection_epsilon:
        warn(["cluster_selection_epsilon is ignored, since n_clusters is given"])
    if clusterer is None:
        clusterer = HDBSCAN(**kwargs)
    elif not inplace:
        clusterer = copy(clusterer)
    clusterer.prediction_data = True
    cut = _cut(clusterer.fit(X), n_clusters, cluster_selection_epsilon or None, None)
    clusterer.__dict__.update(vars(cut))
    return clusterer


def approximate_predict_flat(
    clusterer: HDBSCAN,
    points_to_predict: ArrayLike,
    n_clusters: int | None = None,
    cluster_selection_epsilon: float | None = None,
    prediction_data: Any = None,
    return_prediction_data: bool = False,
) -> tuple[Any, ...]:
    """Return the labels and strengths of new rows, in the fitted cut or in another.

    The `prediction_data` that it returns if asked stands for that cut in a later call.
    """
    cut = _cut(clusterer, n_clusters, cluster_selection_epsilon, prediction_data)
    found = prediction.approximate_predict(cut, points_to_predict)
    return (*found, cut.prediction_data_) if return_prediction_data else found


def membership_vector_flat(
    clusterer: HDBSCAN,
    points_to_predict: ArrayLike,
    prediction_data: Any = None,
    n_clusters: int | None = None,
    cluster_selection_epsilon: float = 0.0,
) -> NDArray[np.float64]:
    """Return how much each new row belongs to each cluster, in the fitted cut or in another."""
    cut = _cut(clusterer, n_clusters, cluster_selection_epsilon or None, prediction_data)
    return prediction.membership_vector(cut, points_to_predict)


def all_points_membership_vectors_flat(
    clusterer: HDBSCAN,
    prediction_data: Any = None,
    n_clusters: int | None = None,
    cluster_selection_epsilon: float | None = None,
) -> NDArray[np.float64]:
    """Return how much each fitted row belongs to each cluster, in the fitted cut or in another."""
    cut = _cut(clusterer, n_clusters, cluster_selection_epsilon, prediction_data)
    return prediction.all_points_membership_vectors(cut)


def _cut(clusterer: HDBSCAN, n_clusters: int | None, epsilon: float | None, data: Any) -> HDBSCAN:
    """Return a clusterer that has the cut that was asked for. The given one stays as it is."""
    fitted = prediction._model(clusterer)
    if data is not None:
        model = data._model
    elif n_clusters is not None:
        model = fitted.recut(n_clusters=n_clusters)
        if model.cluster_selection_method != fitted.cluster_selection_method:
            # It starts as the package's does, so that filters of warnings keep working.
            warn([f"Cannot predict {n_clusters} clusters by 'eom', so the method is now 'leaf'"])
    elif epsilon is not None:
        model = fitted.recut(cluster_selection_epsilon=epsilon)
    else:
        return clusterer
    cut = copy(clusterer)
    for name in ("cluster_selection_method", "cluster_selection_epsilon", "allow_single_cluster"):
        setattr(cut, name, getattr(model, name))
    cut._adopt(model, predicts=True)
    return cut
