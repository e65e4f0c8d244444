"""The three trees of an HDBSCAN fit, in the forms that the `hdbscan` package gives them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arguments as check
from . import _native
from . import _tree_plots as plots
from ._fit import Fit


class _Tree:
    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def _columns(self) -> dict[str, NDArray[Any]]:
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """Return the table as a data frame. This needs pandas."""
        import pandas

        return pandas.DataFrame(self._columns())


def _named(table: NDArray[np.float64], names: str, real: str) -> dict[str, NDArray[Any]]:
    """Return a table's columns, all of them integers but the `real` one."""
    pairs = zip(names.split(), table.T, strict=True)
    return {name: column.astype(float if name == real else np.intp) for name, column in pairs}


def _graph(directed: bool, *edges: NDArray[Any]) -> Any:
    import networkx

    graph = networkx.DiGraph() if directed else networkx.Graph()
    graph.add_weighted_edges_from(zip(*(column.tolist() for column in edges), strict=True))
    return graph


class CondensedTree(_Tree):
    """The clusters at every density, and where each row leaves them.

    Its table has the columns ``parent``, ``child``, ``lambda_val`` and ``child_size``. Of n rows,
    the root is cluster n, and a child below n is a row. ``lambda_val`` is 1 over the distance at
    which the child leaves, so it is infinite where `min_samples` rows are identical.
    """

    @property
    def selected_clusters(self) -> NDArray[np.intp]:
        """The cluster of the table that each label stands for."""
        return np.array(self._fit.clustering.condensed_tree()[1], np.intp)

    def _select_clusters(self) -> list[np.intp]:
        """The `hdbscan` package's name for `selected_clusters`."""
        return list(self.selected_clusters)

    def _columns(self) -> dict[str, NDArray[Any]]:
        table, _ = self._fit.clustering.condensed_tree()
        return _named(table, "parent child lambda_val child_size", "lambda_val")

    def to_numpy(self) -> NDArray[np.void]:
        """Return the table as a structured array."""
        columns = self._columns()
        dtype = [(name, column.dtype) for name, column in columns.items()]
        return np.asarray(np.rec.fromarrays(list(columns.values()), dtype))

    def to_networkx(self) -> Any:
        """Return a directed graph, with ``lambda_val`` as ``weight`` and each node's ``size``."""
        parent, child, density, size = self._columns().values()
        graph = _graph(True, parent, child, density)
        graph.add_nodes_from((node, {"size": n}) for node, n in np.c_[child, size].tolist())
        graph.add_node(int(parent[0]), size=int(size[parent == parent[0]].sum()))
        return graph

    def plot(
        self,
        *,
        axis: Any = None,
        select_clusters: bool = True,
        label_clusters: bool = False,
        selection_palette: Any = None,
        **styling: object,
    ) -> Any:
        """Draw each cluster below its parent, as wide as its rows, and return Matplotlib's axes.

        Parameters
        ----------
        axis : Axes, default=None
            Where to draw. None means the current axes.
        select_clusters, label_clusters : bool
            Whether the chosen clusters are coloured, and whether they bear their labels.
        selection_palette : list of colours, default=None
            One for each label, used over again if there are too few.
        **styling
            The `hdbscan` package's other options, which have no effect.
        """
        plots.accept(styling, "leaf_separation cmap colorbar log_size max_rectangles_per_icicle")
        if selection_palette is None:
            selection_palette = _native.colours(len(self._fit.persistence))
        colours = list(selection_palette) if select_clusters else [plots.GREY]
        return plots.icicle(axis, *self._fit.clustering.icicle(), colours, label_clusters)


class SingleLinkageTree(_Tree):
    """Every merge, by mutual reachability. Rows that were left out join last, at infinity.

    Its columns are ``parent``, ``left_child``, ``right_child``, ``distance`` and ``size``.
    """

    def _columns(self) -> dict[str, NDArray[Any]]:
        merges = self.to_numpy()
        parents = np.arange(len(merges)) + len(merges) + 1
        names = "left_child right_child distance size"
        return {"parent": parents, **_named(merges, names, "distance")}

    def to_numpy(self) -> NDArray[np.float64]:
        """Return SciPy's linkage matrix."""
        return self._fit.clustering.linkage()

    def to_networkx(self) -> Any:
        """Return a directed graph, with the distance as ``weight`` and each merge's ``size``."""
        parent, left, right, distance, size = self._columns().values()
        graph = _graph(True, np.tile(parent, 2), np.r_[left, right], np.tile(distance, 2))
        graph.add_nodes_from((node, {"size": n}) for node, n in np.c_[parent, size].tolist())
        return graph

    def get_clusters(self, cut_distance: float, min_cluster_size: int = 5) -> NDArray[np.int32]:
        """Return the labels of :meth:`HDBSCAN.dbscan_clustering`."""
        cut = check.number("cut_distance", cut_distance)
        return self._fit.clustering.dbscan(cut, check.count("min_cluster_size", min_cluster_size))

    def plot(
        self, axis: Any = None, truncate_mode: str | None = "lastp", p: int = 100, **styling: object
    ) -> Any:
        """Draw SciPy's dendrogram, by default of the last 100 merges, and return the axes.

        `styling` takes the `hdbscan` package's other options, which have no effect.
        """
        plots.accept(styling, "vary_line_width cmap colorbar")
        return plots.dendrogram(axis, self.to_numpy(), truncate_mode, p)


class SpanningTree(_Tree):
    """The minimum spanning tree. Its table has the columns ``from``, ``to`` and ``distance``."""

    def _columns(self) -> dict[str, NDArray[Any]]:
        return _named(self._fit.spanning_tree, "from to distance", "distance")

    def to_numpy(self) -> NDArray[np.float64]:
        """Return the table as an array."""
        return self._fit.spanning_tree.copy()

    def to_networkx(self) -> Any:
        """Return a graph of the rows' numbers, with the distance as ``weight``."""
        return _graph(False, *self._columns().values())

    def plot(
        self,
        axis: Any = None,
        *,
        edge_cmap: str = "viridis_r",
        colorbar: bool = True,
        **styling: object,
    ) -> Any:
        """Draw the edges, coloured by distance, and return the axes.

        Above two columns, the rows are placed by their first two principal components. `styling`
        takes the `hdbscan` package's other options, which have no effect.
        """
        names = "node_size node_color node_alpha edge_alpha edge_linewidth vary_line_width"
        plots.accept(styling, names)
        edges = self._fit.spanning_tree
        return plots.edges(axis, self._fit.space.fitted(), edges, edge_cmap, colorbar)
