"""A map of neighbours, as a scikit-learn transformer."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from . import _arguments as check
from . import _native
from ._neighbor_graph import Fit, GraphEstimator


class NeighborMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GraphEstimator):  # type: ignore[misc]  # scikit-learn is untyped
    """Place rows in a few dimensions so that neighbours stay neighbours, as UMAP and t-SNE do.

    It needs no seed. The result is the same on any number of threads, on the CPU and CUDA, and with
    the rows in any order.

    Parameters
    ----------
    n_components : int, default=2
        The coordinates that each row gets, up to 16.
    n_neighbors, metric, exact
        The graph that is laid out. As for :class:`Topics`.
    device, n_jobs
        As for :class:`HDBSCAN`.

    Attributes
    ----------
    embedding_ : float32 array of shape (n_samples, n_components)
        Each row's place. Copies of a row share one, and a row with a NaN or an infinity has NaN.
    exact_ : bool
        Whether the graph was of the true neighbours.
    device_ : str
        The device that laid it out.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of shape (n_features,)
        The column names, if the input had them and all were strings.

    Examples
    --------
    >>> from spanwood import NeighborMap
    >>> X = [[1, 0], [9, 0.1], [5, 0.2], [0, 1], [0.1, 7], [0.1, 3]]
    >>> NeighborMap(n_neighbors=2).fit_transform(X).shape
    (6, 2)
    """

    _RESTORED = ("_fit", "embedding_")

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_neighbors: int = 20,
        metric: str = "cosine",
        exact: bool | Literal["auto"] = "auto",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.exact = exact
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> NeighborMap:
        """Map the rows. Other Python threads run meanwhile, and Ctrl-C stops it.

        `X` and `y` are as for :meth:`Topics.fit`.
        """
        options = {"n_components": check.count("n_components", self.n_components)}
        self._run(X, _native.neighbor_map, options)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> NDArray[np.float32]:
        """Map the rows, and return a copy of `embedding_`."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        """Return the place of each new row, among its nearest fitted rows.

        The map stays as it is, a row's place does not depend on the rows beside it, and a row that
        was fitted gets its own.
        """
        predictor: _native.MapPredictor = self._predictor()
        return predictor.predict(self._new_rows(X))

    def _adopt(self, fit: Fit[_native.FittedMap]) -> None:
        self.embedding_ = fit.result.coordinates()
        self._n_features_out = self.embedding_.shape[1]
        super()._adopt(fit)

    @staticmethod
    def _result_of(loaded: _native.Loaded) -> _native.FittedMap | None:
        return loaded["map"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
