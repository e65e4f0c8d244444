"""HDBSCAN, DBSCAN and k-means on Dask arrays and data frames, with the results of one machine."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError("spanwood.dask needs Dask: pip install 'spanwood[dask]'") from error

from ._dbscan import DBSCAN
from ._hdbscan import HDBSCAN
from ._kmeans import KMeans

__all__ = ["DBSCAN", "HDBSCAN", "KMeans"]

# Pickles name a class by its module, and only this one is sure to stay.
for _class in (DBSCAN, HDBSCAN, KMeans):
    _class.__module__ = __name__
