"""The columns of pandas, polars and Arrow, which may hold dates, vectors or text."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# These occur in the names that NumPy, pandas, polars and Arrow give such types, or lists of them.
_TEMPORAL = re.compile(r"\b(date|time|duration|period|month_day)", re.IGNORECASE)


def _types(name: str, values: Any) -> list[tuple[str, object]]:
    """Return each column's type, after the column's name in messages."""
    if hasattr(values, "column_names") and hasattr(values, "schema"):
        return [(f"column {field.name!r} of {name}", field.type) for field in values.schema]
    if hasattr(values, "columns") and hasattr(values, "dtypes"):
        columns = zip(values.columns, values.dtypes, strict=True)
        return [(f"column {column!r} of {name}", dtype) for column, dtype in columns]
    return [(name, getattr(values, "dtype", getattr(values, "type", None)))]


def is_single_precision(X: Any) -> bool:
    """Whether all of a table is polars' or Arrow's float32, which scikit-learn would widen."""
    return not hasattr(X, "iloc") and all(str(t) in ("Float32", "float") for _, t in _types("X", X))


def refuse_dates(name: str, values: Any) -> None:
    """NumPy would read them as counts of some unit, and a missing one as a huge number."""
    for place, dtype in _types(name, values):
        if _TEMPORAL.search(str(dtype)):
            raise ValueError(f"{place} holds {dtype}; convert it to numbers, or leave it out")


def stack_vectors(X: Any, first: int) -> Any:
    """Return a column of vectors, alone or in a frame, as a table, and anything else as it is.

    A missing vector becomes a row of NaN. Errors count the rows from `first`.
    """
    column = X
    if hasattr(X, "columns") and getattr(X, "shape", ())[1:] == (1,):
        column = X.column(0) if hasattr(X, "column_names") else X[X.columns[0]]
    if not hasattr(column, "__array__") or len(getattr(column, "shape", [0])) != 1:
        return X
    cells = np.asarray(column)
    if cells.ndim != 1:
        return cells
    rows = list(map(np.asarray, cells)) if cells.dtype == object else []
    vector = next((row for row in rows if row.ndim == 1), None)
    if vector is None:
        return X
    missing = np.full(len(vector), np.nan, np.float32 if vector.dtype == np.float32 else np.float64)
    for at, row in enumerate(rows):
        if row.ndim == 0 and str(row).lower() in ("none", "nan", "<na>"):
            rows[at] = missing
        elif row.shape != vector.shape:
            raise ValueError(
                f"X, row {first + at}: its vector has shape {row.shape},"
                f" but the first has {vector.shape}"
            )
    return np.stack(rows)


def refuse_text(X: ArrayLike, first: int) -> None:
    """Name the first cell that is text and no number."""
    for (row, column), cell in np.ndenumerate(np.atleast_2d(np.asarray(X, object))):
        try:
            float(cell if isinstance(cell, str) else 0)
        except ValueError:
            name = list(X.columns)[column] if hasattr(X, "columns") else column
            place = f"X, row {first + row}, column {name!r}"
            raise ValueError(f"{place}: {cell!r} is not a number") from None
