"""A replacement for the spanning tree of :mod:`scipy.sparse.csgraph`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._graphs import spanning_forest

__all__ = ["minimum_spanning_tree"]


def minimum_spanning_tree(csgraph: Any, overwrite: bool = False, *, device: str = "auto") -> Any:
    """Return the minimum spanning forest of an undirected graph, as SciPy does.

    As in SciPy, repeated entries are summed unless the matrix is compressed and of float64, and
    an edge of weight zero joins its nodes but is not in the result.
    :func:`spanwood.spanning_forest` does neither.

    Parameters
    ----------
    csgraph : sparse, dense or masked matrix of shape (n_nodes, n_nodes)
        Entries (i, j) and (j, i) are both edges between i and j. There is no edge where a sparse
        matrix stores nothing, a masked one is masked, or a dense one is 0, infinite or NaN.
    overwrite : bool, default=False
        Has no effect: the input is never modified.
    device : str, default="auto"
        As for :class:`spanwood.HDBSCAN`.

    Returns
    -------
    span_tree : float64 CSR array of shape (n_nodes, n_nodes)
        The entries that are in the forest. It is a CSR matrix if the input was a matrix.

    Examples
    --------
    >>> from spanwood.csgraph import minimum_spanning_tree
    >>> minimum_spanning_tree([[0, 8, 3], [0, 0, 2], [0, 0, 0]]).toarray().tolist()
    [[0.0, 0.0, 3.0], [0.0, 0.0, 2.0], [0.0, 0.0, 0.0]]
    """
    matrix = csgraph if sparse.issparse(csgraph) else np.asanyarray(csgraph)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"csgraph has shape {matrix.shape}, but it must be a square matrix")
    if sparse.issparse(matrix):
        entries = matrix.tocsr(copy=True)
        if entries.dtype != np.float64:
            # SciPy converts such a matrix, which sorts its entries and sums the repeated ones.
            entries.data = _comparable(entries.data)
            entries.sum_duplicates()
        entries = entries.tocoo(copy=False)
        rows, columns, weights = entries.row, entries.col, entries.data
    else:
        values, masked = _comparable(np.asarray(matrix)), np.ma.isMaskedArray(matrix)
        edges = ~np.ma.getmaskarray(matrix) if masked else np.isfinite(values) & (values != 0)
        (rows, columns), weights = edges.nonzero(), values[edges]
    for at in np.flatnonzero(np.isnan(weights))[:1]:
        raise ValueError(f"csgraph[{rows[at]}, {columns[at]}] is NaN; drop it or give it a weight")

    kept = spanning_forest(rows, columns, weights, n_nodes=matrix.shape[0], device=device).edges
    kept = kept[weights[kept] != 0]
    kind = (
        sparse.csr_matrix if isinstance(matrix, sparse.spmatrix | np.matrix) else sparse.csr_array
    )
    places = rows[kept].astype(np.int32), columns[kept].astype(np.int32)
    return kind((weights[kept].astype(np.float64), places), matrix.shape)


def _comparable(weights: NDArray[Any]) -> NDArray[Any]:
    """Return weights as float64, as SciPy does, unless they are integers that it would round."""
    is_wide = weights.dtype.kind in "iu" and weights.size and np.abs(weights / 2**53).max() >= 1
    return weights if is_wide else weights.astype(np.float64, copy=False)
