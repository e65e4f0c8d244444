"""The `hdbscan` package's parameters and conventions, as Spanwood's."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from ... import _arguments as check
from ..._arrays import on_gpu
from ..._hdbscan import HDBSCAN

# With each, the tree whose metrics it takes.
_ALGORITHMS = {
    "best": "auto",
    "generic": "brute",
    **{
        f"{kind}_{tree}tree": f"{tree}_tree"
        for kind in ("prims", "boruvka")
        for tree in ("kd", "ball")
    },
}
_SAME = (
    "min_cluster_size",
    "cluster_selection_epsilon",
    "cluster_selection_epsilon_max",
    "cluster_selection_persistence",
    "alpha",
    "cluster_selection_method",
    "device",
)
_ONLY_AT_DEFAULT = {
    "match_reference_implementation": False,
    "branch_detection_data": False,
}


def estimator(parameters: dict[str, Any], metric_params: dict[str, Any], points: Any) -> HDBSCAN:
    """Return the estimator that does to those points what the package would."""
    for name, default in _ONLY_AT_DEFAULT.items():
        if parameters[name] != default:
            raise ValueError(f"{name} is {parameters[name]!r}, but Spanwood has only {default!r}")
    check.count("leaf_size", parameters["leaf_size"])
    name = "min_cluster_size" if parameters["min_samples"] is None else "min_samples"
    others = check.count(name, parameters[name])
    metric = "cosine" if parameters["metric"] == "arccos" else parameters["metric"]
    if metric == "minkowski":
        if parameters["p"] is None:
            raise TypeError("p is None, but the metric 'minkowski' needs a number")
        metric_params = {**metric_params, "p": parameters["p"]}
    if metric == "precomputed" and "max_dist" in metric_params:
        metric_params = {**metric_params}
        metric_params["max_distance"] = metric_params.pop("max_dist")
    algorithm = _ALGORITHMS[check.choice("algorithm", parameters["algorithm"], _ALGORITHMS)]
    return HDBSCAN(
        min_samples=max(1, min(others + 1, _usable_rows(points, metric))),
        max_cluster_size=parameters["max_cluster_size"] or None,
        metric=metric,
        metric_params=metric_params or None,
        algorithm=algorithm,
        n_jobs=parameters["core_dist_n_jobs"] or None,
        allow_single_cluster=bool(parameters["allow_single_cluster"]),
        **{name: parameters[name] for name in _SAME},
    )


def _usable_rows(points: Any, metric: object) -> int:
    if metric == "precomputed" or issparse(points) or on_gpu(points):
        return int(points.shape[0])
    return int(np.isfinite(points).all(axis=1).sum())


def labels(values: NDArray[np.int32]) -> NDArray[np.intp]:
    """To the package, a row that is not finite is noise."""
    return np.maximum(values, -1).astype(np.intp)


def scores(values: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """And what is unknown of it is 0."""
    return np.nan_to_num(values.astype(np.float64), copy=False)
