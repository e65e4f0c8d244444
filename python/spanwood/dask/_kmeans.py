"""The k-means estimator, on Dask."""

from __future__ import annotations

from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .. import _arguments as check
from .. import _kmeans, _native
from .._arrays import doubles
from ._chunks import Chunks, refuse_weights
from ._graph import Graph, labels


class KMeans(_kmeans.KMeans):
    """Exact k-means of a Dask array or data frame, on a cluster or on Dask's local scheduler.

    It takes the parameters of :class:`spanwood.KMeans`. From given or random centres it has that
    class's result, bit for bit, whatever the chunks and the workers. Weights are not supported.

    Parameters
    ----------
    init : {"k-means++", "random"}, array or callable, default="k-means++"
        "k-means++" means k-means‖, which draws candidates in a few passes over the rows and has
        greedy k-means++ pick among those. One seed gives one result, whatever the chunks.
    n_jobs : int, default=None
        The CPU threads of each task. None and -1 mean one, since Dask runs a task on each core.
    device : str, default="auto"
        Where each task runs, as its worker names its devices.

    Attributes
    ----------
    labels_ : int32 Dask array of shape (n_samples,)
        In the chunks of the input, and held by the workers.

    Examples
    --------
    >>> import dask.array as da
    >>> from spanwood.dask import KMeans
    >>> model = KMeans(2, init=[[0], [9]]).fit(da.from_array([[0], [2], [10], [14]], chunks=3))
    >>> model.cluster_centers_.tolist(), model.labels_.compute().tolist()
    ([[1.0], [12.0]], [0, 0, 1, 1])
    """

    def _rows_to_fit(self, X: Any, sample_weight: Any) -> tuple[Any, Any]:
        refuse_weights(sample_weight)
        chunks = Chunks.of(X, self, least=1)
        return chunks, chunks.given

    def _solve(
        self, rows: Any, weights: Any, centres: Any, options: dict[str, Any]
    ) -> _native.KMeansFit:
        graph = Graph(rows)
        fit = _native.kmeans_in_blocks(graph, graph.shape, centres, options)
        parts = [dask.delayed(labels)(node.delayed()) for node in fit["labels"]]
        return {**fit, "labels": rows.assemble(parts, np.int32)}

    def predict(self, X: Any) -> da.Array:
        """Return each row's nearest centre, the first on ties, lazily and in the chunks of X."""
        model, chunks = self._for_chunks(X)
        return chunks.apply(model.predict, np.int32)

    def transform(self, X: Any) -> da.Array:
        """Return each row's distance to each centre, lazily and in the chunks of X."""
        model, chunks = self._for_chunks(X)
        return chunks.apply(model.transform, chunks.dtype, len(self.cluster_centers_))

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Return the negative of the rows' inertia about the fitted centres."""
        refuse_weights(sample_weight)
        model, chunks = self._for_chunks(X)
        options = model._options(len(self.cluster_centers_))
        return -self._solve(chunks, None, doubles(self.cluster_centers_), options)["inertia"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def _for_chunks(self, X: Any) -> tuple[_kmeans.KMeans, Chunks]:
        """Return the model for one machine, which holds only the centres, and the chunks of X."""
        check_is_fitted(self)
        jobs = check.threads(self.n_jobs) or 1
        model = _kmeans.KMeans(metric=self.metric, n_jobs=jobs, device=self.device)
        model.cluster_centers_ = self.cluster_centers_
        return model, Chunks.of(X, self, least=1, reset=False)
