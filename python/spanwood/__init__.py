"""Exact HDBSCAN on any GPU or CPU."""

from . import _native
from ._hdbscan import HDBSCAN
from ._native import devices

__all__ = ["HDBSCAN", "__version__", "devices"]
__version__ = _native.VERSION

# Pickles name a class by its module, and only this one is sure to stay.
HDBSCAN.__module__ = __name__
