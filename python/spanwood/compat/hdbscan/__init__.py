"""The interface of the `hdbscan` package, whose `min_samples` does not count the row itself.

>>> from spanwood.compat import hdbscan
>>> X = [[0, 0], [0, 1], [1, 0], [9, 9], [9, 8], [8, 9], [40, 0]]
>>> clusterer = hdbscan.HDBSCAN(3, min_samples=2, prediction_data=True).fit(X)
>>> hdbscan.approximate_predict(clusterer, [[9, 8.5], [-30, 0]])[0].tolist()
[1, -1]
"""

from . import flat
from .hdbscan_ import HDBSCAN, hdbscan
from .prediction import (
    all_points_membership_vectors,
    approximate_predict,
    approximate_predict_scores,
    membership_vector,
)
from .validity import validity_index

__all__ = [
    "HDBSCAN",
    "all_points_membership_vectors",
    "approximate_predict",
    "approximate_predict_scores",
    "flat",
    "hdbscan",
    "membership_vector",
    "validity_index",
]
