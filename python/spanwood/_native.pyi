from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

from . import _superpixels, _tiles

VERSION: str

@type_check_only
class Options(TypedDict):
    min_cluster_size: int
    min_samples: int | None
    cluster_selection_epsilon: float
    cluster_selection_epsilon_max: float
    cluster_selection_persistence: float
    max_cluster_size: int | None
    metric: str
    alpha: float
    search: str
    threads: int | None
    cluster_selection_method: str
    allow_single_cluster: bool
    device: str

_Reals: TypeAlias = NDArray[np.float64]
_Labels: TypeAlias = NDArray[np.int32]

class Clustering:
    def rows(self) -> tuple[_Labels, _Reals, _Reals]: ...
    def device(self) -> str: ...
    def warnings(self) -> list[str]: ...
    def settings(self) -> list[tuple[str, str]]: ...
    def recut(self, options: Options) -> Clustering: ...
    def dbscan(self, cut: float, size: int) -> _Labels: ...
    def outlier_scores(self) -> _Reals: ...
    def persistence(self) -> _Reals: ...
    def exemplars(self) -> list[NDArray[np.intp]]: ...
    def relative_validity(self) -> float: ...
    def centres(self, fitted: object, medoids: bool) -> _Reals: ...
    def predictor(self, fitted: object | None, threads: int | None, device: str) -> Predictor: ...
    def sparse_distances(
        self, places: list[NDArray[np.int64]], distances: _Reals, rows: int
    ) -> SparseDistances: ...
    def spanning_tree(self) -> _Reals: ...
    def linkage(self) -> _Reals: ...
    def condensed_tree(self) -> tuple[_Reals, list[int]]: ...
    def icicle(self) -> tuple[_Reals, _Reals]: ...

@type_check_only
class Found(TypedDict):
    labels: _Labels
    strengths: _Reals
    outlier_scores: _Reals
    neighbours: NDArray[np.intp]

class SparseDistances:
    shape: tuple[int, int]
    def __getitem__(self, rows: slice) -> SparseDistances: ...

class Predictor:
    def predict(self, array: object) -> Found: ...
    def assign_noise(self, array: object) -> tuple[_Labels, _Reals]: ...
    def membership(self, array: object) -> NDArray[np.float32]: ...
    def top_membership(self, array: object, k: int) -> list[Any]: ...

class Columns:
    def change_rows(self) -> bool: ...
    def prepare(self, array: object) -> NDArray[np.floating[Any]]: ...
    def restore(self, array: object) -> _Reals: ...

@type_check_only
class Contents(TypedDict, total=False):
    fit: Clustering | tuple[str, object | None, float, int, str]
    points: object | None
    columns: Columns | None
    names: list[str] | None
    parameters: str | None

@type_check_only
class Loaded(TypedDict):
    clustering: Clustering | None
    record: tuple[str, _Labels, float, int, str] | None
    points: Any
    width: int
    columns: Columns
    names: list[str] | None
    parameters: str | None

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
    # An array, or from `kmeans_in_blocks` a node for each chunk.
    labels: Any
    inertia: float
    n_iter: int
    single: bool
    device: str
    warnings: list[str]

def fetch(array: object) -> NDArray[np.float32 | np.float64]:
    """Return a copy on the host of a list or a table, as a table of floats."""

@type_check_only
class CudaCopy:
    def fetch(self) -> NDArray[np.float32 | np.float64]: ...

def copy_on_gpu(array: object) -> CudaCopy | None: ...
def copy_bytes(values: NDArray[np.uint8], threads: int | None) -> NDArray[np.uint8]: ...
def default_threads() -> int: ...
def devices() -> list[str]: ...
def hdbscan(
    array: object, weights: _Reals | None, options: Options
) -> tuple[Clustering, list[tuple[str, float]]]: ...
def hdbscan_of_graph(
    ends: list[NDArray[np.int64]], distances: _Reals, rows: int, options: Options
) -> tuple[Clustering, list[tuple[str, float]]]: ...
def dbcv(
    array: object,
    labels: _Labels,
    metric: str,
    dimensions: float | None,
    raw_distances: bool,
    threads: int | None,
) -> tuple[float, _Reals]: ...
def write_model(contents: Contents, path: str | None) -> bytes: ...
def read_model(source: str | bytes) -> Loaded: ...
def kmeans(
    array: object, weights: NDArray[np.float64] | None, options: KMeansOptions
) -> KMeansFit: ...
def centre_distances(
    array: object, options: KMeansOptions
) -> tuple[NDArray[np.float64], bool, list[str]]: ...

