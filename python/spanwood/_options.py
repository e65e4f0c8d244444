"""The parameters of HDBSCAN, some of which DBSCAN shares, as the engine takes them."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.neighbors import BallTree, KDTree

from . import _arguments as check
from ._space import Space

# Those that leave the spanning tree as it is.
OF_THE_CUT = (
    "min_cluster_size",
    "cluster_selection_method",
    "cluster_selection_epsilon",
    "cluster_selection_epsilon_max",
    "cluster_selection_persistence",
    "max_cluster_size",
    "allow_single_cluster",
    "store_centers",
)
# Those that a number of clusters decides.
OF_THE_COUNT = ("cluster_selection_method", "cluster_selection_epsilon", "allow_single_cluster")

SEARCHES = {"auto": "auto", "brute": "brute", "kd_tree": "kd_tree", "ball_tree": "kd_tree"}
_TREES = {"kd_tree": KDTree, "ball_tree": BallTree}


def parameters_of(estimator: BaseEstimator) -> dict[str, Any]:
    """Return the parameters for a fit to keep. They share no array with the caller."""
    parameters: dict[str, Any] = estimator.get_params(deep=False)
    if isinstance(parameters["metric_params"], Mapping):
        arguments = parameters["metric_params"].items()
        parameters["metric_params"] = {
            name: deepcopy(value) if isinstance(value, list | np.ndarray) else value
            for name, value in arguments
        }
    if "boxsize" in parameters:
        parameters["boxsize"] = deepcopy(parameters["boxsize"])
    return parameters


def options(parameters: dict[str, Any], space: Space) -> dict[str, Any]:
    def checked(test: Any, name: str, *rules: object) -> Any:
        return test(name, parameters[name], *rules)

    if parameters["copy"] != "warn":
        checked(check.flag, "copy")
    centres = checked(check.choice, "store_centers", [None, "centroid", "medoid", "both"])
    if centres is not None and space.points is None:
        raise ValueError("store_centers needs the rows, but only their distances are given")
    # As in scikit-learn, 0 means none.
    missing = (parameters["metric_params"] or {}).get("max_distance") if space.points is None else 0
    return {
        "min_cluster_size": checked(check.count, "min_cluster_size"),
        "min_samples": checked(check.optional_count, "min_samples"),
        "cluster_selection_epsilon": checked(check.number, "cluster_selection_epsilon"),
        "cluster_selection_epsilon_max": checked(check.number, "cluster_selection_epsilon_max"),
        "cluster_selection_persistence": checked(check.number, "cluster_selection_persistence"),
        "max_cluster_size": checked(check.optional_count, "max_cluster_size"),
        "max_distance": check.number("max_distance", missing) if missing else None,
        "metric": space.engine,
        "alpha": checked(check.number, "alpha"),
        "search": SEARCHES[checked(check.choice, "algorithm", SEARCHES)],
        "threads": check.threads(parameters["n_jobs"]),
        "cluster_selection_method": checked(check.text, "cluster_selection_method"),
        "allow_single_cluster": checked(check.flag, "allow_single_cluster"),
        "device": checked(check.device, "device"),
    }


def check_algorithm(parameters: dict[str, Any], sparse: bool) -> None:
    """Refuse a tree where scikit-learn does, so that one set of parameters means one thing."""
    algorithm, metric = parameters["algorithm"], parameters["metric"]
    if algorithm in _TREES and (sparse or metric not in _TREES[algorithm].valid_metrics):
        what = "sparse input" if sparse else f"the metric {metric!r}"
        raise ValueError(
            f"algorithm is {algorithm!r}, but with {what} it must be 'auto' or 'brute'"
        )
