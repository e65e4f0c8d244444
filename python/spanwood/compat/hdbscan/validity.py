"""Density-based validity."""

from typing import Any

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
    effect, and other keywords go to the metric.
    """
    index, clusters = validity(X, labels, (metric, kwd_args), d, bool(mst_raw_dist), None)
    return (index, clusters) if per_cluster_scores else index
