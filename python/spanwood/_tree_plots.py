"""Drawing the trees. Matplotlib is imported only here, and only when it is called for."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import dense

GREY = "#b4b8bf"


def accept(options: Iterable[str], names: str) -> None:
    for unknown in set(options) - set(names.split()):
        raise TypeError(f"plot() got an unexpected keyword argument {unknown!r}")


def _axes(axis: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.gca() if axis is None else axis


def icicle(
    axis: Any, bars: NDArray[np.float64], splits: NDArray[np.float64], colours: list[Any], tag: bool
) -> Any:
    from matplotlib.collections import PolyCollection

    axis, labels = _axes(axis), bars[:, 4].astype(int)
    fills = [GREY if label < 0 else colours[label % len(colours)] for label in labels]
    corners = bars[:, [[0, 2], [1, 2], [1, 3], [0, 3]]]
    axis.add_collection(PolyCollection(list(corners), color=fills, linewidths=0.5))
    axis.hlines(splits[:, 2], splits[:, 0], splits[:, 1], "#6b727e", linewidth=0.75)
    for label, first in zip(*np.unique(labels, return_index=True), strict=True):
        if tag and label >= 0:
            axis.text(bars[first, :2].mean(), bars[first, 2], label, ha="center", va="top")
    axis.set(yscale="log", ylabel="distance", xlabel="rows", xlim=bars[0, :2])
    axis.set_ylim(bars[:, 3].min(), bars[0, 2])
    return axis


def dendrogram(axis: Any, merges: NDArray[np.float64], truncate_mode: str | None, p: int) -> Any:
    from scipy.cluster import hierarchy

    axis, finite = _axes(axis), np.isfinite(merges[:, 2])
    merges[~finite, 2] = 1.1 * merges[finite, 2].max(initial=0)
    hierarchy.dendrogram(merges, p, truncate_mode, ax=axis, color_threshold=0, no_labels=True)
    axis.set_ylabel("distance")
    return axis


def edges(axis: Any, points: Any, tree: NDArray[np.float64], cmap: str, colorbar: bool) -> Any:
    from matplotlib.collections import LineCollection
    from sklearn.decomposition import PCA

    axis = _axes(axis)
    if not len(tree):
        return axis
    rows, ends = np.unique(tree[:, :2].astype(np.intp), return_inverse=True)
    places = points[rows]
    places = places if places.shape[1] > 2 else dense(places)
    if places.shape[1] > 2:
        places = PCA(2, random_state=0).fit_transform(places)
        axis.set(xlabel="principal component 1", ylabel="principal component 2")
    elif places.shape[1] == 1:
        places = np.c_[places, np.zeros(len(rows))]
    lines = LineCollection(list(places[ends.reshape(-1, 2)]), array=tree[:, 2], cmap=cmap)
    axis.add_collection(lines)
    axis.scatter(*places.T, s=min(20, 8000 / len(rows)), c="#2b3038", linewidths=0, zorder=3)
    if colorbar:
        axis.figure.colorbar(lines, ax=axis, label="distance")
    return axis
