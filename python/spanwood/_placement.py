"""Placing tiles by the offsets between them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments as check
from . import _native, _tiles
from ._warnings import warn

Solve = Literal["least-squares", "tree"]

SEAM = np.dtype(
    [("source", np.intp), ("target", np.intp)]
    + [(name, np.float64) for name in ("dx", "dy", "quality", "residual")]
    + [("status", "U10")]
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Placement:
    """Where offsets put tiles. `place_tiles` returns it.

    Attributes
    ----------
    positions : float array of shape (n_tiles, 2)
        Each tile's (x, y). The least x and y of each group are 0.
    groups : int array of shape (n_tiles,)
        Each tile's group, from 0. No seam tells where one group lies against another.
    seams : structured array
        The seams in the order given, with the fields of `Stitching.seams`.
    device : str
        The device that found the spanning forest.
    """

    positions: NDArray[np.float64]
    groups: NDArray[np.intp]
    seams: NDArray[np.void] = field(repr=False)
    device: str


def place_tiles(
    source: ArrayLike,
    target: ArrayLike,
    dx: ArrayLike,
    dy: ArrayLike,
    quality: ArrayLike,
    *,
    n_tiles: int | None = None,
    solve: Solve = "least-squares",
    tolerance: float = 3.0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Placement:
    """Place tiles by offsets that were measured elsewhere.

    The offsets are summed along the maximum spanning forest of `quality`. Seams that the loops
    around them contradict are dropped, and the rest are fitted by weighted least squares.

    Parameters
    ----------
    source, target : int arrays of shape (n_seams,)
        The two tiles of each seam, numbered from 0.
    dx, dy : float arrays of shape (n_seams,)
        The target's position less the source's.
    quality : float array of shape (n_seams,)
        How far each seam can be trusted, and its weight. At 0 or less it is left out.
    n_tiles : int, optional
        The number of tiles. By default, one more than the greatest that is named.
    solve, tolerance, device, n_jobs
        As in `stitch`.

    Returns
    -------
    Placement

    Examples
    --------
    >>> place_tiles([0, 1], [1, 2], [90, -2], [1, 80], [0.9, 0.8]).positions.tolist()
    [[0.0, 0.0], [90.0, 1.0], [88.0, 81.0]]
    """
    table = _tiles.columns(source=source, target=target, dx=dx, dy=dy, quality=quality)
    ends = _tiles.indices(table[:, :2])
    count = check.optional_count("n_tiles", n_tiles) or (int(ends.max()) + 1 if ends.size else 0)
    placing = placing_options(solve, tolerance, device, n_jobs)
    found = _native.place_tiles(count, ends, table[:, 2:4].copy(), table[:, 4].copy(), placing)
    warn(found["warnings"])
    return Placement(
        positions=np.array(found["positions"]).reshape(-1, 2),
        groups=found["groups"].astype(np.intp),
        seams=np.array(found["seams"], SEAM),
        device=found["device"],
    )


def placing_options(
    solve: str, tolerance: float, device: str, n_jobs: int | None
) -> dict[str, object]:
    return {
        "solve": check.text("solve", solve),
        "tolerance": check.number("tolerance", tolerance),
        "device": check.device("device", device),
        "threads": check.threads(n_jobs),
    }
