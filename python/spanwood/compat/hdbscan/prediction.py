"""New rows, and soft clusters. Each needs a clusterer that was fitted with prediction data."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _arguments as check
from ... import _hdbscan
from ..._warnings import warn
from . import _translation as translate
from .hdbscan_ import HDBSCAN


def approximate_predict(
    clusterer: HDBSCAN, points_to_predict: ArrayLike, return_connecting_points: bool = False
) -> tuple[NDArray[Any], ...]:
    """Return the labels and strengths of new rows, and if asked the fitted row that each joins."""
    model, points = _model(clusterer), _bare(points_to_predict)
    labels, strengths = model.predict(points, return_strengths=True)
    warn(_doubts(clusterer))
    results = translate.labels(labels), translate.scores(strengths)
    return (*results, model._found(points)["neighbours"]) if return_connecting_points else results


def approximate_predict_scores(
    clusterer: HDBSCAN, points_to_predict: ArrayLike
) -> NDArray[np.float64]:
    """Return the outlier scores of new rows."""
    scores = _model(clusterer).predict_outlier_scores(_bare(points_to_predict))
    warn(_doubts(clusterer))
    return translate.scores(scores)


def membership_vector(clusterer: HDBSCAN, points_to_predict: ArrayLike) -> NDArray[np.float64]:
    """Return how much each new row belongs to each cluster."""
    return translate.scores(_model(clusterer).membership(_bare(points_to_predict)))


def all_points_membership_vectors(clusterer: HDBSCAN) -> NDArray[np.float64]:
    """Return how much each fitted row belongs to each cluster, or with none a 0 for each row."""
    membership = _model(clusterer).membership()
    return translate.scores(membership) if membership.size else np.zeros(len(membership))


def _model(clusterer: HDBSCAN) -> _hdbscan.HDBSCAN:
    if not getattr(clusterer, "_predicts", False):
        raise ValueError(
            "the clusterer has no prediction data; fit it with prediction_data=True,"
            " or call its generate_prediction_data()"
        )
    return clusterer.model_


def _bare(X: ArrayLike) -> Any:
    """The package pays no heed to the names of columns."""
    return check.points(X, least=1, sparse=True)


def _doubts(clusterer: HDBSCAN) -> list[str]:
    # It starts as the package's does, so that filters of warnings keep working.
    doubt = "Clusterer does not have any defined clusters, so every row is noise"
    return [] if clusterer.labels_.max() >= 0 else [doubt]
