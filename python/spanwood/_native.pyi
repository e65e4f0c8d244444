from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

from . import _superpixels, _tiles

VERSION: str
MAX_DENSE_COLUMNS: int

# A job's settings, under the names that the Rust library gives them. It refuses any other.
_Options: TypeAlias = Mapping[str, object]
_Reals: TypeAlias = NDArray[np.float64]
_Centres: TypeAlias = NDArray[np.floating[Any]]
_Labels: TypeAlias = NDArray[np.int32]

# HDBSCAN's labels and probabilities.
_Rows: TypeAlias = tuple[_Labels, _Reals]
# Its result, those if they need no copy, and the seconds that each stage took.
_Fitted: TypeAlias = tuple[Clustering, _Rows | None, list[tuple[str, float]]]

class Clustering:
    def rows(self) -> _Rows: ...
    def core_distances(self) -> _Reals: ...
    def device(self) -> str: ...
    def warnings(self) -> list[str]: ...
    def settings(self) -> str: ...
    def recut(self, options: _Options, clusters: int | None) -> Clustering: ...
    def weights(self) -> NDArray[np.uint32] | None: ...
    def dbscan(self, cut: float, size: int) -> _Labels: ...
    def outlier_scores(self) -> _Reals: ...
    def persistence(self) -> _Reals: ...
    def exemplars(self) -> list[NDArray[np.intp]]: ...
    def relative_validity(self) -> float: ...
    def centroids(self, fitted: object) -> _Reals: ...
    def medoids(self, fitted: object) -> list[int]: ...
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

# Its tables are lent arrays, or a sparse matrix's places, entries and number of rows.
class DbscanClustering:
    def labels(self, threads: int | None) -> _Labels: ...
    def core_rows(self) -> NDArray[np.intp]: ...
    def n_clusters(self) -> int: ...
    def device(self) -> str: ...
    def settings(self) -> str: ...
    def predict(
        self, fitted: object | None, new: object, threads: int | None, device: str
    ) -> _Labels: ...

@type_check_only
class Summary(TypedDict):
    is_exact: bool
    device: str
    warnings: list[str]
    settings: str

class TopicClustering:
    def rows(self) -> tuple[_Labels, _Reals, _Reals]: ...
    def layers(self) -> list[_Labels]: ...
    def typical_rows(self, count: int) -> list[list[int]]: ...
    def membership(self) -> NDArray[np.float32]: ...
    def summary(self) -> Summary: ...
    def recut(self, options: _Options) -> TopicClustering: ...
    def predictor(self, fitted: object, threads: int | None, device: str) -> TopicPredictor: ...

class TopicPredictor:
    def predict(self, array: object) -> tuple[_Labels, _Reals, _Reals]: ...
    def membership(self, array: object) -> NDArray[np.float32]: ...

class FittedMap:
    def coordinates(self) -> NDArray[np.float32]: ...
    def summary(self) -> Summary: ...
    def predictor(self, fitted: object, threads: int | None, device: str) -> MapPredictor: ...

class MapPredictor:
    def predict(self, array: object) -> NDArray[np.float32]: ...

def neighbor_map(array: object, options: _Options) -> tuple[FittedMap, list[tuple[str, float]]]: ...
def map_of_topics(topics: TopicClustering, options: _Options) -> FittedMap: ...

class Columns:
    def change_rows(self) -> bool: ...
    def is_scaled(self) -> bool: ...
    def categorical(self) -> int: ...
    def codes(self, columns: list[_Cells]) -> list[tuple[int, NDArray[np.int64]]]: ...
    def prepare(self, array: object) -> NDArray[np.floating[Any]]: ...
    def restore(self, array: object) -> _Reals: ...

# Numbers, or texts in UTF-8.
_Cells: TypeAlias = NDArray[np.int64] | _Reals | list[bytes]

@type_check_only
class Labelled(TypedDict):
    labels: _Labels
    clusters: int
    numbers: NDArray[np.floating[Any]]
    names: list[str | None]
    turn: float | None
    kept: list[tuple[str, _Cells]]
    threads: int | None

class Plot:
    def png(self) -> bytes: ...
    def save(self, path: str) -> None: ...

# What maps some rows, and whether the fit searched for neighbours; or what maps them all.
MapFunction: TypeAlias = (
    tuple[Callable[[list[int]], NDArray[np.float32]], bool] | Callable[[], NDArray[np.float32]]
)

def plot(rows: Labelled, layers: list[_Labels], map_function: MapFunction | None) -> Plot: ...
def colours(count: int) -> list[str]: ...
def describe(
    rows: Labelled,
    typical: list[list[int]],
    scores: list[tuple[str, _Cells]],
    saved: Columns | None,
) -> list[tuple[str, Any]]: ...
def least_remote(
    labels: _Labels, clusters: int, candidates: list[list[int]] | None, remoteness: _Reals
) -> list[list[int]]: ...