# These take a `spanwood.dask._graph.Graph`, and the lengths, columns and precision of its chunks.
_Shape: TypeAlias = tuple[list[int], int, bool]
_Message: TypeAlias = NDArray[np.uint64]

def hdbscan_in_blocks(graph: object, shape: _Shape, count: int, options: Options) -> Clustering: ...
def kmeans_in_blocks(graph: object, shape: _Shape, options: KMeansOptions) -> KMeansFit: ...
def labels_of_chunk(message: _Message) -> _Labels: ...
def run_step(
    name: str, order: _Message, inputs: list[_Message], chunk: object | None
) -> list[_Message]: ...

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
    axes: str
    device: str
    warnings: list[str]

@type_check_only
class Placed(TypedDict):
    positions: list[list[float]]
    groups: NDArray[np.uint32]
    seams: list[_SeamRow]
    device: str
    warnings: list[str]

@type_check_only
class Scan(TypedDict):
    folder: str
    times: int
    channels: list[tuple[str, str, tuple[int, int, int] | None]]
    depths: int
    pixel_size: tuple[float, float] | None
    depth_step: float | None
    time_step: float | None
    wells: list[tuple[str, list[list[str | tuple[str, int | None, int, int]]]]]

@type_check_only
class Finding(TypedDict):
    pattern: str | None
    exclude: list[str]
    grid: tuple[int, int] | None
    order: str
    pixel_size: float | None

@type_check_only
class FoundTiles(TypedDict):
    scan: Scan
    stage: list[list[list[float]]]
    cells: tuple[int, int] | None
    failed: list[tuple[str, str]]
    warnings: list[str]

@type_check_only
class Blending(TypedDict):
    blend: str
    flat_field: bool | _tiles.Path | list[_tiles.Pixels]
    threads: int | None

def stitch(
    source: _tiles.Source,
    plane: _tiles.Plane,
    layout: tuple[int, int, str, bool, str] | list[NDArray[np.float64]],
    overlap: float | None,
    placing: Placing,
) -> tuple[int, list[Stitched | str]]: ...
def place_tiles(
    tiles: int,
    ends: NDArray[np.uintp],
    offsets: NDArray[np.float64],
    quality: NDArray[np.float64],
    placing: Placing,
) -> Placed: ...
def assemble(
    source: _tiles.Source,
    placed: tuple[int, NDArray[np.float64]],
    planes: list[_tiles.Plane],
    blending: Blending,
    take: Callable[[_tiles.Pixels, int, int], None],
) -> None: ...
def save_mosaics(
    source: _tiles.Source,
    wells: list[tuple[int, NDArray[np.float64]]],
    path: _tiles.Path,
    project: str | None,
    blending: Blending,
) -> None: ...
def find_tiles(folder: _tiles.Path, finding: Finding, threads: int | None) -> FoundTiles: ...
def list_tiles(paths: list[_tiles.Path | None], threads: int | None) -> FoundTiles: ...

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
    image: _superpixels.AnyPixels,
    mask: NDArray[np.bool_] | None,
    options: SuperpixelOptions,
    n_segments: int,
) -> tuple[NDArray[np.int32], list[str]]: ...

class PixelTree:
    def __init__(
        self,
        image: _superpixels.AnyPixels,
        mask: NDArray[np.bool_] | None,
        options: SuperpixelOptions,
    ) -> None: ...
    def describe(self) -> tuple[int, int, str, list[str]]: ...
    def cut(self, n_segments: int) -> NDArray[np.int32]: ...
