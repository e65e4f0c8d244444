"""Density-based validity."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._space import Metric
from ..._validity import validity


def validity_index(
    X: ArrayLike,
    labels: ArrayLike,
    metric: Metric = "euclidean",
    d: int | None = None,
    per_cluster_scores: bool = False,
    mst_raw_dist: bool = False,
    verbose: bool = False,
    **kwd_args: Any,
) -> Any:
    """Return :func:`spanwood.dbcv`, and with `per_cluster_scores` each cluster's validity too.

    `d` is the number of dimensions, `mst_raw_dist` leaves out the core distances, `verbose` has no
    effect, and other keywords go to the metric. With fewer than two clusters, it is 0.
    """
    given = np.asarray(labels)
    found, sizes = np.unique(given[given >= 0], return_counts=True)
    index, scores = 0.0, np.zeros(len(found))
    # A search over settings meets such labels, and the package lets it go on.
    if np.count_nonzero(sizes > 1) > 1:
        index, scores = validity(X, labels, (metric, kwd_args), d, bool(mst_raw_dist), None)
    if not per_cluster_scores:
        return index
    clusters = np.zeros(int(found.max(initial=-1)) + 1)
    clusters[found.astype(np.intp)] = scores
    return index, clusters
