"""New rows for a model that the command line fitted with ``--categorical``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._cells import cells, named_columns


def fitted_columns(estimator: Any) -> _native.Columns | None:
    """Return those of a loaded model, if some hold categories."""
    if not hasattr(estimator, "_fitted_space") or not estimator.__sklearn_is_fitted__():
        return None
    columns: _native.Columns | None = estimator._fitted_space().columns
    return columns if columns is not None and columns.categorical() else None


def one_hot(X: Any, estimator: Any, fitted: _native.Columns) -> NDArray[np.float64]:
    """Return the numbers of X, and then an indicator for each category that was fitted."""
    columns = _in_order(X, estimator)
    first, parts, categorical = len(columns) - fitted.categorical(), [], []
    for at, (name, column) in enumerate(columns):
        found = cells(f"column {name!r} of X", column)
        if found is None or (at < first and isinstance(found, list)):
            wanted = "numbers" if at < first else "categories"
            raise ValueError(f"column {name!r} of X must hold {wanted}")
        if at < first:
            parts.append(np.asarray(found)[:, None])
        else:
            categorical.append(found)
    parts += [codes[:, None] == np.arange(count) for count, codes in fitted.codes(categorical)]
    return np.hstack(parts, dtype=np.float64)


def _in_order(X: Any, estimator: Any) -> list[tuple[object, Any]]:
    """Return the fitted columns: by name if both tables have names, and otherwise by position."""
    names, given = getattr(estimator, "feature_names_in_", None), named_columns(X)
    if names is not None and given is not None:
        for name in (name for name in names if name not in given):
            raise ValueError(f"the model needs column {name!r}, but X has no such column")
        return [(name, given[name]) for name in names]
    table, width = np.asarray(X, object), estimator.n_features_in_
    if table.ndim != 2 or table.shape[1] != width:
        raise ValueError(f"X has shape {table.shape}, but it must be a table of {width} columns")
    return list(enumerate(table.T))
