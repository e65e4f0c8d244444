from typing import Any, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

VERSION: str

@type_check_only
class Options(TypedDict):
    min_cluster_size: int
    min_samples: int | None
    cluster_selection_epsilon: float
    max_cluster_size: int | None
    metric: str
    alpha: float
    search: str
    threads: int | None
    cluster_selection_method: str
    allow_single_cluster: bool
    centroids: bool
    medoids: bool
    device: str

@type_check_only
class Fit(TypedDict):
    labels: NDArray[np.int32]
    probabilities: NDArray[np.float64]
    core_distances: NDArray[np.float64]
    spanning_tree: NDArray[np.float64]
    centroids: NDArray[np.float64] | None
    medoids: NDArray[np.float64] | None
    device: str
    warnings: list[str]
    stage_seconds: list[tuple[str, float]]

def devices() -> list[str]:
    """Return the names of the usable devices, as the `device` parameter takes them."""

def hdbscan(array: object, options: Options) -> Fit: ...
def dbscan(
    spanning_tree: NDArray[np.float64],
    labels: NDArray[np.int32],
    cut_distance: float,
    min_cluster_size: int,
) -> NDArray[np.int32]: ...

# These return their result's fields, the device that ran, and the warnings.
def spanning_forest(
    source: object,
    target: object,
    weight: object | None,
    n_nodes: int | None,
    maximum: bool,
    device: str,
) -> tuple[tuple[Any, Any, int, int | float], str, list[str]]: ...
def label_successors(
    successor: object, device: str
) -> tuple[tuple[Any, int, Any], str, list[str]]: ...
def single_linkage(array: object, metric: str, device: str) -> tuple[Any, str, list[str]]: ...
