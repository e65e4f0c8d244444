"""What a fitted HDBSCAN estimator says of its own rows and of new ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted

from . import _arguments as check
from . import _native
from ._arrays import dense, entries, lend
from ._cells import Cells
from ._describe import Describable
from ._fit import Fit
from ._trees import CondensedTree, SingleLinkageTree, SpanningTree


class Results(Describable):
    """The part of :class:`HDBSCAN` that needs a fit."""

    _fit: Fit
    n_jobs: int | None
    device: str

    @property
    def _fitted(self) -> Fit:
        check_is_fitted(self)
        return self._fit

    @property
    def core_distances_(self) -> NDArray[np.float64]:
        """Each row's core distance; NaN or infinity for a row that holds such a value."""
        return self._fitted.core_distances

    @property
    def outlier_scores_(self) -> NDArray[np.float64]:
        """Each row's GLOSH score, from 0 in a cluster's densest part towards 1 far from any."""
        return self._fitted.outlier_scores

    @property
    def cluster_persistence_(self) -> NDArray[np.float64]:
        """How long each cluster lasts, from 0 to 1."""
        return self._fitted.persistence

    @property
    def exemplar_indices_(self) -> list[NDArray[np.intp]]:
        """For each cluster, the numbers of the rows in its densest spots."""
        return self._fitted.exemplars

    @property
    def exemplars_(self) -> list[Any]:
        """For each cluster, the rows of `exemplar_indices_`. Wide sparse rows stay sparse."""
        space = self._fitted.space
        points = space.fitted()
        found = [space.restored(points[rows]) for rows in self.exemplar_indices_]
        return found if points.shape[1] > points.shape[0] else list(map(dense, found))

    @property
    def relative_validity_(self) -> float:
        """An estimate of :func:`dbcv` from the spanning tree. It misleads in many dimensions."""
        return self._fitted.clustering.relative_validity()

    @property
    def spanning_tree_(self) -> NDArray[np.float64]:
        """The minimum spanning tree as rows (a, b, weight), in ascending order of weight."""
        return self._fitted.spanning_tree

    @property
    def minimum_spanning_tree_(self) -> SpanningTree:
        """`spanning_tree_`, to convert or to plot."""
        return SpanningTree(self._fitted)

    @property
    def single_linkage_tree_(self) -> SingleLinkageTree:
        """Every merge, by mutual reachability."""
        return SingleLinkageTree(self._fitted)

    @property
    def condensed_tree_(self) -> CondensedTree:
        """The hierarchy that the clusters were chosen from."""
        return CondensedTree(self._fitted)

    def dbscan_clustering(
        self, cut_distance: float, min_cluster_size: int = 5
    ) -> NDArray[np.int32]:
        """Return the labels of DBSCAN without border points, from the fitted tree.

        Parameters
        ----------
        cut_distance : float
            DBSCAN's radius: rows are joined where their reachability is less than this.
        min_cluster_size : int, default=5
            Smaller groups are noise.

        Returns
        -------
        labels : int32 array of shape (n_samples,)
            Numbered as `labels_` is.
        """
        return self.single_linkage_tree_.get_clusters(cut_distance, min_cluster_size)

    @overload
    def predict(
        self, X: ArrayLike, *, return_strengths: Literal[False] = False
    ) -> NDArray[np.int32]: ...

    @overload
    def predict(
        self, X: ArrayLike, *, return_strengths: Literal[True]
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]: ...

    def predict(self, X: ArrayLike, *, return_strengths: bool = False) -> Any:
        """Return the cluster that each new row would join, with the clusters left as they are.

        Parameters
        ----------
        X : array, list or data frame of shape (n_queries, n_features)
            With precomputed distances, those from each new row to the fitted ones: to all, or in
            a sparse matrix to its neighbours.
        return_strengths : bool, default=False
            Whether to return the strengths too.

        Returns
        -------
        labels : int32 array of shape (n_queries,)
            As in `labels_`. A row that was fitted gets its own label.
        strengths : float64 array of shape (n_queries,)
            As in `probabilities_`.
        """
        found = self._found(X)
        return (found["labels"], found["strengths"]) if return_strengths else found["labels"]

    def predict_outlier_scores(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the scores of new rows, as in `outlier_scores_`."""
        return self._found(X)["outlier_scores"]

    def assign_noise(
        self, X: ArrayLike | None = None
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Give each row that is noise the label of the nearest fitted row that is in a cluster.

        Parameters
        ----------
        X : array, list or data frame, default=None
            New rows, as for :meth:`predict`. None means the fitted ones.

        Returns
        -------
        labels : int32 array
            Only a row that is not finite keeps a negative one, unless there are no clusters.
        distances : float64 array
            How far that nearest row is, or 0 for a row that was not noise.
        """
        return self._predictor().assign_noise(self._lend(self._rows(X)))

    def membership(self, X: ArrayLike | None = None) -> NDArray[np.float32]:
        """Return how much each row belongs to each cluster, of shape (n_rows, n_clusters).

        A row sums to at most 1, and its largest entry is that of its label, if it has one.
        `X` holds new rows, as for :meth:`predict`, and None means the fitted ones.
        """
        return self._predictor().membership(self._lend(self._rows(X)))

    def membership_batches(
        self, X: ArrayLike | None = None, *, batch_size: int = 10_000
    ) -> Iterator[NDArray[np.float32]]:
        """Yield :meth:`membership` for that many rows at a time, so that it is never held whole."""
        predictor, size = self._predictor(), check.count("batch_size", batch_size)
        rows = self._rows(X)
        starts = range(0, rows.shape[0], size)
        return (predictor.membership(self._lend(rows[at : at + size])) for at in starts)

    def top_membership(
        self, X: ArrayLike | None = None, *, k: int = 3
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Return the labels and the values of each row's `k` largest entries of :meth:`membership`.

        Both have the shape (n_rows, min(k, n_clusters)), with the largest first.
        """
        predictor, k = self._predictor(), check.count("k", k)
        labels, values = predictor.top_membership(self._lend(self._rows(X)), k)
        return labels, values

    def _n_clusters(self) -> int:
        return len(self.cluster_persistence_)

    def _typical(self, rows: _native.Labelled) -> list[list[int]]:
        exemplars = [found.tolist() for found in self.exemplar_indices_]
        core_distances = self._fit.clustering.core_distances()
        return _native.least_remote(rows["labels"], rows["clusters"], exemplars, core_distances)

    def _scores(self) -> list[tuple[str, Cells]]:
        return [("persistence", self.cluster_persistence_)]

    def _predictor(self) -> _native.Predictor:
        device = check.device("device", self.device)
        return self._fitted.predictor(check.threads(self.n_jobs), device)

    def _found(self, X: ArrayLike) -> _native.Found:
        predictor = self._predictor()
        return predictor.predict(self._lend(self._new_rows(X)))

    def _rows(self, X: ArrayLike | None) -> Any:
        if X is not None:
            return self._new_rows(X)
        if self._fit.space.points is None:
            raise ValueError("precomputed distances are not kept, so pass them again as X")
        return self._fit.space.fitted()

    def _new_rows(self, X: ArrayLike) -> Any:
        space, rows = self._fit.space, check.points(X, self, least=1, reset=False, sparse=True)
        if space.points is None and issparse(rows):
            return self._fit.clustering.sparse_distances(*entries(rows), rows.shape[0])
        return space.prepared(rows)

    def _lend(self, rows: Any) -> object:
        if isinstance(rows, _native.SparseDistances):
            return rows
        return lend(self._fit.space.to_predict(rows))
