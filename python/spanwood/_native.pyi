from typing import Any, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

from . import _tiles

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

@type_check_only
class KMeansOptions(TypedDict):
    n_clusters: int
    random_rows: bool
    centres: NDArray[np.float64] | None
    n_init: int | None
    max_iter: int
    tol: float
    seed: int
    metric: str
    device: str
    threads: int | None

@type_check_only
class KMeansFit(TypedDict):
    centres: NDArray[np.float64]
    labels: NDArray[np.int32]
    inertia: float
    n_iter: int
    single: bool
    device: str
    warnings: list[str]

def devices() -> list[str]:
    """Return the names of the usable devices, as the `device` parameter takes them."""

def hdbscan(array: object, options: Options) -> Fit: ...
def kmeans(
    array: object, weights: NDArray[np.float64] | None, options: KMeansOptions
) -> KMeansFit: ...
def centre_distances(array: object, options: KMeansOptions) -> tuple[NDArray[np.float64], bool]: ...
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

_SeamRow: TypeAlias = tuple[int, int, float, float, float, float, str]

@type_check_only
class Placing(TypedDict):
    solve: str
    tolerance: float
    device: str
    threads: int | None

@type_check_only
class Stitched(TypedDict):
    positions: list[list[float]]
    status: list[str]
    seams: list[_SeamRow]
    overlap: tuple[float, float]
    repeatability: float
    device: str
    warnings: list[str]

@type_check_only
class Placed(TypedDict):
    positions: list[list[float]]
    groups: NDArray[np.uint32]
    seams: list[_SeamRow]
    device: str
    warnings: list[str]

def stitch(
    tiles: _tiles.TileList,
    layout: tuple[int, int, str, bool, str] | NDArray[np.float64],
    overlap: float | None,
    placing: Placing,
) -> Stitched: ...
def place_tiles(
    tiles: int,
    ends: NDArray[np.uintp],
    offsets: NDArray[np.float64],
    quality: NDArray[np.float64],
    placing: Placing,
) -> Placed: ...
def assemble(
    tiles: _tiles.TileList, positions: NDArray[np.float64], blend: str, threads: int | None
) -> tuple[_tiles.Pixels, int, int]: ...
def find_tiles(
    folder: _tiles.Path, shape: tuple[int, int], order: str
) -> tuple[list[_tiles.Path | None], list[str]]: ...

@type_check_only
class SuperpixelOptions(TypedDict):
    compactness: float
    linkage: str
    connectivity: int
    sigma: float
    lab: bool
    device: str
    threads: int | None

def superpixels(
    image: _tiles.Pixels,
    mask: NDArray[np.bool_] | None,
    options: SuperpixelOptions,
    n_segments: int,
) -> tuple[NDArray[np.int32], list[str]]: ...

class PixelTree:
    def __init__(
        self, image: _tiles.Pixels, mask: NDArray[np.bool_] | None, options: SuperpixelOptions
    ) -> None: ...
    def describe(self) -> tuple[int, int, str, list[str]]: ...
    def cut(self, n_segments: int) -> NDArray[np.int32]: ...
