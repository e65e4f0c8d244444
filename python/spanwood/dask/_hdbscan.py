"""The HDBSCAN estimator, on Dask."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _arguments as check
from .. import _hdbscan, _native, _options
from .._fit import Fit
from .._space import Metric, Space
from .._warnings import warn
from ._blocks import InChunks, check_metric, fit_in_blocks
from ._chunks import Chunks, refuse_weights


class HDBSCAN(_hdbscan.HDBSCAN):
    """Exact HDBSCAN of a Dask array or data frame, on a cluster or on Dask's local scheduler.

    The labels and the probabilities are those of :class:`spanwood.HDBSCAN`, bit for bit, whatever
    the chunks, the blocks and the workers. So are the other parameters, attributes and methods.

    Parameters
    ----------
    n_blocks : int, default=None
        The rows are split into this many blocks of neighbours, and no task holds more than two.
        None means one for each of the scheduler's threads: fewer if the table is small, and more
        if a task would take over 512 MiB or a quarter of its thread's share of a worker's memory.
    metric : str, default="euclidean"
        "euclidean", "manhattan", "chebyshev", "cosine" or "haversine".
    n_jobs : int, default=None
        The CPU threads of each task, and of the client. None and -1 mean one for a task, since Dask
        runs a task on each core, and all cores for the client.
    device : str, default="auto"
        Where each task runs, as its worker names its devices.

    Attributes
    ----------
    labels_, probabilities_, core_distances_ : Dask arrays of shape (n_samples,)
        In the chunks of the input.

    Notes
    -----
    A fit brings the client only the tree and a sample of the rows. Prediction, membership, centres,
    `exemplars_`, saving and pickling need all the fitted rows there, and fetch them on first use.
    If any has changed since the fit, that is an error.

    Examples
    --------
    >>> import dask.array as da
    >>> from spanwood.dask import HDBSCAN
    >>> X = da.from_array([[0, 0], [0, 1], [1, 0], [9, 9], [9, 8], [8, 9], [40, 0]], chunks=4)
    >>> HDBSCAN(min_cluster_size=3).fit_predict(X).compute().tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    labels_: Any = InChunks()
    probabilities_: Any = InChunks()
    core_distances_: Any = InChunks()
    _lengths: tuple[int, ...] | None = None
    _OF_THE_INPUT = (*_hdbscan.HDBSCAN._OF_THE_INPUT, "_lengths")

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool | str = False,
        *,
        cluster_selection_epsilon_max: float = np.inf,
        cluster_selection_persistence: float = 0.0,
        device: str = "auto",
        n_blocks: int | None = None,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and each is only stored.
        self.__dict__.update({name: v for name, v in locals().items() if name != "self"})

    def _adopt(self, fit: Fit, rows: _native._Rows | None = None) -> None:
        core_distances = fit.core_distances
        super()._adopt(fit, rows)
        self.core_distances_ = core_distances

    def fit(self, X: Any, y: object = None, sample_weight: None = None) -> HDBSCAN:  # type: ignore[override]
        """Find the clusters, and wait for them.

        Parameters
        ----------
        X : Dask array or data frame of shape (n_samples, n_features)
            Anything else that :class:`spanwood.HDBSCAN` takes on the host is cut into chunks.
        y : None
            Ignored.
        sample_weight : None
            Weights are not supported.

        Returns
        -------
        self : HDBSCAN
        """
        refuse_weights(sample_weight)
        parameters = _options.parameters_of(self)
        space = Space.of(np.zeros((1, 1)), self.metric, self.metric_params)
        check_metric(space, self.metric)
        with check.restored_on_error(self):
            chunks = Chunks.of(X, self, least=2)
            options = _options.options(parameters, space)
            _options.check_algorithm(parameters, sparse=False)
            found = fit_in_blocks(_native.hdbscan_in_blocks, chunks, space, self.n_blocks, options)
            self._adopt(Fit(found, space, parameters))
            self._lengths = chunks.lengths
            warn(found.warnings())
        return self