@type_check_only
class Contents(TypedDict, total=False):
    fit: (
        Clustering
        | DbscanClustering
        | TopicClustering
        | FittedMap
        | tuple[str, object | None, float, int, str]
    )
    points: object | None
    columns: Columns | None
    names: list[str] | None
    parameters: str | None

@type_check_only
class Loaded(TypedDict):
    clustering: Clustering | None
    dbscan: DbscanClustering | None
    topics: TopicClustering | None
    map: FittedMap | None
    record: tuple[str, _Labels, float, int, str] | None
    points: Any
    width: int
    columns: Columns
    names: list[str] | None
    parameters: str | None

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

def copy_on_gpu(array: object) -> NDArray[Any] | Callable[[], NDArray[Any]]: ...
def copy_bytes(values: NDArray[np.uint8], threads: int | None) -> NDArray[np.uint8]: ...
def is_longitude_first(first: str, second: str) -> bool: ...
def default_threads() -> int: ...
def devices() -> list[str]: ...
def hdbscan(array: object, weights: _Reals | None, options: _Options) -> _Fitted: ...
def hdbscan_of_graph(
    ends: list[NDArray[np.int64]], distances: _Reals, rows: int, options: _Options
) -> _Fitted: ...
def dbscan(
    table: object, weights: _Reals | None, boxsize: list[float], options: _Options
) -> tuple[DbscanClustering, list[tuple[str, float]]]: ...
def topics(array: object, options: _Options) -> tuple[TopicClustering, list[tuple[str, float]]]: ...
def dbcv(array: object, labels: _Labels, options: _Options) -> tuple[float, _Reals]: ...
def write_model(contents: Contents, path: str | None) -> bytes: ...
def read_model(source: str | bytes) -> Loaded: ...
def kmeans(
    array: object, weights: _Reals | None, centres: _Centres | None, options: _Options
) -> KMeansFit: ...
def nearest_centres(array: object, centres: _Centres, options: _Options) -> _Labels: ...
def centre_distances(
    array: object, centres: _Reals, options: _Options
) -> tuple[_Reals, bool, list[str]]: ...

# These take a `spanwood.dask._graph.Graph`, and the lengths, columns and precision of its chunks.
_Shape: TypeAlias = tuple[list[int], int, bool]
_Message: TypeAlias = NDArray[np.uint64]

def hdbscan_in_blocks(
    graph: object, shape: _Shape, count: int, options: _Options
) -> Clustering: ...
def dbscan_in_blocks(
    graph: object, shape: _Shape, count: int, options: _Options
) -> DbscanClustering: ...
def kmeans_in_blocks(
    graph: object, shape: _Shape, centres: _Centres | None, options: _Options
) -> KMeansFit: ...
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
    options: _Options,
) -> tuple[tuple[Any, Any, int, int | float], str, list[str]]: ...
def label_successors(
    successor: object, options: _Options
) -> tuple[tuple[Any, int, Any], str, list[str]]: ...
def single_linkage(array: object, options: _Options) -> tuple[Any, str, list[str]]: ...

_SeamRow: TypeAlias = tuple[int, int, float, float, float, float, str]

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
    placing: _Options,
) -> tuple[int, list[Stitched | str]]: ...
def place_tiles(
    tiles: int,
    ends: NDArray[np.uintp],
    offsets: NDArray[np.float64],
    quality: NDArray[np.float64],
    placing: _Options,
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
def superpixels(
    image: _superpixels.AnyPixels,
    mask: NDArray[np.bool_] | None,
    options: _Options,
    n_segments: int,
) -> tuple[NDArray[np.int32], list[str]]: ...

class PixelTree:
    def __init__(
        self,
        image: _superpixels.AnyPixels,
        mask: NDArray[np.bool_] | None,
        options: _Options,
    ) -> None: ...
    def describe(self) -> tuple[int, int, str, list[str]]: ...
    def cut(self, n_segments: int) -> NDArray[np.int32]: ...

@type_check_only
class Neighbors(TypedDict):
    starts: Any
    indices: Any
    distances: Any
    device: str
    warnings: list[str]
    stage_seconds: list[tuple[str, float]]

class NeighborIndex:
    def __new__(cls, array: object, options: _Options) -> NeighborIndex: ...
    def points(self) -> NDArray[Any]: ...
    def warnings(self) -> list[str]: ...
    def k_nearest(self, queries: object | None, k: int, in_place: bool) -> Neighbors: ...
    def within_radius(self, queries: object | None, radius: float) -> Neighbors: ...
