"""What each cluster is, as a table and as a picture. The command's code makes both."""

from __future__ import annotations

import math
import os
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted

from . import _arguments as check
from . import _native
from ._arrays import lend, on_host
from ._cells import Cells, cells, named_columns
from ._neighbor_graph import METRICS
from ._space import Space
from ._warnings import warn

_MANY_COLUMNS = 64


class Plot:
    """A picture of clusters, from an estimator's `plot`. A notebook shows it."""

    def __init__(self, _plot: _native.Plot) -> None:
        self._plot = _plot

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as ``.png`` or ``.svg``, or as a ``.html`` page to explore, by its name."""
        self._plot.save(os.fsdecode(path))

    def _repr_png_(self) -> bytes:
        return self._plot.png()


class Describable:
    """An estimator that gives its `_n_clusters` and their `_typical` rows."""

    labels_: NDArray[np.int32]
    n_jobs: int | None
    # Whether the fit searches for every row's neighbours, and so takes about as long as a map.
    _SEARCHES: ClassVar[bool] = True

    def describe(self, X: ArrayLike | None = None, *, keep: Any = None) -> Any:
        """Return a pandas data frame with a row for each cluster, as the command's ``--clusters``.

        Parameters
        ----------
        X : array, list or data frame of shape (n_samples, n_features), default=None
            The rows that were fitted. Only k-means, which holds none, needs them.
        keep : list, series, data frame or dict, default=None
            Other columns of those rows. Free text gives each cluster its ``words``, numbers their
            ``mean_NAME``, and values that repeat their ``commonest_NAME``. A list is named "text".

        Returns
        -------
        clusters : DataFrame
            It also has ``label``, ``size``, ``typical_rows`` as lists of row numbers from 0, their
            cells in the first kept column, and ``median_NAME`` for each column that is no part of
            a vector.
        """
        import pandas

        space, given = self._fitted_space(), self._given(X)
        if given is None and space.engine != "precomputed":
            given = space.restored(space.fitted())
        rows = self._labelled(given, keep)
        if space.engine == "haversine":
            in_degrees = space.columns is not None and space.columns.is_scaled()
            rows["turn"] = 360 if in_degrees else math.tau
        typical = self._typical(rows)
        if given is not None and issparse(given):
            # The table has no medians of many columns.
            columns = given.shape[1] if given.shape[1] < _MANY_COLUMNS else 0
            rows["numbers"], rows["names"] = given[:, :columns].toarray(), rows["names"][:columns]
        table = dict(_native.describe(rows, typical, self._scores(), space.columns))
        return pandas.DataFrame(table | {"typical_rows": typical})

    def plot(
        self, X: ArrayLike | None = None, *, keep: Any = None, positions: ArrayLike | None = None
    ) -> Plot:
        """Return a picture of the clusters, as the command's ``--plot`` draws it.

        Parameters
        ----------
        X, keep
            As for :meth:`describe`. The words of free text name the clusters, and a page shows all.
        positions : array of shape (n_samples, 2), default=None
            Where to draw each row, such as the output of UMAP. By default more than two columns
            are projected on their principal components, or go on a :class:`NeighborMap` where those
            would show little. Under "haversine" it is a map of the globe.

        Returns
        -------
        plot : Plot
        """
        space, map_function = self._fitted_space(), None
        if positions is not None:
            places = on_host(check.points(positions, least=1))
            if places.shape != (shape := (len(self.labels_), 2)):
                raise ValueError(f"positions has shape {places.shape}, but it must be {shape}")
            rows = self._labelled(places, keep)
            rows["names"] = [str(name) for name in named_columns(positions) or "xy"]
        else:
            space.require_coordinates("a plot without positions")
            given = self._given(X)
            points = space.fitted() if given is None else space.prepared(given)
            rows = self._labelled(_projected(points) if issparse(points) else points, keep)
            rows["turn"] = math.tau if space.engine == "haversine" else None
            numbers = points if issparse(points) else rows["numbers"]
            map_function = self._map_function(numbers) if space.engine in METRICS else None
        return Plot(_native.plot(rows, self._layers(), map_function))

    def _layers(self) -> list[NDArray[np.int32]]:
        """Return the labels that a page can switch between."""
        return []

    def _map_function(self, numbers: Any) -> _native.MapFunction:
        """Return what maps the rows, if a plot needs that."""

        def coordinates(rows: list[int]) -> NDArray[np.float32]:
            chosen = numbers if len(rows) == numbers.shape[0] else numbers[rows]
            options = {"metric": self._fitted_space().engine, **check.engine_options(self)}
            found = _native.neighbor_map(lend(chosen), options)[0]
            warn(found.summary()["warnings"])
            return found.coordinates()

        return coordinates, self._SEARCHES

    def _fitted_space(self) -> Space:
        """Return the metric and any fitted rows."""
        check_is_fitted(self)
        space: Space = self._fit.space  # type: ignore[attr-defined]
        return space

    def _typical(self, rows: _native.Labelled) -> list[list[int]]:
        """Return the most typical rows of each cluster."""
        raise NotImplementedError

    def _scores(self) -> list[tuple[str, Cells]]:
        """Return the method's own columns of the table."""
        return []

    def _n_clusters(self) -> int:
        raise NotImplementedError

    def _given(self, X: ArrayLike | None) -> Any:
        """Return the caller's rows on the host, unless they are distances."""
        space = self._fitted_space()
        if space.engine == "precomputed" or (X is None and space.points is not None):
            return None
        if X is None:
            raise ValueError("this model does not hold the fitted rows, so pass them again as X")
        points = check.points(X, self, least=1, reset=False, sparse=True)
        if points.shape[0] != (fitted := len(self.labels_)):
            raise ValueError(f"X has {points.shape[0]} rows, but it must be the {fitted} fitted")
        return on_host(points)

    def _labelled(self, numbers: Any, keep: Any) -> _native.Labelled:
        labels = np.ascontiguousarray(self.labels_, np.int32)
        if labels.max(initial=-1) >= (clusters := self._n_clusters()):
            raise ValueError(f"labels_ holds {labels.max()}, but there are {clusters} clusters")
        numbers = np.empty((len(labels), 0)) if numbers is None else numbers
        if numbers.shape[0] != len(labels):
            raise ValueError(f"labels_ has {len(labels)} rows, but {numbers.shape[0]} were fitted")
        # Indicators of categories may follow the named columns.
        names = [*getattr(self, "feature_names_in_", ()), *[None] * numbers.shape[1]]
        return {
            "labels": labels,
            "clusters": clusters,
            "numbers": numbers,
            "names": names[: numbers.shape[1]],
            "turn": None,
            "kept": _kept(keep, len(labels)),
            "threads": check.threads(self.n_jobs),
        }


def _projected(points: Any) -> Any:
    """Return sparse rows dense, or with many columns as their first two principal components."""
    from sklearn.decomposition import PCA

    finite = np.isfinite(np.ravel(points.sum(axis=1)))
    if points.shape[1] < _MANY_COLUMNS or finite.sum() < 3:
        return points.toarray()
    places = np.full((len(finite), 2), np.nan)
    places[finite] = PCA(2, random_state=0).fit_transform(points[finite])
    return places


def _kept(keep: Any, rows: int) -> list[tuple[str, Cells]]:
    """Columns of lists, such as the embeddings, are passed over."""
    columns = {} if keep is None else named_columns(keep)
    if columns is None:
        columns = {str(getattr(keep, "name", None) or "text"): keep}
    kept = []
    for name, column in columns.items():
        found = cells(f"column {name!r} of keep", column)
        if len(column) != rows:
            raise ValueError(f"keep has {len(column)} rows, but {rows} were fitted")
        if found is not None:
            kept.append((name, found))
    return kept
