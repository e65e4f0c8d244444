"""The k-means estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import paired_distances, pairwise_distances
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from . import _arguments as check
from . import _native, _progress
from ._arrays import dense, doubles, lend, on_gpu, shareable
from ._describe import Describable
from ._saved_centres import SavedCentres
from ._space import Space
from ._warnings import warn

_BATCH = 10_000


class KMeans(
    Describable,
    SavedCentres,
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]  # scikit-learn is untyped
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Exact k-means, with one result for each seed.

    A replacement for :class:`sklearn.cluster.KMeans`. Every row goes to its truly nearest centre,
    the first on ties, and the result is the same on any number of threads and on CUDA.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres; at most the number of rows.
    init : {"k-means++", "random"}, array or callable, default="k-means++"
        Greedy k-means++, rows drawn by weight, an array of shape (n_clusters, n_features), or a
        function of ``(X, n_clusters, random_state=...)`` that returns one.
    n_init : int or "auto", default="auto"
        The number of starts, of which the one with the least inertia is kept. "auto" is 10 for
        "random" or a function, and otherwise 1. An array is started from once.
    max_iter : int, default=300
        The most iterations of one start.
    tol : float, default=1e-4
        A start ends once the centres' squared moves sum to at most this times the mean of the
        columns' variances.
    verbose : int, default=0
        If not 0, a long fit shows a bar as :class:`show_progress` does, and its result is printed.
    random_state : int or RandomState, default=None
        The source of the seed. It does not give scikit-learn's starting centres.
    copy_x : bool, default=True
        Has no effect: the input is never modified.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: bounds always skip the rows that are settled.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" gives spherical k-means, whose centres have unit length.
    n_jobs : int, default=None
        The number of CPU threads. As for :class:`HDBSCAN`.
    device : str, default="auto"
        "cpu", "gpu", "cuda[:N]" or "wgpu[:N]", or "auto" as for :class:`HDBSCAN`. Data that is
        larger than a CUDA GPU's memory passes through it in pieces.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
        float32 if the input was, and otherwise float64.
    labels_ : int32 array of shape (n_samples,)
        Each row's nearest centre. With "cosine", a sparse row of zeros has -1.
    inertia_ : float
        The weighted sum of the rows' squared distances to their centres, or with "cosine" of
        their distances.
    n_iter_ : int
        The iterations of the start that was kept.
    device_ : str
        The device that ran the fit.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of shape (n_features,)
        The column names, if the input had them and all were strings.

    Examples
    --------
    >>> from spanwood import KMeans
    >>> model = KMeans(2, init=[[0], [9]]).fit([[0], [2], [10], [14]])
    >>> model.cluster_centers_.tolist(), model.predict([[3], [7]]).tolist()
    ([[1.0], [12.0]], [0, 1])
    """

    _SEARCHES = False

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        n_jobs: int | None = None,
        device: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> KMeans:
        """Find the centres. Other Python threads run meanwhile, and Ctrl-C stops it.

        Parameters
        ----------
        X : array, list, data frame or sparse matrix of shape (n_samples, n_features)
            float32 is clustered as float32, and anything else as float64. It may be a
            PyTorch, CuPy or JAX array on a CUDA GPU.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), default=None
            Each row's weight, which is not negative. None means that all are 1.

        Returns
        -------
        self : KMeans
        """
        with check.restored_on_error(self), _progress.verbose(bool(self.verbose)):
            fit = self._best_start(X, sample_weight)
            centres = fit["centres"].reshape(-1, self.n_features_in_)
            self.cluster_centers_ = centres.astype(np.float32 if fit["single"] else np.float64)
            self.labels_ = fit["labels"]
            self.inertia_ = fit["inertia"]
            self.n_iter_ = fit["n_iter"]
            self.device_ = fit["device"]
            self._n_features_out = len(centres)
            warn(fit["warnings"], ConvergenceWarning)
        if self.verbose:
            print(f"k-means ended after {self.n_iter_} iterations, with inertia {self.inertia_}")
        return self

    def _best_start(self, X: ArrayLike, sample_weight: ArrayLike | None) -> _native.KMeansFit:
        check.choice("algorithm", self.algorithm, ["lloyd", "elkan"])
        draws = isinstance(self.init, str) or callable(self.init)
        # Seeding a generator takes longer than a small fit's iteration.
        random = check_random_state(self.random_state if draws else None)
        options = self._options(check.count("n_clusters", self.n_clusters))
        options["max_iter"] = check.count("max_iter", self.max_iter)
        options["n_init"] = None if self.n_init == "auto" else check.count("n_init", self.n_init)
        options["tol"] = check.number("tol", self.tol)
        points, shown = self._rows_to_fit(X, sample_weight)
        weights = check.weights(sample_weight, points)

        if isinstance(self.init, str):
            options["init"] = check.choice("init", self.init, ["k-means++", "random"])
            options["seed"] = int(random.randint(2**63, dtype=np.int64))
            return self._solve(points, weights, None, options)

        def start() -> _native.KMeansFit:
            given = self.init
            if callable(given):
                given = given(shown, self.n_clusters, random_state=random)
            centres = _centres(given, (options["n_clusters"], points.shape[1]))
            return self._solve(points, weights, centres, options)

        starts = (options["n_init"] or 10) if callable(self.init) else 1
        return min((start() for _ in range(starts)), key=lambda fit: fit["inertia"])

    def _rows_to_fit(self, X: Any, sample_weight: Any) -> tuple[Any, Any]:
        """Return the rows as `_solve` takes them, and as a function that picks centres does."""
        points = check.points(X, self, least=1, sparse=True)
        return points, points

    def _solve(
        self, rows: Any, weights: Any, centres: Any, options: dict[str, Any]
    ) -> _native.KMeansFit:
        return _native.kmeans(lend(rows), weights, centres, options)

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.int32]:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.floating[Any]]:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Return each row's nearest centre, the first on ties."""
        points, centres, options = self._against_centres(X)
        return _native.nearest_centres(lend(points), _floats(centres), options)

    def transform(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """Return each row's distance to each centre, of shape (n_samples, n_clusters)."""
        points, centres, options = self._against_centres(X)
        distances, single, warnings = _native.centre_distances(
            lend(points), doubles(centres), options
        )
        warn(warnings)
        distances = distances.reshape(-1, options["n_clusters"])
        return distances.astype(np.float32) if single else distances

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the negative of the rows' inertia about the fitted centres."""
        points, centres, options = self._against_centres(X)
        weights = check.weights(sample_weight, points)
        return -_native.kmeans(lend(points), weights, _floats(centres), options)["inertia"]

    def _fitted_space(self) -> Space:
        check_is_fitted(self)
        origin = self._loaded()
        return Space(check.metric(self.metric), None, columns=origin.columns if origin else None)

    def _n_clusters(self) -> int:
        return len(self.cluster_centers_)

    def _typical(self, rows: _native.Labelled) -> list[list[int]]:
        points, centres = self._as_fitted(rows["numbers"])
        centres, labels, distances = doubles(centres), rows["labels"], np.zeros(points.shape[0])
        clustered, metric = np.flatnonzero(labels >= 0), check.metric(self.metric)
        # A batch at a time, since each row is paired with a copy of its centre.
        for start in range(0, len(clustered), _BATCH):
            batch = clustered[start : start + _BATCH]
            some, own = points[batch], labels[batch]
            distances[batch] = (
                pairwise_distances(some, centres, metric)[np.arange(len(own)), own]
                if issparse(some)
                else paired_distances(some, centres[own], metric=metric)
            )
        return _native.least_remote(labels, len(centres), None, distances)

    def _against_centres(self, X: ArrayLike) -> tuple[Any, Any, dict[str, Any]]:
        check_is_fitted(self)
        options = self._options(len(self.cluster_centers_))
        return *self._as_fitted(check.points(X, self, least=1, reset=False, sparse=True)), options

    def _options(self, clusters: int) -> dict[str, Any]:
        """Return the settings of a fit that moves no centre."""
        return {
            "n_clusters": clusters,
            "max_iter": 0,
            "metric": check.metric(self.metric),
            **check.engine_options(self),
        }

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _floats(centres: Any) -> NDArray[np.floating[Any]]:
    """Return contiguous centres on the host: in float32 if they are, and otherwise in float64."""
    is_single = isinstance(centres, np.ndarray) and centres.dtype == np.float32
    return np.ascontiguousarray(centres) if is_single else doubles(centres)


def _centres(given: ArrayLike, shape: tuple[int, int]) -> NDArray[np.floating[Any]]:
    if not on_gpu(given) and np.iscomplexobj(shareable(given)):
        raise ValueError("init holds complex numbers, but it must hold real ones")
    centres = _floats(dense(given))
    if centres.shape != shape:
        raise ValueError(f"init has shape {centres.shape}, but it must be {shape}")
    return centres
