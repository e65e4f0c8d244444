"""The DBSCAN estimator, on Dask."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _arguments as check
from .. import _dbscan, _native
from .._options import parameters_of
from .._space import Metric
from ._blocks import InChunks, check_metric, fit_in_blocks
from ._chunks import Chunks, refuse_weights


class DBSCAN(_dbscan.DBSCAN):
    """DBSCAN of a Dask array or data frame, on a cluster or on Dask's local scheduler.

    The labels and the core rows are those of :class:`spanwood.DBSCAN`, whatever the chunks, the
    blocks and the workers. So are the other parameters, attributes and methods.

    Parameters
    ----------
    n_blocks, metric, n_jobs, device
        As for :class:`spanwood.dask.HDBSCAN`.
    boxsize : None
        A periodic box is not supported.

    Attributes
    ----------
    labels_ : int32 Dask array of shape (n_samples,)
        In the chunks of the input.

    Notes
    -----
    `components_`, prediction, saving and pickling bring all the fitted rows to the client.

    Examples
    --------
    >>> import dask.array as da
    >>> from spanwood.dask import DBSCAN
    >>> X = da.from_array([[0], [1], [2], [9], [10], [11], [50]], chunks=4)
    >>> DBSCAN(1, min_samples=3).fit_predict(X).compute().tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    labels_: Any = InChunks()
    _lengths: tuple[int, ...] | None = None

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        boxsize: None = None,
        device: str = "auto",
        n_blocks: int | None = None,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and each is only stored.
        self.__dict__.update({name: v for name, v in locals().items() if name != "self"})

    def fit(self, X: Any, y: object = None, sample_weight: None = None) -> DBSCAN:  # type: ignore[override]
        """Find the clusters, and wait for them. The arguments are as for :meth:`HDBSCAN.fit`."""
        refuse_weights(sample_weight)
        if self.boxsize is not None:
            raise ValueError("boxsize is not supported on Dask; use spanwood.DBSCAN")
        parameters = parameters_of(self)
        space = _dbscan.space_of(np.zeros((1, 1)), parameters)
        check_metric(space, self.metric)
        with check.restored_on_error(self):
            chunks, options = Chunks.of(X, self, least=1), self._options(space)
            found = fit_in_blocks(_native.dbscan_in_blocks, chunks, space, self.n_blocks, options)
            self._adopt(_dbscan.Fit(found, space, parameters))
            self._lengths = chunks.lengths
        return self
