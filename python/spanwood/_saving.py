"""Saved models: `save`, `load` and pickling, all through the engine's one format."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from . import _native

if TYPE_CHECKING:
    from ._dbscan import DBSCAN
    from ._hdbscan import HDBSCAN
    from ._kmeans import KMeans
    from ._map import NeighborMap
    from ._topics import Topics

# The machine that opens a file may have other hardware.
_NOT_IN_FILES = ("device", "n_jobs")


class Saveable:
    """An estimator that says what it holds by `_contents`, and takes it back by `_restore`."""

    # The attributes that a pickle leaves to the saved model within it.
    _RESTORED: ClassVar[tuple[str, ...]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file, which is replaced whole or not at all.

        :func:`load`, ``spanwood predict`` and the Rust library open it, in this release and every
        later one. It is a safetensors file, and holds no code. Unless it is of k-means, it holds
        the rows that were fitted.
        """
        contents, parameters = self._contents(whole=True)
        parameters = {name: v for name, v in parameters.items() if name not in _NOT_IN_FILES}
        self._write(contents, json.dumps(parameters, default=_plain), os.fsdecode(path))

    def _contents(self, *, whole: bool) -> tuple[_native.Contents, dict[str, Any]]:
        """Return the fit and its parameters. If it must be `whole`, refuse what cannot be."""
        raise NotImplementedError

    def _restore(self, loaded: _native.Loaded) -> None:
        """Take in a fit. The parameters are already set."""
        raise NotImplementedError

    def _write(self, contents: _native.Contents, parameters: str | None, path: str | None) -> bytes:
        names = getattr(self, "feature_names_in_", None)
        names = None if names is None else [str(name) for name in names]
        return _native.write_model({**contents, "names": names, "parameters": parameters}, path)

    def __getstate__(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():  # type: ignore[attr-defined]
            return dict(vars(self))
        state = {name: value for name, value in vars(self).items() if name not in self._RESTORED}
        return state | {"_saved": self._write(self._contents(whole=False)[0], None, None)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_saved" in state:
            self._restore(_native.read_model(vars(self).pop("_saved")))


def load(path: str | os.PathLike[str]) -> DBSCAN | HDBSCAN | KMeans | NeighborMap | Topics:
    """Open a model that was saved in Python, by the command line or in Rust. It runs no code.

    If the command line filled or scaled the fitted rows, the model does the same to new ones.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or has a later version of the format.
    """
    from ._dbscan import DBSCAN
    from ._hdbscan import HDBSCAN
    from ._kmeans import KMeans
    from ._map import NeighborMap
    from ._topics import Topics

    loaded = _native.read_model(path := os.fsdecode(path))
    kinds: dict[str, Any] = {
        "clustering": HDBSCAN,
        "dbscan": DBSCAN,
        "topics": Topics,
        "map": NeighborMap,
    }
    kind = next((kind for key, kind in kinds.items() if loaded.get(key)), KMeans)
    model: DBSCAN | HDBSCAN | KMeans | NeighborMap | Topics = kind()
    try:
        saved = dict(json.loads(loaded["parameters"] or "{}"))
        known = model.get_params().keys() - _NOT_IN_FILES
        parameters = model._parameters_of(loaded) | {k: v for k, v in saved.items() if k in known}
        model.set_params(**parameters)._restore(loaded)
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path}: the model is damaged: {error}") from None
    model.n_features_in_ = loaded["width"]
    if loaded["names"] is not None:
        model.feature_names_in_ = np.array(loaded["names"], object)
    return model


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise ValueError(f"a saved model holds only data, so not {value!r}; pickle it instead")
