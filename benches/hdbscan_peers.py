"""The exact HDBSCAN implementations that Spanwood is timed and checked against.

Each is imported only in the process that times it, and returns its tree's weights.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workloads import Points

Weights = NDArray[np.float64]

SETTINGS: dict[str, Any] = {"min_cluster_size": 50, "min_samples": 10}


@dataclass(frozen=True)
class Peer:
    module: str
    timed: str
    weights: Callable[[Points], Weights]
    is_feasible: Callable[[int, int], bool]


def _quitefastmst(points: Points) -> Weights:
    import quitefastmst

    # M does not count the point itself.
    return np.asarray(quitefastmst.mst_euclid(points, M=SETTINGS["min_samples"] - 1)[0])


def _scikit_learn(points: Points) -> Weights:
    from sklearn.cluster import HDBSCAN

    model = HDBSCAN(**SETTINGS, algorithm="brute", copy=False).fit(points)
    return np.asarray(model._single_linkage_tree_["value"])


def _cuhc(points: Points) -> Weights:
    import cuhc

    return np.asarray(cuhc.HDBSCAN(**SETTINGS).fit(points)._single_linkage_tree_[:, 2])


PEERS = {
    # Above 20 columns it compares all pairs, about 10⁹ coordinates a second on each core.
    "quitefastmst": Peer(
        "quitefastmst",
        "tree only",
        _quitefastmst,
        lambda rows, columns: columns <= 20 or rows**2 * columns <= 2e11,
    ),
    # It holds the whole distance matrix in f64.
    "scikit-learn": Peer("sklearn", "brute", _scikit_learn, lambda rows, _: rows <= 30_000),
    "cuhc": Peer("cuhc", "GPU", _cuhc, lambda *_: True),
}
