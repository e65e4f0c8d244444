"""The engine's inner steps, as jobs of their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arguments as check
from . import _native
from ._arrays import lend, like
from ._warnings import warn


@dataclass(frozen=True, eq=False, kw_only=True)
class Forest:
    """What :func:`spanning_forest` found. The arrays are on a GPU if the input was.

    Attributes
    ----------
    edges : int32 array
        The positions in the input of the forest's edges, ascending.
    labels : int32 array of shape (n_nodes,)
        Each node's tree, numbered from 0 in the order of their first nodes.
    n_components : int
        The number of trees. A node with no edge is one.
    weight : int or float
        The sum of the edges' weights: exact for integers, and rounded once for floats.
    device : str
        The device that found the forest.
    """

    edges: Any
    labels: Any
    n_components: int
    weight: int | float
    device: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Components:
    """What :func:`label_successors` found. The arrays are on a GPU if the input was.

    Attributes
    ----------
    labels : int32 array of shape (n_nodes,)
        Each node's component, numbered from 0 in the order of their first nodes.
    n_components : int
        The number of components, and so of cycles.
    on_cycle : bool array of shape (n_nodes,)
        Whether each node's successors lead back to it.
    device : str
        The device that labelled the graph.
    """

    labels: Any
    n_components: int
    on_cycle: Any
    device: str


def spanning_forest(
    source: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    n_nodes: int | None = None,
    maximum: bool = False,
    device: str = "auto",
) -> Forest:
    """Find the minimum or maximum spanning forest of an undirected graph.

    Ties go to the earlier edge, so the forest is that of a stable Kruskal's on every device.

    Parameters
    ----------
    source, target : arrays of shape (n_edges,)
        The nodes that each edge joins, numbered from 0. Loops and repeats are allowed.
    weight : array of shape (n_edges,), default=None
        Integers or floats, compared exactly in their own type. None means that all are 1.
    n_nodes : int, default=None
        None means one more than the highest node of any edge.
    maximum : bool, default=False
        Whether to find the heaviest forest.
    device : str, default="auto"
        As for :class:`HDBSCAN`.

    Examples
    --------
    >>> from spanwood import spanning_forest
    >>> forest = spanning_forest([0, 1, 2, 3], [1, 2, 0, 4], [2.0, 0.5, 1.0, 7.0])
    >>> forest.edges.tolist(), forest.labels.tolist(), forest.weight
    ([1, 2, 3], [0, 0, 0, 1, 1], 8.5)
    """
    (edges, labels, count, total), ran, messages = _native.spanning_forest(
        lend(check.nodes("source", source)),
        lend(check.nodes("target", target)),
        None if weight is None else lend(check.numbers("weight", weight)),
        None if n_nodes is None else check.count("n_nodes", n_nodes, least=0),
        {"maximum": check.flag("maximum", maximum), "device": check.device("device", device)},
    )
    warn(messages)
    edges, labels = (like(array, source, target, weight) for array in (edges, labels))
    return Forest(edges=edges, labels=labels, n_components=count, weight=total, device=ran)


def label_successors(successor: ArrayLike, *, device: str = "auto") -> Components:
    """Find the components and cycles of a graph in which every node points at one node.

    Each component is one cycle, which may be a loop, and the trees that lead to it.

    Parameters
    ----------
    successor : array of shape (n_nodes,)
        The node that each node points at. A node with nowhere to go points at itself.
    device : str, default="auto"
        As for :class:`HDBSCAN`.

    Examples
    --------
    >>> from spanwood import label_successors
    >>> parts = label_successors([1, 2, 1, 3, 3])
    >>> parts.labels.tolist(), parts.on_cycle.tolist()
    ([0, 0, 0, 1, 1], [False, True, True, True, False])
    """
    (labels, count, on_cycle), ran, messages = _native.label_successors(
        lend(check.nodes("successor", successor)), {"device": check.device("device", device)}
    )
    warn(messages)
    labels, on_cycle = (like(array, successor) for array in (labels, on_cycle))
    return Components(labels=labels, n_components=count, on_cycle=on_cycle, device=ran)


def single_linkage(X: ArrayLike, *, metric: str = "euclidean", device: str = "auto") -> Any:
    """Cluster the rows by exact single linkage, in memory that is linear in them.

    Parameters
    ----------
    X : array, list or data frame of shape (n_samples, n_features)
        Points, not distances. float32 is measured as float32, and anything else as float64.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance between rows.
    device : str, default="auto"
        As for :class:`HDBSCAN`.

    Returns
    -------
    Z : float64 array of shape (n_samples - 1, 4)
        A linkage matrix for SciPy's `dendrogram` and `fcluster`, on a GPU if X was. For a JAX
        array it is a NumPy array unless JAX allows float64, since JAX would round it.

    Examples
    --------
    >>> from spanwood import single_linkage
    >>> single_linkage([[0], [10], [1], [14]]).tolist()
    [[0.0, 2.0, 1.0, 2.0], [1.0, 3.0, 4.0, 2.0], [4.0, 5.0, 9.0, 4.0]]
    """
    _refuse_condensed(X)
    matrix, _, messages = _native.single_linkage(
        lend(check.points(X)),
        {"metric": check.metric(metric), "device": check.device("device", device)},
    )
    warn(messages)
    return like(matrix, X)


def _refuse_condensed(X: Any) -> None:
    """SciPy's `linkage` takes these. If they were reshaped, they would be clustered as points."""
    is_flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    if is_flat and len(X) and np.ndim(next(iter(X))) == 0:
        raise ValueError(
            "X is one list of numbers, like the condensed distances of pdist, but single_linkage"
            " takes points, not distances; pass the points, as a table with a row for each"
        )
