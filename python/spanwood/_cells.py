"""Columns of any type, from a list or from any library's table, as the engine takes them."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Cells: TypeAlias = NDArray[np.int64] | NDArray[np.float64] | list[bytes]


def named_columns(table: Any) -> dict[str, Any] | None:
    """Return the columns of a data frame or a mapping, or None if it is neither."""
    if hasattr(table, "column_names"):
        return dict(zip(table.column_names, table.columns, strict=True))
    if hasattr(table, "columns") or isinstance(table, Mapping):
        return {str(name): table[name] for name in getattr(table, "columns", table)}
    return None


def cells(name: str, column: Any) -> Cells | None:
    """Return a column's numbers, or else its texts, or None if it holds lists."""
    if isinstance(column, str | bytes) or not hasattr(column, "__len__"):
        raise ValueError(f"{name} is {column!r}, but it must hold a value for each row")
    if len(getattr(column, "shape", [0])) != 1:
        raise ValueError(f"{name} has shape {column.shape}, but it must have one dimension")
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype) and dtype.kind in "iuf":
        return _numbers(column, dtype.kind != "f") if _are_exact(column) else _texts(list(column))
    values = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
    kinds = {type(value) for value in values if not _is_missing(value)}
    if any(hasattr(kind, "__len__") and not issubclass(kind, str | bytes) for kind in kinds):
        return None
    if bool not in kinds and all(issubclass(kind, Real) for kind in kinds):
        numbers = [np.nan if _is_missing(value) else value for value in values]
        if _are_exact(numbers):
            return _numbers(numbers, all(isinstance(number, Integral) for number in numbers))
    return _texts(values)


def _numbers(values: Any, are_integers: bool) -> Cells:
    return np.asarray(values, np.int64) if are_integers else np.asarray(values, np.float64)


def _are_exact(numbers: Any) -> bool:
    """Whether float64 holds them. It would round a long id."""
    numbers = np.asarray(numbers)
    return numbers.dtype.kind == "f" or not (abs(numbers) > 2**53).any()


def _is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _texts(values: list[Any]) -> list[bytes]:
    def encoded(value: object) -> bytes:
        if isinstance(value, bytes):
            return value
        return b"" if _is_missing(value) else str(value).encode(errors="replace")

    return list(map(encoded, values))
