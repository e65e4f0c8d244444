"""Other packages' interfaces, on Spanwood's engine."""

import sys

from . import hdbscan
from ._topics import Topics

__all__ = ["Topics", "hdbscan", "install"]

# Pickles name a class by its module, and only this one is sure to stay.
Topics.__module__ = __name__


def install() -> None:
    """Make ``import hdbscan`` give :mod:`spanwood.compat.hdbscan`, in this process.

    Libraries such as BERTopic compute probabilities only for that package's class. Call this
    before importing them. The package itself need not be installed.

    Raises
    ------
    RuntimeError
        If the real package has been imported, since whatever imported it would keep it.
    """
    if sys.modules.setdefault("hdbscan", hdbscan) is not hdbscan:
        raise RuntimeError(
            "the hdbscan package is already imported; call spanwood.compat.install() before"
            " importing it, or a library that uses it"
        )
    for name in ("flat", "hdbscan_", "prediction", "validity"):
        sys.modules[f"hdbscan.{name}"] = getattr(hdbscan, name)
