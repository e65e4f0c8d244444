"""Exact HDBSCAN on any GPU or CPU."""

from . import _native
from ._hdbscan import HDBSCAN
from ._native import devices

__all__ = ["HDBSCAN", "__version__", "devices"]
__version__ = _native.VERSION
