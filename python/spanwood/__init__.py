"""Exact neighbour search and clustering by spanning trees, on any GPU or CPU."""

from . import _native, compat, csgraph
from ._dbscan import DBSCAN
from ._describe import Plot
from ._devices import devices
from ._graphs import Components, Forest, label_successors, single_linkage, spanning_forest
from ._hdbscan import HDBSCAN
from ._kmeans import KMeans
from ._map import NeighborMap
from ._mosaics import assemble
from ._neighbors import KNeighborsTransformer, NearestNeighbors
from ._placement import Placement, place_tiles
from ._progress import show_progress
from ._saving import load
from ._stitch import stitch, stitch_plate
from ._stitching import Plate, Stitching
from ._superpixels import SuperpixelTree, superpixels
from ._topics import Topics
from ._validity import dbcv

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "Components",
    "Forest",
    "KMeans",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "NeighborMap",
    "Placement",
    "Plate",
    "Plot",
    "Stitching",
    "SuperpixelTree",
    "Topics",
    "__version__",
    "assemble",
    "compat",
    "csgraph",
    "dbcv",
    "devices",
    "label_successors",
    "load",
    "place_tiles",
    "show_progress",
    "single_linkage",
    "spanning_forest",
    "stitch",
    "stitch_plate",
    "superpixels",
]
__version__ = _native.VERSION

# Pickles name a class by its module, and only this one is sure to stay.
for _class in (
    *(DBSCAN, HDBSCAN, KMeans, KNeighborsTransformer, NearestNeighbors, NeighborMap, Topics),
    *(Components, Forest, Placement, Plate, Plot, Stitching, SuperpixelTree),
):
    _class.__module__ = __name__
