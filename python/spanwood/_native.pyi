from typing import TypedDict, type_check_only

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
    medoid_rows: list[int] | None
    device: str
    warnings: list[str]
    stage_seconds: list[tuple[str, float]]

def devices() -> list[str]:
    """Return the names of the usable devices, as the `device` parameter takes them."""

def hdbscan(array: NDArray[np.float32 | np.float64], options: Options) -> Fit: ...
def dbscan(
    spanning_tree: NDArray[np.float64],
    labels: NDArray[np.int32],
    cut_distance: float,
    min_cluster_size: int,
) -> NDArray[np.int32]: ...
